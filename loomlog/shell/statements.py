"""Cuts what is typed into commands, goals and rules, each of which may take several lines."""

import re
from collections.abc import Iterable, Iterator

from loomlog.datalog.language.lexer import Token
from loomlog.diagnostics import LoomlogError, Source
from loomlog.questions.goals import tokens_of

COMMANDS = (
    *("all", "why", "why!", "show", "check", "relations", "help"),
    *("rules", "replace", "forget", "save", "include", "reload", "quit", "exit"),
)
WITH_FILE = ("save", "include")

_COMMAND = re.compile(r"[:.]?([a-z]+!?)(?:\s+(?![\s(=<>]|!=)(.*))?", re.DOTALL)
_DEFINITION = re.compile(r'\.(?:decl|type|input|output|comp|init)\b|(?:[^"]|"(?:[^"\\]|\\.)*")*?:-')
_DEPTHS = {**dict.fromkeys("([{", 1), **dict.fromkeys(")]}", -1)}


def is_definition(text: str) -> bool:
    return bool(_DEFINITION.match(text))


def as_command(statement: str) -> tuple[str, str]:
    """Its first word and the rest, or for a goal or a rule, "" and all of it."""
    found = _COMMAND.fullmatch(statement)
    if not found or (found[1] not in COMMANDS and is_definition(statement)):
        return "", statement
    return found[1], found[2] or ""


def _tokens(text: str) -> list[Token]:
    try:
        return tokens_of(Source("<rule>", text))
    except LoomlogError:  # it is told once the statement is obeyed
        return []


def is_complete(text: str) -> bool:
    """A rule of one line needs no full stop. An empty line ends any statement."""
    command, rest = as_command(text.strip())
    tokens = [] if command in WITH_FILE or not text.rpartition("\n")[2].strip() else _tokens(rest)
    if not tokens:
        return True
    if tokens[-1].text == ".":
        return tokens[0].text != ".comp"
    if tokens[-1].text in (":-", ",", ";") or sum(_DEPTHS.get(token.text, 0) for token in tokens) > 0:
        return False
    return "\n" not in rest or not is_definition(rest) or tokens[0].kind == "directive"


def statements(lines: Iterable[str]) -> Iterator[str]:
    pending: list[str] = []
    for line in lines:
        pending.append(line.rstrip("\r\n"))
        if is_complete(text := "\n".join(pending)):
            yield text.strip()
            pending = []
    if pending:
        yield "\n".join(pending).strip()


def with_full_stop(definition: str) -> str:
    tokens = _tokens(definition)
    if not tokens or tokens[-1].text == "." or (tokens[0].kind == "directive" and ":-" not in definition):
        return definition
    return f"{definition[: tokens[-1].span.end]}.{definition[tokens[-1].span.end :]}"
