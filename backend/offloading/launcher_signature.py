"""What a launcher takes, which is the kernel ABI of its function, and what it calls its variables."""

import keyword
import re
from collections import Counter
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from loomlog.backend.invocation.interface import Interface
from loomlog.backend.invocation.scalars import Scalar
from loomlog.backend.offloading.plan import Plan
from loomlog.dialect import marks
from loomlog.frontend.mlir.places import name_of

INDENT = "    "
_RESERVED = (*keyword.kwlist, "np", "device", "arguments", "common", "int", "len", "max", "min", "range", "TypeError")


class Parameter(NamedTuple):
    name: str
    type: str | None  # NumPy's, or else it is handed on as it is
    meaning: str
    value: SSAValue | None


def numpy_type(scalar: Scalar, *, unsigned: bool = False) -> str | None:
    """The name of that in which a kernel takes a scalar, if NumPy has one."""
    if scalar.is_pointer or scalar.lane is not scalar or scalar.name == "bf16" or scalar.bits > 64:
        return None
    return "bool_" if scalar.bits == 1 else f"{'float' if scalar.is_float else 'u' * unsigned + 'int'}{8 * scalar.size}"


def escaped(text: str) -> str:
    """For a string between double quotes."""
    return text.encode("unicode_escape").decode().replace('"', '\\"')


class Signature:
    """Every kernel takes the `shared` parameters. The `trailing` ones point to room for the `results`."""

    def __init__(self, plan: Plan, host: Interface) -> None:
        self._host, self._taken, self._suffixes = host, {*_RESERVED}, Counter[str]()
        outputs = plan.host.outputs
        self.results = [plan.results[outputs.index(port)] for port in host.results]
        self.shared, self.trailing = self._shared(), self._trailing()

    def new_name(self, wanted: str | None) -> str:
        stem = re.sub("[^A-Za-z0-9]+", "_", wanted or "").strip("_")
        name = stem = stem if stem[:1].isalpha() else f"v{stem}"
        while name in self._taken:
            self._suffixes[stem] += 1
            name = f"{stem}_{self._suffixes[stem]}"
        self._taken.add(name)
        return name

    def _shared(self) -> list[Parameter]:
        host, parameters = self._host, []
        unsigned = {port.value for port in host.graph.inputs if marks.ZERO_EXTENDED in port.attributes}
        names = [self.new_name(name_of(argument.value)) for argument in host.arguments]
        for number, (name, (kind, value, ports)) in enumerate(zip(names, host.arguments, strict=True)):
            scalar = host.scalar(value)
            if number in host.served or (kind == "value" and scalar.is_pointer):
                parameters.append(Parameter(name, None, "a pointer", value))
            elif kind == "value":
                type = numpy_type(scalar, unsigned=value in unsigned)
                meaning = f"np.{type}" if type else f"the {scalar.size} bytes of one {scalar.name}, as a NumPy scalar"
                parameters.append(Parameter(name, type, meaning, value))
            else:
                parameters.append(Parameter(name, None, f"a pointer to {value.type}", value))
                for at, port in enumerate(ports):
                    meaning = f"np.int64, for `?` number {at} in the type of {name}"
                    parameters.append(Parameter(self.new_name(f"{name}_{at}"), "int64", meaning, port))
        return parameters

    def _trailing(self) -> list[Parameter]:
        parameters: dict[SSAValue, Parameter] = {}
        for number, (is_value, storage) in enumerate(self.results):
            if isinstance(storage.owner, Operation) and storage not in parameters:
                name = self.new_name(f"result{number}")
                room = f"one {self._host.scalar(storage).name}" if is_value else storage.type
                parameters[storage] = Parameter(name, None, f"a pointer to room for {room}", storage)
        return [*parameters.values()]

    def head(self, *, returns: bool) -> list[str]:
        """The lines of the module, up to the end of the docstring of `launch`."""
        name, parameters = escaped(self._host.name), [*self.shared, *self.trailing]
        width = max((len(each.name) for each in parameters), default=0)
        listed = [f"{INDENT}{each.name:{width}}  {escaped(each.meaning)}" for each in parameters]
        about = [
            f'"""Runs `{name}` on a device, which has loaded its code object.',
            "",
            "`device.launch(name, groups, block, arguments)` must run a kernel after those before it, and",
            "`device.allocate(bytes)` must return a pointer. Pointers are whatever the device understands.",
            *(["", "The arguments are:", *listed] if listed else []),
            *["", "Returns a list with the numbers for the `?` of each returned allocation that has some."] * returns,
            '"""',
        ]
        return [
            f'"""Launches the kernels of `{name}`. Written by `loomlog build --offload`."""',
            *("", "import numpy as np", "", ""),
            "def launch(device, *arguments):",
            *(line and INDENT + line for line in about),
        ]
