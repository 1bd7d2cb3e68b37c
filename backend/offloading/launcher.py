"""A plan's host program as a Python module, which `build --launcher` writes and `run --offload` executes."""

import inspect
import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from xdsl.dialects.memref import AllocOp
from xdsl.ir import Block, BlockArgument, Operation, SSAValue

from loomlog.backend.invocation.interface import Interface
from loomlog.backend.invocation.scalars import constant_of
from loomlog.backend.offloading import launcher_support
from loomlog.backend.offloading.launcher_integers import MEANINGS, Integer, computed
from loomlog.backend.offloading.launcher_signature import INDENT, Parameter, Signature, escaped, numpy_type
from loomlog.backend.offloading.plan import LaunchOp, Plan, Result
from loomlog.diagnostics import LoomlogError, counted
from loomlog.frontend.mlir.constants import CONSTANTS
from loomlog.frontend.mlir.extensions import scf
from loomlog.frontend.mlir.extensions.compute import DIVISIONS, ComputeOp
from loomlog.frontend.mlir.places import blocks_of, name_of, nested_ops, op_of, opcode, shown, span_of
from loomlog.frontend.mlir.shapes import footprint, shape_of

_LONGEST_INLINED, _LONGEST_LINE = 40, 120
_MOST_LOOPS, _MOST_LEVELS = 20, 90  # in one another, for Python to compile them


class Launcher(NamedTuple):
    text: str
    places: dict[int, Operation]  # for a line of `launch`, from 1, the op that it comes from
    results: list[Result]  # in the order of the function's


def launcher_of(plan: Plan) -> Launcher:
    return _Writer(plan).launcher()


