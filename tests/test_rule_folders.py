"""Copies of the rules: making one, and refusing one that does not fit."""

import errno
import shutil
from pathlib import Path
from typing import get_args

import pytest

import loomlog
from loomlog.backend.analysis import BUNDLED, Analysis, Rules, programs_for
from loomlog.backend.analysis.folder import INTERFACE_FILE, copy_bundled
from loomlog.backend.analysis.interface import bundled_outputs_and_checks
from loomlog.files import writing
from loomlog.frontend.subject import Language
from loomlog.questions.library import Library
from support.asking import loomlog as command
from support.driver import RULES, lower, refusal, unit
from support.needs import PROJECT, share

SMOOTH, ACCUMULATE = (PROJECT / "examples" / name for name in ("smooth.mlir", "accumulate.ll"))
PROGRAMS = [name for language in get_args(Language) for name in programs_for(language)]
UPGRADE = "make a new copy with `loomlog rules --copy DIR`, and repeat your edits in it"
COPY = Path("mine")
ON_A_MISSING_FILE = [
    *("lower absent", "run absent", "build absent -o out", "opt absent", "check absent", "report absent"),
    *("diff absent absent", "query absent root(R,F)", "why absent root(R,F)", "shell absent", "draw absent"),
    "facts absent -o out",
]


@pytest.fixture(autouse=True)
def beside_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    copy_bundled(COPY)


def replace_everywhere(old, new):
    paths = [path for path in COPY.rglob("*.dl") if old in path.read_text()]
    assert paths
    for path in paths:
        path.write_text(path.read_text().replace(old, new))


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*") if ".py" not in path.suffix}


@pytest.mark.parametrize("folder", ["new", "empty", "deep/er", "absent/../new"])
def test_a_copy_has_every_file_and_serves(folder):
    Path("empty").mkdir()
    command(f"rules --copy {folder}")
    assert contents(made := Path(folder).resolve()) == contents(BUNDLED)
    assert command(f"lower {SMOOTH} --rules-dir {made}").stdout == command(f"lower {SMOOTH}").stdout


def test_a_copy_replaces_nothing():
    Path("used").mkdir()
    Path("used/.notes").write_text("mine")
    for folder in ("used", "absent/../used"):
        assert "it is not empty" in command(f"rules --copy {folder}", status=1).stderr
    assert "is a file" in command("rules --copy used/.notes", status=2).stderr
    assert [(path.name, path.read_text()) for path in Path("used").iterdir()] == [(".notes", "mine")]


def test_a_copy_that_fails_leaves_nothing(monkeypatch):
    write, room = writing._write_draft, iter(range(40))

    def until_the_disk_is_full(*arguments):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(*arguments)

    monkeypatch.setattr(writing, "_write_draft", until_the_disk_is_full)
    assert "No space left" in command("rules --copy deep/er", status=1).stderr
    assert [*Path().iterdir()] == [COPY]


@pytest.fixture(params=["missing", "empty", "of an earlier release", "of another interface"])
def unfit(request):
    if request.param == "of another interface":
        (COPY / INTERFACE_FILE).write_text("0\n")
    elif request.param == "of an earlier release":
        (COPY / INTERFACE_FILE).unlink()
    else:
        shutil.rmtree(COPY)
        if request.param == "empty":
            COPY.mkdir()


def test_every_command_refuses_a_folder_that_does_not_fit_before_it_reads_its_input(unfit):
    for line in ON_A_MISSING_FILE:
        said = " ".join(command(f"{line} --rules-dir mine", status=1).stderr.split())
        assert said.startswith("error[rules]: cannot use the rules in mine") and UPGRADE in said, line


def test_so_does_the_api(unfit):
    for job in (lambda: loomlog.load("absent", rules_dir=COPY), lambda: Library("llvm", COPY)):
        assert (refusal(job).code, refusal(job).help) == ("rules", UPGRADE)


def test_the_upgrade_step_works_while_the_variable_names_an_old_copy(monkeypatch):
    (COPY / INTERFACE_FILE).unlink()
    monkeypatch.setenv("LOOMLOG_RULES_DIR", "mine")
    command(f"lower {SMOOTH}", status=1)
    command("rules --copy new")
    command(f"lower {SMOOTH} --rules-dir new")


def test_the_api_sees_each_edit_of_a_copy():
    def writes():
        return len(loomlog.load(SMOOTH, rules_dir=COPY).query('effect(Op, "write")'))

    assert writes() == 1
    table = COPY / "tables/opcode_access.facts"
    table.write_text(table.read_text().replace("memref.load\tread", "memref.load\twrite"))
    assert writes() > 1


def test_workers_get_the_interface():
    line = f"query {SMOOTH} {ACCUMULATE} is_memory_access(Op)"
    assert command(f"{line} --rules-dir mine -j 2").stdout == command(line).stdout


@pytest.mark.parametrize(
    ("lost", "line"),
    [
        ("check.dl", f"check {SMOOTH}"),
        ("llvm/opt.dl", f"opt {ACCUMULATE}"),
        ("questions/mlir.dl", f"query {SMOOTH} root(R,F)"),
        ("questions/llvm.dl", f"check {ACCUMULATE} --level ir"),
        ("questions/llvm_without_lanes.dl", f"check {ACCUMULATE}"),
    ],
)
def test_a_lost_program_is_not_taken_from_the_bundled_rules(lost, line):
    (COPY / lost).unlink()
    assert f"the rules in mine have no `{lost}`" in command(f"{line} --rules-dir mine", status=1).stderr


def test_a_lost_output_is_refused_whether_or_not_this_input_needs_it():
    replace_everywhere(", written_constant", "")
    refused = refusal(lower, SMOOTH.read_text(), Rules(COPY))
    assert refused.message == "mine/lower.dl has no `.output written_constant`"


def test_the_conclusions_refuse_an_output_that_the_program_lacks():
    found = Analysis(COPY / "lower.dl").conclude(unit(SMOOTH.read_text()).subject())
    assert found["root_of"] and "race" not in found
    for read in (found.__getitem__, found.get):
        assert refusal(read, "race").message == "mine/lower.dl has no `.output race`"


def test_a_lost_check_is_refused():
    replace_everywhere("check_empty_frontier", "empty_frontier")
    refused = refusal(lower, SMOOTH.read_text(), Rules(COPY))
    assert refused.message == "mine/lower.dl has lost the check `check_empty_frontier`"


def test_lost_diagnostics_are_not_taken_for_none():
    replace_everywhere("diagnostic(", "finding(")
    replace_everywhere(".output diagnostic,", ".output finding,")
    replace_everywhere(".output diagnostic\n", ".output finding\n")
    assert "has no `.output diagnostic`" in command(f"check {ACCUMULATE} --rules-dir mine", status=1).stderr


@pytest.mark.parametrize("name", share(PROGRAMS, 4))
def test_a_copy_is_held_to_every_output_and_check(name):
    program = RULES.entry(name).program
    checks = {relation for relation in program.relations if relation.startswith("check_")}
    assert bundled_outputs_and_checks(name) == ({*program.named_by("output")}, checks)


def test_only_whole_programs_have_outputs():
    files = {path.relative_to(BUNDLED).with_suffix("").as_posix(): path.read_text() for path in BUNDLED.rglob("*.dl")}
    expected = {name for name, text in files.items() if "\n.output " in text or "/" not in name}
    assert {name for name in expected - {*PROGRAMS} if not name.startswith("questions/")} == set()
