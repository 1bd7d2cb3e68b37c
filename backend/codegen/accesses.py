"""Accesses and fences as LLVM instructions, each with its ordering, scope and volatile flag."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol

from xdsl.ir import Operation, SSAValue

from loomlog.backend.codegen.instructions import (
    Machine,
    as_operand,
    as_result,
    computed,
    intrinsic,
    literal,
    llvm_type,
    resize,
)
from loomlog.backend.codegen.lanes import join, split
from loomlog.backend.invocation.interface import Interface
from loomlog.backend.invocation.scalars import Scalar, Vector
from loomlog.dialect.contracts import Contract
from loomlog.dialect.memory import AccessOp
from loomlog.llvm_text import Function

_NOT_IN_LLVM = {"fmaximumnum": "maximumnum", "fminimumnum": "minimumnum"}  # as kinds of `atomicrmw`


class Memory(Machine, Protocol):
    interface: Interface

    def value(self, wanted: SSAValue) -> str: ...

    def check_address(self, op: AccessOp, address: str) -> None: ...

    def alignment(self, root: SSAValue) -> int:
        """The bytes that the address of each element is known to be a multiple of."""

    def root(self, op: Operation, memory: SSAValue) -> SSAValue: ...

    def locate(self, op: AccessOp, address: str) -> str:
        """A typed pointer to one element."""


def _stored_type(type: Scalar, bytes: int) -> str:
    """Integers fill whole bytes, so that the bits above a narrow one are zero."""
    return llvm_type(type) if type.lane.bits == 8 * type.lane.size else f"i{8 * bytes}"


def _reinterpreted(f: Function, value: str, source: str, target: str) -> str:
    return value if source == target else f.value(f"bitcast {source} {value} to {target}")


def _rows(f: Function, type: Vector, pointer: str) -> Iterator[str]:
    for offset in range(0, type.size, type.row.size):
        yield f"{pointer.rpartition(' ')[0]} {f.value(f'getelementptr i8, {pointer}, i64 {offset}')}"


def _from_rows(f: Function, type: Vector, rows: Iterable[str]) -> str:
    return join(f, type, [lane for row in rows for lane in split(f, type.row, row)])


def store(f: Function, type: Scalar, value: str, pointer: str, bytes: int, alignment: int, volatile: str = "") -> None:
    if isinstance(type, Vector) and type.has_gaps:
        row, lanes = type.row, split(f, type, value)
        for first, place in zip(range(0, type.lanes, row.lanes), _rows(f, type, pointer), strict=True):
            store(f, row, join(f, row, lanes[first : first + row.lanes]), place, row.width, alignment, volatile)
        return
    stored = _stored_type(type, bytes)
    if stored != llvm_type(type):
        value = resize(f, _reinterpreted(f, value, llvm_type(type), f"i{type.bits}"), type.bits, 8 * bytes, False)
    f.do(f"store{volatile} {stored} {value}, {pointer}, align {alignment}")


def load(f: Function, type: Scalar, pointer: str, bytes: int, alignment: int, volatile: str = "") -> str:
    if isinstance(type, Vector) and type.has_gaps:
        rows = (load(f, type.row, place, type.row.width, alignment, volatile) for place in _rows(f, type, pointer))
        return _from_rows(f, type, rows)
    stored = _stored_type(type, bytes)
    value = f.value(f"load{volatile} {stored}, {pointer}, align {alignment}")
    if stored == llvm_type(type):
        return value
    return _reinterpreted(f, resize(f, value, 8 * bytes, type.bits), f"i{type.bits}", llvm_type(type))


def by_value(f: Function, type: Scalar, parameter: Callable[[str], str]) -> str:
    """Takes a `parameter` of the LLVM type that MLIR would give it, and returns its value."""
    if not isinstance(type, Vector) or type.rows == 1:
        return parameter(llvm_type(type))
    array = f"[{type.rows} x {llvm_type(type.row)}]"
    given = parameter(array)
    return _from_rows(f, type, (f.value(f"extractvalue {array} {given}, {at}") for at in range(type.rows)))


def natural_alignment(type: Scalar) -> int:
    return min(8, type.lane.size, type.size)


def ordering(contract: Contract) -> str:
    name = contract.scope.llvm_name if contract.scope else ""
    scope = f' syncscope("{name}")' if name else ""
    return f"{scope} {' '.join(contract.orderings)}"


class Access:
    def __init__(self, memory: Memory, op: AccessOp) -> None:
        self._memory, self._f, self._op, self._contract = memory, memory.f, op, op.contract
        self._element, self._address = map(memory.interface.scalar, (op.memory, op.address))
        self._volatile = " volatile" * self._contract.volatile
        by_pointer = self._address.lane.is_pointer
        self._bytes = self._element.width if by_pointer else self._element.size
        self._alignment = 1 if by_pointer else memory.alignment(memory.root(op, op.memory))

    def write(self) -> list[str]:
        """Returns its results, without the event."""
        memory, op, f = self._memory, self._op, self._f
        address, data = memory.value(op.address), [*map(memory.value, op.payloads)]
        if not op.has_lanes:
            memory.check_address(op, address)
            return self._touch(memory.locate(op, address), self._element, data)
        types = [memory.interface.scalar(result) for result in op.results[:-1]]
        vector = memory.interface.scalar(op.data)
        addresses = [*self._lane_addresses(address, vector.lanes)]
        masks = split(f, memory.interface.scalar(op.mask), memory.value(op.mask)) if op.mask else [""] * vector.lanes
        for lane_address, mask in zip(addresses, masks, strict=True):  # all of them, before anything is written
            with self._when(mask):
                memory.check_address(op, lane_address)
        is_dense = self._element.bits == 8 * self._element.size and not isinstance(self._address, Vector)
        if is_dense and not op.mask and not self._contract.ordering:
            in_a_row = Vector(vector.name, vector.bits, vector.lane, (vector.lanes,))
            return self._touch(memory.locate(op, address), in_a_row, data)
        columns, slots = [split(f, vector, each) for each in data], [memory.variable(llvm_type(t.lane)) for t in types]
        lanes: list[list[str]] = [[] for _ in types]
        for lane, (lane_address, mask) in enumerate(zip(addresses, masks, strict=True)):
            self._keep(types, [literal(type.lane, type.lane.zero) for type in types], slots)
            with self._when(mask):
                pointer = memory.locate(op, lane_address)
                self._keep(types, self._touch(pointer, self._element, [column[lane] for column in columns]), slots)
            for found, type, slot in zip(lanes, types, slots, strict=True):
                found.append(f.value(f"load {llvm_type(type.lane)}, {slot}"))
        return [join(f, type, found) for type, found in zip(types, lanes, strict=True)]

    def _when(self, mask: str) -> AbstractContextManager[None]:
        return self._f.when(mask) if mask else nullcontext()

    def _keep(self, types: Sequence[Scalar], values: Sequence[str], slots: Sequence[str]) -> None:
        for type, value, slot in zip(types, values, slots, strict=True):
            self._f.do(f"store {llvm_type(type.lane)} {value}, {slot}")

    def _lane_addresses(self, address: str, count: int) -> Iterator[str]:
        if isinstance(self._address, Vector):
            yield from split(self._f, self._address, address)
            return
        step, type = self._element.size if self._address.is_pointer else 1, self._address
        for lane in range(count):
            yield self._f.value(f"add {llvm_type(type)} {address}, {literal(type, lane * step & type.mask)}")

    def _touch(self, pointer: str, type: Scalar, data: Sequence[str]) -> list[str]:
        if self._contract.ordering:
            return self._atomic(pointer, data)
        if data:
            store(self._f, type, data[0], pointer, self._bytes, self._alignment, self._volatile)
            return []
        return [load(self._f, type, pointer, self._bytes, self._alignment, self._volatile)]

    def _atomic(self, pointer: str, data: Sequence[str]) -> list[str]:
        f, element, contract, own = self._f, self._element, self._contract, llvm_type(self._element)
        is_vector, kind = isinstance(element, Vector), contract.kind
        computes = kind not in (None, "xchg")
        loses_bits = element.lane.name == "bf16" and not self._memory.MOVES_BFLOATS
        if kind and computes and ((is_vector and not element.lane.is_float) or kind in _NOT_IN_LLVM or loses_bits):
            return [self._retried(pointer, lambda old: self._updated(kind, old, data[0]))]
        type = llvm_type(computed(element)) if computes else f"i{element.bits}" if is_vector else own
        operands = "".join(f", {type} {_reinterpreted(f, each, own, type)}" for each in data)
        tail = f"{ordering(contract)}, align {self._atomic_alignment}"
        if contract.failure_ordering:
            pair = f.value(f"cmpxchg{' weak' * contract.weak}{self._volatile} {pointer}{operands}{tail}")
            old, succeeded = (f.value(f"extractvalue {{{type}, i1}} {pair}, {field}") for field in (0, 1))
            return [_reinterpreted(f, old, type, own), succeeded]
        if data and not kind:
            f.do(f"store atomic{self._volatile}{operands[1:]}, {pointer}{tail}")
            return []
        head = f"atomicrmw{self._volatile} {kind}" if kind else f"load atomic{self._volatile} {type},"
        return [_reinterpreted(f, f.value(f"{head} {pointer}{operands}{tail}"), type, own)]

    @property
    def _atomic_alignment(self) -> int:
        return min(self._contract.alignment or 1, self._element.size)

    def _retried(self, pointer: str, updated: Callable[[str], str]) -> str:
        """An update that LLVM has no instruction for, as a loop round a compare-exchange."""
        f, own, bits = self._f, llvm_type(self._element), f"i{self._element.bits}"
        guess = self._memory.variable(bits)
        f.do(f"store {bits} 0, {guess}")
        with f.loop() as loop:
            expected = f.value(f"load {bits}, {guess}")
            old = _reinterpreted(f, expected, bits, own)
            desired = _reinterpreted(f, updated(old), own, bits)
            orders = f"{ordering(self._contract)} monotonic, align {self._atomic_alignment}"
            pair = f.value(f"cmpxchg{self._volatile} {pointer}, {bits} {expected}, {bits} {desired}{orders}")
            found, succeeded = (f.value(f"extractvalue {{{bits}, i1}} {pair}, {field}") for field in (0, 1))
            f.do(f"store {bits} {found}, {guess}")
            f.leave_unless(f.value(f"xor i1 {succeeded}, true"), loop.done)
        return old

    def _updated(self, kind: str, old: str, value: str) -> str:
        f, element, lanes = self._f, self._element, []
        type = llvm_type(computed(element.lane))
        for pair in zip(split(f, element, old), split(f, element, value), strict=True):
            a, b = (as_operand(self._memory, element.lane, each) for each in pair)
            if kind in _NOT_IN_LLVM:
                lanes.append(intrinsic(f, _NOT_IN_LLVM[kind], type, [a, b]))
                continue
            cell = self._memory.variable(type)  # in private memory, LLVM turns an atomic into plain arithmetic
            f.do(f"store {type} {a}, {cell}")
            f.value(f"atomicrmw {kind} {cell}, {type} {b} monotonic")
            lanes.append(f.value(f"load {type}, {cell}"))
        return join(f, element, [as_result(f, element.lane, lane) for lane in lanes])
