"""What a piece of work depends on besides its arguments, so that its result is reused only while that holds."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")
Lookup = tuple[Callable[..., object], tuple[Any, ...], tuple[tuple[str, Any], ...]]  # a function and its arguments


class Dependencies:
    def __init__(self) -> None:
        self.answers: dict[Lookup, object] = {}
        self.is_repeatable = True


_current: ContextVar[Dependencies | None] = ContextVar("dependencies", default=None)


@contextmanager
def recorded() -> Iterator[Dependencies]:
    token = _current.set(dependencies := Dependencies())
    try:
        yield dependencies
    finally:
        _current.reset(token)


def lookup(function: Callable[Arguments, Answer]) -> Callable[Arguments, Answer]:
    """Marks a function whose answer depends on the machine. Its arguments and its answer must pickle."""

    @wraps(function)
    def recording(*arguments: Arguments.args, **options: Arguments.kwargs) -> Answer:
        answer = function(*arguments, **options)
        if dependencies := _current.get():
            dependencies.answers.setdefault((recording, arguments, tuple(options.items())), answer)
        return answer

    return recording


def note_unrepeatable() -> None:
    """The work may come out differently next time, as when the machine has failed a step that it then did without."""
    if dependencies := _current.get():
        dependencies.is_repeatable = False
