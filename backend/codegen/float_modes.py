"""The liberties with floats that a user grants for a whole module, as changes to its LLVM text."""

import re

from loomlog.backend.codegen.targets import CodeOptions
from loomlog.frontend.llvm.words import NAME

_ARITHMETIC = re.compile(rf"^ +%{NAME} = f(?:add|sub|mul)\b", re.MULTILINE)
_ATOMIC = re.compile(rf"^ +%{NAME} = atomicrmw (?:volatile )?f.*", re.MULTILINE)
_PROMISES = ("no.fine.grained.memory", "no.remote.memory", "ignore.denormal.mode")


def with_float_modes(text: str, options: CodeOptions) -> str:
    """This comes before a library is linked, whose sums must be rounded as they are written."""
    if options.fp_contract == "fast":
        text = _ARITHMETIC.sub(r"\g<0> contract", text)
    if options.unsafe_fp_atomics:
        text = _ATOMIC.sub(r"\g<0>" + "".join(f", !amdgpu.{promise} !{{}}" for promise in _PROMISES), text)
    return text
