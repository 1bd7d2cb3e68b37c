"""Reading text as people save it, and writing files so that nothing else is lost."""

from typing import NoReturn

from loomlog.diagnostics import LoomlogError
from loomlog.files.clashes import Clash, guarded, note_input, note_output, note_outputs, permit_rewriting
from loomlog.files.descriptors import STANDARD_STREAM, OutputError, WholeWriter, is_standard_output
from loomlog.files.reading import (
    BITCODE,
    MOST_BYTES,
    decoded,
    is_present,
    read_bytes,
    read_regular_file,
    read_side_file,
    read_source,
    shown_name,
)
from loomlog.files.writing import (
    announce_output,
    csv_text,
    draft_name,
    escaped,
    write_files,
    write_output,
    write_outputs,
)

__all__ = [
    "BITCODE",
    "MOST_BYTES",
    "STANDARD_STREAM",
    "Clash",
    "OutputError",
    "WholeWriter",
    "announce_output",
    "csv_text",
    "decoded",
    "draft_name",
    "escaped",
    "guarded",
    "is_present",
    "is_standard_output",
    "note_input",
    "note_output",
    "note_outputs",
    "permit_rewriting",
    "read_bytes",
    "read_regular_file",
    "read_side_file",
    "read_source",
    "refuse_unreadable",
    "shown_name",
    "system_failure",
    "write_files",
    "write_output",
    "write_outputs",
]


def system_failure(error: OSError) -> LoomlogError:
    cause = error.strerror or error
    if isinstance(error, OutputError):
        return LoomlogError("file", f"cannot write the output: {cause}")
    if error.filename:
        return LoomlogError("file", f"cannot use {error.filename}: {cause}")
    return LoomlogError("system", f"the operating system refused: {cause}")


def refuse_unreadable(error: OSError) -> NoReturn:
    """For `os.walk`, which would leave that folder out in silence."""
    raise system_failure(error)
