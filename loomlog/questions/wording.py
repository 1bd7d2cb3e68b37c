"""Facts and conditions as text, with the input's own names in them."""

import json
import re
from collections.abc import Mapping
from typing import Any

from loomlog.datalog.asking.conditions import ANY, Condition, Fact, names_in
from loomlog.datalog.asking.proofs import Instance
from loomlog.datalog.printer import print_node
from loomlog.datalog.syntax import (
    Atom,
    Cast,
    Comparison,
    Constant,
    Literal,
    Term,
    Variable,
    Variant,
    rewritten,
    walk_all,
)
from loomlog.datalog.types import Type
from loomlog.questions.library import sentence_of
from loomlog.questions.names import REFERENCE, Part
from loomlog.questions.session import Session

_LONGEST_RECORD = 40


def written(cell: Any) -> str:
    """As a goal would have it."""
    if isinstance(cell, Variant):
        return f"${cell.branch}({', '.join(map(written, cell.fields))})"
    if isinstance(cell, tuple):
        return f"[{', '.join(map(written, cell))}]"
    if isinstance(cell, str) or (isinstance(cell, Part) and not REFERENCE.fullmatch(cell.name)):
        return json.dumps(str(cell), ensure_ascii=False)
    return "_" if cell is ANY else "nil" if cell is None else str(cell)


class Wording:
    def __init__(self, session: Session, full: bool, asked: str) -> None:
        """Unless `full`, a long record is left out, and a relation that the user has not named is put in words."""
        self._full = full
        own = (rule for rule in session.model.program.rules if not session.library.is_bundled(rule.span))
        used = (node for rule in own for node in walk_all([rule.head, *rule.body]) if isinstance(node, Atom))
        self._known = {asked, *session.library.public, *(atom.relation for atom in used)}
        self._names, self._program, self._types = session.names, session.model.program, session.model.types

    def _cells(self, fact: Fact) -> tuple[Any, ...]:
        return self._names.row(fact.row, self._types.columns[fact.relation], self._types)

    def nodes(self, fact: Fact) -> list[Part]:
        return [cell for cell in self._cells(fact) if isinstance(cell, Part)]

    def is_internal(self, fact: Fact) -> bool:
        return not self._full and fact.relation not in self._known

    def fact(self, fact: Fact) -> str:
        return self.clause(fact) if self.is_internal(fact) else self._atom(fact)

    def _atom(self, fact: Fact) -> str:
        return f"{fact.relation}({', '.join(map(self._short, self._cells(fact)))})"

    def clause(self, fact: Fact) -> str:
        """The first sentence of its meaning, to go inside another."""
        sentence = re.split(r"\.(?: |$)", self.meaning(fact) or "")[0]
        return re.sub(r"^[A-Z](?=[a-z]* )", lambda first: first[0].lower(), sentence) or self._atom(fact)

    def _short(self, cell: Any) -> str:
        text = written(cell)
        return "[...]" if isinstance(cell, tuple) and len(text) > _LONGEST_RECORD and not self._full else text

    def meaning(self, fact: Fact) -> str | None:
        """The relation's own sentence, with values for the columns that it names."""
        relation = self._program.relations[fact.relation]
        cells = zip(relation.columns, self._cells(fact), strict=True)
        texts = {f"`{column.name}`": self._short(cell) for column, cell in cells if cell is not ANY}
        return re.sub(r"`\w+`", lambda word: texts.get(word[0], word[0]), sentence_of(relation)) or None

    def aggregate(self, instance: Instance, condition: Condition, result: str, link: str = " =") -> str:
        aggregate, value = condition.aggregates[result], self._values(instance).get(result)
        target = f" {self._printed(aggregate.target, {})}" if aggregate.target else ""
        return f"{aggregate.function}{target} : {{...}}" + (f"{link} {value}" if value else "")

    def comparison(self, instance: Instance, condition: Condition, holds: bool) -> str:
        """One that fails keeps the names of its variables, since `"a" != "a"` would say little."""
        texts, literal = self._values(instance), condition.literal
        assert isinstance(literal, Comparison)
        for side in (literal.left, literal.right) if holds and literal.operator == "=" else ():
            if isinstance(side, Variable) and side.name in condition.aggregates:
                return self.aggregate(instance, condition, side.name)
        if holds or condition.aggregates or condition.in_head:
            folds = {
                name: f"({self.aggregate(instance, condition, name, ', which is')})" for name in condition.aggregates
            }
            return self._printed(literal, texts | folds)
        known = [f"{name.partition(chr(39))[0]} is {texts[name]}" for name in names_in([literal]) if name in texts]
        return self._printed(literal, {}) + f", where {' and '.join(known)}" * bool(known)

    def _value(self, value: Any, type: Type) -> str:
        return self._short(self._names.cell(value, type, self._types))

    def _values(self, instance: Instance) -> dict[str, str]:
        return {name: self._value(value, instance.form.types[name]) for name, value in instance.values.items()}

    def _printed(self, node: Term | Literal, texts: Mapping[str, str]) -> str:
        def shown(part: Any) -> Any:
            if isinstance(part, Variable):
                return Variable(texts.get(part.name, part.name.partition("'")[0]), part.span)
            if isinstance(part, Cast) and isinstance(part.term, Constant):
                return Variable(self._value(part.term.value, self._types.resolve(part.type)), part.span)
            return part.term if isinstance(part, Cast) else part

        return print_node(rewritten(node, shown))
