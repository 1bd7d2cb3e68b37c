"""Writes LLVM functions as text, which is several times quicker than building them with llvmlite.ir."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import NamedTuple


class Loop(NamedTuple):
    again: str
    done: str


class Function:
    """Instructions are appended in order. Mutable state goes in slots, which LLVM turns into phis."""

    def __init__(self, header: str) -> None:
        self.header = header
        self.lines: list[str] = []
        self._slots: list[str] = []
        self._numbers = count()
        self._terminated = False

    def do(self, instruction: str) -> None:
        if self._terminated:
            self.start(self.label())
        self.lines.append(f"  {instruction}")

    def value(self, instruction: str) -> str:
        name = f"%v{next(self._numbers)}"
        self.do(f"{name} = {instruction}")
        return name

    def slot(self, allocation: str) -> str:
        name = f"%s{next(self._numbers)}"
        self._slots.append(f"  {name} = alloca {allocation}")
        return name

    def label(self) -> str:
        return f"b{next(self._numbers)}"

    def start(self, label: str) -> None:
        """Begins a block; the one before falls through to it."""
        self.jump(label)
        self.lines.append(f"{label}:")
        self._terminated = False

    def terminate(self, instruction: str) -> None:
        if not self._terminated:
            self.lines.append(f"  {instruction}")
            self._terminated = True

    def jump(self, label: str) -> None:
        self.terminate(f"br label %{label}")

    def leave_unless(self, condition: str, label: str) -> None:
        onward = self.label()
        self.terminate(f"br i1 {condition}, label %{onward}, label %{label}")
        self.start(onward)

    @contextmanager
    def when(self, condition: str) -> Iterator[None]:
        after = self.label()
        self.leave_unless(condition, after)
        yield
        self.start(after)

    @contextmanager
    def loop(self) -> Iterator[Loop]:
        loop = Loop(self.label(), self.label())
        self.start(loop.again)
        yield loop
        self.jump(loop.again)
        self.start(loop.done)

    def __str__(self) -> str:
        ending = [] if self._terminated else ["  unreachable"]
        return "\n".join([f"define {self.header} {{", *self._slots, *self.lines, *ending, "}\n"])
