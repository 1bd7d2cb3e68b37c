"""The interactive shell. No error and no Ctrl-C ends it."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from loomlog.diagnostics import LoomlogError, did_you_mean
from loomlog.files import OutputError, note_output
from loomlog.questions import display
from loomlog.questions.explanation import explain
from loomlog.questions.explanation_display import show_explanation
from loomlog.questions.library import sentence_of, signature_of
from loomlog.questions.session import Session
from loomlog.render import plain, show

_HELP = """\
root_of(%view, Root)       answers a goal: an atom, or a whole rule body
all GOAL                   shows every answer, however many
why FACT                   says why a fact holds, or why it does not
why! FACT                  the same, with every step of the rules
hot(Op) :- effect(Op, _).  adds a rule; `.decl` and `.type` work too
relations [TEXT]           lists the public relations, or all that have TEXT
help RELATION              shows its columns, its meaning and its rules
reload                     reads the input and the rules again
quit                       or Ctrl-D

A value is %name, or @function::%name. An op is @LINE. Tab completes."""
_COMMANDS = ("all", "why", "why!", "relations", "help", "reload", "quit", "exit")
_COMMAND = re.compile(r"[:.]?([a-z]+!?)(?:\s+(?![\s(=<>]|!=)(.*))?", re.DOTALL)
_DEFINITION = re.compile(r'\.(?:decl|type)\b|(?:[^"]|"(?:[^"\\]|\\.)*")*?:-')
_WORD_BEFORE = re.compile(r"[%^@\w.:$#-]*$")
_ANSWERS_SHOWN = 50


class Shell:
    def __init__(self, opened: Callable[[], Session], console: Console) -> None:
        self._opened, self._console = opened, console
        self._definitions: list[str] = []
        self.session = opened()
        self.session.prepare()
        self.has_failed = False

    def run(self, history: Path) -> None:
        if not sys.stdin.isatty():
            all(map(self.obey, sys.stdin))
            sys.exit(self.has_failed)
        self._print("Type a goal such as `is_memory_access(Op)`, or `help`.", "dim")
        prompt: PromptSession[str] = PromptSession(
            "?- ", history=_history(history), completer=_Completer(self), complete_while_typing=False
        )
        with suppress(EOFError):
            while True:
                with suppress(KeyboardInterrupt):
                    if not self.obey(prompt.prompt()):
                        return

    def obey(self, line: str) -> bool:
        """False to end the shell."""
        try:
            return self._obey(line.strip())
        except KeyboardInterrupt:
            self._print("interrupted", "yellow")
        except LoomlogError as error:
            show(error.diagnostic)
        except (MemoryError, RecursionError) as error:
            cause = "out of memory" if isinstance(error, MemoryError) else "this is nested too deeply"
            show(LoomlogError("limit", cause).diagnostic)
        except (BrokenPipeError, OutputError):
            raise
        except Exception as error:
            show(LoomlogError("internal", repr(error), notes=["this is a bug in loomlog"]).diagnostic)
        self.has_failed = True
        return True

    def _obey(self, line: str) -> bool:
        found = None if _DEFINITION.match(line) else _COMMAND.fullmatch(line)
        command, rest = (found[1], found[2] or "") if found else ("", line)
        match command:
            case "quit" | "exit":
                return False
            case "why" | "why!":
                explanation = explain(self.session, rest, full=command == "why!", needs_tree=False)
                show_explanation(self._console, explanation, "use `why!`")
            case "relations":
                self._list(rest)
            case "help" if rest:
                self._describe(rest)
            case "help":
                self._print(_HELP)
            case "reload":
                self._reload()
            case "" if not line or line.startswith("//"):
                pass
            case "" if _DEFINITION.match(line):
                text = line if line.startswith(".") or line.endswith(".") else f"{line}."
                self.session.define(text)
                self._definitions.append(text)
                self._print("added", "dim")
            case "all" | "":
                display.show_answers(self._console, self.session.query(rest), None if command else _ANSWERS_SHOWN)
            case _ if not rest and command in self.session.askable:
                self._describe(command)
            case _:
                hint = did_you_mean(command, [*_COMMANDS, *self.session.relations]) or "`help` lists the commands"
                raise LoomlogError("question", f"there is no command `{command}`", help=hint)
        return True

    def _print(self, text: str, style: str = "") -> None:
        self._console.print(Text("\n".join(map(plain, text.splitlines())), style))

    def _reload(self) -> None:
        """If the input cannot be read, all stays as it was."""
        session, kept = self._opened(), []
        for text in self._definitions:
            try:
                session.define(text)
                kept.append(text)
            except LoomlogError as error:
                show(error.diagnostic)
                self._print(f"dropped: {text}", "yellow")
        session.prepare()
        self.session, self._definitions = session, kept
        self._print("reloaded", "dim")

    def _list(self, wanted: str) -> None:
        session = self.session
        public = [name for name in session.relations if name in session.library.public or session.is_own(name)]
        names = [name for name in session.relations if wanted in name] if wanted else public
        for name in sorted(names):
            self._print(signature_of(session.model.program.relations[name]))
        if not names:
            self._print("no relation has that in its name", "dim")

    def _describe(self, name: str) -> None:
        session = self.session.about(f"{name}()") if name in self.session.askable else self.session
        if name not in session.relations:
            raise session.unknown(name, None, session.model.program)
        relation = session.model.program.relations[name]
        self._print(signature_of(relation), "bold")
        self._console.print(Padding(Text(plain(sentence_of(relation))), (0, 2), expand=False))
        for span in dict.fromkeys(rule.span for rule in session.model.rules[name]):
            self._print(session.library.place(span), "dim")
            self._print(span.text)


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
    def __init__(self, shell: Shell) -> None:
        self._shell = shell

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        before, session = document.text_before_cursor, self._shell.session
        word = _WORD_BEFORE.findall(before)[0]
        words: Iterable[str]
        if before.count("(") > before.count(")") or word[:1] in ("%", "@", "^"):
            words = session.names.all()
        else:
            bracket = "" if before.lstrip().startswith(("help ", "relations ")) else "("
            names = sorted(session.askable, key=lambda name: (name not in session.library.public, name))
            words = [*_COMMANDS * (before.strip() == word), *(name + bracket for name in names)]
        for each in words:
            if each.startswith(word) or each.partition("::")[2].startswith(word):
                yield Completion(each, -len(word))
