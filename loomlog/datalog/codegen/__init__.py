"""From plans to LLVM text: a function of nested loops for each pass of a rule."""
