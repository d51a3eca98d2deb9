"""From cells of text to columns of numbers, booleans, dates or labels."""

import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import listing
from . import doubts
from .dates import dates_in
from .doubts import Doubt
from .gaps import DASHES, NEVER_LABELS, NEVER_NUMBERS, PERHAPS_LABELS, code_in, is_gap, label_or_gap
from .grid import Grid
from .numerals import mark_for, plain_numbers, readings_of
from .settings import Settings
from .tidying import tidied

_PADDING = " \t\n\N{NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}\N{ZERO WIDTH SPACE}"


def interpret(grid: Grid, settings: Settings) -> pd.DataFrame:
    markers = settings.markers
    columns = [_Column.of(cells, markers or set()) for cells in grid.columns]
    evident = {mark for column in columns if len(column.readings) == 1 for mark in column.readings}
    convention = _Convention(
        grid,
        settings,
        evident - {""},
        {word for column in columns if column.readings for word in column.among(PERHAPS_LABELS)},
        is_literal=markers is not None and (not markers or "" in markers),
    )
    read = [convention.read(column, is_mixed=n in grid.mixed) for n, column in enumerate(columns)]
    frame = pd.DataFrame(dict(enumerate(values for values, _ in read)), copy=False)

    names = [unicodedata.normalize("NFC", name.strip(_PADDING)) for name in grid.names]
    is_blank = np.logical_and.reduce([column.is_blank() for column in columns])
    frame = tidied(frame.set_axis(names, axis=1), is_blank, keep_totals=settings.keep_totals)
    if noted := {name: list(doubt) for name, (_, doubt) in zip(names, read, strict=True) if doubt}:
        frame.attrs[doubts.KEY] = noted
    return frame


@dataclass(frozen=True)
class _Column:
    """Its distinct words, and each row's place among them. Varied numbers need no such table."""

    words: Any
    places: np.ndarray | None
    markers: set[str]

    @classmethod
    def of(cls, cells: Any, markers: set[str]) -> Self:
        head = cells[:1000]
        if not markers and plain_numbers(head) is not None and len(head.unique()) > 0.9 * len(head):
            column = cls(cells, None, markers)
            if column.readings:
                return column
        encoded = cells.cast(pa.large_string()).combine_chunks().dictionary_encode()
        words = pc.utf8_trim(encoded.dictionary, _PADDING)
        if not pc.all(pc.string_is_ascii(words), min_count=0).as_py():
            words = pa.array([unicodedata.normalize("NFC", word) for word in words.to_pylist()])
        return cls(words, encoded.indices.to_numpy(), markers)

    @cached_property
    def values(self) -> Any:
        """The words, where any that cannot be a number, a date or a boolean is missing."""
        return self.words if self.places is None else self.without(NEVER_NUMBERS)

    @cached_property
    def readings(self) -> dict[str, Any]:
        is_empty = self.values.null_count == len(self.values)
        are_labels = is_empty and len(self.words) > 1 and self.among(DASHES | PERHAPS_LABELS)
        return {} if are_labels else readings_of(self.values)

    def without(self, spellings: Collection[str]) -> Any:
        is_missing = self._is_in({*spellings, *self.markers})
        return pc.if_else(is_missing, pa.scalar(None, self.words.type), self.words)

    def among(self, spellings: Collection[str]) -> list[str]:
        return [] if self.places is None else self.words.filter(self._is_in(spellings)).to_pylist()

    def is_blank(self) -> np.ndarray:
        """A row of dashes is a rule, or says that the columns have no units."""
        if self.places is None:
            return np.zeros(len(self.words), dtype=bool)
        return np.asarray(self._is_in({"", *DASHES}))[self.places]

    def by_row(self, values: pd.Series) -> Any:
        return values.array if self.places is None else values.array.take(self.places)

    def _is_in(self, spellings: Collection[str]) -> Any:
        return pc.is_in(self.words, pa.array(spellings, self.words.type))


