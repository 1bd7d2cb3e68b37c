"""A rule that uses an input gets its rows, and an input that nothing can supply is an error."""

import ast
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import get_args

import pytest

from loomlog.backend.analysis import BUNDLED, Analysis, Rules, programs_for
from loomlog.backend.analysis.folder import copy_bundled
from loomlog.datalog.parser import parse
from loomlog.diagnostics import LoomlogError
from loomlog.files import read_source
from loomlog.frontend.llvm import computation
from loomlog.frontend.mlir.facts import Graphs, arithmetic, memory, subscripts
from loomlog.frontend.stated import is_needed, stated_for
from loomlog.frontend.subject import Language
from loomlog.inputs import Input, Settings
from loomlog.languages import SUFFIXES
from loomlog.questions.library import Library
from support.asking import loomlog as command
from support.driver import RULES, lines_of, lower, refusal, unit
from support.needs import PROJECT

LANGUAGES = get_args(Language)
SCHEMA = {name for path in BUNDLED.glob("schema/*.dl") for name in parse(read_source(path)).named_by("input")}
ONE_BRANCH = """func.func @f(%c: i1, %v: i32, %m: memref<2xi32>, %i: index) {
  scf.if %c {
    memref.store %v, %m[%i] : memref<2xi32>
  }
  return
}"""


@cache
def samples(language):
    """The project's own small inputs, and MLIR also after lowering, each with all of its facts."""
    paths = sorted([*PROJECT.glob("examples/*"), *PROJECT.glob("tests/inputs/**/*")])
    subjects = []
    for path in (path for path in paths if SUFFIXES.get(path.suffix) == language and path.stat().st_size < 16_000):
        given = Input(str(path), Settings(RULES))
        with suppress(LoomlogError):  # some are there to be refused
            subjects.append(given.subject())
            if language == "mlir" and path.parent.name == "examples":
                subjects.append(Graphs(given.mlir().flat_graphs()))
    return [(subject, subject.observe(SCHEMA).rows) for subject in subjects]


@pytest.mark.parametrize("language", LANGUAGES)
def test_an_input_has_the_same_rows_alone_as_among_all(language):
    assert samples(language)
    for subject, among_all in samples(language):
        filled = {name for name, rows in among_all.items() if rows}
        assert filled <= stated_for(language)
        for name in filled:
            assert subject.observe({name}).rows[name] == among_all[name], name


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_program_that_asks_for_one_documented_input_gets_its_rows(language, tmp_path):
    copy_bundled(tmp_path)
    library = Library(language)
    for name in {*library.public} & stated_for(language):
        subject, among_all = max(samples(language), key=lambda sample: bool(sample[1].get(name)))
        schema = Path(library.bundled.relations[name].name.span.source.name).name
        (tmp_path / "alone.dl").write_text(f'.include "schema/{schema}"\n.output {name}')
        found = Analysis(tmp_path / "alone.dl").conclude(subject)[name]
        assert len(found) == len({*among_all.get(name, ())}), name


def test_each_observer_is_needed_for_each_relation_that_it_adds():
    """Also for those that no sample has."""
    seen = set()
    for module in (arithmetic, subscripts, memory, computation):
        observers = [each for name, each in vars(module).items() if name.startswith("observe")]
        for node in ast.walk(ast.parse(Path(module.__file__).read_text())):
            match node:
                case ast.Call(ast.Name("add"), [ast.Constant(name), *_]):
                    assert any(is_needed(each, {name}) for each in observers), name
                    seen.add(name)
    assert len(seen) > 40


def test_an_observer_does_not_run_for_what_others_state():
    assert not is_needed(subscripts.observe, {"port", "opcode"})
    assert not is_needed(computation.observe, {"integer"}) and is_needed(computation.observe_constant, {"integer"})


def test_the_frontends_state_only_what_the_schema_declares():
    code = "".join(path.read_text() for path in PROJECT.glob("frontend/**/*.py") if path.name != "stated.py")
    assert {*re.findall(r'[ _]add\(\s*"(\w+)"', code)} <= SCHEMA


@pytest.fixture
def copy(tmp_path):
    copy_bundled(tmp_path)
    return tmp_path


def append(path, text):
    """Returns the number of the first new line."""
    before = path.read_text()
    path.write_text(before + text)
    return before.count("\n") + 1


def test_an_edited_rule_gets_a_fact_that_the_program_did_not_use(copy):
    rule = ".decl check_no_branch(op: Op)\ncheck_no_branch(op) :- conditional(op).\n"
    append(copy / "lower.dl", f'.include "schema/subscripts.dl"\n{rule}')
    refused = refusal(lower, ONE_BRANCH, Rules(copy))
    assert "check_no_branch" in refused.message and lines_of(refused) == [2]


@pytest.mark.parametrize("options", ["", "(optional=true)"])
def test_a_misspelt_input_is_an_error_at_its_place(copy, options):
    line = append(copy / "schema/memory.dl", f".decl conditionl(op: Op) .input conditionl{options}\n")
    for job in (lambda: lower(ONE_BRANCH, Rules(copy)), lambda: Library("asm", copy).tables):
        refused = refusal(job)
        assert refused.message == "nothing supplies the input `conditionl`"
        assert (lines_of(refused), refused.help) == ([line], "did you mean `conditional`?")
        assert refused.labels[0].span.source.name.endswith("memory.dl")


@pytest.mark.parametrize("line", ["check -", "query - is_memory_access(Op)"])
def test_a_table_that_is_gone_is_an_error(copy, line):
    (copy / "tables/opcode_standing.facts").unlink()
    said = command(f"{line} --rules-dir {copy}", status=1, given=ONE_BRANCH).stderr
    assert said.startswith("error[rules]: nothing supplies the input `opcode_standing`")


def test_a_new_table_is_an_input(copy):
    append(copy / "lower.dl", ".decl extra(name: symbol, size: number) .input extra .output extra\n")
    (copy / "tables/extra.facts").write_text("wide\t8\n")
    assert Rules(copy).entry("lower").conclude(unit(ONE_BRANCH).subject())["extra"] == [("wide", 8)]


def test_facts_has_the_inputs_of_every_program():
    inputs = {name for program in programs_for("mlir") for name in RULES.entry(program).inputs}
    assert unit(ONE_BRANCH).facts().keys() == inputs


def test_a_language_lacks_what_its_frontend_never_states():
    lacking = {language: Library(language).lacking & {"operand", "in_loop", "binds"} for language in LANGUAGES}
    assert lacking == {"mlir": {"in_loop"}, "llvm": {"binds"}, "asm": {"binds"}}
