"""Lowering, simulation and code generation. The backend obeys what the rules conclude."""
