"""AMDGPU assembly, as LLVM prints it and as people write it."""

from loomlog.frontend.assembly.listing import Listing
from loomlog.frontend.assembly.parser import parse
from loomlog.frontend.assembly.reader import Read, read

__all__ = ["Listing", "Read", "parse", "read"]
