"""The words for each cause of `rules/questions/causes/question.dl`, by its branch and its reason. The first come first.

In a template, an op stands for its line, and a value for its name.
"""

from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import NamedTuple

from loomlog.backend.analysis.obstacles import OBSTACLES, UNEXAMINED


class Phrase(NamedTuple):
    text: str
    labels: Mapping[str, str] = MappingProxyType({})  # by field; without a text, an access says what it touches
    help: str | None = None
    point: tuple[str, ...] = ()  # causes that agree in these fields say the same; by default all fields count
    traced: str | None = None  # the field whose steps are shown
    consequence: str | None = None


Key = tuple[str, str]

NOALIAS = {"mlir": "`{llvm.noalias}`", "llvm": "`noalias`"}

_PAIR = {"later": "", "earlier": ""}
_WAIT = {"op": "", "earlier": ""}
_ROOTS = {"first": "", "second": ""}
_MARK = "if nothing else overlaps {first}, mark it {noalias}, or pass `--assume-noalias`"
_PASS = "if {pointer} has storage of its own, pass it in as an argument that is marked {noalias}"
_LINEAR = "if the subscript follows from the loop counters, write it as their sum, with constant factors"

_OBSTACLE_PLACES: dict[str, Mapping[str, str]] = {
    "no root": {"first": "has no root"},
    "private": {"first": "allocated here"},
    "arguments": _ROOTS,
    "globals": _ROOTS,
    "loaded": {"second": "loaded here"},
    "indirect": {"second": "loaded here"},
    "overflow": {"first": "may overflow"},
    "stride": {"first": "multiplied here"},
    "nonlinear": {"first": "not linear"},
    "irregular": {"first": "changes in the loop"},
    "offset": {"first": "not known"},
    "wraps": {"first": "may wrap round"},
}
_OBSTACLE_HELP = {
    "arguments": _MARK,
    "loaded": _LINEAR,
    "indirect": _LINEAR,
    "overflow": "if the arithmetic of this address never overflows, mark each step of it `nsw`, or do it in 64 bits",
    "stride": "if {second} is always the same number, write it as a constant",
    "nonlinear": _LINEAR,
    "irregular": _LINEAR,
    "offset": "if {first} is always the same number, write it as a constant",
    "wraps": "compute the address in 64 bits",
}
_PROOFS = {
    "": "the dependence test gives the reason `{reason}`",
    "distinct roots": "the two accesses have distinct roots",
    "address spaces": "the two accesses are in disjoint address spaces",
    "moves away": "the address moves on with each iteration, and never to one that the other access has had",
    "out of reach": "the two addresses, or their subscripts on one axis, have ranges that do not overlap",
    "interleaved": "the addresses interleave: their strides can never make up their difference",
    "disjoint views": "the two views have no element in common",
    "parallel loop": "the source makes the loop parallel, and so promises that its iterations do not conflict",
    "one iteration": "the loop has at most one iteration",
}
_UNEXAMINED = UNEXAMINED | {
    "": "nothing may cross the {reason} at {op}",
    "optnone": "its function is marked `optnone`",
    "irreducible": "its function has irreducible control flow",
    "addresses": "the address of a block of its function is taken",
    "limit": "its function has too many accesses",
    "depth": "its function has loops that are nested too deeply",
}


def _dependences() -> Iterator[tuple[Key, Phrase]]:
    within = "{later} may touch the same byte as {earlier}"
    across = "{later} may touch what {earlier} did in an earlier iteration of the loop at {loop}"
    for reason, obstacle in OBSTACLES.items():
        labels, advice = {**_OBSTACLE_PLACES.get(reason, {}), **_PAIR}, _OBSTACLE_HELP.get(reason)
        point = ("first", "second") if reason in _OBSTACLE_PLACES else ("first", "second", "loop", "distance")
        traced = "first" if reason in ("loaded", "indirect") else None
        if reason != "distance":
            yield ("Dependence", reason), Phrase(obstacle, labels, advice, point, traced, within)
        yield ("CarriedDependence", reason), Phrase(obstacle, labels, advice, point, traced, across)


def _proofs() -> Iterator[tuple[Key, Phrase]]:
    within = "{later} touches nothing that {earlier} did in the same iteration"
    across = "{later} touches nothing that {earlier} did in an earlier iteration of the loop at {loop}"
    for reason, proof in _PROOFS.items():
        yield ("Independent", reason), Phrase(proof, _PAIR, point=("reason",), consequence=within)
        yield ("IndependentAcross", reason), Phrase(proof, _PAIR, point=("loop",), consequence=across)


