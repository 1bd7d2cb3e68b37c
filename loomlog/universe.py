"""What `xdsl-opt` finds through the `xdsl.universe` entry point."""

from xdsl.ir import Dialect
from xdsl.universe import Universe


def _dataflow() -> Dialect:
    from loomlog.dialect import Dataflow

    return Dataflow


UNIVERSE = Universe(all_dialects={"dataflow": _dataflow})
