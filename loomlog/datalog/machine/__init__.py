"""Machine code: translates a subset of Python, and compiles, caches and loads LLVM text. It knows no Datalog."""
