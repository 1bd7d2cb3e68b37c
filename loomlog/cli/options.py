"""What several commands share."""

import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from functools import wraps
from pathlib import Path
from typing import Any

import click

from loomlog.backend.codegen import targets
from loomlog.backend.codegen.device_libraries import DeviceLibraries
from loomlog.diagnostics import Diagnostic, LoomlogError
from loomlog.files import STANDARD_STREAM, announce_output, is_standard_output, note_input, note_outputs, shown_name


class _TargetId(click.types.StringParamType):
    name = "target"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        try:
            return str(targets.Target.parse(value))
        except LoomlogError as error:
            self.fail("; ".join([error.diagnostic.message, *error.diagnostic.notes]), param, ctx)

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[Any]:
        return click.Choice(targets.TARGETS).shell_complete(ctx, param, incomplete)


def announced(context: click.Context, _: click.Parameter, path: str | None) -> str | None:
    """The callback of an option that names an output. From then on, that file is refused as an input."""
    if path is not None and not context.resilient_parsing:
        announce_output(path)
    return path


def prints(command: Callable[..., None]) -> Callable[..., None]:
    """For a command whose output is standard output, which the shell may have opened on an input."""

    @wraps(command)
    def printing(**given: object) -> None:
        announce_output(STANDARD_STREAM)
        command(**given)

    return printing


