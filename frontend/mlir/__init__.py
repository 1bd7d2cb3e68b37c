"""MLIR, through xDSL."""
