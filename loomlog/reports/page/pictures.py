"""Lays out the lanes of each access as the rules place them: in LDS banks, or in cache lines."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby, zip_longest
from typing import Any, NamedTuple

from loomlog.backend.analysis import Conclusions

_WORD_BYTES = 4


class Piece(NamedTuple):
    """The `lanes` want the banks or bytes from `first` up to `end`. Its `address` counts from the access's base."""

    first: int
    end: int
    address: int
    lanes: tuple[int, ...]


Row = tuple[Piece, ...]  # one cycle of LDS, or one cache line


class Part(NamedTuple):
    """The cycles of one group of lanes for one `element` of the instruction, or one cache line."""

    element: int
    rows: tuple[Row, ...]


class Picture(NamedTuple):
    """Accesses that differ only in their base have the same one."""

    unit: str  # "bank" or "byte"
    width: int
    parts: tuple[Part, ...]


class Placed(NamedTuple):
    wave: int
    base: int
    picture: Picture


def pictures_in(concluded: Conclusions) -> dict[Any, Placed]:
    """By instruction."""
    words, spans = _by_op(concluded["lane_word"]), _by_op(concluded["lane_bytes"])
    return {
        op: Placed(wave, *(_in_banks(words[op], width) if op in words else _in_lines(spans[op], width)))
        for op, wave, width in concluded["picture"]
    }


def _by_op(rows: Iterable[tuple[Any, ...]]) -> dict[Any, list[tuple[int, ...]]]:
    return {op: [row[1:] for row in group] for op, group in groupby(rows, lambda row: row[0])}


def _in_banks(rows: Sequence[tuple[int, ...]], banks: int) -> tuple[int, Picture]:
    """The words of one bank are stacked, so a group of lanes has as many rows as it takes cycles."""
    base = min(word - bank for _, _, bank, word, _ in rows)
    groups: dict[tuple[int, int], dict[int, dict[int, list[int]]]] = defaultdict(lambda: defaultdict(dict))
    for offset, group, bank, word, lane in rows:
        groups[offset, group][bank].setdefault(word - base, []).append(lane)
    offsets = sorted({offset for offset, _ in groups})
    parts = (Part(offsets.index(offset), _stacked(group)) for (offset, _), group in groups.items())
    return base * _WORD_BYTES, Picture("bank", banks, tuple(parts))


def _stacked(banks: Mapping[int, Mapping[int, Sequence[int]]]) -> tuple[Row, ...]:
    stacks = (
        [Piece(bank, bank + 1, word * _WORD_BYTES, tuple(lanes)) for word, lanes in words.items()]
        for bank, words in banks.items()
    )
    return tuple(_joined(filter(None, cycle)) for cycle in zip_longest(*stacks))


def _joined(pieces: Iterable[Piece]) -> Row:
    """The words of a wide element become one piece."""
    row: list[Piece] = []
    for piece in pieces:
        if row and (row[-1].end, row[-1].lanes) == (piece.first, piece.lanes):
            row[-1] = row[-1]._replace(end=piece.end)
        else:
            row.append(piece)
    return tuple(row)


def _in_lines(rows: Sequence[tuple[int, ...]], size: int) -> tuple[int, Picture]:
    base = rows[0][0]
    lines: dict[int, dict[tuple[int, int], list[int]]] = defaultdict(dict)
    for start, first, end, lane in rows:
        lines[start - base].setdefault((first, end), []).append(lane)
    parts = (
        Part(0, (tuple(Piece(first, end, start + first, tuple(lanes)) for (first, end), lanes in line.items()),))
        for start, line in lines.items()
    )
    return base, Picture("byte", size, tuple(parts))
