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


def test_rules_are_managed_at_a_terminal():
    terminal = Terminal()
    terminal.asks('acts(Op) :-\r  effect(Op, "write"),\r  access(Op, _, %b).', "`acts` is yours here")
    terminal.asks("acts(Op)", "1 answer")
    terminal.asks('diagnostic("warning", "mine", op, to_string(op)) :- acts(op).', "adds to loomlog's own")
    terminal.asks("rules", " 1  acts(Op) :-", "access(Op, _, %b).", " 2  diagnostic(")
    terminal.asks('replace acts(Op) :- effect(Op, "write").', "replaced 1 rule")
    terminal.asks("check", "warning[mine]", "memref.store@4:3", "memref.store@5:3", "no errors, 2 warnings")
    terminal.asks("forget acts", "this rule needs your `acts`")
    terminal.asks("forget 2", "forgot: diagnostic(")
    terminal.asks("check", "no errors")
    terminal.asks("pinned(Op) :- Op = @3", "added")
    terminal.completes("show %vi", "ew")
    terminal.asks("", "%view is at views.mlir:2:", ">", "2 |   %view = memref.subview")
    terminal.asks("save views.mlir", "it exists")
    terminal.asks("save mine.dl", "saved 2 rules")

    Path("views.mlir").write_text(f"// a new line\n{VIEWS}")
    terminal.asks("reload", "it is now: pinned(Op) :- Op = @4.", "reloaded")
    terminal.asks("pinned(Op)", "memref.load@4:8")
    Path("views.mlir").write_text(
        f"// a new line\n{VIEWS}".replace("memref.load %view[%i]", "memref.load %view[%i] {}")
    )
    terminal.asks("reload", "whose line has changed", "dropped: pinned")
    terminal.asks("forget all", "forgot: acts")

    Path("views.mlir").write_text(VIEWS)
    terminal.asks("reload", "reloaded")
    terminal.completes("include mi", "ne.dl")
    terminal.asks("", "added")
    terminal.asks("pinned(Op); acts(Op)", "3 answers")
    terminal.ends()
    assert Path("views.mlir").read_text() == VIEWS


def test_what_is_saved_is_a_file_of_rules():
    Path("lib").mkdir()
    Path("lib/base.dl").write_text(".decl base(op: Op) base(op) :- effect(op, _).")
    script = """
        include lib/base.dl
        first(V) :- base(Op), access(Op, _, V), V = %view  // it needs no full stop
        second(Op) :- base(Op).
        replace 2 first(Op) :- second(Op),
            Op = @4

        save lib/mine.dl
        second(%y) :- true.
        save lib/mine.dl
        reload
        first(Op)
    """
    assert "memref.store@4:3" in loomlog("shell views.mlir", 0, script).stdout
    assert loomlog("query views.mlir 'first(Op)' --rules lib/mine.dl --format csv").stdout == "Op\nmemref.store@4:3\n"
    saved = Path("lib/mine.dl").read_text()
    assert "it exists" in loomlog("shell views.mlir", 1, "a(1) :- true\nsave lib/mine.dl\n").stderr
    assert Path("lib/mine.dl").read_text() == saved
