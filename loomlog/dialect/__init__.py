"""The `dataflow` dialect, as xDSL definitions."""

from xdsl.ir import Dialect

from loomlog.dialect.control import ConstantOp, DemuxOp, MuxOp, SyncOp
from loomlog.dialect.graph import GraphOp, ReturnOp
from loomlog.dialect.memory import LoadOp, PlainAccessAttr, StoreOp
from loomlog.dialect.streaming import CarryOp, GateOp, InvariantOp, StreamOp

__all__ = [
    "CarryOp",
    "ConstantOp",
    "Dataflow",
    "DemuxOp",
    "GateOp",
    "GraphOp",
    "InvariantOp",
    "LoadOp",
    "MuxOp",
    "ReturnOp",
    "StoreOp",
    "StreamOp",
    "SyncOp",
]

Dataflow = Dialect(
    "dataflow",
    [GraphOp, ReturnOp, ConstantOp, SyncOp, MuxOp, DemuxOp, StreamOp, CarryOp, InvariantOp, GateOp, LoadOp, StoreOp],
    [PlainAccessAttr],
)