def _words(_: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> tuple[str, ...]:
    try:
        return tuple(word for text in texts for word in shlex.split(text))
    except ValueError as error:
        raise click.BadParameter(str(error).lower()) from None


file = click.argument("file")
output = click.option(
    "-o", "--output", default="-", callback=announced, metavar="OUT", help="Write here, not to standard output."
)
graph = click.option("--graph", metavar="NAME", help="Take only this function or graph.")
assume_noalias = click.option("--assume-noalias", is_flag=True, help="Vouch that distinct arguments do not overlap.")
split = click.option(
    "--split-input-file", "split", is_flag=True, help="Take the pieces between `// -----` and `//--- name` lines apart."
)
optimize = click.option("-O", "optimize", is_flag=True, help="Use everything that the rules can prove.")
offload = click.option("--offload", is_flag=True, help="Split each function into kernels, and choose their grids.")
ONE_KERNEL = "makes one kernel of a function, and `--offload` several: give only one of them"
target = click.option(
    "--target",
    type=_TargetId(),
    help="A processor such as gfx1100 or gfx11-generic, or a target ID such as gfx942:sramecc+:xnack-.  "
    f"[default: the one that the file names, else {targets.DEFAULT_TARGET}]",
)
code_object_version = click.option(
    "--code-object-version",
    type=click.Choice(targets.CODE_OBJECT_VERSIONS),
    help="5 also loads before ROCm 6.3; a generic target needs 6.  [default: the one that the file names, else 6]",
)
fp_contract = click.option(
    "--fp-contract",
    type=click.Choice(["on", "fast"]),
    help="Fuse a multiply and an add only where their flags allow it, or anywhere.  "
    "[default: on, but fast for Triton's IR under -O]",
)
unsafe_fp_atomics = click.option(
    "--unsafe-fp-atomics",
    is_flag=True,
    help="Vouch that float atomics are on this device's coarse-grained memory, and may flush subnormal numbers. "
    "They then use the hardware's instructions.",
)
_device_libs = click.option(
    "--device-libs",
    type=click.Path(),
    metavar="DIR",
    help="ROCm's device libraries, for math on the device: the folder of `ocml.bc`, or the prefix that it is under.  "
    "[default: $ROCM_PATH]",
)
language = click.option(
    "--lang",
    "language",
    type=click.Choice(["mlir", "llvm", "asm", "c", "c++"]),
    help="The language, if no suffix tells it.",
)
cflags = click.option(
    "--cflags",
    multiple=True,
    callback=_words,
    metavar="FLAGS",
    help="More flags for clang, split as a shell would, as in '-I include -DN=8 -O2'. May be repeated.",
)
level = click.option(
    "--level", type=click.Choice(["ir", "machine"]), help="Whose facts to use.  [default: ir, unless it is assembly]"
)
lowered = click.option("--lowered", is_flag=True, help="Ask about the token graph that `lower` makes.")
own_rules = click.option(
    "--rules",
    "own",
    multiple=True,
    type=click.Path(path_type=Path),
    metavar="PATH",
    help="Add the rules of this file, or of each `.dl` file in this folder. May be repeated.",
)
engine = click.option(
    "--engine", type=click.Choice(["native", "souffle"]), default="native", help="What runs the rules."
)
_rules_dir = click.option(
    "--rules-dir",
    type=click.Path(file_okay=False, path_type=Path),
    envvar="LOOMLOG_RULES_DIR",
    help="Use this edited copy of the rules, which `loomlog rules --copy` makes.",
)


def pairs(_: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> list[tuple[int, str]]:
    """The callback of an option that says something about the argument at a position."""
    split = []
    for text in texts:
        found = re.fullmatch(r"(?:arg)?([0-9]{1,9})=(.*)", text, re.DOTALL)
        if not found or (option.name == "aliases" and not re.fullmatch(r"(?:arg)?[0-9]{1,9}", found[2])):
            raise click.BadParameter(f"expected {option.metavar}, not {text!r}")
        split.append((int(found[1]), found[2]))
    return split


def sizes(_: click.Context, option: click.Parameter, text: str | None) -> tuple[int, ...] | None:
    if text is not None and not re.fullmatch(r" *0*[1-9][0-9]{0,9} *(, *0*[1-9][0-9]{0,9} *){0,2}", text):
        raise click.BadParameter(f"expected up to three positive sizes, as in 4,2,1, not {text!r}")
    return None if text is None else tuple(map(int, text.split(",")))


def form(*others: str, help: str = "How to print.") -> Callable[[Callable[..., None]], Callable[..., None]]:
    """`--format`, with text, JSON and the `others`."""
    choices = click.Choice(["text", "json", *others])
    return click.option("--format", "form", type=choices, default="text", show_default=True, help=help)


def _arguments(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[int, int]:
    from loomlog.frontend.launch import argument_bits

    arguments = {}
    for position, text in pairs(context, option, texts):
        if position in arguments:
            raise click.BadParameter(f"argument {position} is given twice")
        if not (found := re.fullmatch(r" *[-+]?(?:(0[xX][0-9a-fA-F]{1,99})|[0-9]{1,99}) *", text)):
            advice = "give a float by its bits, as in 0x3f800000"
            raise click.BadParameter(f"expected an integer for argument {position}, not {text!r}; {advice}")
        try:
            arguments[position] = argument_bits(int(text, 16 if found[1] else 10))
        except ValueError as error:
            raise click.BadParameter(str(error)) from None
    return arguments


def _block(context: click.Context, option: click.Parameter, text: str | None) -> tuple[int, ...] | None:
    from loomlog.frontend.launch import block_shape

    try:
        return (given := sizes(context, option, text)) and block_shape(given)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def launch(command: Callable[..., None]) -> Callable[..., None]:
    """Adds `--arg` and `--block`. It goes above `settings`, which takes them in."""
    argument = click.option(
        "--arg",
        "arguments",
        multiple=True,
        callback=_arguments,
        metavar="K=V",
        help="The integer that a kernel gets as argument K, from 0. May be repeated.  [default: unknown]",
    )
    block = click.option(
        "--block",
        callback=_block,
        metavar="X,Y,Z",
        help="Work-items in a workgroup.  [default: as the file or Triton's `.json` states]",
    )
    return argument(block(command))


def rules(command: Callable[..., None]) -> Callable[..., None]:
    """Adds `--rules-dir` and `--engine`, and passes them on as `rules`."""

    @_rules_dir
    @engine
    @wraps(command)
    def with_rules(rules_dir: Path | None, engine: Any, **others: object) -> None:
        from loomlog.backend.analysis import BUNDLED, Rules

        chosen = Rules(rules_dir or BUNDLED, engine)
        _note_rules(chosen.folder)
        command(rules=chosen, **others)

    return with_rules


def _note_rules(root: Path) -> None:
    """All are inputs, whichever this command needs and whichever process reads them."""
    from loomlog.backend.analysis.folder import rule_files

    for path in rule_files(root):
        if not path.endswith(".facts") or path.split("/")[-2] == "tables":
            note_input(path)


def settings(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the flags that say how an input of any language is read, and passes them on as `settings`."""

    @optimize
    @assume_noalias
    @target
    @_device_libs
    @language
    @cflags
    @rules
    @wraps(command)
    def with_settings(device_libs: str | None, **given: Any) -> None:
        from loomlog.inputs import Settings

        flags = {field.name: given.pop(field.name) for field in fields(Settings) if field.name in given}
        libraries = None if device_libs is None else DeviceLibraries.read(device_libs)
        command(settings=Settings(**flags, device_libs=libraries), **given)

    return with_settings


def refuse(flags: Mapping[str, object], reason: str) -> None:
    """The first of these flags that is given."""
    for flag, value in flags.items():
        if value:
            raise click.UsageError(f"`{flag}` {reason}")


def leave_standard_output(*paths: str | None) -> bool:
    """Whether none of these outputs takes it. No two may be one file."""
    files = [path for path in paths if path]
    taking = [path for path in files if is_standard_output(path)]
    if len(taking) > 1:
        raise click.UsageError("only one output can go to standard output")
    note_outputs((Path(path), None) for path in files if path not in taking)
    return not taking


def report(diagnostic: Diagnostic, path: str | None = None) -> None:
    """If it is about the input at `path`, and does not say so, a note does."""
    from loomlog.render import show

    words = (diagnostic.message, *diagnostic.notes, *(label.span.source.name for label in diagnostic.labels))
    is_named = not path or any(shown_name(path) in each for each in words)
    show(diagnostic if is_named else replace(diagnostic, notes=[*diagnostic.notes, f"in {path}"]))
