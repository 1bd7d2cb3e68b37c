"""The tasks of an `eqrel`, which is stored as rows of a member and the leader of its class.

A smaller class joins a larger one, so a member gets at most a logarithmic number of rows. Those with a former leader
are still true, and stay until the stratum ends. The operands are the pairs that rules have derived, a table that
numbers the members, and one whose rows are `_Member`s.
"""

from loomlog.datalog.machine.pointers import Struct, Words
from loomlog.datalog.machine.subset import inline, native, scratch
from loomlog.datalog.runtime.driver import Worker
from loomlog.datalog.runtime.memory import Status, enlarge
from loomlog.datalog.runtime.sets import clear, intern_row
from loomlog.datalog.runtime.tables import Table, row_at

MEMBER_WORDS = 3


class _Member(Struct):
    leader: int
    next: int  # a class is a ring
    size: int  # of the class, in its leader


@inline
def _member(classes: Table, number: int) -> _Member:
    return _Member(row_at(classes, number))


@native
def _record(output: Table, numbers: Table, member: int, leader: int) -> int:
    row = scratch(2)
    row[0], row[1] = numbers.rows[member], numbers.rows[leader]
    return intern_row(output, row) < 0


@native
def _leader(output: Table, numbers: Table, classes: Table, value: Words) -> int:
    """-1 if memory ran out."""
    number = intern_row(numbers, value)
    if number == classes.count:
        rows = enlarge(classes.rows, 8 * MEMBER_WORDS * (number + 1))
        if not rows:
            return -1
        classes.rows, classes.count = Words(rows), number + 1
        member = _member(classes, number)
        member.leader, member.next, member.size = number, number, 1
        if _record(output, numbers, number, number):
            return -1
    return _member(classes, number).leader if number >= 0 else -1


@native
def unite(worker: Worker, operands: Words, first: int, end: int) -> int:
    pairs, numbers, classes = Table(operands[0]), Table(operands[1]), Table(operands[2])
    for row in range(pairs.first_new, pairs.count):
        winner = _leader(worker.output, numbers, classes, row_at(pairs, row))
        loser = _leader(worker.output, numbers, classes, Words(row_at(pairs, row) + 8))
        if winner < 0 or loser < 0:
            return Status.MEMORY
        if winner == loser:
            continue
        if _member(classes, winner).size < _member(classes, loser).size:
            winner, loser = loser, winner
        larger, smaller, number = _member(classes, winner), _member(classes, loser), loser
        for _ in range(smaller.size):
            if _record(worker.output, numbers, number, winner):
                return Status.MEMORY
            _member(classes, number).leader, number = winner, _member(classes, number).next
        larger.next, smaller.next, larger.size = smaller.next, larger.next, larger.size + smaller.size
    pairs.first_new = pairs.count
    return Status.OK


@native
def keep_leaders(worker: Worker, operands: Words, first: int, end: int) -> int:
    """Leaves one row for each member, so that a join gives each pair once."""
    output, numbers, classes = worker.output, Table(operands[1]), Table(operands[2])
    clear(output)
    output.version += 1
    for number in range(classes.count):
        if _record(output, numbers, number, _member(classes, number).leader):
            return Status.MEMORY
    return Status.OK