class _Writer:
    def __init__(self, plan: Plan) -> None:
        self._host, self._interface = plan.host, Interface(plan.host, is_flat=False)
        self._signature = Signature(plan, self._interface)
        self._results, self._name = self._signature.results, self._signature.new_name
        self._uses = self._count_uses()
        self._integers: dict[SSAValue, Integer] = {}
        self._pointers = {each.value: each.name for each in self._signature.trailing}
        self._lines: list[tuple[str, Operation]] = []
        self._around: list[Operation] = []  # the loops and branches

    def _count_uses(self) -> Counter[SSAValue]:
        """By the launches and results, and by what those need. The launcher computes no other value."""
        uses, pending = Counter[SSAValue](), [result.storage for result in self._results]
        for op in nested_ops(self._host):
            pending += op.operands if isinstance(op, LaunchOp) else op.operands[:3] if op.regions else ()
        while pending:
            uses[value := pending.pop()] += 1
            if uses[value] == 1 or isinstance(value.owner, AllocOp):  # its extents go wherever it does
                pending += _sources(value)
        return uses

    def launcher(self) -> Launcher:
        self._enter(self._signature.shared, self._signature.trailing)
        self._block(self._host.body.block)
        returned = dict.fromkeys(result.storage.owner for result in self._results)
        if sized := [op for op in returned if isinstance(op, AllocOp) and op.operands]:
            lists = (f"[{', '.join(self._integers[each].signed.text for each in op.operands)}]" for op in sized)
            self._write(f"return [{', '.join(lists)}]", self._host)

        head = self._signature.head(returns=bool(sized))
        places = {number: op for number, (_, op) in enumerate(self._lines, len(head) + 1)}
        text = "".join(f"{line}\n" for line in (*head, *(line for line, _ in self._lines)))
        for function in launcher_support.FUNCTIONS:
            if f"{function.__name__}(" in text:
                text += "\n\n" + re.sub(" *# type: .*", "", inspect.getsource(function))
        return Launcher(text, places, self._results)

    def _enter(self, shared: Sequence[Parameter], trailing: Sequence[Parameter]) -> None:
        host, names = self._host, [each.name for each in (*shared, *trailing)]
        wanted = f"launch() takes the device and {counted(len(names), 'argument')}"
        self._write(f"if len(arguments) != {len(names)}:", host)
        self._write(f'{INDENT}raise TypeError(f"{wanted}, not {{len(arguments)}}: see help(launch)")', host)
        if names:
            self._write_list("[", names, "] = arguments", host)
        typed = [f"np.{each.type}({each.name})" if each.type else each.name for each in shared]
        self._write_list("common = [", typed, "]", host)
        for (name, type, _, value), text in zip(shared, typed, strict=True):
            if value and self._uses[value] and type and "float" not in type:
                self._write(f"{name} = int({text})", host)
                whole = Integer.any(name, int(re.sub(r"\D", "", type) or 1), signed=type.startswith("int"))
                self._integers[value] = whole._replace(bits=self._bits(value))
        self._write("", host)

    def _write(self, line: str, op: Operation) -> None:
        self._lines.append((line and INDENT * (1 + len(self._around)) + line, op))

    def _write_list(self, opening: str, items: Iterable[str], closing: str, op: Operation) -> None:
        room, items = _LONGEST_LINE - len(INDENT) * (2 + len(self._around)), [*items]
        if len(whole := opening + ", ".join(items) + closing) <= room:
            self._write(whole, op)
            return
        joined = " ".join(f"{item},".replace(" ", "\0") for item in items)  # so that no item is broken
        rows = textwrap.wrap(joined, room, break_long_words=False, break_on_hyphens=False)
        for line in (opening, *(INDENT + row.replace("\0", " ") for row in rows), closing):
            self._write(line, op)

    def _bits(self, value: SSAValue) -> int:
        return self._interface.scalar(value).bits

    def _integer(self, value: SSAValue) -> Integer:
        if value not in self._integers:
            raise LoomlogError("cannot-offload", f"the host cannot compute {shown(value)}", span_of(value))
        return self._integers[value]

    def _block(self, block: Block) -> None:
        for op in block.ops:
            if isinstance(op, LaunchOp):
                self._launch(op)
            elif isinstance(op, scf.ForOp):
                self._loop(op)
            elif isinstance(op, scf.IfOp):
                self._branch(op)
            elif not any(self._uses[result] for result in op.results):
                continue
            elif isinstance(op, AllocOp):
                self._allocate(op)
            else:
                self._compute(op)

    def _nested(self, header: str, block: Block, op: Operation) -> None:
        assert block.last_op
        self._write(header, op)
        self._around.append(op)
        if len(self._around) > _MOST_LEVELS or sum(isinstance(each, scf.ForOp) for each in self._around) > _MOST_LOOPS:
            message = f"a launcher can nest only {_MOST_LOOPS} loops, and {_MOST_LEVELS} loops and branches in all"
            raise LoomlogError("limit", message, span_of(op))
        before = len(self._lines)
        self._block(block)
        self._assign(op, block.last_op.operands)
        if len(self._lines) == before:
            self._write("pass", op)
        self._around.pop()

    def _declare_results(self, op: Operation) -> None:
        for result in filter(self._uses.get, op.results):
            bits = self._bits(result)
            self._integers[result] = Integer.any(self._name(name_of(result)), bits, signed=bits > 1)

    def _assign(self, op: Operation, values: Sequence[SSAValue]) -> None:
        """To the variables for the results of a loop or branch, all at once."""
        pairs = [(result, value) for result, value in zip(op.results, values, strict=True) if self._uses[result]]
        if pairs:
            names = (self._integers[result].text for result, _ in pairs)
            self._write(f"{', '.join(names)} = {', '.join(self._integer(value).usual.text for _, value in pairs)}", op)

    def _loop(self, op: scf.ForOp) -> None:
        first, end, step = (self._integer(each).read_as(signed=not op.unsigned) for each in op.operands[:3])
        counter, *carried = op.body.block.args
        self._declare_results(op)
        self._assign(op, op.inits)
        pairs = zip(carried, op.results, strict=True)
        self._integers |= {argument: self._integers[result] for argument, result in pairs if self._uses[result]}
        name = self._name(name_of(counter))
        self._integers[counter] = Integer(name, first.bits, first.least, max(first.least + 1, end.most - 1))
        stride = step.text if step.least > 0 else f"max({step.text}, 1)"  # an empty loop may have any step
        bounds = [first.text, end.text, stride]
        if stride == "1":
            bounds = bounds[first.text == "0" : 2]
        self._nested(f"for {name} in range({', '.join(bounds)}):", op.body.block, op)

    def _branch(self, op: scf.IfOp) -> None:
        self._declare_results(op)
        self._nested(f"if {self._integer(op.condition).unsigned.text}:", op.then_region.block, op)
        if op.results or any(isinstance(each, LaunchOp) for each in op.else_region.walk()):
            self._nested("else:", op.else_region.block, op)

    def _compute(self, op: Operation) -> None:
        result = op.results[0]
        scalar = self._interface.scalar(result)
        if isinstance(op, CONSTANTS) and not scalar.is_float:
            integer = Integer.constant(int(constant_of(result, scalar)), scalar.bits).usual
        elif isinstance(op, ComputeOp) and op.meaning in MEANINGS:
            operands = [*map(self._integer, op.operands)]
            integer = computed(op, operands, scalar.bits)
            # On a line of its own, a division by zero has its place.
            may_fail = op.meaning in DIVISIONS and not operands[1].unsigned.least
            is_simple = integer.text.isidentifier() or integer.text.isdigit()
            if may_fail or len(integer.text) > _LONGEST_INLINED or (self._uses[result] > 1 and not is_simple):
                name, integer = self._name(name_of(result)), integer.usual
                self._write(f"{name} = {integer.text}", op)
                integer = integer._replace(text=name)
        else:
            raise LoomlogError("cannot-offload", f"the host cannot compute `{opcode(op)}`", span_of(op))
        self._integers[result] = integer

    def _allocate(self, op: AllocOp) -> None:
        if op.memref in self._pointers:
            return
        shape, extents = shape_of(op.memref.type), [self._integer(each).signed for each in op.operands]
        assert shape
        fixed = self._interface.scalar(op.memref).size * footprint(shape, [1] * len(extents))
        factors = [f"max({each.text}, 0)" if each.least < 0 else _grouped(each.text) for each in extents]
        name = self._pointers[op.memref] = self._name(name_of(op.memref))
        self._write(f"{name} = device.allocate({' * '.join([str(fixed), *factors])})", op)

    def _launch(self, op: LaunchOp) -> None:
        extras = []
        for value in op.extras:
            if value in self._pointers:
                extents = (f"np.int64({self._integer(each).signed.text})" for each in op_of(value).operands)
                extras += [self._pointers[value], *extents]
            else:
                extras.append(f"np.{numpy_type(self._interface.scalar(value))}({self._integer(value).usual.text})")
        arguments = f"[*common, {', '.join(extras)}]" if extras else "common"
        extents = (self._integer(each).signed.text for each in op.extents)
        self._write_list("_launch(", ["device", f'"{escaped(op.kernel)}"', arguments, *extents], ")", op)


def _sources(value: SSAValue) -> list[SSAValue]:
    """What it is computed from. What a loop carries is one variable with its result."""
    op = op_of(value)
    if isinstance(value, BlockArgument):
        return [op.results[value.index - 1]] if isinstance(op, scf.ForOp) and value.index else []
    if not op.regions:
        return [*op.operands]
    position = op.results.index(value)
    yielded = [block.last_op.operands[position] for block in blocks_of(op) if block.last_op]
    return [op.inits[position], *yielded] if isinstance(op, scf.ForOp) else yielded


def _grouped(text: str) -> str:
    return f"({text})" if " " in text else text
