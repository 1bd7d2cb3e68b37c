"""The common compute ops, on the bits of their operands. Wherever one declines, the plain simulator's function decides.

So every fault is left to that, and so is each NaN whose bits IEEE 754 leaves open.
"""

from enum import IntEnum, auto

from loomlog.backend.simulator.native.runtime.state import Operation
from loomlog.datalog.machine.pointers import Words
from loomlog.datalog.machine.subset import (
    add_doubles,
    below,
    call_on_doubles,
    call_on_singles,
    divide_doubles,
    double_of_integer,
    double_of_single,
    inline,
    integer_of_double,
    leading_zeros,
    multiply_doubles,
    native,
    single_of_double,
    subtract_doubles,
)

_SINGLE_SIGN = 1 << 31
_LARGEST_EXACT = 1 << 53
_DOUBLE_MAGNITUDE = (1 << 63) - 1
_TWO_TO_THE_62 = 1023 + 62 << 52


class Code(IntEnum):
    """Most have the name of an op's meaning. From `DIVUI` on they divide, and from `NEGF` on they take floats."""

    ADDI = auto()
    SUBI = auto()
    MULI = auto()
    ANDI = auto()
    ORI = auto()
    XORI = auto()
    SHLI = auto()
    SHRUI = auto()
    SHRSI = auto()
    MAXUI = auto()
    MINUI = auto()
    MAXSI = auto()
    MINSI = auto()
    ABSI = auto()
    CMPI = auto()  # its parameters are its answers for less, equal and greater, and then the bit to flip
    SELECT = auto()
    EXTSI = auto()
    EXTUI = auto()
    SITOFP = auto()
    UITOFP = auto()
    OFFSET = auto()  # the bytes that it always adds, the number of its indices, and the sign bit and stride of each
    DIVUI = auto()
    REMUI = auto()
    DIVSI = auto()
    REMSI = auto()
    FLOORDIVSI = auto()
    CEILDIVSI = auto()
    NEGF = auto()
    ABSF = auto()
    CMPF = auto()  # its answers for less, equal, greater and unordered
    MAXIMUMF = auto()
    MINIMUMF = auto()
    ADDF = auto()
    SUBF = auto()
    MULF = auto()
    DIVF = auto()
    EXTF = auto()
    TRUNCF = auto()
    FPTOSI = auto()
    FPTOUI = auto()
    LIBRARY = auto()  # the address of a C function, and the number of its parameters


@inline
def signed(value: int, sign: int) -> int:
    return (value ^ sign) - sign


@inline
def compared(operation: Operation, a: int, b: int) -> int:
    flip = operation.parameters[3]
    return operation.parameters[2 * below(b ^ flip, a ^ flip) + (a == b)]


@inline
def _is_nan(operation: Operation, value: int) -> int:
    return (value & operation.sign - 1) > operation.infinity


@inline
def _rank(operation: Operation, value: int) -> int:
    """Floats are in the order of these numbers."""
    return -(value & operation.sign - 1) if value & operation.sign else value


@inline
def _as_double(operation: Operation, value: int) -> int:
    return double_of_single(value) if operation.sign == _SINGLE_SIGN else value


@inline
def _rounded(operation: Operation, double: int) -> int:
    return single_of_double(double) if operation.result_sign == _SINGLE_SIGN else double


