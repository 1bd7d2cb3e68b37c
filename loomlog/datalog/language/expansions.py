"""What the preprocessor made of a text, kept for as long as every file that it looked for is as it was."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from loomlog.datalog.machine import cache, library
from loomlog.diagnostics import LoomlogError, Source, Span
from loomlog.files import is_present, read_source


class Expansion(NamedTuple):
    pieces: list[Source]  # one for each stretch of text that comes from one file
    lookups: list[tuple[str, Source | None]]  # each path that was tried, in order, and what was there
    outputs: dict[bytes, str]  # of each run of lines, by a checksum of it and the macros before it
    is_dated: bool  # by `__DATE__` or `__TIME__`


def is_includable(path: str) -> bool:
    return is_present(path) and not os.path.isdir(path)  # noqa: PTH112, which can raise


def included(path: str, mentioned_at: Span | None = None) -> Source:
    """Of an absolute path. A file in the working folder is named from there."""
    return read_source(Path(path.removeprefix(os.path.join(os.getcwd(), ""))), mentioned_at)  # noqa: PTH109, PTH118


def expanded(source: Source, folders: Sequence[Path], macros: Sequence[str]) -> list[Source]:
    return _expansion(source, folders, macros, {}).pieces


def expanded_cached(source: Source, folders: Sequence[Path], macros: Sequence[str]) -> list[Source]:
    """A program has one entry, which each edit replaces."""
    key = "expansion", str(Path.cwd()), source.name, [*map(str, folders)], [*macros]
    earlier: dict[bytes, str] = {}
    if entry := library.found(key):
        main, lookups, pieces, earlier = entry
        # In order, so that no file is read, and so noted as an input, that the program no longer includes.
        if main == _checksum(source) and all(_is_unchanged(*lookup) for lookup in lookups):
            return [Source(*piece) for piece in pieces]
    made = _expansion(source, folders, macros, earlier)
    if not made.is_dated:
        lookups = [(path, found and _checksum(found)) for path, found in made.lookups]
        pieces = [(each.name, each.text) for each in made.pieces]
        library.keep(key, (_checksum(source), lookups, pieces, made.outputs))
    return made.pieces


def _expansion(source: Source, folders: Sequence[Path], macros: Sequence[str], earlier: dict[bytes, str]) -> Expansion:
    from loomlog.datalog.language.preprocessor import preprocess

    return preprocess(source, folders, macros, earlier)


def _checksum(source: Source) -> bytes:
    return cache.checksum(source.text.encode(errors="surrogatepass"))


def _is_unchanged(path: str, checksum: bytes | None) -> bool:
    if checksum is None:
        return not is_includable(path)
    try:
        return Path(path).is_file() and _checksum(included(path)) == checksum  # a pipe can be read only once
    except (LoomlogError, OSError):  # the preprocessor meets it too, and knows the place
        return False
