"""What to do about ops that loomlog does not take: mostly, the `mlir-opt` flags that remove them."""

import re
from collections.abc import Sequence
from pathlib import PurePath

from loomlog.diagnostics import Span

_TO_LOOPS = (
    "--convert-elementwise-to-linalg"
    ' --one-shot-bufferize="bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map'
    ' allow-return-allocs-from-loops" --convert-linalg-to-loops --memref-expand'
)
_FROM_TOSA = "--tosa-to-linalg-pipeline --tosa-to-arith --tosa-to-tensor --tosa-to-scf"
TENSORS = f"make loops on memrefs of it first, with `mlir-opt {_TO_LOOPS}`"
TILE = "tile it before it is vectorized, with `transform.structured.tile_using_for`"

_FLAGS = {
    "affine.parallel affine.vector_load affine.vector_store": "--lower-affine",
    "memref.reshape": "--memref-expand",
    "memref.realloc": "--expand-realloc",
    "bufferization.dealloc": "--bufferization-lower-deallocations",
    "bufferization.clone": "--convert-bufferization-to-memref",
    "gpu.launch": "--gpu-kernel-outlining",
}
_BY_OP = {
    **{name: f"remove it first, with `mlir-opt {flag}`" for names, flag in _FLAGS.items() for name in names.split()},
    "linalg.softmax": "while it is on tensors, decompose it with `transform.structured.decompose_interface`",
    "linalg.pack": "while it is on tensors, lower it with `transform.structured.lower_pack`",
    "linalg.unpack": "while it is on tensors, lower it with `transform.structured.lower_unpack`",
    "vector.type_cast": "leave out `--convert-vector-to-scf`, or give it `full-unroll`",
    "gpu.dynamic_shared_memory": "give the kernel `workgroup(..)` memory of a fixed size",
    "gpu.subgroup_reduce": "write it as a loop of `gpu.shuffle xor`",
}
_BY_DIALECT = {
    **dict.fromkeys(["tensor", "linalg", "bufferization", "ml_program"], TENSORS),
    "tosa": f"make loops on memrefs of it first, with `mlir-opt {_FROM_TOSA} {_TO_LOOPS}`",
    **dict.fromkeys(["torch", "stablehlo", "mhlo", "onnx"], "export it as `linalg` on tensors"),
}


_NOALIAS = {
    **dict.fromkeys([".c", ".cl"], "restrict"),
    **dict.fromkeys([".h", ".hpp", ".cc", ".cpp", ".cxx", ".hip"], "__restrict"),
    **dict.fromkeys([".ll", ".llir", ".bc"], "noalias"),
}
_OTHER_LANGUAGES = {  # by how a line starts
    r"tt\.func\b": (
        "Triton IR (`.ttir` or `.ttgir`), whose tensors are not yet split among work-items",
        "give the kernel's `.llir` or `.amdgcn`, which Triton's cache keeps beside it",
    ),
    r"(?:define|target triple =) ": ("LLVM IR, and not MLIR", "name it `.ll`, or give `--lang llvm`"),
    r"#[ \t]*include[ \t]*[<\"]": ("C or C++, and not MLIR", "name it `.c` or `.cpp`, or give `--lang c`"),
    r"\.amdgcn_target ": ("AMDGPU assembly, and not MLIR", "name it `.s`, or give `--lang asm`"),
}


def other_language(text: str) -> tuple[str, str] | None:
    """What text that does not parse seems to be, and what to give instead."""
    return next((found for start, found in _OTHER_LANGUAGES.items() if re.search(rf"(?m)^[ \t]*{start}", text)), None)


def how_to_remove(name: str) -> str | None:
    return _BY_OP.get(name) or _BY_DIALECT.get(name.partition(".")[0])


def noalias_in(place: Span) -> str:
    """How the file of that place says that a pointer overlaps no other."""
    return f"`{_NOALIAS.get(PurePath(place.source.name).suffix, '{llvm.noalias}')}`"


def fast_math_in(place: Span, flags: Sequence[str], lines: str) -> str:
    """How the file of that place gives fast-math flags to the ops at those lines."""
    marked = _NOALIAS.get(PurePath(place.source.name).suffix)
    if marked and "restrict" in marked:
        return "`--cflags -ffast-math`"
    return f"`{' '.join(flags)}` at {lines}" if marked else f"`fastmath<{','.join(flags)}>` at {lines}"