def _unexamined() -> Iterator[tuple[Key, Phrase]]:
    for reason, cause in _UNEXAMINED.items():
        labels = {"op": "", "loop": "this loop"}
        advice = "split it into loops of at most 128 accesses" if reason == "size" else None
        yield (
            ("Unexamined", reason),
            Phrase(f"the loop at {{loop}} is not examined: {cause}", labels, advice),
        )


_QUESTION = {
    ("NoPointer", ""): Phrase("{value} is not known to be a pointer or a memref", {"value": ""}),
    ("NoLoops", "flat"): Phrase(
        "the input has only the loops of flat graphs, which are not examined",
        help="ask about the structured source, or about `race_across`",
    ),
    ("NoLoops", ""): Phrase("the input has no sequential loop"),
    ("NoCommonLoop", ""): Phrase("{earlier} and {later} are in no loop together", _PAIR),
    ("NoLoop", ""): Phrase("the op at {op} is no sequential loop", {"op": ""}),
    ("NamedOtherwise", ""): Phrase(
        "the op at {op} is in a loop, but is not its name",
        {"op": "", "loop": "the innermost loop goes by this op"},
        "ask about `@{loop.line}`",
    ),
    ("NotInLoop", ""): Phrase("{op} is not in the loop at {loop}", {"op": "", "loop": ""}),
    ("DistinctFunctions", ""): Phrase("one is in {first} and the other in {second}, and each function is taken alone"),
}
_UNORDERED = Phrase(
    "no chain of events leads from {earlier} to {later}, or back; data does not order accesses",
    {"later": "starts on {ctrl}", "earlier": "gives {done} when it has finished"},
    "start {later} on a `dataflow.sync` of {ctrl} and {done}",
)
_RACES = {
    ("Unordered", "one rate"): _UNORDERED,
    ("Unordered", ""): _UNORDERED._replace(
        help="hand {done} on through the branches and loops between the two, and make {ctrl} wait for it"
    ),
    ("UnorderedAcross", ""): Phrase(
        "no chain of events makes {later} wait for {earlier} of those earlier iterations of the loop at {loop}",
        {"later": "starts on {ctrl}", "earlier": "gives {done} when it has finished", "loop": "in this loop"},
        "take {done} round the loop with a `dataflow.carry`, and make {ctrl} wait for that",
    ),
    ("Unchecked", "rate"): Phrase("{op} is not fully checked: a stream decides how often it fires", {"op": ""}),
    ("Unchecked", ""): Phrase("{op} is not fully checked: there are too many accesses to compare in pairs", {"op": ""}),
    ("NoRaces", ""): Phrase(
        "within one invocation or work-item, events order all accesses that conflict and are not both atomic"
    ),
    ("BothAtomic", ""): Phrase("{earlier} and {later} are both atomic", _PAIR),
    ("Ordered", ""): Phrase(
        "a chain of events orders {earlier} and {later}, whenever both run in one iteration", _PAIR
    ),
    ("OrderedByPost", ""): Phrase(
        "{later} waits for an event that the loop of {earlier} posts after the last iteration that it may meet", _PAIR
    ),
    ("OrderedAcross", ""): Phrase(
        "between the iterations of the loop at {loop}, events order them wherever they may meet", {"loop": ""}
    ),
}
_WAITS = {
    ("Chain", ""): Phrase(
        "{op} waits for {earlier} through other accesses, by a chain of {waits} waits",
        {"op": "", "next": "waits for {earlier}", "earlier": ""},
    ),
    ("Event", ""): Phrase("the event that starts {op} comes from the end of {earlier}", _WAIT),
    ("NoEvent", ""): Phrase("the event that starts {op} does not come straight from the end of {earlier}", _WAIT),
    ("Ordering", "release"): Phrase("{op} releases, so all effects before it must have finished", {"op": ""}),
    ("Ordering", "acquire"): Phrase("{op} acquires, so all effects after it wait for it", {"op": ""}),
    ("Ordering", "ordering"): Phrase("{op} acquires or releases, so no effect may pass it", {"op": ""}),
    ("Ordering", "effect"): Phrase("{op} has an effect that is not on memory, so no effect may pass it", {"op": ""}),
    ("Ordering", "convergent"): Phrase("{op} is only convergent, and that orders no access", {"op": ""}),
    ("Ordering", "atomic"): Phrase("{op} is atomic or a fence, and those keep their order", {"op": ""}),
    ("Ordering", ""): Phrase("{op} is {reason}, and such accesses keep their order", {"op": ""}),
    ("Conflict", ""): Phrase("{op} may {kind} a partition that {earlier} may {earlier_kind} before it", _WAIT),
    ("Repeats", ""): Phrase("{op} is in a loop, and may write the same partition each time", {"op": ""}),
    ("RunsLater", ""): Phrase("{earlier} never runs before {op}", _WAIT),
    ("NoConflict", ""): Phrase("nothing that conflicts with {op} can run {reason} it", {"op": ""}),
    ("WithinIteration", ""): Phrase("{earlier} comes before {op} within each iteration of the loop at {loop}", _WAIT),
}
_RESULT = Phrase("", _WAIT, point=("op", "earlier"))
_COUNTERS = {
    ("UsesResult", "read"): _RESULT._replace(text="{op} reads `{register}`, which {earlier} loads"),
    ("UsesResult", "written"): _RESULT._replace(text="{op} overwrites `{register}`, which {earlier} loads"),
    ("UsesResult", "returned"): _RESULT._replace(text="{op} returns to a caller, and {earlier} loads `{register}`"),
    ("UsesResult", ""): _RESULT._replace(text="{op} reads `{register}`, which is computed from what {earlier} loads"),
    ("Uncovered", ""): Phrase(
        "on some path, no wait completes {earlier} before {op}", _WAIT, "`check` gives the wait that is missing"
    ),
    ("Completes", ""): Phrase(
        "{op} completes {earlier}, by waiting until `{counter}` is at most {limit}", _WAIT, point=("op", "counter")
    ),
    ("NotCounted", ""): Phrase("no counter counts {op}, so there is nothing to wait for", {"op": ""}),
    ("NoResultUsed", ""): Phrase("{op} needs no register that {earlier} loads", _WAIT),
    ("NotCompleted", "counter"): Phrase("{op} waits for no counter that counts {earlier}", _WAIT),
    ("NotCompleted", "age"): Phrase("{earlier} may be pending at {op}, whose count lets it stay so", _WAIT),
    ("NotCompleted", ""): Phrase("no path brings {earlier} to {op} still pending and within reach of its count", _WAIT),
}
_UNRELATED = {
    ("NoWrites", ""): Phrase("nothing in the loop at {loop} writes", {"loop": ""}),
    ("BothRead", ""): Phrase("neither access writes, so they do not conflict", _PAIR),
    ("DistinctPartitions", ""): Phrase(
        "{earlier} and {later} are in distinct partitions, so they do not conflict", _PAIR
    ),
    ("NotCompared", "no conflict"): Phrase("the dependence test looks only at accesses that conflict"),
    ("NotCompared", "order"): Phrase("{earlier} does not come before {later} within an iteration", _PAIR),
    ("NotCompared", "branches"): Phrase("{earlier} and {later} are in different regions of one branch", _PAIR),
    ("NotCompared", ""): Phrase(
        "{earlier} and {later} are not compared: they are in no one loop or run of accesses that is examined", _PAIR
    ),
}
_EFFECTS = {
    ("Accesses", ""): Phrase("{op} may {kind} the memory behind {pointer}", {"op": ""}),
    ("ListedEffect", ""): Phrase("{op} may {kind} {space} memory", {"op": ""}),
    ("OffMemory", ""): Phrase('the "{kind}" effect of {op} is on something that is not memory', {"op": ""}),
    ("Call", ""): Phrase(
        "{op} calls code that is not seen here, which may read and write what it can reach", {"op": ""}
    ),
    ("UnknownOp", ""): Phrase("nothing is known of the op at {op}, so it may read and write anything", {"op": ""}),
    ("HasRegions", ""): Phrase(
        "the op at {op} has no effect of its own; those inside it count by themselves", {"op": ""}
    ),
    ("NoEffect", ""): Phrase("the op at {op} is known to have no effect", {"op": ""}),
    ("NoSuchEffect", ""): Phrase('the op at {op} is known to have no "{kind}" effect', {"op": ""}),
    ("StaysPrivate", ""): Phrase("{root} is never passed on or stored, so the call cannot reach it", {"root": ""}),
}
_STORAGE = {
    ("Root", "argument"): Phrase("{root} is an argument, so it is its own root", {"root": ""}),
    ("Root", "global"): Phrase("{root} names a global, so it is its own root", {"root": ""}),
    ("Root", ""): Phrase("{root} names new storage, so it is its own root", {"root": ""}),
    ("View", ""): Phrase("{pointer} is derived from {root}, which is its root", {"root": "the root"}, traced="pointer"),
    ("NoRoot", "loaded"): Phrase(
        "{pointer} has no root, and may address anything: {origin} is loaded at line {origin.line}",
        {"origin": "loaded here"},
        _PASS,
        ("origin",),
        "pointer",
    ),
    ("NoRoot", ""): Phrase(
        "{pointer} has no root, and may address anything: nothing says where {origin} at line {origin.line} points",
        {"origin": "made here"},
        _PASS,
        ("origin",),
        "pointer",
    ),
    ("SeveralRoots", ""): Phrase(
        "{pointer} has no one root, and may address anything: it comes from {first} or from {second}",
        {"pointer": "chosen here", **_ROOTS},
    ),
    ("SameRoot", ""): Phrase("both address the storage of {root}", {"root": ""}),
    ("SharedStorage", "arguments"): Phrase(
        "{first} and {second} are arguments, and a caller may bind them to the same storage", _ROOTS, _MARK
    ),
    ("SharedStorage", "argument and global"): Phrase(
        "a caller may bind the argument {first} to the storage of the global {second}", _ROOTS, _MARK
    ),
    ("SharedStorage", ""): Phrase(OBSTACLES["globals"], _ROOTS),
    ("DistinctSpaces", ""): Phrase(
        "{first} is in {space} memory and {second} in {other_space} memory, which share no byte",
        _ROOTS,
        point=("space", "other_space"),
    ),
    ("DistinctGlobals", ""): Phrase("{first} and {second} are distinct globals", _ROOTS),
    ("Separate", "noalias"): Phrase("{root} is `noalias`, so it shares storage with no other root", {"root": ""}),
    ("Separate", "fresh allocation"): Phrase(
        "{root} is a fresh allocation, so it shares storage with no other root", {"root": ""}
    ),
    ("Separate", "constant"): Phrase("{root} is constant, so no write through another root can reach it", {"root": ""}),
    ("Separate", ""): Phrase("{root} shares storage with no other root, on the strength of `{reason}`", {"root": ""}),
    ("NotSeparate", "argument"): Phrase(
        "{root} is an argument, and a caller may bind it to the storage of another root",
        {"root": ""},
        _MARK.replace("first", "root"),
    ),
    ("NotSeparate", ""): Phrase(
        "{root} is a global that may be written, and an argument may be bound to it", {"root": ""}
    ),
    ("SharedPartition", ""): Phrase(
        "the roots of a function that are not separate share one partition, which is named after {first}",
        point=("first",),
    ),
    ("NeverAccessed", ""): Phrase("nothing accesses {root}, so it is in no partition", {"root": ""}),
}
_NEEDLESS = Phrase(
    "plain lowering orders whole partitions, though the dependence test shows that this wait is needless",
    help="`-O` drops this wait, as `--lowered -O` shows",
)
_NO_ADDRESS = {
    "no access": "{op} is no access of a kernel to that space",
    "no root": "the address of {op} does not count from a pointer argument",
    "inactive": "in workgroup 0, no such work-item is active when its wave first runs {op}, if it ever does",
    "elsewhere": "the address of {op} is known, and is another",
}


