"""LLVM IR. LLVM itself parses and verifies it; this package reads the text that LLVM then prints."""
