"""Reports and comparisons for people, as rich's renderables."""

import io
from collections.abc import Iterable

from rich.console import Console, RenderableType

_UNBOUNDED_WIDTH = 1000  # for a file or a pipe, where a folded name cannot be searched for


def text_of(parts: Iterable[RenderableType], console: Console | None = None) -> str:
    """With no colours and no folding, unless it is for a `console`."""
    console = console or Console(file=io.StringIO(), width=_UNBOUNDED_WIDTH, color_system=None)
    with console.capture() as captured:
        for part in parts:
            console.print(part)
    return "".join(f"{line.rstrip()}\n" for line in captured.get().splitlines())
