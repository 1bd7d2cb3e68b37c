"""The shell, through a pseudo-terminal and through a pipe."""

import os
import sys
import time
from pathlib import Path

import pexpect
import pytest

from support.asking import VIEWS, loomlog

UP, TAB = "\x1b[A", "\t"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    Path("views.mlir").write_text(VIEWS)


class Terminal:
    def __init__(self):
        environment = os.environ | {"TERM": "xterm", "NO_COLOR": "1", "PROMPT_TOOLKIT_NO_CPR": "1"}
        self.child = pexpect.spawn(
            sys.executable, ["-m", "loomlog", "shell", "views.mlir"], env=environment, encoding="utf-8", timeout=60
        )
        self.sees("`help`")

    def sees(self, *texts):
        """And then the next prompt, which turns bracketed paste on."""
        for text in (*texts, "\x1b[?2004h"):
            self.child.expect_exact(text)

    def asks(self, line, *texts):
        self.child.send(f"{line}\r")
        self.sees("\x1b[?2004l", *texts)

    def completes(self, typed, rest):
        self.child.send(typed + TAB)
        self.child.expect_exact(rest)

    def ends(self):
        self.child.sendeof()
        self.child.expect(pexpect.EOF)
        self.child.close()
        assert self.child.exitstatus == 0


def test_a_session_at_a_terminal():
    terminal = Terminal()
    terminal.completes("may_al", "ias(")
    terminal.completes("%vi", "ew")
    terminal.asks(", Other)", "@f::%a", "3 answers")
    terminal.asks("why may_alias(%view, %apart)", "does not hold", "`%apart` is `noalias`")
    terminal.asks("why! may_alias(%view, %apart)", "`%apart` is `noalias`", "root_kind(%apart")
    terminal.asks("root_of(%veiw, R)", "did you mean `%view`?")
    terminal.asks('loud(Op) :- effect(Op, "write")', "added")

    terminal.child.send("half a li")
    terminal.child.expect_exact("li")
    terminal.child.sendintr()
    terminal.sees()
    terminal.child.send("N = count : { X = range(0, 1000000000000), X * X % 7 = 2 }\r")
    terminal.child.expect_exact("\x1b[?2004l")
    time.sleep(0.5)
    terminal.child.sendintr()
    terminal.sees("interrupted")

    terminal.asks("loud(Op)", "2 answers")
    Path("views.mlir").write_text("func.func @")
    terminal.asks("reload", "error")
    Path("views.mlir").write_text(VIEWS.replace("memref.store %x, %b", "// "))
    terminal.asks("reload", "reloaded")
    terminal.asks("loud(Op)", "1 answer")
    terminal.asks("noalias(V)", "%apart")
    terminal.ends()

    again = Terminal()
    again.child.send(UP)
    again.child.expect_exact("noalias(V)")
    again.asks("", "%apart")
    again.ends()


def test_a_script_goes_on_after_an_error():
    script = """
        // a comment
        relations alias
        help may_alias
        wyh
        .decl mine(v: Value)
        mine(%view) :- true.
        mine(V)
        quit
        noalias(Unreached)
    """
    result = loomlog("shell views.mlir", 1, script)
    for text in ("may_alias(value: Value, other: Value)", "may address the same storage", "alias.dl:", "%view"):
        assert text in result.stdout
    assert "did you mean `why`?" in result.stderr
    assert "Unreached" not in result.stdout
    assert loomlog("shell views.mlir", 0, "noalias(%apart)\n").stdout == "yes\n"
    loomlog("shell -", 2)


def test_a_race_is_asked_about_like_any_other_relation():
    script = "help race_across\nrace(A, B)\nwhy race(3, 4)\nroot_of(%b, R)\n"
    printed = loomlog("shell views.mlir --lowered", 0, script).stdout
    for text in ("race_across(earlier: Op", "no answers", "a chain of events orders line 3 and line 4", "1 answer"):
        assert text in printed