def _addresses() -> Iterator[tuple[Key, Phrase]]:
    subjects = {
        "address": "the address of {op}",
        "mask": "who runs {op}",
        "path": "the path to {op}, and so its address,",
    }
    for part, subject in subjects.items():
        text, flag = subject + " depends on argument {position}, which was not given", "give `--arg {position}=N`"
        yield ("ArgumentNotGiven", part), Phrase(text, {"op": ""}, flag, ("position",))
        text = subject + " depends on a value that is {how}, at {origin}"
        yield ("ValueNotKnown", part), Phrase(text, {"op": "", "origin": "not known from here on"}, point=("origin",))
        text = subject + " depends on the loop at {start}, which was not followed to its end"
        yield ("LoopCutShort", part), Phrase(text, {"op": "", "start": "in this loop"}, point=("start",))
    yield ("KernelNotFollowed", ""), Phrase("the kernel of {op} is not followed, since {why}", {"op": ""})
    yield from ((("NoAddress", reason), Phrase(text, {"op": ""})) for reason, text in _NO_ADDRESS.items())
    text = "the workgroup is taken for one wave, and no such work-item of that runs {op}"
    yield ("NoAddress", "no shape"), Phrase(text, {"op": ""}, "give `--block X,Y,Z`")
    yield ("AddressKnown", ""), Phrase("{op} was evaluated for each of {size} work-items", {"op": ""})


PHRASES: dict[Key, Phrase] = {
    **_QUESTION,
    **dict(_unexamined()),
    **_WAITS,
    **_COUNTERS,
    **dict(_dependences()),
    **_RACES,
    **dict(_addresses()),
    **_UNRELATED,
    **dict(_proofs()),
    **_EFFECTS,
    **_STORAGE,
    ("NeedlessWait", ""): _NEEDLESS,
}
