"""`loomlog test`: holds an input to what its comments expect."""
