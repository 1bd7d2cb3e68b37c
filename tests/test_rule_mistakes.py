"""Warnings about rules that are valid but wrong, and the vocabulary that they rest on."""

import json

import pytest

from loomlog.backend.analysis import BUNDLED
from loomlog.diagnostics import Source
from loomlog.inputs import Input, Settings
from loomlog.questions.library import shared_library
from loomlog.questions.mistakes import mistakes_in_files
from loomlog.questions.rule_files import RuleFile
from loomlog.questions.vocabulary import holds
from support.asking import loomlog, session, session_of
from support.needs import PROJECT, share, shared

HEAD = 'diagnostic("warning", "mine", op, "") :- '
ONLY_MLIR = '.pragma "language" "mlir" '


def mistakes(text, language="mlir"):
    found = mistakes_in_files(shared_library(language, BUNDLED, [RuleFile(Source("my.dl", text))]))
    return [(each.code.removeprefix("datalog-"), each.labels[0].span.text, each.help) for each in found]


@pytest.mark.parametrize(
    ("text", "code", "place", "hint"),
    [
        (HEAD + "effect(op, kind).", "singleton", "kind", "`_kind`"),
        (HEAD + "effect(op, Kind), effect(_, Kinds), effect(_, Kinds).", "singleton", "Kind", "`_Kind`"),
        (HEAD + "effect(op, _), 1 < count : { operand(op, at, _) }.", "singleton", "at", "`_at`"),
        (HEAD + 'effect(op, "Write").', "symbol", '"Write"', '"write"'),
        (HEAD + 'opcode(op, _), !effect(op, "wirte").', "symbol", '"wirte"', '"write"'),
        (HEAD + 'effect(op, kind), kind != "load".', "symbol", '"load"', '"read"'),
        (HEAD + 'opcode(op, _), 0 < count : { effect_space(op, _, "LDS") }.', "symbol", '"LDS"', '"lds"'),
        (HEAD + 'effect_space(op, _, "shared").', "symbol", '"shared"', '"lds"'),
        (HEAD + 'opcode(op, "memref.stor").', "symbol", '"memref.stor"', '"memref.store"'),
        (HEAD + 'opcode(op, "memrf.store").', "symbol", '"memrf.store"', '"memref.store"'),
        (HEAD + 'opcode(op, "affine.store").', "symbol", '"affine.store"', '"memref.store"'),
        (HEAD + 'opcode(op, "atomicrwm").', "symbol", '"atomicrwm"', '"atomicrmw"'),
        (ONLY_MLIR + HEAD + 'opcode(op, "getelementptr").', "symbol", '"getelementptr"', '"llvm.getelementptr"'),
        (HEAD + 'instruction_class(op, "atomics").', "symbol", '"atomics"', '"atomic"'),
        (HEAD + 'memory_order(op, "acq_rell").', "symbol", '"acq_rell"', '"acq_rel"'),
        (ONLY_MLIR + HEAD + 'result(op, _, v), value_name(v, "x").', "symbol", '"x"', '"%x"'),
        ('.decl k(a: symbol) k("one"). ' + HEAD + 'opcode(op, _), k("ome").', "symbol", '"ome"', '"one"'),
        (HEAD.replace("warning", "Warning") + "effect(op, _).", "symbol", '"Warning"', '"warning"'),
        (HEAD + 'effect(op, _). diagnostic_help("mien", op, "") :- effect(op, _).', "label", '"mien"', '"mine"'),
        (HEAD + 'effect(op, _). diagnostic_label("mime", op, op, "") :- effect(op, _).', "label", '"mime"', '"mine"'),
        (".decl r(a: number) r(1). .output r", "ignored", "r", "loomlog query"),
        ('.pragma "lang" "llvm"', "ignored", '"lang"', '"language"'),
        (".decl r(op: Op) " + HEAD + "r(op).", "empty", "r(op)", ""),
    ],
)
def test_a_mistake_is_pointed_out_with_what_was_meant(text, code, place, hint):
    ((found, where, advice),) = mistakes(text)
    assert (found, where) == (code, place) and hint in (advice or "")


