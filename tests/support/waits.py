"""What `check` says of the waits in some assembly, and the edits that tests make to those waits."""

import atexit
import re
import shutil
import tempfile
from functools import cache
from pathlib import Path

from loomlog.backend.analysis import BUNDLED, Rules
from loomlog.inputs import Input, Settings
from loomlog.questions.checks import Checks

WAIT = re.compile(r"^\s*s_wait(?:cnt(?:_vscnt)?|_(?:load|store|sample|bvh|ds|km|exp)cnt(?:_dscnt)?)\s")
_ADVISED = re.compile(r"`(s_wait[^`]*)`")


def checked(text, target=None, *, remarks=False, **settings):
    given = Input("k.s", Settings(target=target, **settings), text.encode())
    return list(Checks(remarks=remarks).of(given))


def checked_for_waits(text, *, remarks=False):
    """By these checks alone. The others take several times as long, which a sweep would pay for each edit."""
    return checked(text, remarks=remarks, rules=_rules_of_waits())


@cache
def _rules_of_waits():
    folder = Path(tempfile.mkdtemp(prefix="loomlog-waits-"))
    atexit.register(shutil.rmtree, folder)
    shutil.copytree(BUNDLED, folder, dirs_exist_ok=True)
    files = sorted(path.relative_to(folder) for path in folder.glob("checks/waits/*.dl"))
    (folder / "questions/asm.dl").write_text("".join(f'.include "../{file}"\n' for file in files))
    return Rules(folder)


def line_of(diagnostic):
    return diagnostic.labels[0].span.position[0]


def lines_with(code, diagnostics):
    return [line_of(each) for each in diagnostics if each.code == code]


def kernel(body):
    """Its lines keep their numbers."""
    return f"k: {body.strip()}\ns_endpgm\n"


def with_line(text, number, new):
    lines = text.split("\n")
    lines[number - 1] = new
    return "\n".join(lines)


def raised(line):
    """The wait, once for each of its counts, with that one higher by one."""
    if "(" in line:
        return [line[: n.start()] + str(int(n[0]) + 1) + line[n.end() :] for n in re.finditer(r"(?<=\()\d+", line)]
    head, _, count = line.partition(";")[0].rstrip().rpartition(" ")
    return [f"{head} {int(count, 0) + more}" for more in ([1, 256] if "_dscnt" in head and "cnt_" in head else [1])]


def advised(diagnostic):
    return _ADVISED.findall(diagnostic.help)


def applied(text, diagnostic):
    """As a reader of its help would edit the text."""
    lines, line, waits = text.split("\n"), line_of(diagnostic), advised(diagnostic)
    if diagnostic.code == "needless-wait":
        lines[line - 1] = ""
        if moved := re.search(r"before line (\d+)", diagnostic.help):
            line = int(moved[1])
    lines[line - 1] = "\n".join([*waits, lines[line - 1]])
    return "\n".join(lines)
