"""Questions about a program after it has run: new goals, proofs, and the reasons that a fact is absent."""
