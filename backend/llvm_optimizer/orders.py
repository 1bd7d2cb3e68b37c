"""What the rules concluded in one round."""

from collections import defaultdict
from typing import Any

from loomlog.backend.analysis import Conclusions

RELATIONS = (
    *("remove_store", "replace_load", "take_from", "shown_provider", "carried_as", "zero_unless", "zero_beyond"),
    *("hoist_guard", "hoist_latch", "defer_store", "defer_after", "flush_on", "address_site", "speculated"),
    *("recompute", "drop_promise", "copy_promise", "guard_promise", "speculated_promise", "copy_alignment"),
    *("obstacle", "wants_noalias", "left_alone"),
)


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
