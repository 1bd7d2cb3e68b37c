"""A kernel while it is being made: copies of the function's ops, and the ports that those need."""

from xdsl.dialects.builtin import StringAttr, UnitAttr
from xdsl.ir import Attribute, Block, BlockArgument, Operation, SSAValue

from loomlog.backend.offloading.plan import LaunchOp
from loomlog.dialect import GraphOp, ReturnOp, marks
from loomlog.dialect.graph import KINDS, Attributes, Port
from loomlog.dialect.syntax import integer_of
from loomlog.dialect.types import is_memory
from loomlog.frontend.mlir.builder import INDEX, Builder, Copies, i64_attribute
from loomlog.frontend.mlir.places import location, name_of, set_name, span_of
from loomlog.frontend.mlir.shapes import question_marks

_OF_ANOTHER_LAUNCH = {f"{prefix}{mark}" for prefix in ("", "gpu.") for mark in (marks.BLOCK_SIZE, marks.GRID_SIZE)}


class Kernel:
    """It takes all the function's arguments, and then the extras that it is asked for."""

    def __init__(self, function: GraphOp, name: str, origin: Operation) -> None:
        block = Block(arg_types=function.body.block.arg_types)
        self.copies = Copies()
        self.copies.note(function.body.block.args, block.args)
        for original, argument in zip(function.body.block.args, block.args, strict=True):
            argument.location = original.location
        self._ports = [port._replace(value=self.copies.values[port.value]) for port in function.inputs]
        self._first_extra = len({integer_of(port.attributes[marks.ARGUMENT]) for port in self._ports})
        self._extras: dict[SSAValue, SSAValue] = {}
        self.extents: list[SSAValue] = []  # of the host, along x, y and z

        attributes = {key: value for key, value in function.attributes.items() if key not in _OF_ANOTHER_LAUNCH}
        end = Builder(block, origin).place(ReturnOp.of([], block.args[:1], {}))
        self.graph = GraphOp.from_ports(
            StringAttr(name), block, self._ports, [], {**attributes, marks.KERNEL: UnitAttr()}
        )
        self.graph.location = origin.location
        self.emit = Builder.before(end)  # where the next op goes

    def extra(self, value: SSAValue) -> SSAValue:
        """The port for an integer or an allocation of the host."""
        if value not in self._extras:
            position = {marks.ARGUMENT: i64_attribute(self._first_extra + len(self._extras))}
            for mark in range(question_marks(value.type)):
                self._port(
                    "value",
                    INDEX,
                    f"{name_of(value) or 'size'}.{mark}",
                    {**position, marks.DYNAMIC: i64_attribute(mark)},
                )
            kind, own = ("memory", {marks.NOALIAS: UnitAttr()}) if is_memory(value.type) else ("value", {})
            self._extras[value] = port = self._port(kind, value.type, name_of(value), {**position, **own})
            port.location = location(span_of(value))
            self.graph.declare(self._ports, [])
        return self._extras[value]

    def _port(self, kind: str, type: Attribute, name: str | None, attributes: Attributes) -> BlockArgument:
        place = sum(KINDS.index(port.kind) <= KINDS.index(kind) for port in self._ports)
        value = self.graph.body.block.insert_arg(type, 1 + place)
        set_name(value, name)
        self._ports.insert(place, Port(kind, value, attributes))
        return value

    def launch(self, host: Builder) -> None:
        properties = {"kernel": self.graph.sym_name, "axes": i64_attribute(len(self.extents))}
        host.add(LaunchOp, [*self.extents, *self._extras], [], properties)
