"""What the rules concluded in one round, and the copies of accesses that they call for."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from loomlog.backend.analysis import Conclusions
from loomlog.backend.rewriting.editor import Code
from loomlog.frontend.llvm.computation import POISON_FLAGS
from loomlog.frontend.llvm.ir import Instruction, Value

RELATIONS = (
    *("remove_store", "replace_load", "take_from", "zero_unless", "zero_beyond", "hoist_guard", "hoist_latch"),
    *("defer_store", "deferred_in", "flush_on", "recompute", "loosen", "drop_scopes", "touched_by"),
    *("obstacle", "wants_noalias", "left_alone"),
)
_SCOPES = ("!alias.scope", "!noalias")
_TRUE_ANYWHERE = ("!tbaa", "!nontemporal", *_SCOPES)
_ALIGNMENT = re.compile(r"(?<=, align )\d+")


class Orders:
    def __init__(self, conclusions: Conclusions) -> None:
        self._rows: dict[str, dict[Any, list[Any]]] = {name: defaultdict(list) for name in RELATIONS}
        for name in RELATIONS:
            for key, *rest in conclusions[name]:
                self._rows[name][key].append(rest[0] if len(rest) == 1 else rest)

    def grouped(self, relation: str) -> dict[Any, list[Any]]:
        """The rows by their first cell, and without it. What remains of a pair is a single cell."""
        return self._rows[relation]

    def about(self, relation: str, key: object) -> list[Any]:
        return self._rows[relation].get(key, [])


class Copier:
    """Makes the copy of `access`, and of what it needs that is not computed at the new place."""

    def __init__(self, access: Instruction, orders: Orders, known: dict[Value, Value]) -> None:
        self._access, self._orders, self._known = access, orders, known
        self._recomputed = set(orders.about("recompute", access))
        self._is_loose = bool(orders.about("loosen", access))

    def value(self, wanted: Value, code: Code) -> Value:
        pending = [wanted]
        while pending:
            source = pending[-1].definition
            if not source or pending[-1] in self._known or source not in self._recomputed:
                pending.pop()
            elif missing := [each for each in source.operands if self._is_missing(each)]:
                pending += missing
            else:
                copy = self._copy(source, [self._known.get(each, each) for each in source.operands])
                if self._is_loose:
                    copy.texts[0] = POISON_FLAGS.sub("", copy.texts[0]).replace("or disjoint ", "add ")
                    copy.opcode = "add" if copy.texts[0].startswith("add ") else copy.opcode
                code.add(copy)
                self._known[pending.pop()] = copy.value
        return self._known.get(wanted, wanted)

    def access(self, code: Code, group: Sequence[Instruction], stored: Value | None = None) -> Instruction:
        """It promises only what all of `group` do."""
        data, address = ([stored], self._access.operands[1:]) if stored else ([], self._access.operands)
        copy = self._copy(self._access, [*data, *(self.value(each, code) for each in address)])
        dropped = _SCOPES if self._orders.about("drop_scopes", self._access) else ()
        for kind, node in self._access.metadata.items():
            if (
                kind in _TRUE_ANYWHERE
                and kind not in dropped
                and all(each.metadata.get(kind) == node for each in group)
            ):
                copy.metadata[kind] = node
        if stated := [int(found[0]) for each in group if (found := _ALIGNMENT.search(each.texts[-1]))]:
            copy.texts[-1] = _ALIGNMENT.sub(str(min(stated)), copy.texts[-1])
        code.add(copy)
        return copy

    def _is_missing(self, value: Value) -> bool:
        return value not in self._known and value.definition in self._recomputed

    @staticmethod
    def _copy(source: Instruction, operands: list[Value]) -> Instruction:
        result = Value("", source.result.type) if source.result else None
        metadata = {kind: node for kind, node in source.metadata.items() if kind == "!dbg"}
        return Instruction(source.opcode, [*source.texts], operands, result, metadata, source.callee, source.span)
