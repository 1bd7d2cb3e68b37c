"""What the rules concluded in one round."""

from collections import defaultdict
from typing import Any

from loomlog.backend.analysis import Conclusions


class Orders:
    def __init__(self, conclusions: Conclusions) -> None:
        self._rows: dict[str, dict[Any, list[Any]]] = {name: defaultdict(list) for name in conclusions}
        for name in conclusions:
            for key, *rest in conclusions[name]:
                self._rows[name][key].append(rest[0] if len(rest) == 1 else rest)

    def grouped(self, relation: str) -> dict[Any, list[Any]]:
        """The rows by their first cell, and without it. What remains of a pair is a single cell."""
        return self._rows[relation]

    def about(self, relation: str, key: object) -> list[Any]:
        return self._rows[relation].get(key, [])
