"""The firing rule of an access. The host makes those that are not of one scalar, or lie outside their storage."""

from loomlog.backend.simulator.native.runtime.arithmetic import evaluate, signed
from loomlog.backend.simulator.native.runtime.causality import share
from loomlog.backend.simulator.native.runtime.queues import (
    breaks_claim,
    front,
    give_some,
    has_all_tokens,
    is_enabled,
    log_firing,
    take_all,
)
from loomlog.backend.simulator.native.runtime.state import Actor, Binding, Item, Past, Queue, Run, Site, Status
from loomlog.backend.simulator.native.runtime.storage import storage_of, touch
from loomlog.datalog.machine.pointers import Bytes, Halves, Words
from loomlog.datalog.machine.subset import below, call, inline, native


@inline
def binding_of(item: Item, site: Site) -> Binding:
    return Binding(site.binding + (item & site.private))


@inline
def _load(address: int, size: int) -> int:
    if size >= 4:
        return Words(address)[0] if size == 8 else Halves(address)[0]
    return Bytes(address)[0] | Bytes(address)[size - 1] << 8


@inline
def _store(address: int, size: int, value: int) -> None:
    if size == 8:
        Words(address)[0] = value
    elif size == 4:
        Halves(address)[0] = value
    else:
        Bytes(address)[size - 1], Bytes(address)[0] = value >> 8, value


@inline
def _act(run: Run, item: Item, actor: Actor) -> int:
    """Leaves what it reads in `run.values`. `WAITS` means that it has done nothing."""
    site, values = actor.site, run.values
    binding = binding_of(item, site)
    if site.slots:
        slot = values[0] >> site.slot_bits
        if not below(slot, site.slot_count) or not site.slots[slot]:
            return Status.WAITS
        binding, offset = Binding(site.slots[slot]), values[0] - (2 * slot + 1 << site.slot_bits - 1)
    else:
        element = signed(values[0], site.address_sign)
        if element < binding.first or element >= binding.elements:
            return Status.WAITS
        offset = binding.origin + element * site.size
        if binding.touched:
            binding.touched[element - binding.first] |= site.mark
    if offset < 0 or offset > storage_of(binding).size - site.size:
        return Status.WAITS
    address, stored = storage_of(binding).data + offset, values[1]
    if site.reads:
        given, old = values[0], _load(address, site.size) & site.mask
        values[0] = old
        if site.writes and not evaluate(actor.operation, values):
            values[0] = given
            return Status.WAITS
        stored, values[0] = values[0], old
    status = touch(run, item, actor, binding, offset, site.writes)
    if site.writes and not status:
        _store(address, site.size, stored)
    return status


@native
def fire_access(run: Run, item: Item, actor: Actor, earliest: int) -> int:
    site, done = actor.site, actor.results - 1
    is_ready = is_enabled(run, item, actor) if run.is_timed else has_all_tokens(run, item, actor)
    if not is_ready or not binding_of(item, site).is_bound:
        return Status.WAITS
    if breaks_claim(run, actor):
        return Status.FAULT
    run.control, run.after = front(Queue(item + site.control)).past, Past(0)
    status = Status.WAITS if site.is_hosted else _act(run, item, actor)
    if status == Status.WAITS:
        status = call(run.host, item, actor)
    if status:
        return status
    site.key += run.after != 0
    after = run.after if run.after else share(run.control)
    run.values[done] = 0
    past = take_all(run, item, actor, max(earliest, run.enabled) if run.is_timed else 0)
    give_some(run, item, actor, 0, done, past)
    give_some(run, item, actor, done, done + 1, after)
    log_firing(run, item, actor, -1)
    return Status.OK
