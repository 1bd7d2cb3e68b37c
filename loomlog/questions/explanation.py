"""Why a fact holds or does not: its causes in the input, and a tree of steps, of which only those shown are sought."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from heapq import heappop, heappush
from itertools import count
from typing import Literal

from loomlog.datalog.asking.attempts import Attempt, Failures, attempt
from loomlog.datalog.asking.conditions import Condition, Fact, fact_of
from loomlog.datalog.asking.proofs import Instance
from loomlog.datalog.syntax import Atom, positive_atoms, variables
from loomlog.diagnostics import Span, counted
from loomlog.questions.causes import Cause, causes_of
from loomlog.questions.session import Session
from loomlog.questions.wording import Wording

_STEPS_SHOWN = 20
_MOST_SOUGHT = 16  # facts whose reasons are looked for, with the internal ones that are not shown
_LONGEST_CHAIN = 3
_MOST_COUNTED = 3
_DEEPEST_FAILURE = 8
_DEEPEST_PROOF = 150


@dataclass
class Step:
    """One line of an explanation.

    `kind` is "derived" or "given" for a fact that holds, "absent" for a negation that holds, "missing" for a fact
    that is needed and does not hold, "true" or "false" for any other condition, "attempt" for a rule that comes near,
    and "folded" for steps that are left out.
    """

    kind: Literal["derived", "given", "absent", "missing", "attempt", "true", "false", "folded"]
    text: str
    rule: str | None = None  # its file and line
    source: Span | None = None  # for a given fact, where the input says so
    meaning: str | None = None
    steps: list["Step"] = field(default_factory=list)
    is_cut: bool = False  # it has reasons that are not shown
    is_repeat: bool = False  # its reasons are shown elsewhere
    is_internal: bool = False  # it is of no public relation, so `text` is its sentence


@dataclass(frozen=True)
class Explanation:
    """Why a fact holds, or does not."""

    holds: bool
    step: Step
    because: str | None = None  # for a fact that does not hold, its first cause, or else where its nearest rule ends
    matches: int = 0  # the facts that fit the question, of which the first is explained
    causes: Sequence[Cause] = ()  # the most telling first
    is_full: bool = False

    @property
    def help(self) -> list[str]:
        """What would remove each cause that the user can do something about."""
        return list(dict.fromkeys(cause.help for cause in self.causes if cause.help))


def explain(session: Session, text: str, full: bool = False, needs_tree: bool = True) -> Explanation:
    """Unless it `needs_tree`, the steps are left out where there are causes to show in their place."""
    session = session.about(text)
    pattern = session.pattern(text)
    matches, explainer = session.prover.matches(pattern), _Explainer(session, full, pattern.relation)
    fact = min(matches, key=lambda fact: [cell if isinstance(cell, int) else 0 for cell in fact.row], default=pattern)
    causes = causes_of(session, fact, holds=bool(matches))
    if causes and not (full or needs_tree):
        step = explainer.step("derived" if matches else "missing", fact)
    else:
        step = explainer.grown(explainer.fact(fact) if matches else explainer.absence("missing", fact, depth=0))
    because = None if matches else causes[0].text if causes else _because(step)
    return Explanation(bool(matches), step if full else _without_internals(step), because, len(matches), causes, full)


def _end_of_failure(step: Step, may_be_internal: bool) -> str | None:
    if step.kind == "false":
        return step.meaning
    failed = (each for each in step.steps if each.kind in ("missing", "attempt", "false") and not each.is_repeat)
    if deeper := next(filter(None, (_end_of_failure(each, may_be_internal) for each in failed)), None):
        return deeper
    if step.kind != "missing" or (step.is_internal and not may_be_internal):
        return None
    return f"it is not so that {step.text}" if step.is_internal else f"there is no {step.text}"


def _because(step: Step) -> str | None:
    """A public fact that is missing says more than an internal one below it."""
    ends = (_end_of_failure(each, may_be_internal=False) for each in step.steps if each.kind in ("attempt", "missing"))
    return next(filter(None, ends), None) or _end_of_failure(step, may_be_internal=True)


def _without_internals(step: Step) -> Step:
    first: dict[object, Step] = {}
    for shown in (shown for each in step.steps for shown in _public_steps(each, below_internal=False)):
        key = id(shown) if shown.kind == "attempt" else (shown.kind, shown.text)
        first[key] = shown if shown.steps or key not in first else first[key]
    return replace(step, steps=list(first.values()))


def _public_steps(step: Step, below_internal: bool) -> Iterator[Step]:
    """An internal step gives way to the public ones below it. If a failure ends at it, it stays, in words."""
    is_hidden = step.is_internal or (below_internal and step.kind in ("attempt", "true", "folded"))
    is_end = step.kind == "false" or (step.kind == "missing" and not (step.steps or step.is_repeat))
    if is_end or not is_hidden:
        yield _without_internals(step)
    elif step.kind != "absent":
        for each in step.steps:
            yield from _public_steps(each, below_internal=True)


class _Explainer:
    """A failure is followed to its end at once. Proofs then grow level by level, while there is room."""

    def __init__(self, session: Session, full: bool, asked: str) -> None:
        self._library, self._prover, self._full = session.library, session.prover, full
        self._words, self._failures = Wording(session, full, asked), Failures(session.prover)
        self._pending: list[tuple[int, int, Step, Fact | None, Callable[[], list[Step]]]] = []
        self._explained: set[Fact | None] = set()
        self._order, self._level, self._steps = count(), 0, 0

    def _later(self, step: Step, fact: Fact | None, reasons: Callable[[], list[Step]]) -> None:
        """What only classifies one op waits for what relates several."""
        nodes = {node for node in self._words.nodes(fact) if node.span and node.name[0] != "@"} if fact else ()
        is_minor = len(nodes) == 1 and next(iter(nodes)).kind == "Op" and not self._full
        heappush(self._pending, (self._level + 1 + 3 * is_minor, next(self._order), step, fact, reasons))

    @property
    def _has_room(self) -> bool:
        return (
            self._level < _DEEPEST_PROOF
            if self._full
            else self._steps < _STEPS_SHOWN and len(self._explained) < _MOST_SOUGHT
        )

    def grown(self, root: Step) -> Step:
        while self._pending:
            self._level, _, step, fact, reasons = heappop(self._pending)
            step.is_repeat = fact is not None and fact in self._explained
            step.is_cut = not step.is_repeat and not self._has_room
            if not (step.is_repeat or step.is_cut):
                self._explained.add(fact)
                step.steps = reasons()
                self._steps += sum(not each.is_internal and each.kind != "true" for each in step.steps)
        return root

    def _place(self, instance: Instance) -> str:
        return self._library.place(instance.form.rule.span)

    def step(self, kind: Literal["derived", "absent", "missing"], fact: Fact) -> Step:
        words = self._words
        return Step(kind, words.fact(fact), meaning=words.meaning(fact), is_internal=words.is_internal(fact))

    def fact(self, fact: Fact, is_aside: bool = False) -> Step:
        """A fact that is only an aside is not proved, unless everything is, or it will not be shown itself."""
        step = self.step("derived", fact)
        if instance := self._prover.derivation(fact):
            step.rule = self._place(instance)
            step.is_cut = bool(instance.conditions) and is_aside and not (self._full or step.is_internal)
            if instance.conditions and not step.is_cut:
                self._later(step, fact, partial(self._premises, instance, fact))
        elif not self._prover.is_input(fact):
            step.rule = self._library.place(self._prover.model.program.relations[fact.relation].name.span)
        elif fact.relation in self._library.tables:
            step.kind, step.rule = "given", self._library.place_of_row(*fact)
        else:
            nodes = sorted(self._words.nodes(fact), key=lambda node: node.kind == "Block")
            step.kind, step.source = "given", next((node.span for node in nodes if node.span), None)
        return step

    def _premises(self, instance: Instance, head: Fact) -> list[Step]:
        chain, steps, seen = [] if self._full else self._prover.chain_below(head), [], set()
        for condition in instance.conditions:
            literal = condition.literal
            premise = fact_of(literal, instance.values) if isinstance(literal, Atom) else literal
            if premise in chain[:1] and len(chain) > _LONGEST_CHAIN:
                places = dict.fromkeys(map(self._place, filter(None, map(self._prover.derivation, chain[:-1]))))
                text = f"{self._words.fact(chain[0])}, in {counted(len(chain) - 1, 'step')} from"
                steps.append(Step("folded", text, ", ".join([*places][:2]), steps=[self.fact(chain[-1])]))
                steps[-1].is_internal = self._words.is_internal(chain[0])
            elif premise not in seen:
                steps += self._met(instance, condition)
            seen.add(premise)
        return steps

    def _met(self, instance: Instance, condition: Condition, is_aside: bool = False) -> Iterator[Step]:
        literal, words = condition.literal, self._words
        if isinstance(literal, Atom):
            fact = fact_of(literal, instance.values)
            yield self.absence("absent", fact, None, is_aside) if literal.negated else self.fact(fact, is_aside)
        elif not condition.in_head and not condition.aggregates:
            yield Step("true", words.comparison(instance, condition, holds=True))
        for result in condition.aggregates:
            is_alone = isinstance(literal, Atom) or condition.in_head
            text = (
                words.aggregate(instance, condition, result)
                if is_alone
                else words.comparison(instance, condition, True)
            )
            step = Step("true", text, is_cut=is_aside and not self._full)
            if not step.is_cut:
                self._later(step, None, partial(self._support, instance, condition, result))
            yield step

    def _support(self, instance: Instance, condition: Condition, result: str, is_aside: bool = False) -> list[Step]:
        form, values = instance.form, instance.values
        if not (found := self._prover.support(form, condition, result, values)):
            known = {name: values[name] for name in sorted(condition.aggregates[result].captured)}
            return self._reasons(attempt(self._prover, form, form.inner[result], known), None)
        shown = found if self._full else found[:_MOST_COUNTED]
        steps = [step for each in shown for inner in each.conditions for step in self._met(each, inner, is_aside)]
        return steps + [Step("folded", f"and {len(found) - len(shown):,} more")] * (len(found) > len(shown))

    def absence(
        self, kind: Literal["absent", "missing"], pattern: Fact, depth: int | None, is_aside: bool = False
    ) -> Step:
        """With a `depth`, this is part of the failure that was asked about."""
        step = self.step(kind, pattern)
        if not self._prover.forms(pattern.relation):
            return step
        if depth is None and (self._full or not is_aside):
            self._later(step, pattern, partial(self._tried, pattern, None))
        elif depth is not None and pattern in self._explained:
            step.is_repeat = True
        elif depth is not None and depth < _DEEPEST_FAILURE and self._has_room:
            self._explained.add(pattern)
            step.steps = self._tried(pattern, depth + 1)
        else:
            step.is_cut = True
        return step

    def _tried(self, pattern: Fact, depth: int | None) -> list[Step]:
        """Only the nearest of the rules are followed further."""
        nearest, closeness, steps = self._failures.nearest(pattern), self._failures.closeness, []
        nearest = nearest if depth is None else sorted(nearest, key=closeness, reverse=True)
        for tried in nearest:
            text = f"a rule meets {tried.successes} of {counted(tried.successes + tried.failures, 'condition')}"
            is_far = depth is not None and not self._full and not 0 < closeness(tried) == closeness(nearest[0])
            reasons = self._reasons(tried, _DEEPEST_FAILURE if is_far else depth)
            if depth is None and len(reasons) == 1:
                reasons[0].rule = self._place(tried.met)
                steps += reasons
            else:
                steps.append(Step("attempt", text, self._place(tried.met), steps=reasons))
            self._steps += len(reasons)
        return steps

    def _reasons(self, tried: Attempt, depth: int | None) -> list[Step]:
        """Off the failure that was asked about, only what failed is shown."""
        conditions: Sequence[Condition] = tried.met.conditions if depth is not None else ()
        steps = [step for condition in conditions for step in self._met(tried.met, condition, is_aside=True)]
        return steps + [self._failure(tried.met, condition, depth) for condition in tried.failed]

    def _failure(self, met: Instance, condition: Condition, depth: int | None) -> Step:
        parts = [Condition((), each) for each in condition.equations]  # these have values, though the whole is false
        known = attempt(self._prover, met.form, parts, met.values).met if parts else met
        literal, words = condition.literal, self._words
        if isinstance(literal, Atom) and not literal.negated:
            return self.absence("missing", fact_of(literal, known.values), depth)
        if isinstance(literal, Atom):
            (found,) = self._prover.matches(pattern := fact_of(literal, known.values), one=True)
            is_internal = words.is_internal(found)
            text = words.fact(found) if is_internal else f"!{words.fact(pattern)}"
            return Step("false", text, meaning=words.clause(found), steps=[self.fact(found)], is_internal=is_internal)
        text = words.comparison(known, condition, holds=False)
        causes = [
            a for a in positive_atoms(each.literal for each in met.conditions) if variables(a) & variables(literal)
        ]
        source = f", in {words.fact(fact_of(causes[-1], met.values))}" if causes and not parts else ""
        steps = [step for result in condition.aggregates for step in self._support(known, condition, result, True)]
        return Step("false", text, meaning=f"a rule needs {text}{source}", steps=steps)
