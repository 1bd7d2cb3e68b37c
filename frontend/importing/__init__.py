"""C and LLVM IR, as the ops of MLIR's `llvm` dialect."""
