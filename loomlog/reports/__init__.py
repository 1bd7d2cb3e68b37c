"""Traffic and resources: measured by the rules, saved as JSON, shown, and compared."""
