"""No pattern in the source has a form that a supported Python matches wrongly.

Before Python 3.11.5, `(?:...)*+` may go on from where its last attempt failed: write `(?>...)*+`. In later ones too, a
group that captures inside a possessive repeat may keep the span of a failed attempt: capture around the repeat.
"""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
POSSESSIVE = r"(?:[*+?]|\{[^{}]*\})\+"
PIECE = re.compile(
    rf"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|(?P<open>\((?:\?P<|\?.)?)|(?P<close>\))(?P<possessive>{POSSESSIVE})?", re.DOTALL
)


def is_faulty(pattern):
    groups = []  # for each that is open, its own opening and those inside it
    for piece in PIECE.finditer(pattern):
        if piece["open"]:
            groups.append([])
            for openings in groups:
                openings.append(piece["open"])
        elif piece["close"]:
            openings = groups.pop() if groups else [None]
            if piece["possessive"] and (openings[0] != "(?>" or {"(", "(?P<"} & {*openings}):
                return True
    return False


def strings(node):
    """Each with its line. A field of an f-string is taken for a group, which it may be."""
    if isinstance(node, ast.JoinedStr):
        yield node.lineno, "".join(part.value if isinstance(part, ast.Constant) else "(?:)" for part in node.values)
    elif isinstance(node, ast.Constant) and isinstance(node.value, str | bytes):
        yield node.lineno, node.value if isinstance(node.value, str) else node.value.decode("latin-1")
    else:
        for child in ast.iter_child_nodes(node):
            yield from strings(child)


def faulty_lines(code):
    if not re.search(r"[*+?}]\+", code):  # most files need no parsing
        return []
    return [line for line, text in strings(ast.parse(code)) if is_faulty(text)]


@pytest.mark.parametrize(
    ("code", "faulty"),
    [
        *((f"'(?:ab?c){repeat}+'", True) for repeat in ["*", "+", "?", "{1,3}"]),
        ("b'(?>a(?:b+c)*+)*+'", True),
        ("'(?>(a)|b)*+'", True),
        ("f'(?:{A}|[)]){{0,{MOST}}}+'", True),
        ("f'{GROUP}*+'", True),
        ("'(?:a' + 'b+c)*+'", True),
        (r"rf'((?>{A}|[(]|\(|(?:b))*+)\)*+[{B})]++(?:c)*'", False),
    ],
)
def test_faulty_forms_are_told_from_sound_ones(code, faulty):
    assert bool(faulty_lines(code)) == faulty


def test_possessive_repeats_of_groups_are_atomic_and_capture_nothing():
    paths = [path for folder in ["loomlog", "frontend", "backend"] for path in (ROOT / folder).rglob("*.py")]
    assert paths
    assert [f"{path}:{line}" for path in paths for line in faulty_lines(path.read_text("utf-8"))] == []
