"""The functions of `<string.h>`. Those that search are loops over bytes, which read no byte that C would not."""

from collections.abc import Callable
from functools import partial

from xdsl.dialects.builtin import i1, i8, i64
from xdsl.ir import Block, Region, SSAValue

from loomlog.frontend.mlir.builder import Builder
from loomlog.frontend.mlir.extensions import scf
from loomlog.frontend.mlir.llvm.emitter import Emitter, Expansion
from loomlog.frontend.mlir.llvm.intrinsics import alignments

_Test = Callable[[Emitter, SSAValue], SSAValue]


def _count_while(emit: Emitter, goes_on: _Test, limit: SSAValue | None = None) -> SSAValue:
    """The first offset at which the test fails, or else the `limit`."""
    before, after = (Emitter(Block(arg_types=[i64]), emit.origin) for _ in range(2))
    (offset,) = before.block.args
    if limit is None:
        condition = goes_on(before, offset)
    else:
        is_within = before.test("ult", offset, limit)
        (condition,) = before.if_else(
            is_within, lambda then: [goes_on(then, offset)], lambda other: [other.number(0, i1)]
        )
    Builder(before.block, emit.origin).add(scf.ConditionOp, [condition, offset], [])
    Builder(after.block, emit.origin).add(scf.YieldOp, [after.op("addi", *after.block.args, 1)], [])
    regions = [Region(before.block), Region(after.block)]
    return emit.add(scf.WhileOp, [emit.number(0, i64)], [i64], regions=regions).results[0]


def _byte(emit: Emitter, pointer: SSAValue, offset: SSAValue) -> SSAValue:
    return emit.load(emit.moved(pointer, offset), i8, 1)


def _length(emit: Emitter, text: SSAValue, limit: SSAValue | None = None) -> SSAValue:
    return _count_while(emit, lambda inner, offset: inner.test("ne", _byte(inner, text, offset), 0), limit)


def _compare(is_text: bool, emit: Emitter, a: SSAValue, b: SSAValue, limit: SSAValue | None = None) -> SSAValue:
    """The difference of the first bytes that differ."""

    def agree(inner: Emitter, offset: SSAValue) -> SSAValue:
        byte = _byte(inner, a, offset)
        is_same = inner.test("eq", byte, _byte(inner, b, offset))
        return inner.op("andi", is_same, inner.test("ne", byte, 0)) if is_text else is_same

    def difference(inner: Emitter) -> list[SSAValue]:
        return [inner.op("subi", *(inner.resized(_byte(inner, side, end), emit.type) for side in (a, b)))]

    end = _count_while(emit, agree, limit)
    if limit is None:
        return difference(emit)[0]
    return emit.if_else(emit.test("ult", end, limit), difference, lambda other: [other.number(0, emit.type)])[0]


def _find(emit: Emitter, start: SSAValue, wanted: SSAValue, limit: SSAValue | None = None) -> SSAValue:
    """With no `limit` it is a string, whose end can be found too."""

    def differs(inner: Emitter, offset: SSAValue) -> SSAValue:
        byte = _byte(inner, start, offset)
        is_other = inner.test("ne", byte, sought)
        return is_other if limit else inner.op("andi", is_other, inner.test("ne", byte, 0))

    sought = emit.resized(wanted, i8)
    end = _count_while(emit, differs, limit)
    is_found = emit.test("ult", end, limit) if limit else emit.test("eq", _byte(emit, start, end), sought)
    return emit.select(is_found, emit.moved(start, end), emit.llvm("mlir.zero", type=start.type))


def _bulk(name: str, emit: Emitter, target: SSAValue, source: SSAValue, length: SSAValue) -> SSAValue:
    operands = [target, emit.resized(source, i8) if name == "memset" else source, length]
    emit.bulk(name, operands, alignments(emit.origin, operands))
    return target


def _copy_text(gives_end: bool, emit: Emitter, target: SSAValue, source: SSAValue) -> SSAValue:
    length = _length(emit, source)
    emit.bulk("memcpy", [target, source, emit.op("addi", length, 1)], [])
    return emit.moved(target, length) if gives_end else target


def _copy_padded(emit: Emitter, target: SSAValue, source: SSAValue, size: SSAValue) -> SSAValue:
    length = _length(emit, source, size)
    emit.bulk("memcpy", [target, source, length], [])
    emit.bulk("memset", [emit.moved(target, length), emit.number(0, i8), emit.op("subi", size, length)], [])
    return target


def _append(emit: Emitter, target: SSAValue, source: SSAValue) -> SSAValue:
    _copy_text(False, emit, emit.moved(target, _length(emit, target)), source)
    return target


FUNCTIONS: dict[str, tuple[str, Expansion]] = {
    "memcpy": ("pppz", partial(_bulk, "memcpy")),
    "memmove": ("pppz", partial(_bulk, "memmove")),
    "memset": ("ppiz", partial(_bulk, "memset")),
    **dict.fromkeys(("memcmp", "bcmp"), ("ippz", partial(_compare, False))),
    "memchr": ("ppiz", _find),
    "strlen": ("zp", _length),
    "strnlen": ("zpz", _length),
    "strcmp": ("ipp", partial(_compare, True)),
    "strncmp": ("ippz", partial(_compare, True)),
    "strchr": ("ppi", _find),
    "strcpy": ("ppp", partial(_copy_text, False)),
    "stpcpy": ("ppp", partial(_copy_text, True)),
    "strncpy": ("pppz", _copy_padded),
    "strcat": ("ppp", _append),
}
