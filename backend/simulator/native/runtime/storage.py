"""Who touched each granule of a storage last, and whether an access comes after them.

A cell has the last write, and the accesses since then that need no order among themselves: reads, or updates that
commute. They are kept as one range of keys for each site, which may have more than the accesses to this cell.
So memory is bounded, and a race is never missed, but it takes a run that keeps each read to confirm one.
"""

from loomlog.backend.simulator.native.runtime.causality import covers, with_key
from loomlog.backend.simulator.native.runtime.pool import allocate, release
from loomlog.backend.simulator.native.runtime.state import (
    NUMBER_BITS,
    Actor,
    Binding,
    Item,
    Run,
    Status,
    Storage,
    size_of,
)
from loomlog.datalog.machine.pointers import Struct, Words
from loomlog.datalog.machine.subset import inline, native
from loomlog.datalog.runtime import libc

READING, CONFLICTING = 0, -1  # in `Run.commuting`


class Visit(Struct):
    next: int  # an older one
    first: int
    last: int
    item: int


class Cell(Struct):
    write: int  # a key, or 0
    item: int
    visits: Visit


_VISIT, _CELL, _PAGE = size_of(Visit), size_of(Cell), 2048
_CELLS = _PAGE // _CELL


@inline
def storage_of(binding: Binding) -> Storage:
    return Storage(binding + binding.storage)


@native
def _new_page(run: Run, storage: Storage, number: int) -> int:
    if number >= storage.page_count:
        count = 2 * number + 1
        pages = Words(allocate(run, 8 * count))
        if not pages:
            return 0
        libc.memset(pages, 0, 8 * count)
        if storage.pages:
            libc.memmove(pages, storage.pages, 8 * storage.page_count)
            release(run, storage.pages, 8 * storage.page_count)
        storage.pages, storage.page_count = pages, count
    page = allocate(run, _PAGE)
    if page:
        libc.memset(page, 0, _PAGE)
        storage.pages[number] = page
    return page


@inline
def _clear_visits(run: Run, cell: Cell) -> None:
    while cell.visits:
        visit = cell.visits
        cell.visits = Visit(visit.next)
        release(run, visit, _VISIT)


@native
def forget(run: Run, storage: Storage) -> None:
    for number in range(storage.page_count):
        page = storage.pages[number]
        if page:
            for cell in range(page, page + _CELLS * _CELL, _CELL):
                _clear_visits(run, Cell(cell))
            release(run, page, _PAGE)
    if storage.pages:
        release(run, storage.pages, 8 * storage.page_count)
    storage.pages, storage.page_count = Words(0), 0


@inline
def _visit(run: Run, cell: Cell, key: int, item: int, commuting: int) -> int:
    """Records an access. If it may race, it names the oldest of the others and returns False."""
    if cell.write and not covers(run.after, cell.write, cell.write):
        run.earlier_key, run.earlier_item = cell.write, cell.item
        return False
    visit, own, is_ordered = cell.visits, Visit(0), True
    while visit and (commuting == CONFLICTING or not run.keeps_each_read):
        site = visit.first >> NUMBER_BITS
        if commuting != max(run.commuting[site], READING):
            if not covers(run.after, visit.first, visit.last):
                run.earlier_key, run.earlier_item, is_ordered = visit.first, visit.item, False
        elif site == key >> NUMBER_BITS:
            own = visit
        visit = Visit(visit.next)
    if not is_ordered:
        return False
    if commuting == CONFLICTING:
        _clear_visits(run, cell)
        cell.write, cell.item = key, item
    elif own:
        own.first, own.last = key if covers(run.after, own.first, own.last) else own.first, key
    else:
        visit = Visit(allocate(run, _VISIT))
        if visit:
            visit.next, visit.first, visit.last, visit.item, cell.visits = cell.visits, key, key, item, visit
    return True


@native
def touch(run: Run, item: Item, actor: Actor, binding: Binding, offset: int, writes: int) -> int:
    """For one element of the access that is firing."""
    site, storage = actor.site, storage_of(binding)
    is_initialized = storage.starts_initialized | storage.is_written
    if storage.is_written:
        if not run.after:
            run.after = with_key(run, run.control, site.key)
        commuting = run.commuting[site.key >> NUMBER_BITS] if writes else READING
        for granule in range(offset >> storage.granule_bits, offset + site.size >> storage.granule_bits):
            number = granule // _CELLS
            page = storage.pages[number] if number < storage.page_count else 0
            if not page:
                page = _new_page(run, storage, number)
            if run.stop:
                return Status.STOPPED
            cell = Cell(page + granule % _CELLS * _CELL)
            is_initialized &= storage.starts_initialized | (cell.write != 0)
            if not _visit(run, cell, site.key, run.first_item + item.member, commuting):
                run.actor, run.binding, run.offset = actor, binding, offset
                return Status.RACE
    if site.reads and not is_initialized and not run.bad_actor:
        run.bad_item, run.bad_actor, run.bad_offset = item, actor, offset
        run.steps_left = min(run.steps_left, run.steps_after_bad_read)
        return Status.OK if run.is_in_order else Status.BAD_READ
    return Status.OK
