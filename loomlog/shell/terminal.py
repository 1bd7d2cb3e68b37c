"""The prompt, with history and completion."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from loomlog.files import note_output
from loomlog.questions.session import Session
from loomlog.shell.statements import COMMANDS, WITH_FILE, as_command, is_complete, statements

_WORD_BEFORE = re.compile(r"[%^@\w.:$#-]*$")


def typed_statements(history: Path, session: Callable[[], Session]) -> Iterator[str]:
    """Until Ctrl-D. Enter starts another line of a statement that is not complete."""
    keys = KeyBindings()

    @keys.add("enter")
    def _(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if is_complete(buffer.text):
            buffer.validate_and_handle()
        else:
            buffer.insert_text("\n")

    prompt: PromptSession[str] = PromptSession(
        "?- ",
        multiline=True,
        prompt_continuation="|  ",
        key_bindings=keys,
        history=_history(history),
        completer=_Completer(session),
        complete_while_typing=False,
    )
    with suppress(EOFError):
        while True:
            with suppress(KeyboardInterrupt):
                yield from statements(prompt.prompt().split("\n"))


def _history(path: Path) -> History:
    """It has names from the user's inputs, so it is theirs alone."""
    note_output(path)
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        os.close(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600))
    except OSError:
        return InMemoryHistory()
    return FileHistory(path)


class _Completer(Completer):
    def __init__(self, session: Callable[[], Session]) -> None:
        self._session = session

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        before, session = document.text_before_cursor, self._session()
        command, rest = as_command(before.lstrip()) if " " in before.lstrip() else ("", before)
        if command in WITH_FILE:
            yield from PathCompleter(expanduser=True).get_completions(Document(rest), complete_event)
            return
        word = _WORD_BEFORE.findall(before)[0]
        words: Iterable[str]
        if before.count("(") > before.count(")") or word[:1] in ("%", "@", "^") or command == "show":
            words = session.names.all()
        else:
            bracket = "" if command in ("help", "relations", "forget") else "("
            names = sorted(session.askable, key=lambda name: (name not in session.library.public, name))
            words = [*COMMANDS * (before.strip() == word), *(name + bracket for name in names)]
        for each in words:
            if each.startswith(word) or each.partition("::")[2].startswith(word):
                yield Completion(each, -len(word))
