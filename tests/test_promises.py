"""What every command promises, whatever its job: help, odd files, names as text, and outputs whole or not at all."""

import csv
import json
import os
import re
import resource
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from xml.etree import ElementTree

import pexpect
import pytest
from click.testing import CliRunner

from loomlog import __version__
from loomlog.cli import commands
from loomlog.files import MOST_BYTES, write_files
from support.asking import loomlog
from support.needs import PROJECT, share

COMMAND = [sys.executable, "-m", "loomlog"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("examples", "docs/examples", "rules"):
        shutil.copytree(PROJECT / name, name)
    pack = sorted(path for path in Path("examples/rules").iterdir() if path.suffix in (".mlir", ".ll"))
    for path in set(pack) - set(share(pack, 9)):  # several commands take the whole folder
        path.unlink()


def process(line, limits=(), **options):
    def limit():
        for kind, most in limits:
            resource.setrlimit(kind, (most, most))

    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    return subprocess.run([*COMMAND, *shlex.split(line)], preexec_fn=limit, text=True, timeout=120, **options)


@pytest.mark.parametrize("name", commands.list_commands(None))
def test_the_example_in_the_help_runs(name):
    (example,) = re.findall(rf"Example: loomlog ({name} .*)", loomlog(f"{name} --help").stdout)
    loomlog(example, given="")


@pytest.mark.parametrize("page", sorted((PROJECT / "docs").glob("*.md")), ids=lambda page: page.name)
def test_a_page_has_commands_that_run_and_links_that_lead_somewhere(page):
    text = page.read_text()
    for line in "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)).splitlines():
        if line.startswith("loomlog "):
            loomlog(line.removeprefix("loomlog "))
        elif line.startswith("cp "):
            subprocess.run(shlex.split(line), check=True)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", re.sub(r"`[^`]*`", "", text)):
        path = page.parent / (target or page.name)
        headings = re.findall(r"^#+ (.*)", path.read_text(errors="replace"), re.MULTILINE)
        assert not anchor or anchor in (re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings)


def test_the_manual_lists_every_page():
    listed = re.findall(r"\((\S+?\.md)\)", (PROJECT / "docs/README.md").read_text())
    assert {*listed, "README.md"} == {page.name for page in (PROJECT / "docs").glob("*.md")}


def test_the_readmes_links_lead_somewhere_and_its_commands_run():
    text = (PROJECT / "README.md").read_text()
    assert all((PROJECT / path).is_file() for path in re.findall(r'(?:\]\(|src=")([^)"#]+)', text))
    assert len([loomlog(line) for line in re.findall(r"`loomlog (.+?)` \|", text)]) == 11


def test_a_wheel_would_have_every_package():
    listed = tomllib.loads((PROJECT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = (
        path.parent for top in ("loomlog", "frontend", "backend", "rules") for path in (PROJECT / top).rglob("*.py")
    )
    names = {".".join(folder.relative_to(PROJECT).parts) for folder in folders}
    assert set(listed) == {name if name.startswith("loomlog") else f"loomlog.{name}" for name in names}


def test_help_and_version_load_nothing_heavy():
    probe = (
        "import sys; from loomlog.cli import commands\n"
        "for words in [['--version'], ['--help'], *([name, '--help'] for name in commands.list_commands(None))]:\n"
        "    commands(words, standalone_mode=False)\n"
        "print(*sys.modules)"
    )
    lines = subprocess.run(
        [sys.executable, "-c", probe], capture_output=True, text=True, check=True
    ).stdout.splitlines()
    assert lines[0] == f"loomlog, version {__version__}"
    assert {"xdsl", "llvmlite", "numpy", "rich"}.isdisjoint(lines[-1].split())


def test_shell_completion():
    asked = {"_LOOMLOG_COMPLETE": "bash_complete", "COMP_WORDS": "loomlog build k.ll --target gfx12", "COMP_CWORD": "4"}
    assert process("", env=os.environ | asked).stdout.split() == [
        "plain,gfx1200",
        "plain,gfx1201",
        "plain,gfx12-generic",
    ]


@pytest.mark.parametrize("line", ["opt examples/accumulate.ll", "report examples/accumulate.ll"])
def test_no_color(line):
    def colours(**variables):
        plain = {name: value for name, value in os.environ.items() if name != "NO_COLOR"} | {"TERM": "xterm"}
        shown = pexpect.run(shlex.join(COMMAND) + " " + line, env=plain | variables, timeout=120)
        return re.findall(rb"\x1b\[(?:\d+;)*[349]\d[;m]", shown)

    assert colours()
    assert not colours(NO_COLOR="1")


@pytest.mark.parametrize(
    ("name", "comment", "lines"),
    [
        ("smooth.mlir", "//", ["lower {}", "report {} --format json", "check {} --format json"]),
        ("accumulate.ll", ";", ["opt {}", "report {} --format json", "query {} 'access(Op, Kind, P)' --format json"]),
        ("accumulate.s", ";", ["report {} --format json", "check {} --format json"]),
    ],
)
def test_a_file_as_people_save_it_and_a_pipe_give_the_clean_result(name, comment, lines):
    loomlog("build examples/accumulate.ll --emit asm -o examples/accumulate.s")
    path = Path("examples", name)
    clean = path.read_text()
    first, rest = clean.split("\n", 1)
    rest = rest if name.endswith(".s") else rest.replace(" = ", "\t=\t")  # YAML has no tabs
    odd = f"\ufeff{first} {comment} größe 大小\n{rest}".rstrip().replace("\n", "\r\n").encode()
    for line in lines:
        path.write_text(clean)
        expected = loomlog(line.format(path)).stdout
        path.write_bytes(odd)
        assert loomlog(line.format(path)).stdout == expected
        language = {".mlir": "", ".ll": " --lang llvm", ".s": " --lang asm"}[path.suffix]
        piped = loomlog(line.format("-") + language, given=odd).stdout
        assert piped.replace("<stdin>", "") == expected.replace(str(path), "").replace(name, "")


@pytest.mark.parametrize(
    ("name", "data", "kind"),
    [
        ("k.mlirbc", b"ML\xefR\x0d", "MLIR bytecode"),
        ("k.hsaco", b"no ELF file", "not a code object"),
        ("k.ttir", b"module {\n  tt.func public @k(%p: !tt.ptr<f32>) {\n    tt.return\n  }\n}\n", "Triton"),
        ("k.ll", b'target triple = "i686-pc-linux-gnu"\n', "whose pointers have 32 bits"),
    ],
)
@pytest.mark.parametrize("line", ["report {}", "check {}", "build {} -o out", "query {} 'effect(Op, Kind)'"])
def test_the_wrong_kind_of_file_is_named_with_what_to_give(name, data, kind, line):
    Path(name).write_bytes(data)
    said = loomlog(line.format(name), status=1).stderr
    assert kind in said
    assert "\nhelp: " in said


def test_names_stay_text_in_every_output():
    name = "=[bold]<b>\"a\",'b'&"
    spelt = name.replace('"', "\\22")
    Path("k.mlir").write_text(Path("examples/smooth.mlir").read_text().replace("@smooth", f'@"{spelt}"'))
    assert name in loomlog("report k.mlir").stdout
    assert name in loomlog("query k.mlir 'function(_, Name)'").stdout
    assert json.loads(loomlog("report k.mlir --format json").stdout)["kernels"][0]["name"] == name
    rows = csv.reader(loomlog("query k.mlir 'function(_, Name), N = -1' --format csv").stdout.splitlines())
    assert list(rows) == [["Name", "N"], [f"'{name}", "-1"]]
    assert name in "".join(ElementTree.fromstring(loomlog("draw k.mlir").stdout).itertext())
    assert name in CliRunner().invoke(commands, ["run", "k.mlir", "--graph", "other"]).stderr


def test_a_file_past_the_limit_is_refused_under_a_cap_on_memory():
    refused = process("report /dev/zero", [(resource.RLIMIT_AS, 4 << 30)])
    assert (refused.returncode, f"larger than {MOST_BYTES >> 20} MiB" in refused.stderr) == (1, True)


def test_the_main_job_fits_under_a_cap_on_memory():
    assert process("build examples/accumulate.ll -O -o k.hsaco", [(resource.RLIMIT_AS, 4 << 30)]).returncode == 0


def test_a_full_disk_leaves_the_old_output():
    loomlog("lower examples/smooth.mlir")
    Path("out").mkdir()
    Path("out/graph.mlir").write_text("old")
    failed = process("lower examples/smooth.mlir -o out/graph.mlir", [(resource.RLIMIT_FSIZE, 100)])
    assert failed.stderr.startswith("error[file]: cannot write out/graph.mlir")
    assert {path.name: path.read_text() for path in Path("out").iterdir()} == {"graph.mlir": "old"}


@pytest.mark.parametrize("line", ["lower examples/smooth.mlir", "query examples/smooth.mlir 'effect(Op, Kind)'"])
def test_standard_output_that_is_full_or_closed(line):
    with Path("/dev/full").open("w") as full:
        failed = process(line, stdout=full)
    assert (failed.returncode, failed.stderr) == (1, "error[file]: cannot write the output: No space left on device\n")
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w") as closed:
        assert process(line, stdout=closed).stderr == ""


def test_an_interrupt_replaces_no_file():
    def interrupted():
        yield b"half"
        raise KeyboardInterrupt

    Path("out").mkdir()
    Path("out/first").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_files({Path("out/first"): b"new", Path("out/second"): interrupted()})
    assert {path.name: path.read_text() for path in Path("out").iterdir()} == {"first": "old"}


def test_a_cache_that_cannot_be_written_only_costs_time():
    done = process("lower examples/smooth.mlir", env=os.environ | {"LOOMLOG_CACHE": "/dev/null/cache"})
    assert (done.stdout, done.stderr) == (loomlog("lower examples/smooth.mlir").stdout, "")
