"""Which firings of accesses come after which: by the contract's sentences, and by following a graph's tokens."""

from collections import defaultdict, deque
from itertools import count
from random import Random
from typing import NamedTuple

from loomlog.dialect.memory import MemoryOp
from support.driver import atomic, graph

_TYPE = "memref<1xi32>"
_PORTS = f"%i: index, %v: i32, %yes: i1, %no: i1, %a: {_TYPE}, %b: {_TYPE}, " + ", ".join(
    f"%{name}: {_TYPE} {{llvm.noalias}}" for name in "cd"
)


class Effect(NamedTuple):
    number: int
    partition: str | None
    writes: bool
    orderings: tuple
    volatile: bool


def must_follow(earlier, later):
    return (
        (earlier.partition and earlier.partition == later.partition and (earlier.writes or later.writes))
        or (earlier.orderings and later.orderings)
        or (earlier.volatile and later.volatile)
        or {"release", "acq_rel", "seq_cst"} & {*later.orderings}
        or {"acquire", "acq_rel", "seq_cst"} & {*earlier.orderings}
    )


class Sample:
    """A random graph, and the effects that it has in program order."""

    def __init__(self, seed):
        self._random, self._numbers, self._lines = Random(seed), count(), []
        self._lines += [f"%c{number} = arith.constant {number} : i32" for number in range(3)]
        self.trace = self._block(0, 7)
        self.text = graph(_PORTS, "\n".join([*self._lines, "dataflow.graph.return %start : none"]))

    def _block(self, depth, most):
        trace = []
        for _ in range(self._random.randint(most // 2, most)):
            kind = self._random.random() if depth < 2 else 1
            if kind < 0.12:
                trips = self._random.randrange(3)
                self._lines.append(f"scf.for %k{next(self._numbers)} = %c0 to %c{trips} step %c1 : i32 {{")
                trace += self._block(depth + 1, 3) * trips
            elif kind < 0.24:
                taken = self._random.choice(["yes", "no"])
                self._lines.append(f"scf.if %{taken} {{")
                then = self._block(depth + 1, 3)
                self._lines.append("} else {")
                trace += {"yes": then, "no": self._block(depth + 1, 2)}[taken]
            else:
                trace.append(self._effect())
            self._lines += ["}"] * (kind < 0.24)
        return trace

    def _effect(self):
        choose, number = self._random.choice, next(self._numbers)
        form, port = choose(["load"] * 4 + ["store"] * 4 + ["atomic_rmw", "cmpxchg", "fence"]), choose("abcd")
        volatile, weak = self._random.random() < 0.25 and form != "fence", ["monotonic"] * 3
        flag, strong = ", is_volatile = true" * volatile, ["acquire", "release", "acq_rel", "seq_cst"]
        allowed = {"load": ["acquire", "seq_cst"], "store": ["release", "seq_cst"]}.get(form)
        orderings = (choose([*weak, *allowed, *[None] * 10] if allowed else strong + weak * (form != "fence")),)
        scope = "sync_scope = <system>"
        if orderings == (None,):
            orderings, contract = (), f"plain_access<is_volatile = {str(volatile).lower()}>"
        elif form == "cmpxchg":
            orderings += (choose([*weak, "acquire", "seq_cst"]),)
            keys = f"success_ordering = {orderings[0]}, failure_ordering = {orderings[1]}, {scope}"
            contract = f"cmpxchg_contract<{keys}, source_alignment_bytes = 4{flag}>"
        else:
            contract = {
                "atomic_rmw": f"rmw_contract<kind = add, access = {atomic(orderings[0], extra=flag)}>",
                "fence": f"fence_contract<ordering = {orderings[0]}, {scope}>",
            }.get(form, f"atomic_access{atomic(orderings[0], extra=flag)}")
        tail = f"%start {{contract = #dataflow.{contract}, number = {number}}}"
        data = {"load": "", "cmpxchg": "%v %v"}.get(form, "%v")
        access = f"%{port}[%i] {data} {tail} : {_TYPE}{' -> i1' * (form == 'cmpxchg')}"
        self._lines.append(f"dataflow.{form} {tail if form == 'fence' else access}")
        return Effect(number, None if form == "fence" else port.replace("b", "a"), form != "load", orderings, volatile)

    def required(self):
        """For each firing, as the op's number and a count, all that it must come after."""
        counts, firings, after = defaultdict(count), [], {}
        for effect in self.trace:
            firing = effect.number, next(counts[effect.number])
            direct = [other for earlier, other in firings if must_follow(earlier, effect)]
            after[firing] = {*direct}.union(*(after[other] for other in direct))
            firings.append((effect, firing))
        return after


def observed(flat):
    """The same for a lowered sample, and what its completion comes after. A token is a payload and a set of firings."""
    queues, states, counts, after = defaultdict(deque), {}, defaultdict(count), {}

    def give(value, payload, past):
        for use in value.uses:
            queues[use.operation, use.index].append((payload, past))

    def take(op, *positions):
        if not all(queues[op, position] for position in positions):
            raise LookupError
        tokens = [queues[op, position].popleft() for position in positions]
        return [payload for payload, _ in tokens], frozenset().union(*(past for _, past in tokens))

    def fire(op):
        name, everything = op.name.partition(".")[2], range(len(op.operands))
        if isinstance(op, MemoryOp):
            control = queues[op, op.CTRL][0][1]
            take(op, *everything[bool(op.CTRL) :])
            number = op.attributes["number"].value.data
            firing = number, next(counts[number])
            after[firing] = set(control)
            give(op.results[-1], None, control | {firing})
        elif name == "stream":
            (low, high, _), past = take(op, *everything)
            for counter in range(low, high + 1):
                give(op.phase, counter < high, past)
        elif name in ("carry", "invariant") and op not in states:
            (payload,), past = states[op] = take(op, 1)
            give(op.output, payload, past)
        elif name in ("carry", "invariant"):
            goes_on = queues[op, 0][0][0]
            payloads, past = take(op, 0, *[2] * (goes_on and name == "carry"))
            if not goes_on:
                del states[op]
            else:
                give(op.output, *((payloads[1], past) if name == "carry" else (states[op][0][0], past | states[op][1])))
        elif name == "mux":
            (_, payload), past = take(op, 0, 1 + queues[op, 0][0][0])
            give(op.output, payload, past)
        elif name == "demux":
            (lane, payload), past = take(op, 0, 1)
            give(op.lanes[lane], payload, past)
        else:
            assert name == "sync"
            payloads, past = take(op, *everything)
            for result, payload in zip(op.results, payloads, strict=True):
                give(result, payload, past)

    for port, payload in zip(flat.body.block.args, [None, 0, 0, True, False], strict=False):
        give(port, payload, frozenset())
    *ops, end = flat.body.block.ops
    for op in ops:
        if op.name == "arith.constant":
            give(op.results[0], op.properties["value"].value.data, frozenset())
    has_fired = True
    while has_fired:
        has_fired = False
        for op in (op for op in ops if op.operands):
            try:
                fire(op)
                has_fired = True
            except LookupError:
                pass
    return after, take(end, *range(len(end.operands)))[1]
