"""Replaces values that no token can hold by several that tokens can, through all branches, loops and selects."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

from xdsl.dialects.builtin import i1
from xdsl.ir import Attribute, Block, BlockArgument, Operation, SSAValue

from loomlog.frontend.mlir.builder import Builder, erase
from loomlog.frontend.mlir.extensions import scf
from loomlog.frontend.mlir.extensions.compute import SelectOp
from loomlog.frontend.mlir.extensions.scf_switch import IndexSwitchOp
from loomlog.frontend.mlir.places import blocks_of, name_of, replace_uses, set_name


class Splitter(ABC):
    """A loop's results must be split as its arguments are. The caller gives the parts of the outermost arguments."""

    def __init__(self) -> None:
        self.parts: dict[SSAValue, Sequence[SSAValue]] = {}
        self._replaced: list[Operation] = []
        self._arguments: list[BlockArgument] = []

    @abstractmethod
    def part_types(self, value: SSAValue) -> Sequence[Attribute] | None:
        """None if the value stays as it is."""

    @abstractmethod
    def rewrite(self, op: Operation, builder: Builder) -> Sequence[Sequence[SSAValue]] | None:
        """For any other op that takes or gives a split value: the parts of each result, or None to keep the op.

        A result that is not split has one part.
        """

    def handed(self, builder: Builder, source: SSAValue, target: SSAValue) -> Sequence[SSAValue]:
        """The parts that `target` has when it is `source`."""
        return self.parts[source]

    def split(self, block: Block) -> None:
        self._block(block)
        for op in self._replaced:
            op.operands = []
        for op in self._replaced:
            erase(op)
        for argument in self._arguments:
            set_name(argument, None)
            argument.block.erase_arg(argument)

    def _is_split(self, value: SSAValue) -> bool:
        return self.part_types(value) is not None

    def _block(self, block: Block) -> None:
        for op in [*block.ops]:
            arguments = [argument for inner in blocks_of(op) for argument in inner.args]
            is_concerned = any(map(self._is_split, (*op.operands, *op.results, *arguments)))
            if is_concerned and isinstance(op, scf.IfOp | IndexSwitchOp | scf.ForOp | scf.WhileOp):
                self._structured(op)
                continue
            for inner in blocks_of(op):
                self._block(inner)
            if is_concerned and not isinstance(op, scf.YieldOp | scf.ConditionOp):
                builder = Builder.before(op)
                is_whole = isinstance(op, SelectOp) and op.operands[0].type == i1
                results = [self._selected(op, builder)] if is_whole else self.rewrite(op, builder)
                if results is not None:
                    self._replace(op, results)

    def _selected(self, op: Operation, builder: Builder) -> list[SSAValue]:
        condition, *sides = op.operands
        pairs = zip(*(self.handed(builder, side, op.results[0]) for side in sides), strict=True)
        return [then if then is other else builder.arith("select", condition, then, other) for then, other in pairs]

    def _structured(self, op: Operation) -> None:
        blocks = blocks_of(op)
        is_while, state = isinstance(op, scf.WhileOp), blocks[0].args[isinstance(op, scf.ForOp) :]
        targets = [op.results, state] if is_while else [op.results] * len(blocks)
        operands = self._passed(op, state)
        for block, target in zip(blocks, targets, strict=True):
            self._split_arguments(block)
            self._block(block)
            end = block.last_op
            assert end
            end.operands = self._passed(end, target)
        types = [[result.type] if (parts := self.part_types(result)) is None else parts for result in op.results]
        regions = [op.detach_region(region) for region in op.regions]
        flat = [type for each in types for type in each]
        made = iter(Builder.before(op).add(type(op), operands, flat, op.properties, op.attributes, regions).results)
        self._replace(op, [[next(made) for _ in each] for each in types])

    def _passed(self, op: Operation, targets: Sequence[SSAValue]) -> list[SSAValue]:
        """The operands of `op`, whose last ones go to `targets`."""
        builder, own = Builder.before(op), len(op.operands) - len(targets)
        operands = list(op.operands[:own])
        for source, target in zip(op.operands[own:], targets, strict=True):
            operands += self.handed(builder, source, target) if self._is_split(target) else [source]
        return operands

    def _split_arguments(self, block: Block) -> None:
        for argument in block.args:
            if (types := self.part_types(argument)) is not None:
                self._define(argument, [block.insert_arg(type, argument.index, argument.location) for type in types])
                self._arguments.append(argument)

    def _replace(self, op: Operation, results: Iterable[Sequence[SSAValue]]) -> None:
        for result, parts in zip(op.results, results, strict=True):
            if self._is_split(result):
                self._define(result, parts)
            else:
                replace_uses(result, *parts)
        self._replaced.append(op)

    def _define(self, value: SSAValue, parts: Sequence[SSAValue]) -> None:
        self.parts[value] = parts
        for part in parts:
            set_name(part, name_of(part) or name_of(value))
