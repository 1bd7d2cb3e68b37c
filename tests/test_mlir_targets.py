"""What a `#rocdl.target` means, against MLIR's own compilation."""

import re

import pytest

import loomlog as api
from support.code_objects import metadata_of, version_of
from support.driver import ENGINES, fmt, lines_of, lower, refusal
from support.machine import loomlog
from support.needs import PROJECT, fault, tool

TARGETS = [
    "#rocdl.target",
    '#rocdl.target<chip="gfx1100">',
    '#rocdl<target<chip = "gfx1201">>',
    '#rocdl.target<chip = "gfx1100", flags = {wave64}>',
    '#rocdl.target<features="+wavefrontsize64",\n chip="gfx1030", abi="500", O=3>',
    '#rocdl.target<chip = "gfx1100", features = "+wavefrontsize64,-wavefrontsize64,+cumode">',
    '#rocdl.target<chip = "gfx1100", features = "-wavefrontsize32,+wavefrontsize64">',
    '#rocdl.target<chip = "gfx90a", features = "+xnack,-sramecc">',
]
WAVE64 = '#rocdl.target<chip = "gfx1100", features = "+wavefrontsize64">'


def module(targets):
    return fault("target_wave64.mlir").replace(WAVE64, targets)


def chip(name, rest=""):
    return f'#rocdl.target<chip = "{name}"{rest}>'


def settled(assembly):
    keys = (r"amdgcn_target \W*(amdgcn[-+:\w]+)", r"wavefront_size: (\d+)", r"code_object_version (\d)")
    return [re.search(key, assembly)[1] for key in keys], "workgroup_processor_mode 0" in assembly


def built(text, **options):
    return settled(api.loads(text, **options).build("asm").decode())[0]


def lanes(text, on="simulator", **options):
    return api.loads(text, **options).run([0], on=on).memrefs[0][0]


@pytest.mark.parametrize("target", TARGETS)
def test_a_target_means_what_it_does_to_mlir(target):
    empty = f"gpu.module @m [{target}] {{ llvm.func @k() attributes {{rocdl.kernel}} {{ llvm.return }} }}"
    printed = tool("mlir-opt-22", "--gpu-module-to-binary=format=isa", given=empty.encode()).decode()
    expected = settled(re.sub(r"\\(\w\w)", lambda code: chr(int(code[1], 16)), printed))
    for text in (module(target), lower(module(target))):
        assert settled(api.loads(text).build("asm").decode()) == expected
        assert lanes(text) == int(expected[0][1])
    as_mlir_prints = tool("mlir-opt-22", given=module(target).encode())
    assert tool("mlir-opt-22", given=fmt(module(target)).encode()) == as_mlir_prints


@pytest.mark.parametrize(
    "text",
    [
        fault("target_from_comment.mlir"),
        f"#unused = {chip('gfx90a')}\n#used = {chip('gfx1100')}\n{module('#used')}",
        f"""module attributes {{note = "#rocdl.target<chip = \\"gfx90a\\">"}} {{ {module(chip("gfx1100"))} }}""",
        f"module attributes {{outer.target = {chip('gfx90a')}}} {{ {module(chip('gfx1100'))} }}",
        fmt(module(chip("gfx1100")), generic=True),
    ],
)
def test_only_the_nearest_target_counts(text):
    assert built(text)[:2] == ["amdgcn-amd-amdhsa--gfx1100", "32"]


@pytest.mark.parametrize("on", ENGINES)
def test_run_has_the_wave_size_that_build_has(on):
    assert lanes(fault("run_subgroup.mlir"), on) == 32
    assert lanes(fault("target_wave64.mlir"), on) == 64
    assert lanes(module("").replace("[]", ""), on, target="gfx1201") == 32


def test_the_flags_of_run():
    path = PROJECT / "tests/inputs/faults/run_subgroup.mlir"
    assert "[32]" in loomlog("run", path, "--memref", "0=0").stdout
    assert "[64]" in loomlog("run", path, "--memref", "0=0", "--subgroup-size", "64").stdout
    assert "32 lanes on the gfx1100" in loomlog("run", path, "--memref", "0=0", "--target", "gfx942", status=1).stderr


def test_two_modules_are_not_built_for_the_first_target():
    text = fault("two_targets.mlir")
    diagnostic = refusal(api.loads(text).build)
    assert lines_of(diagnostic) == [1, 6]
    assert "--target" in diagnostic.help
    assert metadata_of(api.loads(text).build(graph="kb"))["amdhsa.target"].endswith("gfx90a")
    assert len(metadata_of(api.loads(text, target="gfx1201").build())["amdhsa.kernels"]) == 2


def test_build_names_the_target_of_the_chosen_kernel(tmp_path):
    path = PROJECT / "tests/inputs/faults/two_targets.mlir"
    assert "built for gfx90a, which" in loomlog("build", path, "--graph", "kb", "-o", tmp_path / "out").stderr


def test_the_user_picks_from_a_list_of_targets():
    text = module(f"{chip('gfx1201')}, {WAVE64}")
    assert "several targets" in refusal(api.loads(text).build).message
    assert "different wave sizes" in refusal(lanes, text).message
    assert (built(text, target="gfx1100")[1], built(text, target="gfx1201")[1]) == ("64", "32")
    assert lanes(module(f"{chip('gfx90a')}, {WAVE64}")) == 64
    assert "different wave sizes" in refusal(built, module(f"{chip('gfx1100')}, {WAVE64}")).message


def test_a_chosen_wave_size_holds_on_another_processor():
    assert [built(module(WAVE64), target=other)[1] for other in ("gfx1201", "gfx942")] == ["64", "64"]


def test_the_version_is_the_files_unless_one_is_given():
    text = module(chip("gfx942", ', abi = "500"'))
    assert [version_of(api.loads(text, code_object_version=each).build()) for each in (None, 6)] == [5, 6]


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        (chip("gfx90a", ', features = "+wavefrontsize32"'), "cannot have waves of 32"),
        (chip("gfx1100", ', features = "wavefrontsize64"'), "is not `+` or `-` and a name"),
        (chip("gfx1100", ', features = "+a\\22 noinline \\22b"'), "is not `+` or `-` and a name"),
        (chip("gfx1100", ', triple = "amdgcn-amd-amdpal"'), "amdpal"),
        (chip("gfx1100", ', abi = "400"'), "ABI `400`"),
        (chip("gfx9999"), "unknown target"),
        (chip("gfx1100", ', chip = "gfx90a"'), "`chip` twice"),
        ('#rocdl.target<chp = "gfx1100">', "has no `chp`"),
    ],
)
def test_a_target_that_cannot_be_kept_is_refused_at_its_line(target, cause):
    diagnostic = refusal(built, module(target))
    assert cause in diagnostic.message
    assert lines_of(diagnostic) == [1]
