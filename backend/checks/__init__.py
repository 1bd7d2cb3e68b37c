"""Words what the rules find wrong with a flat graph."""
