"""The ops between vectors and their bits, and between streams of scalars and streams of vectors."""

from xdsl.dialects.builtin import i1
from xdsl.ir import Attribute
from xdsl.irdl import traits_def

from loomlog.dialect.syntax import Conversion, FunctionalSyntax, is_integer, listed, require
from loomlog.dialect.types import bit_width, element_of, is_fixed_vector, is_number, lane_shape, shaped_like


def _require_vector(type: Attribute) -> None:
    require(is_fixed_vector(type), f"needs a fixed-size vector, but got '{type}'")
    require(is_number(element_of(type)), f"needs a vector of integers or floats, but got '{type}'")


class BitsOp(Conversion):
    """Lane 0 is the least significant slice."""

    def verify_(self) -> None:
        super().verify_()
        vector, packed = (*self.operand_types, *self.result_types)[:: 1 if isinstance(self, PackOp) else -1]
        _require_vector(vector)
        require(is_integer(packed), f"needs a signless integer, but got '{packed}'")
        widths = bit_width(packed), bit_width(vector)
        require(widths[0] == widths[1], f"packed integer width {widths[0]} must equal vector bit width {widths[1]}")


class PackOp(BitsOp):
    name = "dataflow.pack"


class UnpackOp(BitsOp):
    name = "dataflow.unpack"


class GroupingOp(FunctionalSyntax):
    """One side is a scalar and its phase; the other is a vector, its mask and their phase."""

    traits = traits_def()

    def verify_(self) -> None:
        scalars, groups = (self.operand_types, self.result_types)[:: 1 if isinstance(self, ParallelizeOp) else -1]
        require((len(scalars), len(groups)) == (2, 3), "needs a scalar and a phase, and a vector, a mask and a phase")
        (scalar, *phases), (vector, mask, group_phase) = scalars, groups
        _require_vector(vector)
        require(len(lane_shape(vector)) == 1, f"data vector must be a fixed-size rank-1 vector, but got '{vector}'")
        lane = element_of(vector)
        require(lane == scalar, f"data vector element type '{lane}' must match scalar type '{scalar}'")
        require(element_of(mask) == i1, "mask vector element type must be 'i1'")
        require(mask == shaped_like(vector), f"mask vector shape '{mask}' must match data vector shape '{vector}'")
        require({*phases, group_phase} == {i1}, f"phases must be 'i1', but got {listed([*phases, group_phase])}")


class ParallelizeOp(GroupingOp):
    name = "dataflow.parallelize"


class SerializeOp(GroupingOp):
    name = "dataflow.serialize"
