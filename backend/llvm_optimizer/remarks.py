"""What was rewritten and what was not, in words. Each source line gets one remark of each code."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from loomlog.backend.llvm_optimizer.orders import Orders
from loomlog.diagnostics import Diagnostic, Frame, Label
from loomlog.frontend.llvm.facts import Functions
from loomlog.frontend.llvm.ir import Function, Instruction
from loomlog.frontend.llvm.places import DebugLocations
from loomlog.frontend.subject import origin_of

_DONE = {
    "dead-store": ("removed a store that is always overwritten", "overwrites it"),
    "repeated-load": ("removed a load that repeats an earlier one", "has the value already"),
    "forwarded-load": ("replaced a load by the value that was stored", "has the value already"),
    "hoisted-load": ("moved a load out of its loop", "provides it in later iterations"),
    "sunk-store": ("moved a store out of its loop", ""),
    "merged-store": ("merged a store with others to its location, where their paths meet", ""),
}
_WISHES = {
    "removed": "kept a store that is always overwritten",
    "reused": "kept a load of a location that was accessed before",
    "hoisted": "kept a load of one location in its loop",
    "sunk": "kept a store to one location in its loop",
}
_BY_HAND = {  # what a boundary keeps the rules from doing
    "removed": "if no other work-item or callee reads the first value, leave this store out",
    "reused": "if no other work-item or callee writes there meanwhile, use the value that is already at hand",
    "hoisted": "if no other work-item or callee writes there meanwhile, load the value once, before the loop",
    "sunk": "if no other work-item or callee uses it meanwhile, store the value once, after the loop",
}
_CAUSES = {
    "read": ("this load may overlap it", None),
    "write": ("this store may overlap it", None),
    "same": ("this load still needs it", None),
    "range": (
        "this store may be out of range, and the load would then give zero",
        "make the descriptor in this function, with constant stride and flags, and use no soffset",
    ),
    "conditional": ("it may never run, and an earlier copy could fault", "load the value once, before the loop"),
}
_LEFT_ALONE = {
    "optnone": ("it is marked `optnone`", "`build -O` and `report -O` drop that mark"),
    "irreducible": ("it has a cycle with more than one way in", None),
    "addresses": ("the address of one of its blocks is taken", None),
    "depth": ("its loops are nested more than 64 deep", None),
    "limit": ("it has more than 4,096 memory accesses", None),
}


class Remarks:
    def __init__(self, subject: Functions) -> None:
        self._locations = DebugLocations(subject.module)
        self._best: dict[object, tuple[int, Diagnostic]] = {}
        self._counts: Counter[object] = Counter()

    def done(self, code: str, op: Instruction, orders: Orders, others: Sequence[Instruction] = ()) -> None:
        message, role = _DONE[code]
        remark = Diagnostic("remark", code, message)
        self._add(remark, op, others[0] if others else None, f"this {role}", orders)

    def stayed(self, op: Instruction, orders: Orders) -> None:
        wish, cause, blocker = orders.about("obstacle", op)[0]
        reason, advice = _CAUSES.get(cause, (f"nothing may cross this {cause}", _BY_HAND[wish]))
        if cause in ("read", "write") and (arguments := orders.about("wants_noalias", op)):
            *most, last = (orders.about("argument_words", argument)[0] for argument in arguments)
            advice = f"`noalias` on the arguments {', '.join(most)} and {last} would lift this, or `--assume-noalias`"
        remark = Diagnostic("remark", "kept-access", _WISHES[wish], help=advice)
        self._add(remark, op, blocker, reason, orders, min(orders.about("remarked_obstacle", op)))

    def left_alone(self, function: Function, reason: str) -> None:
        why, advice = _LEFT_ALONE[reason]
        self._kept_function(function, f"left `{function.name}` as it is, since {why}", advice)

    def unfinished(self, function: Function, rounds: int) -> None:
        message = f"stopped rewriting `{function.name}` after {rounds} rounds"
        self._kept_function(function, message, "`opt` on the result goes on from there")

    def _kept_function(self, function: Function, message: str, advice: str | None) -> None:
        labels = [Label(function.span)] if function.span else []
        self._best[function] = 0, Diagnostic("remark", "kept-function", message, labels, help=advice)

    def _user_frame(self, op: Instruction, orders: Orders) -> Frame | None:
        return next((self._locations.frames(op)[depth] for depth in orders.about("remark_depth", op)), None)

    def _add(
        self, remark: Diagnostic, op: Instruction, other: Instruction | None, role: str, orders: Orders, rank: int = 0
    ) -> None:
        origin = self._user_frame(op, orders)
        line = origin or origin_of(self._locations.frames(op))
        labels = [Label(op.span, role if other is op else "")] if op.span else []
        if other and other.span and other is not op:
            other_origin = self._user_frame(other, orders)
            labels.append(Label(other.span, f"{role}, at {other_origin}" if other_origin else role))
        message = f"{line}: {remark.message}" if line else remark.message
        key = (remark.code, origin and origin.folder, str(line) if line else op.span)
        self._counts[key] += 1
        if key not in self._best or rank < self._best[key][0]:
            self._best[key] = rank, replace(remark, message=message, labels=labels, origin=origin)

    def all(self) -> list[Diagnostic]:
        return [
            replace(remark, notes=[f"likewise {self._counts[key] - 1} more from that line"])
            if self._counts[key] > 1
            else remark
            for key, (_, remark) in self._best.items()
        ]
