"""Pictures of token graphs."""
