"""What `--offload` makes of a function: kernels, and the host program that launches them."""

from dataclasses import dataclass
from typing import NamedTuple

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Operation, SSAValue
from xdsl.irdl import traits_def

from loomlog.diagnostics import Diagnostic
from loomlog.dialect import GraphOp
from loomlog.dialect.syntax import integer_of


class LaunchOp(Operation):
    """Runs a kernel to its end. It takes an extent for each axis that has a loop of the kernel, then the extras."""

    name = "loomlog.launch"
    traits = traits_def()

    @property
    def kernel(self) -> str:
        name = self.properties["kernel"]
        assert isinstance(name, StringAttr)
        return name.data

    @property
    def extents(self) -> tuple[SSAValue, ...]:
        """The work-items that it can use along x, y and z, as signed numbers. If one is below 1, it has no work."""
        return (*self.operands,)[: integer_of(self.properties["axes"])]

    @property
    def extras(self) -> tuple[SSAValue, ...]:
        """The kernel's arguments after those of the function: integers, and the storage of allocations."""
        return (*self.operands,)[len(self.extents) :]


class Result(NamedTuple):
    """One of the function's. A value is left in the one element of its `storage`."""

    is_value: bool
    storage: SSAValue  # an allocation of the host program, or an argument


@dataclass
class Plan:
    """`host` has the function's name and ports.

    Its ops are launches, allocations at the top level, `scf.for` that counts up, `scf.if`, and the constants,
    operators, comparisons, selections and casts of integers of up to 64 bits. Any other only serves its terminator.
    """

    host: GraphOp
    kernels: dict[str, GraphOp]
    results: list[Result]  # in the order of the host's outputs
    remarks: list[Diagnostic]  # where each loop went