@inline
def _divide(operation: Operation, values: Words) -> int:
    code, a, b = operation.code, values[0], values[1]
    if not b or (code >= Code.DIVSI and a == operation.sign and b == operation.mask):
        return False
    if code < Code.DIVSI:
        values[0] = a // b if code == Code.DIVUI else a % b
        return True
    a, b = signed(a, operation.sign), signed(b, operation.sign)
    is_negative = (a ^ b) < 0
    quotient = -(abs(a) // abs(b)) if is_negative else abs(a) // abs(b)
    remainder = a - quotient * b
    if remainder and code == Code.FLOORDIVSI:
        quotient -= is_negative
    elif remainder and code == Code.CEILDIVSI:
        quotient += 1 - is_negative
    values[0] = (remainder if code == Code.REMSI else quotient) & operation.mask
    return True


@inline
def _to_integer(operation: Operation, values: Words) -> int:
    double = _as_double(operation, values[0])
    if double & _DOUBLE_MAGNITUDE >= _TWO_TO_THE_62:
        return False
    integer = integer_of_double(double)
    bits = integer & operation.result_mask
    fits = integer == (signed(bits, operation.result_sign) if operation.code == Code.FPTOSI else max(bits, 0))
    values[0] = bits if fits else 0
    return True


@inline
def _call_library(operation: Operation, values: Words) -> int:
    for position in range(operation.parameters[1]):
        if _is_nan(operation, values[position]):
            return False
    if operation.sign == _SINGLE_SIGN:
        values[0] = call_on_singles(operation.parameters[0], values[0], values[1], values[2])
    else:
        values[0] = call_on_doubles(operation.parameters[0], values[0], values[1], values[2])
    return True


@inline
def _on_floats(operation: Operation, values: Words) -> int:
    code, a, b = operation.code, values[0], values[1]
    if code >= Code.ADDF and code <= Code.DIVF:
        if (a != b and _is_nan(operation, a) and _is_nan(operation, b)) or (
            code == Code.DIVF and not _rank(operation, b)
        ):
            return False
        a, b = _as_double(operation, a), _as_double(operation, b)
        if code == Code.ADDF:
            values[0] = _rounded(operation, add_doubles(a, b))
        elif code == Code.SUBF:
            values[0] = _rounded(operation, subtract_doubles(a, b))
        elif code == Code.MULF:
            values[0] = _rounded(operation, multiply_doubles(a, b))
        else:
            values[0] = _rounded(operation, divide_doubles(a, b))
    elif code == Code.NEGF:
        values[0] = a ^ operation.sign
    elif code == Code.ABSF:
        values[0] = a & operation.sign - 1
    elif code == Code.EXTF or code == Code.TRUNCF:
        values[0] = _rounded(operation, _as_double(operation, a))
    elif code == Code.FPTOSI or code == Code.FPTOUI:
        return _to_integer(operation, values)
    elif code == Code.LIBRARY:
        return _call_library(operation, values)
    elif _is_nan(operation, a) or _is_nan(operation, b):
        if code != Code.CMPF:
            return False
        values[0] = operation.parameters[3]
    else:
        left, right = _rank(operation, a), _rank(operation, b)
        if code == Code.CMPF:
            values[0] = operation.parameters[(left >= right) + (left > right)]
        elif left == right:  # -0 is the lesser
            values[0] = a & b if code == Code.MAXIMUMF else a | b
        else:
            values[0] = a if (left > right) == (code == Code.MAXIMUMF) else b
    return True


@inline
def _moved(operation: Operation, values: Words) -> int:
    """`result_mask` and `result_sign` are those of an offset."""
    total = operation.parameters[0]
    for index in range(1, operation.parameters[1] + 1):
        total += signed(values[index], operation.parameters[2 * index]) * operation.parameters[2 * index + 1]
    return values[0] + signed(total & operation.result_mask, operation.result_sign) & operation.mask


@native
def evaluate(operation: Operation, values: Words) -> int:
    """Puts the result in place of the first operand. If it declines, it returns False and changes nothing."""
    code, a, b, sign = operation.code, values[0], values[1], operation.sign
    if code == Code.ADDI:
        result = a + b
    elif code == Code.SUBI:
        result = a - b
    elif code == Code.MULI:
        result = a * b
    elif code == Code.ANDI:
        result = a & b
    elif code == Code.ORI:
        result = a | b
    elif code == Code.XORI:
        result = a ^ b
    elif code == Code.EXTSI:
        result = signed(a, sign)
    elif code == Code.EXTUI:
        result = a
    elif code == Code.CMPI:
        result = compared(operation, a, b)
    elif code == Code.SELECT:
        result = b if a else values[2]
    elif code == Code.MAXUI or code == Code.MINUI:
        result = a if below(a, b) == (code == Code.MINUI) else b
    elif code == Code.MAXSI or code == Code.MINSI:
        result = a if below(a ^ sign, b ^ sign) == (code == Code.MINSI) else b
    elif code == Code.ABSI:
        result = abs(signed(a, sign))
    elif code >= Code.NEGF:
        return _on_floats(operation, values)
    elif code >= Code.DIVUI:
        return _divide(operation, values)
    elif code == Code.OFFSET:
        values[0] = _moved(operation, values)
        return True
    elif code == Code.SITOFP or code == Code.UITOFP:
        integer = signed(a, sign) if code == Code.SITOFP else a
        if not below(abs(integer) if code == Code.SITOFP else integer, _LARGEST_EXACT):
            return False
        result = _rounded(operation, double_of_integer(integer))
    elif not below(b, 64 - leading_zeros(sign)):
        return False
    elif code == Code.SHLI:
        result = a << b
    else:
        result = signed(a >> b, sign >> b) if code == Code.SHRSI else a >> b
    values[0] = result & operation.result_mask
    return True
