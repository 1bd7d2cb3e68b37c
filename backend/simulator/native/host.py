"""What native code leaves to Python: the firings that it has no code for, by the plain actors, and the log."""

import ctypes
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from loomlog.backend.invocation.scalars import Scalar
from loomlog.backend.simulator import accesses, actors
from loomlog.backend.simulator.causality import NOTHING
from loomlog.backend.simulator.native.runtime.state import RECORD, Actor, Item, Status
from loomlog.backend.simulator.native.runtime.storage import touch
from loomlog.backend.simulator.native.snapshots import items_of, tokens_of
from loomlog.backend.simulator.native.tables import Tables
from loomlog.backend.simulator.native.words import WORD_BITS, words_at
from loomlog.backend.simulator.work_item import Simulation
from loomlog.datalog.runtime import memory
from loomlog.diagnostics import LoomlogError

_Callback = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)
_FEWEST_HANDLES_TO_COLLECT = 1 << 12


class Host:
    """If Python raises, the run stops, and `error` has the exception."""

    def __init__(self, simulation: Simulation, tables: Tables) -> None:
        self.error: BaseException | None = None
        self._tables, self._run, self._scalar = tables, tables.run, simulation.interface.scalar
        self._observer, self._values = simulation.options.observer, words_at(self._run.values, tables.widest)
        self._actors = {offset: actor for actor, offset in tables.offsets.items()}
        self._types: dict[actors.Actor, tuple[list[Scalar], list[Scalar]]] = {}
        self._given = tables.payloads.handles  # of constants and arguments
        self._handles_to_collect = _FEWEST_HANDLES_TO_COLLECT
        if self._observer:
            from loomlog.backend.simulator.log import CHUNK

            spare = max(len(tables.sites), self._run.group_size)  # it looks between rounds and groups
            self._run.log = self._run.log_end = tables.blocks.zeroed(RECORD * (CHUNK + spare))
            self._run.log_limit = self._run.log + RECORD * (CHUNK - 1)

    @contextmanager
    def serving(self) -> Iterator[None]:
        """The callback is not kept, or the run's memory would wait for a search for cycles."""
        callback = _Callback(self._call)
        self._run.host = ctypes.c_void_p.from_buffer_copy(callback).value or 0
        yield
        self._flush_log()

    def _call(self, item: int, actor: int) -> int:
        try:
            if actor:
                return self._fire(item, actor)
            self._flush_log()
        except BaseException as error:  # nothing may unwind through native code
            self.error, self._run.stop = error, memory.Status.FUNCTOR
            return Status.STOPPED
        return Status.OK

    def _flush_log(self) -> None:
        if self._observer:
            import numpy as np

            from loomlog.backend.simulator.log import CHUNK, FIRING

            run = self._run
            records = np.frombuffer(ctypes.string_at(run.log, run.log_end - run.log), FIRING)
            run.log_end = run.log
            for first in range(0, len(records), CHUNK):
                self._observer(records[first : first + CHUNK])

    def _detach(self, actor: actors.Actor) -> None:
        """From the rest of the template, so that its results can be picked up."""
        actor.inputs, actor.outputs = [deque() for _ in actor.inputs], [actors.Wire() for _ in actor.outputs]
        for wire in actor.outputs:
            wire.queues.append(deque())
        if isinstance(actor, accesses.Access):
            actor.synchronizations = ()
        self._types[actor] = [*map(self._scalar, actor.operands)], [*map(self._scalar, actor.op.results)]

    def _fire(self, item: int, native: int) -> int:
        actor, payloads, bindings = self._actors[native - item], self._tables.payloads, self._tables.bindings
        if actor not in self._types:
            self._detach(actor)
        if len(payloads) > self._handles_to_collect:
            self._collect_handles()
        operands, results = self._types[actor]
        for queue, type, word in zip(actor.inputs, operands, self._values, strict=False):
            queue.append((payloads.payload(type, word), 0, NOTHING))
        if binding := self._tables.memories.get(actor):
            bindings.load(binding, item)
            bindings.touches.clear()
        try:
            actor.fire()
        except accesses.RepeatedAddress:
            return Status.REPEATED_ADDRESS
        except (ArithmeticError, LoomlogError):
            return Status.FAULT
        for position, (wire, type) in enumerate(zip(actor.outputs, results, strict=True)):
            if queue := wire.queues[0]:
                self._values[position] = payloads.word(type, queue.pop()[0])
        if binding:
            bindings.store(binding, item)
            for root, offset, writes in bindings.touches:
                if status := touch(self._run, Item(item), Actor(native), bindings.native(root, item), offset, writes):
                    return status
        return Status.OK

    def _collect_handles(self) -> None:
        payloads, places = self._tables.payloads, self._run.group_size * len(self._actors)
        payloads.keep_only([*self._given, *self._handles_in_use()])
        self._handles_to_collect = _FEWEST_HANDLES_TO_COLLECT + 2 * len(payloads) + places

    def _handles_in_use(self) -> Iterator[int]:
        tables, items = self._tables, items_of(self._run)
        for actor in tables.first_inputs:
            for position, value in enumerate(actor.operands):
                for item in items if self._scalar(value).bits > WORD_BITS else ():
                    yield from (word for word, _ in tokens_of(tables.queue(item, actor, position)))
                    if isinstance(actor, actors.Invariant) and (native := tables.actor(item, actor)).is_active:
                        yield native.value
