"""Why a fact holds or does not, as a tree of steps in the user's terms. Only the steps that are shown are sought."""

import json
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

from loomlog.datalog.asking.attempts import Attempt, attempt, attempts
from loomlog.datalog.asking.conditions import ANY, Condition, Fact, fact_of, names_in
from loomlog.datalog.asking.proofs import Instance
from loomlog.datalog.printer import print_node
from loomlog.datalog.syntax import (
    Atom,
    Cast,
    Comparison,
    Constant,
    Variable,
    Variant,
    positive_atoms,
    rewritten,
    variables,
)
from loomlog.datalog.types import Type
from loomlog.diagnostics import Span, counted
from loomlog.questions.library import sentence_of
from loomlog.questions.names import Node
from loomlog.questions.session import Session

_STEPS_SHOWN = 24
_LONGEST_CHAIN = 3
_MOST_ATTEMPTS = 4
_MOST_COUNTED = 3
_DEEPEST_FAILURE = 8
_LOOKAHEAD = 2


@dataclass
class Step:
    """One line of an explanation.

    `kind` is "derived" or "given" for a fact that holds, "absent" for one that does not, "attempt" for a rule that
    comes near, "true" or "false" for a comparison, and "folded" for steps that are left out.
    """

    kind: Literal["derived", "given", "absent", "attempt", "true", "false", "folded"]
    text: str
    rule: str | None = None  # its file and line
    source: Span | None = None  # for a given fact, where the input says so
    meaning: str | None = None
    steps: list["Step"] = field(default_factory=list)
    is_cut: bool = False  # it has reasons that are not shown
    is_repeat: bool = False  # its reasons are shown elsewhere


@dataclass(frozen=True)
class Explanation:
    holds: bool
    step: Step
    because: str | None = None  # for a fact that does not hold, where its nearest rule ends
    others: int = 0  # further facts that match the question


def written(cell: Any) -> str:
    """As a goal would have it."""
    if isinstance(cell, Variant):
        return f"${cell.branch}({', '.join(map(written, cell.fields))})"
    if isinstance(cell, tuple):
        return f"[{', '.join(map(written, cell))}]"
    if isinstance(cell, str):
        return json.dumps(cell, ensure_ascii=False)
    return "_" if cell is ANY else "nil" if cell is None else str(cell)


def explain(session: Session, text: str, full: bool = False) -> Explanation:
    pattern, explainer = session.pattern(text), _Explainer(session, None if full else _STEPS_SHOWN)
    if matches := session.prover.matches(pattern):
        first = min(matches, key=lambda fact: [cell if isinstance(cell, int) else 0 for cell in fact.row])
        return Explanation(True, explainer.grown(explainer.fact(first)), others=len(matches) - 1)
    step = explainer.grown(explainer.absence(pattern, depth=0))
    return Explanation(False, step, _cause(step))


def _cause(step: Step) -> str | None:
    failed = [each for each in step.steps if each.kind in ("absent", "attempt", "false") and not each.is_repeat]
    return (
        (_cause(failed[0]) if failed and step.kind != "false" else None)
        or (step.meaning if step.kind == "false" else None)
        or (f"there is no {step.text.removeprefix('no ')}" if step.kind == "absent" else None)
    )


