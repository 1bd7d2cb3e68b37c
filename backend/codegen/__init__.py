"""Machine code from a flat graph alone: rates, a sequential schedule, LLVM IR, and a code object."""
