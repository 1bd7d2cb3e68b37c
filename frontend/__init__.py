"""Text to IR, and IR to facts. The frontend observes; it concludes nothing."""
