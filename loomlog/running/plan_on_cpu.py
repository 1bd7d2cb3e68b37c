"""A device that queues its launches, so that the kernels are compiled and the storage is copied once for many."""

from typing import Any, NamedTuple

from loomlog.backend.codegen import toolchain
from loomlog.backend.codegen.host import HostFunction
from loomlog.backend.codegen.rates import Rates
from loomlog.backend.invocation.launch import Launch
from loomlog.frontend.mlir.places import span_of
from loomlog.running.plans import Device, Kernel

_LONGEST_QUEUE = 100_000


class _Queued(NamedTuple):
    kernel: Kernel
    launch: Launch
    given: bytes


class CpuDevice(Device):
    def __init__(self, *common: Any) -> None:
        super().__init__(*common)
        self._functions: dict[str, HostFunction] = {}
        self._queue: list[_Queued] = []

    def _start(self, kernel: Kernel) -> None:
        interface, call = kernel
        if interface.name not in self._functions:
            rates = Rates(interface.graph, self._rules)
            self._functions[interface.name] = HostFunction(interface, rates, call, on_any_grid=True)
        self._queue.append(_Queued(kernel, call.launch, self._functions[interface.name].given()))
        if len(self._queue) == _LONGEST_QUEUE:
            self._finish()

    def _finish(self) -> None:
        queue, self._queue = self._queue, []
        if not queue:
            return
        numbers = {name: number for number, name in enumerate(self._functions)}
        programs = [function.program for function in self._functions.values()]
        launches = [(numbers[kernel.interface.name], given) for kernel, _, given in queue]
        passed = toolchain.run_on_host(programs, launches, span_of(self._plan.host))
        if never_run := queue[passed + 1 :]:
            self._launches -= len(never_run)
            self._work_items -= sum(each.launch.items for each in never_run)
        for kernel, launch, _ in queue[passed : passed + 1]:
            raise self._stop(self._functions[kernel.interface.name].fault(launch), kernel, self._launches)
