"""Rewrites the body of an `llvm.func` in the ops that loomlog lowers. What it cannot rewrite becomes a RefusedOp."""
