"""A line that says how a long run is getting on."""

import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from rich.status import Status

_QUIET_SECONDS = 1.0


class ProgressLine:
    """Appears on a terminal once a run has taken a while, and is gone when it ends."""

    def __init__(self) -> None:
        self._started, self._stack = time.monotonic(), ExitStack()
        self._status: Status | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def show(self, state: str) -> None:
        self.show_lazily(lambda: state)

    def show_lazily(self, state: Callable[[], str]) -> None:
        elapsed = time.monotonic() - self._started
        if elapsed < _QUIET_SECONDS or not sys.stderr.isatty():
            return
        from rich.console import Console
        from rich.text import Text

        from loomlog.render import plain

        text = Text(f"{elapsed:.0f} s: {plain(state())}")
        if not self._status:
            self._status = self._stack.enter_context(Console(stderr=True).status(text))
        self._status.update(text)

    def show_firings(self, firings: int) -> None:
        self.show(f"{firings:,} firings")
