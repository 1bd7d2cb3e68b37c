"""Copies of accesses, and of the arithmetic that they need and that is not computed at the new place."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache

from loomlog.backend.llvm_optimizer.editor import Code
from loomlog.backend.llvm_optimizer.orders import Orders
from loomlog.frontend.llvm.ir import Block, Instruction, Value
from loomlog.frontend.llvm.promises import ALIGNMENT, keep_promises


class Copier:
    """The accesses that are copied to one block share their arithmetic, and so do the guards of one loop."""

    def __init__(self, orders: Orders) -> None:
        self._orders = orders
        self._recomputed = cache(lambda site: set(orders.about("recompute", site)))
        self._copies: dict[object, dict[Value, Value]] = defaultdict(dict)

    def guard(self, condition: Value, header: Block, code: Code, first_values: Mapping[Value, Value]) -> Value:
        """`first_values` are those of the loop's phis."""
        return self._value(condition, header, "guard_promise", code, self._copies[header], first_values)

    def access(self, access: Instruction, code: Code, stored: Value | None = None) -> Instruction:
        (site,) = self._orders.about("address_site", access)
        promises = "speculated_promise" if self._orders.about("speculated", access) else "copy_promise"
        copies = self._copies[code.block, site]
        data, address = ([stored], access.operands[1:]) if stored else ([], access.operands)
        operands = [*data, *(self._value(each, site, promises, code, copies, {}) for each in address)]
        copy = self._copy(access, operands, "copy_promise")
        for alignment in self._orders.about("copy_alignment", access):
            copy.texts[-1] = ALIGNMENT.sub(str(alignment), copy.texts[-1])
        code.add(copy)
        return copy

    def _value(
        self,
        wanted: Value,
        site: object,
        promises: str,
        code: Code,
        copies: dict[Value, Value],
        given: Mapping[Value, Value],
    ) -> Value:
        def is_missing(value: Value) -> bool:
            return value not in copies and value.definition in self._recomputed(site)

        def known(value: Value) -> Value:
            return copies.get(value) or given.get(value, value)

        pending = [wanted]
        while pending:
            if not (source := pending[-1].definition) or not is_missing(pending[-1]):
                pending.pop()
            elif missing := [*filter(is_missing, source.operands)]:
                pending += missing
            else:
                copy = self._copy(source, [*map(known, source.operands)], promises)
                code.add(copy)
                copies[pending.pop()] = copy.value
        return known(wanted)

    def _copy(self, source: Instruction, operands: list[Value], promises: str) -> Instruction:
        """It keeps what the relation `promises` has for `source`."""
        result = Value("", source.result.type) if source.result else None
        metadata = {kind: node for kind, node in source.metadata.items() if kind != "!DIAssignID"}
        copy = Instruction(source.opcode, source.texts, operands, result, metadata, source.callee, source.span)
        keep_promises(copy, self._orders.about(promises, source).__contains__)
        return copy
