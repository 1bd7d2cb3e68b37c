"""Carries out on LLVM IR what the rules conclude."""
