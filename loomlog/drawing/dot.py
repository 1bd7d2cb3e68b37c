"""Graphviz's language, and its layout."""

import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field

from loomlog.diagnostics import LoomlogError
from loomlog.render import plain

MOST_LAID_OUT = 3000  # nodes and edges together

Attributes = dict[str, str]


@dataclass
class Box:
    attributes: Attributes
    nodes: dict[str, Attributes] = field(default_factory=dict)
    boxes: list["Box"] = field(default_factory=list)

    @property
    def size(self) -> int:
        return len(self.nodes) + sum(box.size for box in self.boxes)


@dataclass
class Picture:
    top: Box
    edges: list[tuple[str, str, Attributes]] = field(default_factory=list)

    def as_dot(self) -> str:
        lines = [
            "digraph {",
            '  graph [fontname="Helvetica", fontsize=11, labeljust=l, nodesep=0.2, ranksep=0.3]',
            '  node [fontname="Helvetica", fontsize=10, shape=box, height=0.25, width=0.3, margin="0.08,0.04"]',
            '  edge [fontname="Helvetica", fontsize=9, arrowsize=0.6]',
            *_lines(self.top, "cluster", "  "),
            *(f"  {tail} -> {head} {_listed(attributes)}" for tail, head, attributes in self.edges),
            "}",
        ]
        return "".join(f"{line}\n" for line in lines)

    def as_svg(self) -> bytes:
        import pygraphviz  # type: ignore[import-untyped]

        if (size := self.top.size + len(self.edges)) > MOST_LAID_OUT:
            message = f"this picture has {size:,} nodes and edges, and at most {MOST_LAID_OUT:,} are laid out"
            raise LoomlogError("limit", message, help="choose a part with `--graph` or `--memory`, or write DOT")
        sys.stderr.flush()
        with open(os.devnull, "w") as nowhere, open(os.dup(2), "w") as original:  # noqa: PTH123
            os.dup2(nowhere.fileno(), 2)  # the wheel's font library remarks on the system's settings
            try:
                return bytes(pygraphviz.AGraph(string=self.as_dot()).draw(format="svg", prog="dot"))
            finally:
                os.dup2(original.fileno(), 2)


def _lines(box: Box, name: str, indent: str) -> Iterator[str]:
    yield f"{indent}graph {_listed(box.attributes)}"
    yield from (f"{indent}{node} {_listed(attributes)}" for node, attributes in box.nodes.items())
    for number, inner in enumerate(box.boxes):
        yield f"{indent}subgraph {name}_{number} {{"
        yield from _lines(inner, f"{name}_{number}", f"{indent}  ")
        yield f"{indent}}}"


def _listed(attributes: Attributes) -> str:
    return f"[{', '.join(f'{key}={_quoted(text)}' for key, text in attributes.items())}]"


def _quoted(text: str) -> str:
    lines = (plain(line).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in text.split("\n"))
    return '"' + "\\n".join(lines) + '"'
