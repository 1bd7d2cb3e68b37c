"""Turns an `llvm.func` into a graph, which still has its pointers."""

from collections.abc import Sequence

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Block, BlockArgument, Operation, SSAValue

from loomlog.dialect import GraphOp, marks
from loomlog.dialect.data_layout import data_layout
from loomlog.dialect.graph import Attributes
from loomlog.frontend.mlir.attributes import stands_for
from loomlog.frontend.mlir.builder import Builder
from loomlog.frontend.mlir.extensions.llvm_functions import LlvmCallOp, LlvmFuncOp, attributes_by_position
from loomlog.frontend.mlir.functions import Callees, Conversion, Values, argument_like
from loomlog.frontend.mlir.llvm.aggregates import AggregateSplitter, assembled, is_aggregate, part_types, taken_apart
from loomlog.frontend.mlir.llvm.bodies import expanded_llvm, refused, with_own_copies
from loomlog.frontend.mlir.llvm.refusals import of_recursion
from loomlog.frontend.mlir.llvm.tables import Tables
from loomlog.frontend.mlir.places import name_of

_PORT_ATTRIBUTES = (marks.NOALIAS, "llvm.align", "llvm.signext", marks.ZERO_EXTENDED)


class LlvmConversion(Conversion):
    """The parts of an aggregate are arguments or results of their own."""

    def __init__(self, source: Operation, callees: Callees) -> None:
        super().__init__(source, callees)
        self._tables = Tables(self._top, lambda block, values: self._body(block, self._top, values))

    def graph(self) -> GraphOp:
        function = self._source
        assert isinstance(function, LlvmFuncOp)
        builder, flat = Builder(self._top, function), Block()
        parts, ports = list[list[BlockArgument]](), list[tuple[BlockArgument, Attributes]]()
        for argument, given in zip(
            function.args, attributes_by_position(function, "arg_attrs", len(function.args)), strict=True
        ):
            types, name = part_types(argument.type, argument), name_of(argument) or ""
            stem = f"{'_' * name.isdigit()}{name}"
            names = [f"{stem}.{number}" for number in range(len(types))] if is_aggregate(argument.type) else [name]
            parts.append([argument_like(flat, argument, *pair) for pair in zip(types, names, strict=True)])
            ports += [(part, {key: given[key] for key in given if key in _PORT_ATTRIBUTES}) for part in parts[-1]]
        taken = self._take(ports)
        whole = (
            assembled(builder, argument.type, [taken[part] for part in parts[argument.index]])
            for argument in function.args
        )
        returned = [
            part for result in self._inline(function, [*whole], builder) for part in taken_apart(builder, result)
        ]
        graph = self._graph(returned, {marks.FROM_LLVM: UnitAttr()})
        if marks.ZERO_EXTENDED in attributes_by_position(function, "res_attrs", 1)[0]:
            unsigned = {marks.ZERO_EXTENDED: UnitAttr()}
            graph.declare(
                graph.inputs, [port._replace(attributes={**port.attributes, **unsigned}) for port in graph.outputs]
            )
        AggregateSplitter(data_layout(function)).split(self._top)
        stands_for(graph, {**function.generic_properties, **function.attributes})
        return graph

    def _inline(self, function: LlvmFuncOp, arguments: Sequence[SSAValue], builder: Builder) -> list[SSAValue]:
        seen = with_own_copies(function, arguments[: len(function.args)], builder)
        return self._enter(function, builder.block, dict(zip(function.args, seen, strict=True)))

    def _op(self, op: Operation, operands: list[SSAValue], builder: Builder, values: Values) -> Sequence[SSAValue]:
        if isinstance(op, LlvmCallOp) and isinstance(callee := self._callees.of(op), LlvmFuncOp) and callee.body.blocks:
            if op in self._callees.recursive:
                return refused(op, operands, builder, of_recursion(op.callee_name))
            return self._inline(callee, operands, builder)
        if entry := self._tables.result_of(op, operands, builder):
            return [entry]
        results = expanded_llvm(op, operands, builder)
        return super()._op(op, operands, builder, values) if results is None else results
