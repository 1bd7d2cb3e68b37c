"""Saves parsing the programs that are read again and again: a syntax tree is put off until it is used, or loaded."""

import io
import pickle
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from loomlog.datalog.language.lexer import Lexer, tokens_in
from loomlog.datalog.machine import library
from loomlog.datalog.syntax import Program
from loomlog.diagnostics import Source, Span


class _Unparsed(Program):
    segments: Sequence[Span]

    def __getattr__(self, name: str) -> Any:
        if name not in (field.name for field in fields(Program)):
            raise AttributeError(name)
        vars(self).update(vars(_parsed(self.segments, self.sources, is_whole=True)))
        return vars(self)[name]


def parse_lazily(source: Source, include_folders: Sequence[Path] = (), macros: Sequence[str] = ()) -> Program:
    """Its files are read now. They are parsed when anything but `sources` is first used, which may then raise.

    The texts of its `sources` identify it, since they include what the preprocessor gave.
    """
    lexer, program = Lexer(include_folders, macros, use_cache=True), _Unparsed.__new__(_Unparsed)
    program.segments, program.sources = lexer.segments(source), lexer.sources
    return program


def _parsed(segments: Sequence[Span], sources: list[Source], is_whole: bool) -> Program:
    from loomlog.datalog.parser import parse_tokens

    return parse_tokens(tokens_in(segments), sources, is_whole=is_whole)


def parse_segments_cached(segments: Sequence[Span], sources: list[Source]) -> Program:
    """The key has all the text and no file's name. The program's spans are in the given `sources`."""
    numbers = {source: number for number, source in enumerate(sources)}

    def parsed() -> bytes:
        from loomlog.datalog.language.strata import needs_of

        file, program = io.BytesIO(), _parsed(segments, [], is_whole=False)
        needs_of(program.rules)  # each rule then keeps its atoms, which every user of the program asks for
        _Writer(file, numbers).dump(program)
        return file.getvalue()

    places = [(numbers[source], start, end) for source, start, end in segments]
    entry = library.cached(("syntax", library.digest_of_texts(source.text for source in sources), places), parsed)
    program: Program = _Reader(io.BytesIO(entry), sources).load()
    program.sources = sources
    return program


class _Writer(library.Writer):
    def __init__(self, file: io.BytesIO, numbers: dict[Source, int]) -> None:
        super().__init__(file)
        self._numbers = numbers

    def persistent_id(self, value: object) -> int | None:
        return self._numbers[value] if isinstance(value, Source) else None


class _Reader(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, sources: Sequence[Source]) -> None:
        super().__init__(file)
        self._sources = sources

    def persistent_load(self, number: int) -> Source:
        return self._sources[number]
