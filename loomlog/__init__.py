"""Datalog rules that lower structured MLIR to token graphs and AMDGPU code.

The public surface is the `loomlog` command and `__version__`. Every submodule is internal.
"""

__version__ = "0.1.0"
__all__ = ["__version__"]
