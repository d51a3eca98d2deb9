"""A file's cells as text, and which row of them is the header."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import batched

import numpy as np
import pyarrow as pa

from ..errors import DataError

ROWS_LOOKED_AT = 200
_NUMBER = re.compile(r"\s*[-+]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?\s*")
_YEAR = re.compile(r"(?:1[89]|20)\d\d")


@dataclass(frozen=True)
class Grid:
    names: list[str]
    columns: list[pa.ChunkedArray]
    is_sheet: bool = False
    mixed: frozenset[int] = frozenset()  # columns with text such as 1,250 among true numbers
    separator: str = ","
    text: str = ""  # the file itself, which shows what was quoted


def is_filled(cell: str) -> bool:
    return bool(cell.strip())


def columns_of(rows: Iterable[Sequence[str]], width: int) -> list[pa.ChunkedArray]:
    chunks = [
        [pa.array(column, pa.string()) for column in zip(*some, strict=True)]
        for some in batched(rows, 1 + 100_000 // width)
    ]
    return [pa.chunked_array([c[place] for c in chunks], pa.string()) for place in range(width)]


def named_header(number: int, numbers: Sequence[int], rows: Sequence[Sequence[str]]) -> int:
    """The place of the row that has this number in the file."""
    if number not in numbers or not any(map(is_filled, rows[numbers.index(number)])):
        raise DataError(f"its row {number:,} is empty, so it cannot be the header. Count from 1.")
    return numbers.index(number)


def find_header(rows: Sequence[Sequence[str]]) -> int:
    """The first row that reaches across the table. A title does not."""
    places = [place for place, row in enumerate(rows[:ROWS_LOOKED_AT]) if any(map(is_filled, row))]
    if not places:
        raise DataError("it is empty.")
    filled = np.zeros((len(places), max(len(rows[place]) for place in places)), dtype=bool)
    for flags, place in zip(filled, places, strict=True):
        flags[: len(rows[place])] = list(map(is_filled, rows[place]))
    # Judged by the later rows, or a long title would count as the table.
    later = filled[len(filled) // 2 :]
    used = np.flatnonzero(later.mean(axis=0) >= 0.5)
    filled = filled[:, used] if len(used) else filled

    # A column of row names has no name, and R leaves out even the place for one.
    width, lengths = filled.shape[1], np.array([len(rows[place]) for place in places])
    is_short = (lengths == lengths[-1] - 1) & (filled.sum(axis=1) == lengths)
    is_full = filled[:, min(1, width - 1) :].all(axis=1)
    first = int(is_full.argmax()) if is_full.any() else int(filled.sum(axis=1).argmax())

    def has_numbers(row: int) -> bool:
        return any(map(_NUMBER.fullmatch, rows[places[row]]))

    for row in reversed(range(first)):  # the first full row may be data, under a header with gaps
        is_header = has_numbers(first) and filled[row].sum() > width / 2 and not has_numbers(row)
        is_next = places[row] + 1 == places[first]
        if is_header or (is_short[row] and is_next and (width > 2 or has_numbers(first))):
            return places[row]
    header = list(filter(is_filled, rows[places[first]]))
    if all(map(_NUMBER.fullmatch, header)) and not all(map(_YEAR.fullmatch, header)):
        raise DataError(
            f"it starts with the numbers {', '.join(header[:3])}, and has no header. Add a first "
            "row that names the columns."
        )
    return places[first]
