"""What the shell does with each statement."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from loomlog.diagnostics import LoomlogError, Source, Span, did_you_mean, tally
from loomlog.files import OutputError
from loomlog.inputs import Input
from loomlog.questions import display
from loomlog.questions.checks import Checks
from loomlog.questions.explanation import explain
from loomlog.questions.explanation_display import show_explanation
from loomlog.questions.library import sentence_of, signature_of
from loomlog.questions.names import KINDS
from loomlog.questions.session import Session
from loomlog.render import plain, show
from loomlog.shell.rulebook import Rulebook
from loomlog.shell.statements import COMMANDS, as_command, is_definition, statements
from loomlog.shell.terminal import typed_statements

_HELP = """\
root_of(%view, Root)       answers a goal: an atom, or a whole rule body
all GOAL                   shows every answer, however many
why FACT                   says why a fact holds, or why it does not
why! FACT                  the same, with every step of the rules
show %view                 shows the source of a value, an op or a block
check [remarks]            shows the findings, with those of your rules
relations [TEXT]           lists the public relations, or all that have TEXT
help RELATION              shows its columns, its meaning and its rules

hot(Op) :- effect(Op, _).  adds a rule; `.decl` and `.type` work too
rules                      lists what you have added, by number
replace [N] RULE           puts it in the place of N, or of its head's rules
forget N, RELATION or all  takes those away
include FILE               adds a file of rules
save FILE                  writes what you have added, for `--rules`
reload                     reads the input and the rules again
quit                       or Ctrl-D

A value is %name, or @function::%name. An op is @LINE. Tab completes.
A line that ends in `:-` or `,` goes on, up to a full stop or an empty line."""
_ANSWERS_SHOWN = 50
_LINES_AROUND = 2


class Shell:
    def __init__(self, opened: Callable[[], tuple[Input, Session]], console: Console) -> None:
        self._opened, self._console = opened, console
        self._input, session = opened()
        self._rulebook = Rulebook(session, self._print)
        self.session.prepare()
        self.has_failed = False

    @property
    def session(self) -> Session:
        return self._rulebook.session

    def run(self, history: Path) -> None:
        if not sys.stdin.isatty():
            all(map(self.obey, statements(sys.stdin)))
            sys.exit(self.has_failed)
        self._print("Type a goal such as `is_memory_access(Op)`, or `help`.", "dim")
        all(map(self.obey, typed_statements(history, lambda: self.session)))

    def obey(self, line: str) -> bool:
        """False to end the shell."""
        try:
            return self._obey(line.strip())
        except KeyboardInterrupt:
            self._print("interrupted", "yellow")
        except LoomlogError as error:
            for diagnostic in error.diagnostics:
                show(diagnostic)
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
        command, rest = as_command(line)
        match command:
            case "quit" | "exit":
                return False
            case "why" | "why!":
                explanation = explain(self.session, rest, full=command == "why!", needs_tree=False)
                show_explanation(self._console, explanation, "use `why!`")
                for mistake in self.session.mistakes_in(rest):
                    show(mistake)
            case "show":
                self._show(rest)
            case "check" if rest.removeprefix("--") in ("", "remarks"):
                self._check(remarks=bool(rest))
            case "check":
                raise LoomlogError(
                    "question", "`check` is about the open input", help="type `check` or `check remarks`"
                )
            case "rules":
                self._rulebook.list_all()
            case "replace":
                self._rulebook.replace(rest)
            case "forget":
                self._rulebook.forget(rest.replace(",", " ").split())
            case "include":
                self._rulebook.include(_path(command, rest))
            case "save":
                self._rulebook.save(_path(command, rest))
            case "relations":
                self._list(rest)
            case "help" if rest:
                self._describe(rest)
            case "help":
                self._print(_HELP)
            case "reload":
                given, session = self._opened()  # if the input cannot be read, all stays as it was
                self.has_failed |= not self._rulebook.move_to(session)
                self._input = given
                self._print("reloaded", "dim")
            case "" if not line or line.startswith("//"):
                pass
            case "" if is_definition(line):
                self._rulebook.add(line)
            case "all" | "":
                answers = self.session.query(rest)
                display.show_answers(self._console, answers, None if command else _ANSWERS_SHOWN)
                for mistake in answers.remarks:
                    show(mistake)
            case _ if not rest and command in self.session.askable:
                self._describe(command)
            case _:
                hint = did_you_mean(command, [*COMMANDS, *self.session.relations]) or "`help` lists the commands"
                raise LoomlogError("question", f"there is no command `{command}`", help=hint)
        return True

    def _print(self, text: str, style: str = "") -> None:
        self._console.print(Text("\n".join(map(plain, text.splitlines())), style), soft_wrap=True)

    def _check(self, remarks: bool) -> None:
        found = Checks(remarks=remarks).of_session(self._input, self.session)
        for diagnostic in found:
            show(diagnostic)
        self._print(tally(found), "dim")
        self.has_failed |= any(each.severity == "error" for each in found)

    def _show(self, name: str) -> None:
        if not name:
            raise LoomlogError("question", "`show` needs a name", help="write `show %view`, or `show @LINE`")
        names = self.session.names
        part = names.node(names.number(name.strip('"'), KINDS, Span(Source("<goal>", name), 0, len(name))))
        if not part or not part.span:
            raise LoomlogError("question", f"`{name}` has no place in the input")
        source, line = part.span.source, part.span.position[0]
        self._print(f"{part} is at {part.span}" + (f", and comes from {part.origin}" if part.origin else ""), "bold")
        last = min(line + _LINES_AROUND, source.position(len(source.text.rstrip()))[0])
        for number in range(max(1, line - _LINES_AROUND), last + 1):
            text = f"{'>' if number == line else ' '} {number:>{len(str(last))}} | {source.line(number)}"
            self._print(text, "" if number == line else "dim")

    def _list(self, wanted: str) -> None:
        session = self.session
        public = [name for name in session.relations if name in session.library.public or session.is_own(name)]
        names = [name for name in session.relations if wanted in name] if wanted else public
        for name in sorted(names):
            self._print(signature_of(session.model.program.relations[name]))
        if not names:
            self._print("no relation has that in its name", "dim")

    def _describe(self, name: str) -> None:
        name = self.session.linked.relation(name)
        session = self.session.about(f"{name}()") if name in self.session.askable else self.session
        if name not in session.relations:
            raise session.resolver.unknown(name, None, session.linked)
        relation = session.model.program.relations[name]
        self._print(signature_of(relation), "bold")
        self._console.print(Padding(Text(plain(sentence_of(relation))), (0, 2), expand=False))
        for span in dict.fromkeys(rule.span for rule in session.model.rules[name]):
            self._print(session.library.place(span), "dim")
            self._print(span.text)


def _path(command: str, text: str) -> Path:
    if not text:
        raise LoomlogError("question", f"`{command}` needs a file", help=f"write `{command} my.dl`")
    return Path(os.path.expanduser(text.strip("\"'")))  # noqa: PTH111, which can raise