def test_an_intrinsic_goes_without_its_types():
    text = '.pragma "language" "llvm" ' + HEAD + 'opcode(op, "llvm.fmuladd.f32").'
    assert mistakes(text, "llvm") == [("symbol", '"llvm.fmuladd.f32"', 'did you mean "llvm.fmuladd"?')]


@pytest.mark.parametrize(
    "text",
    [
        HEAD + "effect(op, _kind).",
        HEAD + 'effect(op, kind), (kind = "read"; opcode(op, _)).',
        ".decl a, b(x: number) a(x), b(y) :- position(_, x, y).",
        HEAD + 'opcode(op, "load"); opcode(op, "s_waitcnt"); opcode(op, "llvm.fma"); opcode(op, "my.op").',
        HEAD + 'effect_space(op, _, "buffer"); effect_space(op, _, "42"); effect_space(op, _, "#my.space<x>").',
        HEAD + 'function(op, "Anything"); access(op, _, "%x"); access(op, _, p), p = "%y".',
        'diagnostic_help("spill", op, "") :- diagnostic(_, "spill", op, _).',
        'diagnostic("error", cat("a", k), op, "") :- effect(op, k). diagnostic_help("aread", op, "") :- effect(op, _).',
        'effect(op, "mine") :- opcode(op, _). ' + HEAD + 'effect(op, "mine").',
        ".decl k(a: symbol) .input k " + HEAD + 'opcode(op, _), k("any").',
    ],
)
def test_sound_rules_get_no_warning(text):
    assert mistakes(text) == []


def test_the_misspelt_variable_of_the_corpus():
    folder = shared("corpus/faults/workbench")
    printed = loomlog(f"check {folder}/typo.ll --rules {folder}/single.dl --format json").stdout
    warning = next(each for each in json.loads(printed)["diagnostics"] if each["message"].startswith("`blck`"))
    assert (warning["file"], warning["line"], warning["severity"]) == (f"{folder}/single.dl", 1, "warning")
    assert warning["help"].startswith("did you mean `blk`?")


def test_each_command_warns_once(tmp_path):
    (tmp_path / "my.dl").write_text(HEAD + "effect(op, kind).")
    one, two = PROJECT / "examples/scale.mlir", PROJECT / "examples/smooth.mlir"
    for line in (f"check {one} {two}", f"query {one} {two} 'noalias(V)'", f"why {one} 'noalias(_)'", f"shell {one}"):
        assert loomlog(f"{line} --rules {tmp_path}/my.dl", given="").stderr.count("[datalog-singleton]") == 1
    assert 'did you mean "write"?' in loomlog(f"query {one} 'effect(Op, \"Write\")'").stderr


def test_a_goal_may_have_alternatives_for_other_languages():
    opened = session()
    assert len(opened.query('opcode(Op, "load")').remarks) == 1
    assert not opened.query('opcode(Op, "load"); opcode(Op, "memref.load")').remarks


def inputs():
    own = [path for path in (PROJECT / "tests/rules").rglob("*") if path.is_file()]
    return [pytest.param(path, id=f"{path.parent.name}/{path.name}") for path in share(sorted(own), 5)]


def require_known_symbols(path):
    opened = session_of(Input(str(path), Settings()).subject())
    program, library = opened.model.program, opened.library
    vocabulary, seen = library.vocabulary(program), 0
    for name in {*library.public} - library.lacking - {"first_address", "independent"}:
        columns = [at for at, kind in enumerate(opened.model.types.primitives(name)) if kind == "symbol"]
        is_stated = name in library.bundled.named_by("input")
        if columns and (is_stated or name.startswith(("effect", "instruction_"))):
            rows = opened.model.facts.get(name, []) if is_stated else opened.rows(name)
            for at in columns:
                words = vocabulary.within([(name, at)])
                assert [symbol for symbol in {row[at] for row in rows} if not holds(words, symbol)] == [], name
                seen += len(rows)
    assert seen


@pytest.mark.parametrize("path", inputs())
def test_every_symbol_that_comes_is_known_to_be_possible(path):
    require_known_symbols(path)
