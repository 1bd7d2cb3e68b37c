"""How many bits `index` has."""

import os

from xdsl.dialects.builtin import IndexType, IntegerAttr, i64
from xdsl.ir import Attribute, Operation

from loomlog.diagnostics import LoomlogError
from loomlog.dialect.data_layout import LAYOUT_SPEC
from loomlog.dialect.syntax import integer_of
from loomlog.frontend.mlir.extensions.layout import LayoutEntry, LayoutSpec
from loomlog.frontend.mlir.places import span_of

LAYOUT = LAYOUT_SPEC
FUNCTION_WIDTH = 64
_GRAPH_WIDTH = 32
_WIDEST = 2**24 - 1


def declared_width(op: Operation | None) -> int | None:
    """The width that the nearest data layout around `op` gives."""
    while op is not None:
        layout = op.attributes.get(LAYOUT)
        for entry in layout.entries if isinstance(layout, LayoutSpec) else ():
            if isinstance(entry.key, IndexType):
                return _checked(integer_of(entry.value) or 0, op)
        op = op.parent_op()
    return None


def index_width(graph: Operation) -> int:
    setting = os.environ.get("LOOM_INDEX_WIDTH", "")
    default = int(setting[:20]) if setting.isascii() and setting.isdigit() else 0
    return declared_width(graph) or _checked(default or _GRAPH_WIDTH, graph)


def with_width(layout: Attribute | None, width: int) -> LayoutSpec:
    entries = layout.entries.data if isinstance(layout, LayoutSpec) else ()
    return LayoutSpec.of([*entries, LayoutEntry(IndexType(), IntegerAttr(width, i64))])


def _checked(width: int, op: Operation) -> int:
    if not 0 < width <= _WIDEST:
        problem = f"{width} has no fixed representation" if width else "must be nonzero"
        raise LoomlogError("index-width", f"index bit width {problem}", span_of(op))
    return width
