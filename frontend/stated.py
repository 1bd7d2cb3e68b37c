"""Which relations of the schema a frontend or an observer can state. Its source says so, and no list repeats that.

Code states a relation by `add("name", ...)`, `rows["name"]` or `yield "name", ...`. Where it gives `add` a variable,
any of its strings may be the name. An observer's helpers that state relations are in its own module.
"""

import inspect
import re
from collections.abc import Callable, Container
from functools import cache
from pathlib import Path

from loomlog import rules
from loomlog.frontend.subject import Language

_SOURCES: dict[Language, tuple[str, ...]] = {
    "mlir": ("mlir/facts/*.py",),
    "llvm": ("llvm/*.py", "control_flow.py"),
    "asm": ("assembly/*.py", "assembly/lanes/facts.py", "control_flow.py"),
}
_STATEMENT = re.compile(r'(?:add\(\s*|rows\[|yield )"(\w+)"[,\])]')
_ADDS_BY_VARIABLE = re.compile(r' add\((?!\s*"\w+"[,)])')
_STRING = re.compile(r'"(\w+)"')
_BEFORE_DEFINITION = re.compile(r"\n(?=\w)")


@cache
def stated_for(language: Language) -> frozenset[str]:
    paths = (path for pattern in (*_SOURCES[language], "launch.py") for path in Path(__file__).parent.glob(pattern))
    return frozenset().union(*(_stated_in(_text(path)) for path in paths))


def is_needed(observer: Callable[..., object], wanted: Container[str]) -> bool:
    return any(name in wanted for name in _stated_by(observer))


@cache
def _stated_by(observer: Callable[..., object]) -> frozenset[str]:
    """All that its module states, except in the other functions that only the outside calls."""
    text = _text(Path(inspect.getfile(observer)))

    def is_other_observer(definition: str) -> bool:
        header = re.match(r"def ([a-z]\w*)\(", definition)
        return bool(header and header[1] != observer.__name__ and text.count(f"{header[1]}(") == 1)

    return _stated_in("\n".join(each for each in _BEFORE_DEFINITION.split(text) if not is_other_observer(each)))


def _stated_in(code: str) -> frozenset[str]:
    return _schema().intersection((_STRING if _ADDS_BY_VARIABLE.search(code) else _STATEMENT).findall(code))


@cache
def _schema() -> frozenset[str]:
    texts = map(_text, Path(rules.__file__).with_name("schema").glob("*.dl"))
    return frozenset(name for text in texts for name in re.findall(r"\n\.input (\w+)", text))


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8")
