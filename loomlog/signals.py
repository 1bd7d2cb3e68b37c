"""Signals that end a process. They unwind it, so that it leaves no draft and no child behind."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_ENDING = (signal.SIGTERM, signal.SIGHUP)
_SECONDS_TO_UNWIND = 5


def unwind_on_termination() -> Callable[[], None]:
    """SIGTERM and SIGHUP raise `SystemExit`. Returns a function that ends the process by the signal, if one came."""
    received: list[int] = []

    def die(*_: object) -> None:
        for number in received:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)

    def unwind(number: int, _: object) -> None:
        if not received:  # a second one, as `timeout` sends, must not cut the cleaning short
            received.append(number)
            signal.signal(signal.SIGALRM, die)
            signal.alarm(_SECONDS_TO_UNWIND)
            raise SystemExit(128 + number)

    for number in _ENDING:
        if signal.getsignal(number) == signal.SIG_DFL:  # `nohup` keeps its meaning
            signal.signal(number, unwind)
    return die


@contextmanager
def _handled(numbers: tuple[int, ...], handler: "signal._HANDLER") -> Iterator[None]:
    is_main = threading.current_thread() is threading.main_thread()  # no other may set a handler, or runs one
    before = {number: signal.getsignal(number) for number in numbers if is_main}
    before = {number: each for number, each in before.items() if each not in (None, signal.SIG_IGN)}
    try:
        for number in before:
            signal.signal(number, handler)
        yield
    finally:
        for number, each in before.items():
            signal.signal(number, each)


@contextmanager
def deferred() -> Iterator[None]:
    """Ctrl-C, SIGTERM and SIGHUP take effect at the end. A mask would only send them to another thread."""
    received: list[int] = []
    try:
        with _handled((signal.SIGINT, *_ENDING), lambda number, _: received.append(number)):
            yield
    finally:
        for number in received:
            signal.raise_signal(number)


@contextmanager
def immediate() -> Iterator[None]:
    """For a long native call with nothing to clean up, during which Python would run no handler."""
    with _handled(_ENDING, signal.SIG_DFL):
        yield