class _Explainer:
    """A failure is followed to its end at once. Proofs then grow level by level, while there is room."""

    def __init__(self, session: Session, most: int | None) -> None:
        self._session, self._prover, self._most = session, session.prover, most
        self._program, self._types = session.model.program, session.model.types
        self._pending: deque[tuple[Step, Fact | None, Callable[[], list[Step]]]] = deque()
        self._explained: set[Fact] = set()
        self._attempts: dict[Fact, list[Attempt]] = {}
        self._steps = 0

    def grown(self, root: Step) -> Step:
        while self._pending:
            step, fact, reasons = self._pending.popleft()
            if fact in self._explained:
                step.is_repeat = True
            elif self._most is not None and self._steps >= self._most:
                step.is_cut = True
            else:
                self._explained |= {fact} if fact else set()
                step.steps = reasons()
                self._steps += len(step.steps)
        return root

    def _cells(self, fact: Fact) -> tuple[Any, ...]:
        return self._session.names.row(fact.row, self._types.columns[fact.relation], self._types)

    def _text(self, fact: Fact) -> str:
        return f"{fact.relation}({', '.join(map(written, self._cells(fact)))})"

    def _meaning(self, fact: Fact) -> str | None:
        relation = self._program.relations[fact.relation]
        cells = {c.name: cell for c, cell in zip(relation.columns, self._cells(fact), strict=True) if cell is not ANY}
        filled = re.sub(
            r"`(\w+)`",
            lambda word: f"`{written(cells[word[1]])}`" if word[1] in cells else word[0],
            sentence_of(relation),
        )
        return filled or None

    def _place(self, instance: Instance) -> str:
        return self._session.library.place(instance.form.rule.span)

    def fact(self, fact: Fact, is_aside: bool = False) -> Step:
        """A fact that is only an aside is not proved, unless everything is."""
        step, instance = Step("derived", self._text(fact), meaning=self._meaning(fact)), self._prover.derivation(fact)
        if instance:
            step.rule = self._place(instance)
            if is_aside and self._most is not None:
                step.is_cut = bool(instance.conditions)
            elif instance.conditions:
                self._pending.append((step, fact, lambda: self._premises(instance, fact)))
        elif not self._prover.is_input(fact):
            step.rule = self._session.library.place(self._program.relations[fact.relation].name.span)
        elif table := self._session.library.tables.get(fact.relation):
            step.kind, step.rule = "given", f"tables/{fact.relation}.facts:{table.index(fact.row) + 1}"
        else:
            nodes = [cell for cell in self._cells(fact) if isinstance(cell, Node) and cell.span]
            nodes.sort(key=lambda node: node.kind == "Block")
            step.kind, step.source = "given", nodes[0].span if nodes else None
        return step

    def _premises(self, instance: Instance, head: Fact) -> list[Step]:
        chain = self._chain(head) if self._most is not None else []
        steps, seen = [], set()
        for condition in instance.conditions:
            literal = condition.literal
            premise = fact_of(literal, instance.values) if isinstance(literal, Atom) else condition.literal
            if premise in seen:
                continue
            seen.add(premise)
            if premise in chain[:1] and len(chain) > _LONGEST_CHAIN:
                rules = dict.fromkeys(
                    self._place(found) for each in chain[:-1] if (found := self._prover.derivation(each))
                )
                text = f"{self._text(chain[0])}, after {counted(len(chain) - 1, 'step')} from"
                steps.append(Step("folded", text, ", ".join([*rules][:2]), steps=[self.fact(chain[-1])]))
            else:
                steps += self._met(instance, condition)
        return steps

    def _chain(self, fact: Fact) -> list[Fact]:
        """The facts below this one, as long as each rests on just one other of its recursion."""
        chain, stratum = [fact], self._prover.stratum
        while instance := self._prover.derivation(chain[-1]):
            inside = [each for each in instance.premises if stratum[each.relation] == stratum[fact.relation]]
            if len(inside) != 1:
                break
            chain += inside
        return chain[1:]

    def _met(self, instance: Instance, condition: Condition, is_aside: bool = False) -> Iterator[Step]:
        literal, values = condition.literal, instance.values
        if isinstance(literal, Atom) and not literal.negated:
            yield self.fact(fact_of(literal, values), is_aside)
        elif isinstance(literal, Atom):
            yield self.absence(fact_of(literal, values), None, is_aside)
        elif not condition.in_head and not condition.aggregates:
            yield Step("true", self._comparison(instance, condition))
        for result in condition.aggregates:
            alone = condition if isinstance(literal, Atom) or condition.in_head else None
            text = self._aggregate(instance, condition, result) if alone else self._comparison(instance, condition)
            step = Step("true", text, is_cut=is_aside and self._most is not None)
            if not step.is_cut:
                self._pending.append((step, None, partial(self._support, instance, condition, result)))
            yield step

    def _support(self, instance: Instance, condition: Condition, result: str, is_aside: bool = False) -> list[Step]:
        found = self._prover.support(instance.form, condition, result, instance.values)
        if not found:
            known = {name: instance.values[name] for name in sorted(condition.aggregates[result].captured)}
            return self._failures(attempt(self._prover, instance.form, instance.form.inner[result], known), None)
        shown = found if self._most is None else found[:_MOST_COUNTED]
        steps = [step for each in shown for inner in each.conditions for step in self._met(each, inner, is_aside)]
        return steps + [Step("folded", f"and {len(found) - len(shown):,} more")] * (len(found) > len(shown))

    def _value(self, value: Any, type: Type) -> str:
        return written(self._session.names.cell(value, type, self._types))

    def _printed(self, node: Any, texts: dict[str, str]) -> str:
        def shown(part: Any) -> Any:
            if isinstance(part, Cast) and isinstance(part.term, Constant):
                return Variable(self._value(part.term.value, self._types.resolve(part.type)), part.span)
            if isinstance(part, Cast):
                return part.term
            return (
                Variable(texts.get(part.name, part.name.partition("'")[0]), part.span)
                if isinstance(part, Variable)
                else part
            )

        return print_node(rewritten(node, shown))

    def _values(self, instance: Instance) -> dict[str, str]:
        return {name: self._value(value, instance.form.types[name]) for name, value in instance.values.items()}

    def _aggregate(self, instance: Instance, condition: Condition, result: str, link: str = " =") -> str:
        aggregate, value = condition.aggregates[result], self._values(instance).get(result)
        target = f" {self._printed(aggregate.target, {})}" if aggregate.target else ""
        return f"{aggregate.function}{target} : {{...}}" + (f"{link} {value}" if value else "")

    def _comparison(self, instance: Instance, condition: Condition) -> str:
        texts, literal = self._values(instance), condition.literal
        aggregates = {result: self._aggregate(instance, condition, result) for result in condition.aggregates}
        if isinstance(literal, Comparison) and literal.operator == "=" and aggregates.keys() <= texts.keys():
            for side in (literal.left, literal.right):
                if isinstance(side, Variable) and side.name in aggregates:
                    return aggregates[side.name]
        return self._printed(literal, texts | {result: f"({text})" for result, text in aggregates.items()})

    def absence(self, pattern: Fact, depth: int | None, is_aside: bool = False) -> Step:
        """With a `depth`, this is part of the failure that was asked about."""
        step = Step("absent", f"no {self._text(pattern)}", meaning=self._meaning(pattern))
        if not (nearest := self._nearest(pattern)):
            return step
        if depth is not None and pattern in self._explained:
            step.is_repeat = True
        elif depth is not None and depth < _DEEPEST_FAILURE and self._steps < (self._most or self._steps + 1):
            self._explained.add(pattern)
            step.steps = self._tried(nearest, depth + 1)
        elif depth is not None or is_aside:
            step.is_cut = True
        else:
            self._pending.append((step, pattern, lambda: self._tried(nearest, None)))
        return step

    def _nearest(self, pattern: Fact) -> list[Attempt]:
        if pattern not in self._attempts:
            found = attempts(self._prover, pattern)
            near = [e for e in found if e.failures <= found[0].failures and e.successes >= found[0].successes - 1]
            self._attempts[pattern] = near[:_MOST_ATTEMPTS]
        return self._attempts[pattern]

    def _closeness(self, tried: Attempt, lookahead: int) -> float:
        """The share of its conditions that is met. A missing fact counts by how near its own rules come."""
        atoms = [each.literal for each in tried.failed if isinstance(each.literal, Atom) and not each.literal.negated]
        missing = [self._nearest(fact_of(atom, tried.met.values)) for atom in atoms if lookahead]
        partly = sum(max((self._closeness(each, lookahead - 1) for each in near), default=0) for near in missing)
        return (tried.successes + partly) / max(1, tried.successes + tried.failures)

    def _tried(self, nearest: Sequence[Attempt], depth: int | None) -> list[Step]:
        if depth is not None and nearest[1:]:
            nearest = sorted(nearest, key=lambda each: -self._closeness(each, _LOOKAHEAD))
        steps = []
        for tried in nearest:
            text = f"a rule meets {tried.successes} of {counted(tried.successes + tried.failures, 'condition')}"
            is_far = depth is not None and self._most is not None and not self._closeness(tried, _LOOKAHEAD)
            reasons = self._failures(tried, _DEEPEST_FAILURE if is_far else depth)
            steps.append(Step("attempt", text, self._place(tried.met), steps=reasons))
            self._steps += len(reasons) + (depth is not None)
        return steps

    def _failures(self, tried: Attempt, depth: int | None) -> list[Step]:
        """Off the failure that was asked about, only what failed is shown."""
        conditions = tried.met.conditions if depth is not None else ()
        steps = [step for condition in conditions for step in self._met(tried.met, condition, is_aside=True)]
        return steps + [self._failure(tried.met, condition, depth) for condition in tried.failed]

    def _failure(self, met: Instance, condition: Condition, depth: int | None) -> Step:
        # The parts of the condition may have values, though the whole is false.
        parts = [Condition((), each) for each in condition.equations]
        known = attempt(self._prover, met.form, parts, met.values).met if parts else met
        literal, texts = condition.literal, self._values(known)
        if isinstance(literal, Atom) and not literal.negated:
            return self.absence(fact_of(literal, known.values), depth)
        if isinstance(literal, Atom):
            (found,) = self._prover.matches(pattern := fact_of(literal, known.values), one=True)
            meaning = self._meaning(found) or self._text(found)
            return Step("false", f"!{self._text(pattern)}", meaning=meaning, steps=[self.fact(found)])
        names = [name for name in names_in([literal]) if name in texts and "'" not in name]
        step = Step("false", self._printed(literal, {}) + "".join(f", where {name} is {texts[name]}" for name in names))
        if condition.aggregates or condition.in_head:
            sides = [self._aggregate(known, condition, result, ", which is") for result in condition.aggregates]
            step.text = self._printed(
                literal, texts | {r: f"({s})" for r, s in zip(condition.aggregates, sides, strict=True)}
            )
        for result in condition.aggregates:
            step.steps += self._support(known, condition, result, is_aside=True)
        causes = [
            atom for atom in positive_atoms(each.literal for each in met.conditions) if variables(atom) & {*names}
        ]
        about = self._text(fact_of(causes[0], met.values)) if causes else None
        step.meaning = f"{about} holds, but not {step.text}" if about else f"it is not true that {step.text}"
        return step
