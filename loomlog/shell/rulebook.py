"""The shell's commands about the rules that were typed. One that fails changes nothing."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path

from loomlog.diagnostics import LoomlogError, Source, counted, did_you_mean
from loomlog.files import guarded, is_present, read_bytes, read_source, write_files
from loomlog.languages import LANGUAGE_NAMES
from loomlog.questions.goals import tokens_of
from loomlog.questions.library import parsed
from loomlog.questions.rule_files import languages_of
from loomlog.questions.session import Session
from loomlog.questions.typed_rules import includes
from loomlog.render import show
from loomlog.shell.definitions import as_file, followed, inclusion_of
from loomlog.shell.statements import is_definition, with_full_stop


class Rulebook:
    def __init__(self, session: Session, say: Callable[[str, str], None]) -> None:
        """`say` takes a text and its style."""
        self.session, self._say = session, say
        self._saved: dict[Path, bytes] = {}

    @property
    def _texts(self) -> Sequence[str]:
        return [each.text for each in self.session.typed.definitions]

    def add(self, text: str) -> None:
        for mistake in self.session.define(text := with_full_stop(text)):
            show(mistake)
        library, linked, remarks = self.session.library, self.session.linked, ["added"]
        for name in _relations_of(text):
            if linked.relation(name) in library.bundled.relations:
                remarks.append(f"it adds to loomlog's own `{name}`")
            elif name in library.bundled.relations:
                remarks.append(f"`{name}` is yours here, and hides loomlog's")
        self._say("; ".join(remarks), "dim")

    def include(self, path: Path) -> None:
        if (language := self.session.library.language) not in languages_of(read_source(path)):
            raise LoomlogError("rules", f"{path} is not for {LANGUAGE_NAMES[language]}")
        if inclusion_of(str(path)) in self._texts:
            raise LoomlogError("rules", f"{path} is included already", help="`reload` reads it again")
        self.add(inclusion_of(str(path)))

    def list_all(self) -> None:
        for number, text in enumerate(self._texts, 1):
            self._say(f"{number:>2}  " + text.replace("\n", "\n    "), "")
        if not self._texts:
            self._say("you have added no rules", "dim")

    def replace(self, words: str) -> None:
        number, text = re.findall(r"^([0-9]*)\s*(.*)", words, re.DOTALL)[0]
        if not is_definition(text):
            raise LoomlogError("question", "`replace` needs a rule", help="write `replace RULE` or `replace N RULE`")
        text = with_full_stop(text)
        chosen = self._chosen([number] if number else _relations_of(text))
        if not number and not text.startswith("."):  # the declarations stay
            chosen = {at for at in chosen if not self._texts[at].startswith(".")} or chosen
        first = min(chosen)
        self._redefine(
            [text if at == first else old for at, old in enumerate(self._texts) if at not in chosen - {first}]
        )
        for mistake in self.session.mistakes_of([self.session.typed.definitions[first]]):
            show(mistake)
        self._say(f"replaced {counted(len(chosen), 'rule')}", "dim")

    def forget(self, words: Sequence[str]) -> None:
        texts = self._texts
        chosen = range(len(texts)) if [*words] == ["all"] else self._chosen(words)
        self._redefine([text for at, text in enumerate(texts) if at not in chosen])
        for at in sorted(chosen):
            self._say(f"forgot: {texts[at]}", "dim")

    def _chosen(self, words: Collection[str]) -> set[int]:
        """Each word is the number of a definition, or a relation that some declare or derive."""
        known: dict[str, list[int]] = {}
        for at, text in enumerate(self._texts):
            for word in (str(at + 1), *_relations_of(text)):
                known.setdefault(word, []).append(at)
        if not words:
            raise LoomlogError("question", "say which rules, by number or by relation", help="`rules` lists them")
        for word in (word for word in words if word not in known):
            hint = (not word.isdigit() and did_you_mean(word, known)) or "`rules` lists those that you have"
            raise LoomlogError("question", f"you have added no rule `{word}`", help=hint)
        return {at for word in words for at in known[word]}

    def _redefine(self, texts: Sequence[str]) -> None:
        try:
            self.session.redefine(texts)
        except LoomlogError as error:
            *others, last = error.diagnostics
            notes = [*last.notes, "so your rules stay as they were"]
            raise LoomlogError.of(*others, replace(last, notes=notes)) from None
        self.session.prepare()

    def save(self, path: Path) -> None:
        """It replaces only what it wrote itself."""
        if not self._texts:
            raise LoomlogError("question", "you have added no rules to save")
        is_own = path.resolve() in self._saved and inclusion_of(str(path)) not in self._texts
        if is_present(path) and not (is_own and read_bytes(path) == self._saved[path.resolve()]):
            raise LoomlogError("file", f"cannot write {path}: it exists", help="name a new file")
        data = as_file(self.session, path).encode(errors="surrogateescape")
        with guarded():  # apart from the command's files, so that it can be included later
            write_files({path: data})
        self._saved[path.resolve()] = data
        self._say(f"saved {counted(len(self._texts), 'rule')} in {path}", "dim")

    def move_to(self, session: Session) -> bool:
        """Gives the rules to a session on the input as it is now. False if any had to be dropped."""
        texts, faults = dict[int, str](), dict[int, LoomlogError]()
        for at, definition in enumerate(self.session.typed.definitions):
            try:
                texts[at] = followed(definition, self.session, session)
            except LoomlogError as error:
                faults[at] = error
        faults |= _define_most(session, texts)
        for at, old in enumerate(self._texts):
            if at in faults:
                show(faults[at].diagnostic)
                self._say(f"dropped: {old}", "yellow")
            elif texts[at] != old:
                self._say(f"its lines have moved, so it is now: {texts[at]}", "yellow")
        session.prepare()
        self.session = session
        return not faults


def _define_most(session: Session, texts: dict[int, str]) -> dict[int, LoomlogError]:
    """All at once, or else all that it can, one by one. It returns why it cannot define the others."""
    try:
        session.redefine([*texts.values()])
        return {}
    except LoomlogError:
        left, faults = list(texts), dict[int, LoomlogError]()
    while True:  # after `replace`, a rule may need a later one
        for at in left:
            try:
                session.define(texts[at])
            except LoomlogError as error:
                faults[at] = error
        if len(faults) in (0, len(left)):
            return faults
        left, faults = list(faults), {}


def _relations_of(text: str) -> Sequence[str]:
    """Those that a definition declares or derives."""
    source = Source("<rule>", text)
    program = parsed([] if includes(source) else tokens_of(source))
    return [*dict.fromkeys([*program.relations, *(rule.head.relation for rule in program.rules)])]
