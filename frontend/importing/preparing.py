"""Has LLVM inline calls and promote variables, so that what is left to import is one function of plain values."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from loomlog.diagnostics import LoomlogError
from loomlog.frontend.importing.places import Places
from loomlog.frontend.importing.symbols import Symbols
from loomlog.frontend.importing.tags import Tags
from loomlog.frontend.llvm.ir import Block, Function, Instruction, Module
from loomlog.frontend.llvm.reader import read_module
from loomlog.frontend.llvm.targets import without_attributes
from loomlog.frontend.llvm.words import SIGNATURE, plain_name
from loomlog.frontend.mlir.functions import MAX_INLINED_OPS

# Takes a module, and the positions among its definitions of those to keep and of those to inline.
Passes = Callable[[str, Sequence[int], Sequence[int]], str]

_MOST_ROUNDS = 8  # a call through a pointer may become direct, and can then be inlined too
_MOST_WORK = 8 * MAX_INLINED_OPS  # LLVM also inlines into the functions in between
# With no target, the passes do the same to the IR of any.
_OBSTACLES = r'(?:optnone|noinline|alwaysinline|"(?:target-cpu|target-features|tune-cpu)"="[^"]*")'


class Prepared(NamedTuple):
    module: Module
    tags: Tags
    recursive: Collection[str]
    constructed: Collection[str]  # as in `Symbols`
    attributes: Mapping[str, Sequence[str]]  # that each function had before


def prepared(module: Module, wanted: Collection[str], places: Places, passes: Passes) -> Prepared:
    """It changes `module`. Only the functions that are `wanted` are fit to import afterwards."""
    symbols = Symbols(module)
    needed, constructed = symbols.reached_from(wanted), symbols.constructed()
    attributes = {name: symbols.functions[name].attributes for name in wanted}
    for function in module.functions:
        if function.name in needed:
            _call_without_aliases(function, symbols)
        elif function.name not in module.with_block_addresses:
            function.blocks = [Block("%0", instructions=[Instruction("unreachable", ["unreachable"], [])])]
    tags = Tags(module, [function for function in module.functions if function.name in needed], places)
    calls = _Calls(module, tags)
    for _ in range(_MOST_ROUNDS):
        calls.check_size()
        kept = [at for at, function in enumerate(module.functions) if function.name in wanted]
        inlined = [at for at, function in enumerate(module.functions) if function.name in calls.inlinable]
        module = read_module(passes(without_attributes(str(module), _OBSTACLES), kept, inlined))
        calls = _Calls(module, tags)
        if not any(calls.inlinable.intersection(calls.callees(name)) for name in wanted):
            break
    return Prepared(module, tags, calls.recursive, constructed, attributes)


def _call_without_aliases(function: Function, symbols: Symbols) -> None:
    """clang makes one constructor an alias of another, and LLVM inlines no alias."""
    for call in function.instructions():
        if call.callee.startswith("@") and (callee := symbols.aliased(plain_name(call.callee))):
            signature = SIGNATURE.match(callee.header)
            assert signature
            call.texts[0], call.callee = call.texts[0].replace(f"{call.callee}(", f"{signature[1]}(", 1), signature[1]


class _Calls:
    """The direct calls among the functions that a module defines."""

    def __init__(self, module: Module, tags: Tags) -> None:
        self._module, self._tags = module, tags
        self._functions = {function.name: function for function in module.functions}
        self._calls = {name: self._made_by(function) for name, function in self._functions.items()}
        self._order, self.recursive = self._sorted()
        self.inlinable = {callee for name in self._calls for callee in self.callees(name)} - self.recursive

    def _made_by(self, function: Function) -> list[tuple[str, Instruction]]:
        named = ((plain_name(each.callee), each) for each in function.instructions() if each.callee.startswith("@"))
        return [(callee, call) for callee, call in named if callee in self._functions]

    def callees(self, name: str) -> list[str]:
        return [callee for callee, _ in self._calls[name]]

    def _sorted(self) -> tuple[list[str], set[str]]:
        """Callees before their callers, and those that are on a cycle."""
        if not any(self._calls.values()):
            return [], set()
        import networkx as nx

        graph = nx.DiGraph([(name, callee) for name in self._calls for callee in self.callees(name)])
        groups = [*nx.strongly_connected_components(graph)]  # each comes after all that it reaches
        recursive = {name for group in groups for name in group if len(group) > 1 or graph.has_edge(name, name)}
        return [name for group in groups for name in group], recursive

    def check_size(self) -> None:
        sizes, work = dict[str, int](), 0
        for name in self._order:
            function = self._functions[name]
            sizes[name] = sum(not each.is_record for each in function.instructions())
            for callee, call in self._calls[name]:
                added = sizes[callee] if callee in self.inlinable else 0
                sizes[name], work = sizes[name] + added, work + added
                if sizes[name] > MAX_INLINED_OPS or work > _MOST_WORK:
                    place = self._tags.origins(self._module, function).spans[call]
                    raise LoomlogError("limit", f"inlining gives more than {MAX_INLINED_OPS:,} ops", place)
