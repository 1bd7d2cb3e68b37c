"""What to say about each part of an `llvm.func` that cannot be lowered."""

import re
from typing import NamedTuple

from xdsl.dialects.builtin import AnyFloat, VectorType
from xdsl.ir import Attribute, Operation

from loomlog.dialect.types import contains, is_fixed_vector, lane_shape
from loomlog.frontend.mlir.extensions.vector import MAX_LANES, lane_count
from loomlog.frontend.mlir.llvm.floats import FRACTION_BITS


class Refusal(NamedTuple):
    message: str
    help: str | None = None


INDIRECT_CALL = Refusal(
    "a call through a pointer cannot be inlined",
    "call the function by name, or choose among such calls with a `switch`",
)
INDIRECT_BRANCH = Refusal("a `goto` to a computed address is not supported", "write it as a `switch`")
ASSEMBLY = Refusal("inline assembly is not supported", "write it in C, or with a `__builtin_` function")
_VARIADIC = Refusal("a variable list of arguments cannot be read", "pass the arguments in an array")
_EXCEPTIONS = Refusal("an exception cannot be thrown or caught", "return a code for the error, or use `assert`")

_INPUT_OUTPUT = re.compile(
    r"""(?:__isoc\d\d_|__|_IO_)?(?:v?[fd]?w?(?:printf|scanf)|f?put[sc]|f?get[sc]|putchar|getchar|getline|perror|ungetc
    |f?(?:open|close|read|write)|f(?:flush|seek|tell|eof)|rewind|lseek)(?:64|_chk|_unlocked)?
    |_ZNK?S[oid]\w+|_Z\w*St\d+(?:basic_[io]?f?stream|__ostream_insert)\w+""",
    re.VERBOSE,
)
_BY_CALLEE = {
    "realloc": "allocate the largest size at the start",
    **dict.fromkeys(("exit", "_exit", "_Exit"), "return from the function, or use `assert`"),
    **dict.fromkeys(("rand", "random", "drand48"), "pass the random numbers in an array, or define a generator here"),
}


def of_recursion(name: str) -> Refusal:
    return Refusal(f"`{name}` is recursive, so it cannot be inlined", "write it as a loop, with an array as its stack")


def of_late_value(name: str) -> Refusal:
    advice = "give it a constant initial value, or pass it to the function as an argument"
    return Refusal(f"`{name}` gets its value from code that runs when the program starts", advice)


def of_external(name: str) -> Refusal:
    if _INPUT_OUTPUT.fullmatch(name):
        advice = "pass data in and out through the function's arguments, and leave input and output to its caller"
        return Refusal(f"`{name}` does input or output, which a token graph cannot", advice)
    if re.fullmatch(r"__cxa_(?:allocate_exception|(?:re)?throw|(?:begin|end)_catch)", name):
        return _EXCEPTIONS
    advice = "define it in this file, or join the file that does with `llvm-link`"
    return Refusal(f"`{name}` is only declared, so it cannot be inlined", _BY_CALLEE.get(name, advice))


def of_intrinsic(name: str) -> Refusal:
    if name.replace("_", "") in ("vastart", "vacopy"):
        return _VARIADIC
    advice = None
    if name.startswith(("x86.", "aarch64.", "arm.", "riscv.", "ppc.", "nvvm.", "amdgcn.")):
        advice = "it is for one kind of processor: write it in plain C, or with clang's vector types"
    elif "constrained" in name:
        advice = "compile without `-frounding-math`, `-ftrapping-math` and `-ffp-model=strict`"
    return Refusal(f"the intrinsic `llvm.{name}` is not supported", advice)


def of_op(name: str) -> Refusal:
    known = {"llvm.va_arg": _VARIADIC, "llvm.landingpad": _EXCEPTIONS, "llvm.blockaddress": INDIRECT_BRANCH}
    return known.get(name) or Refusal(f"`{name}` is not supported")


def _is_odd_float(type: Attribute) -> bool:
    return isinstance(type, AnyFloat) and type.name not in FRACTION_BITS


def of_types(op: Operation) -> Refusal | None:
    for type in (*op.result_types, *op.operand_types):
        if contains(type, _is_odd_float):
            advice = "use `double`, or compile with `-mlong-double-64`"
            return Refusal("a float must have 16, 32 or 64 bits, which `long double` does not", advice)
        if isinstance(type, VectorType) and not (is_fixed_vector(type) and len(lane_shape(type)) == 1):
            return Refusal("a vector must have a fixed length", "compile with `-fno-vectorize`")
        if lane_count(type) > MAX_LANES:
            return Refusal(f"a vector has more than {MAX_LANES:,} lanes")
    return None
