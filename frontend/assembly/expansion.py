"""Has `llvm-mc` expand macros, conditions, included files and symbols."""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from loomlog.diagnostics import Label, LoomlogError, Source, Span
from loomlog.frontend.assembly import assembler, processors, tools
from loomlog.frontend.assembly.derived import Line, parse_derived
from loomlog.frontend.assembly.includes import Files, Reader
from loomlog.frontend.assembly.listing import Listing
from loomlog.frontend.assembly.marking import MARK, NOT_FOUND, Marked
from loomlog.frontend.assembly.statements import STRING

_MOST_ADDED_BYTES = 16 << 20
_MOST_MEMORY = 256 << 20
_MOST_SECONDS = 5  # and as many again for each MiB of input
_TOO_DEEP = "macros cannot be nested more than"
_RUNAWAY = "look for a `.rept` with a huge count, or a macro or a file that invokes itself"
_UNDEFINED = re.compile(r"absolute expression|undefined|token in '\.rep", re.IGNORECASE)
_REPEATS = re.compile(r"^[ \t]*(\.(?:rept?|irpc?|include)\b.*)", re.MULTILINE | re.IGNORECASE)

_DESCRIBED = re.compile(rf"\t\.(?:loc|byte|short|long|quad|uleb128|ascii)\s(?>{STRING}|[^;\"])*+")
_COMMENT = re.compile(r"[ \t]*;.*")


class Failure(NamedTuple):
    processor: str
    errors: list[assembler.Error]
    statements: int  # how far it came: a file may end itself at once on a processor that it is not for

    @property
    def lacks_instruction(self) -> bool:
        return any(error.is_lacked_instruction for error in self.errors)

    def badness(self) -> tuple[bool, int, int]:
        return self.lacks_instruction, -self.statements, len(self.errors)


class Expanded(NamedTuple):
    listing: Listing
    objection: Label | None  # what the preferred processor did not take, if the text names none


def expand(program: str, source: Source, target: str | None, read: Reader) -> Expanded:
    """For the first processor that takes it, among those that it names, or else among all.

    Of those, `target` is passed over only if it lacks an instruction, so that its other errors are seen.
    """
    marked = Marked(Files(source, read))
    size = sum(len(file.text) for file in marked.files.values())
    limits = tools.Limits(_MOST_ADDED_BYTES + 2 * size, _MOST_MEMORY + 16 * size, _MOST_SECONDS * (1 + (size >> 20)))
    named = sorted(dict.fromkeys(marked.processors), key=lambda each: each != target)
    # For `.incbin`, and for an `.include` whose name a macro makes up.
    flags = [f"-I={Path(source.name).parent.absolute()}"]
    failures: list[Failure] = []
    with tempfile.TemporaryDirectory(prefix="loomlog-") as folder:
        for name, file in marked.files.items():
            Path(folder, name).write_text(file.text, "utf-8", "replace")
        for processor in named or processors.candidates(target):
            if failures and failures[-1].processor == target and not failures[-1].lacks_instruction:
                break
            for printed, errors in assembler.attempts(program, processor, marked.main, limits, flags, folder):
                if errors and errors[0].message.startswith(_TOO_DEEP):
                    place = _place(errors[0], marked)
                    raise LoomlogError("limit", "macros are nested more than 20 deep", place, help=_RUNAWAY)
                if printed.exceeded:
                    message = f"expanding {source.name} takes more than {printed.exceeded}"
                    raise LoomlogError("limit", message, _last_place(printed.output, marked), help=_RUNAWAY)
                if not errors:
                    listing = parse_derived(source, list(_lines(printed.output, marked, source)), is_expanded=True)
                    listing.processor = processor
                    return Expanded(listing, None if named else _objection(failures, processor, marked))
                failures.append(Failure(processor, errors, len(MARK.findall(printed.output))))
    asked = [failure for failure in failures if failure.processor == target]
    best = min(asked or failures, key=Failure.badness)
    is_guess = not (named or asked) and any(failure.errors[0] != best.errors[0] for failure in failures)
    raise _refusal(source, marked, best, is_guess=is_guess)


def _objection(failures: list[Failure], taken_by: str, marked: Marked) -> Label | None:
    if not failures or (preferred := failures[0].processor) == taken_by:
        return None
    errors = min((each for each in failures if each.processor == preferred), key=Failure.badness).errors
    error = next((each for each in errors if each.is_lacked_instruction), errors[0])
    return Label(_place(error, marked) or marked.places[0], f"for {preferred}: {error.message}")


def _lines(output: str, marked: Marked, source: Source) -> Iterator[Line]:
    place = Span(source, 0, 0)
    for text in output.split("\n"):
        if not (mark := MARK.match(text)):
            if text and not text.startswith("\t.amdgcn_target"):  # it only repeats the flags
                yield Line(_with_comment(text, place), place)
        elif mark["directive"]:
            yield Line(mark["directive"], place)
        elif int(mark["place"]) < len(marked.places):
            place = marked.places[int(mark["place"])]
    yield Line("", place)


def _with_comment(text: str, place: Span) -> str:
    """`llvm-mc` drops the comments that tell what was inlined where."""
    if not (described := _DESCRIBED.match(text)) or not (comment := _COMMENT.match(place.source.text, place.end)):
        return text
    return described[0] + comment[0]


def _last_place(output: str, marked: Marked) -> Span | None:
    """Where it had come to. What it had not printed yet is lost, so then the only suspect, if there is just one."""
    numbers = [int(mark["place"]) for mark in MARK.finditer(output[-(1 << 16) :]) if mark["place"]]
    if numbers and len(output) >= _MOST_ADDED_BYTES and numbers[-1] < len(marked.places):
        return marked.places[numbers[-1]]
    sources = [file.source for file in marked.files.values()]
    suspects = [Span(source, *found.span(1)) for source in sources for found in _REPEATS.finditer(source.text)]
    return suspects[0] if len(suspects) == 1 else None


def _place(error: assembler.Error, marked: Marked) -> Span | None:
    """The outermost that is in one of the user's files."""
    for place in reversed(error.places):
        if (file := marked.files.get(place.file)) and 0 < place.line <= len(file.offsets):
            text = file.source.text
            start = min(file.offsets[place.line - 1] + place.column - 1, len(text))
            rest = text[start : start + 1000].partition("\n")[0]
            return Span(file.source, start, start + len(rest.rstrip()))
    return None


def _refusal(source: Source, marked: Marked, failure: Failure, *, is_guess: bool) -> LoomlogError:
    first = failure.errors[0]
    place = _place(first, marked) or (marked.places[-1] if first.places and marked.places else None)  # at the end
    if first.message == NOT_FOUND:
        where = "beside this one" + f", and beside {source.name}" * bool(place and place.source is not source)
        return LoomlogError("file", NOT_FOUND, place, notes=[f"the file is looked for {where}"])
    notes = [f"once expanded, the line is `{first.text}`"] * bool(first.places[1:] and first.text)
    notes += [f"this is the first error of `{assembler.NAME}` in {source.name}, for {failure.processor}"]
    advice = "the file names no target, and no processor takes it: `--target` shows the errors for one" * is_guess
    if _UNDEFINED.search(first.message):
        advice = "if its build defines symbols with `-defsym`, give a file that `.set`s them and `.include`s this one"
    return LoomlogError("assembler", first.message, place, notes=notes, help=advice or None)
