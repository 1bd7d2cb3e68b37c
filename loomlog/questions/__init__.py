"""Questions about one input, in the names and positions of its own text."""
