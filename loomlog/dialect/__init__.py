"""The `dataflow` dialect, as xDSL definitions."""

from xdsl.ir import Dialect

from loomlog.dialect import contracts, launches, threads, types
from loomlog.dialect.adapters import PackOp, ParallelizeOp, SerializeOp, UnpackOp
from loomlog.dialect.control import ConstantOp, DemuxOp, MuxOp, SyncOp
from loomlog.dialect.graph import GraphOp, ReturnOp
from loomlog.dialect.memory import ExchangeOp, FenceOp, LoadOp, StoreOp, UpdateOp
from loomlog.dialect.streaming import CarryOp, GateOp, InvariantOp, StreamOp

__all__ = [
    "CarryOp",
    "ConstantOp",
    "Dataflow",
    "DemuxOp",
    "ExchangeOp",
    "FenceOp",
    "GateOp",
    "GraphOp",
    "InvariantOp",
    "LoadOp",
    "MuxOp",
    "PackOp",
    "ParallelizeOp",
    "ReturnOp",
    "SerializeOp",
    "StoreOp",
    "StreamOp",
    "SyncOp",
    "UnpackOp",
    "UpdateOp",
]

Dataflow = Dialect(
    "dataflow",
    [
        *(GraphOp, ReturnOp, ConstantOp, SyncOp, MuxOp, DemuxOp, StreamOp, CarryOp, InvariantOp, GateOp),
        *(LoadOp, StoreOp, UpdateOp, ExchangeOp, FenceOp, PackOp, UnpackOp, ParallelizeOp, SerializeOp),
        *(threads.ThreadOp, threads.ThreadYieldOp, threads.CreateOp, threads.SendOp, threads.ReceiveOp),
        *(launches.ThreadLaunchOp, launches.ThreadWaitOp, launches.GraphLaunchOp, launches.GraphWaitOp),
        launches.ServiceOp,
    ],
    [
        *(contracts.PlainAccessAttr, contracts.AtomicAccessAttr, contracts.UpdateContractAttr),
        *(contracts.ExchangeContractAttr, contracts.FenceContractAttr, contracts.SyncScopeAttr),
        *(threads.DomainAttr, threads.EntityIdAttr, types.ChannelType, types.ThreadTokenType),
    ],
)

RETIRED = {
    "dataflow.graph.func": "write `dataflow.graph`, and drop its leading `none` result",
    "dataflow.subgraph": "move its ops into the body of a `dataflow.graph`",
    "dataflow.yield": "end a `dataflow.graph` with `dataflow.graph.return`",
}
"""Ops of older generations, and what to write now."""

RETIRED_FORMS = {
    "dataflow.stream": ("step_op|cont_cond", "write `dataflow.stream %init, %limit, %step step add while slt`"),
    **{
        adapter.name: ("vec_size", "give it one operand or result of a `vector` type, in place of separate lanes")
        for adapter in (PackOp, UnpackOp, ParallelizeOp, SerializeOp)
    },
}
"""Ops whose older form is told by an attribute, and what to write now."""