@dataclass(frozen=True)
class _Convention:
    """How the file as a whole writes numbers and gaps, which settles most columns."""

    grid: Grid
    settings: Settings
    evident_marks: set[str]
    gaps_in_numbers: set[str]
    is_literal: bool  # the user has said that NA, -999 and their like mean what they say

    def read(self, column: _Column, *, is_mixed: bool) -> tuple[Any, Doubt | None]:
        if possible := column.readings:
            mark = "" if "" in possible else self._mark(column, is_mixed=is_mixed)
            if mark is None:
                return column.by_row(_text(column.values)), _which_mark(column.values)
            if mark in possible:
                numbers = column.by_row(possible[mark].to_pandas()).to_numpy()
                numbers = _without_codes(numbers, column.markers)
                code = None if self.is_literal else code_in(numbers)
                return numbers, code or _merged(column, possible[mark])
        words = _text(column.values)
        truths = words.str.lower()
        if words.notna().any() and truths.dropna().isin(["true", "false"]).all():
            flags = truths == "true"
            flags = flags.astype("boolean").mask(words.isna()) if words.hasnans else flags
            return column.by_row(flags), None
        if (
            words.notna().any()
            and (dates := dates_in(words, self.settings.date_format)) is not None
        ):
            return column.by_row(dates), None
        return self._labels(column, words.dropna())

    def _mark(self, column: _Column, *, is_mixed: bool) -> str | None:
        if self.settings.decimal or is_mixed:
            return self.settings.decimal
        mark = mark_for(column.values, column.readings, self.evident_marks, self.grid.separator)
        # Commas in a sheet's text say nothing of its true numbers, such as 1.125.
        return None if self.grid.is_sheet and mark == "," and "." in column.readings else mark

    def _labels(self, column: _Column, others: pd.Series) -> tuple[Any, Doubt | None]:
        verdicts = {
            word: is_gap(word, others, self.gaps_in_numbers, self.grid)
            for word in column.among(PERHAPS_LABELS - column.markers)
            if not self.is_literal
        }
        gaps = {*NEVER_LABELS, *(word for word, verdict in verdicts.items() if verdict)}
        doubted = (label_or_gap(word) for word, verdict in verdicts.items() if verdict is None)
        return column.by_row(_text(column.without(gaps))), next(doubted, None)


def _text(words: Any) -> pd.Series:
    return pd.Series(words, dtype="str")


def _without_codes(numbers: np.ndarray, markers: set[str]) -> np.ndarray:
    """-999 marks -999.0 too."""
    if not markers:
        return numbers
    is_code = np.isin(numbers, pd.to_numeric(list(markers), errors="coerce"))
    return np.where(is_code, np.nan, numbers) if is_code.any() else numbers


def _which_mark(words: Any) -> Doubt:
    marked = (words.filter(pc.match_substring_regex(words, p)) for p in (r"[.,]\d{3}$", "[.,]"))
    example = next(filter(len, marked))[0].as_py()
    return Doubt(
        example,
        f"has {example!r}, and the file does not show whether that mark is a decimal one. Give "
        "the decimal mark, as in read_table(file, decimal=',') (--decimal ,).",
    )


def _merged(column: _Column, numbers: Any) -> Doubt | None:
    """1.1 and 1.10 are two versions, but one number."""
    values = numbers.to_pandas()
    ordered = np.sort(values.to_numpy())
    if (ordered[1:] != ordered[:-1]).all():
        return None
    words = _text(column.values)[values.duplicated(keep=False) & values.notna()].drop_duplicates()
    values = values[words.index]
    for value in values[values.duplicated()].tolist():
        return Doubt(
            value,
            f"has the labels {listing(words[values == value], 5)}, which are the same number. "
            "Spell them alike if they are one level, or put a letter before them to keep them "
            "apart.",
            only_as_factor=True,
        )
    return None
