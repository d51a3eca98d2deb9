"""Text with a separator between its cells."""

import csv
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import pyarrow as pa
from pyarrow import csv as arrow_csv

from ..errors import ArgumentError, DataError, counted
from .grid import ROWS_LOOKED_AT, Grid, columns_of, find_header, is_filled, named_header
from .settings import Settings

# A guess among all code pages is wrong more often than right on a table's few accents.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_ANOTHER_SCRIPT = re.compile(r"[^\x00-\x7f\s]{4,}")
_LINE = re.compile(r"[^\n]*\n")


def read_delimited(contents: bytes, settings: Settings) -> Grid:
    text = _decoded(contents, settings.encoding).replace("\r\n", "\n").replace("\r", "\n")
    text = text.replace("\0", " ").rstrip("\n\x1a") + "\n"  # old exports pad and end with those
    if settings.header is not None:  # what is above may not even be readable
        n_above = settings.header - 1
        text = "\n" * n_above + "".join(text.split("\n", n_above)[n_above:])
    separator = settings.separator or _separator(text.lstrip("\n"))
    rows = _Rows(text, separator)
    top = [(row, rows.line) for row in islice(filter(None, rows), ROWS_LOOKED_AT)]
    cells, lines = [row for row, _ in top], [line for _, line in top]
    place = (
        find_header(cells)
        if settings.header is None
        else named_header(settings.header, lines, cells)
    )
    header, line = top[place]

    body = [row for row in cells[place + 1 :] if any(map(is_filled, row))]
    if body and len(body[0]) == len(header) + 1:
        names = [row[0] for row in body]
        if not is_filled(body[0][-1]):
            header = [*header, ""]
        elif f'\n"{names[0]}"' in text or (
            separator in " \t" and len(header) > 1 and _are_row_names(names)
        ):
            header = ["", *header]
    grid = Grid(header, [], separator=separator, text=text)
    columns = _plain_columns(text, separator, line, len(header)) or columns_of(
        _Rows(text, separator).below(line, len(header)), len(header)
    )
    return replace(grid, columns=columns)


def _are_row_names(words: list[str]) -> bool:
    """Unquoted, they must count the rows or be distinct words. Or a value may hold a space."""
    counts = ([str(start + n) for n in range(len(words))] for start in (0, 1))
    are_words = not any(word.lstrip("-")[:1].isdigit() for word in words)
    return words in counts or (are_words and len(set(words)) == len(words))


def _decoded(contents: bytes, encoding: str | None) -> str:
    import chardet

    cure = "Save it as 'CSV UTF-8', or name its encoding with read_table's encoding (--encoding)."
    found = (
        encoding
        or chardet.detect(contents, include_encodings=_ENCODINGS, max_bytes=len(contents) + 1)[
            "encoding"
        ]
    )
    if found is None:
        raise DataError(f"it is not text, an Excel workbook or Parquet. {cure}")
    try:
        text = contents.decode(found)
    except (LookupError, TypeError):
        raise ArgumentError(f"There is no encoding {encoding!r}. An example is 'cp1250'.") from None
    except UnicodeError:
        raise DataError(f"it is not in {found}. {cure}") from None
    if found == "Windows-1252" and not encoding and (garbled := _ANOTHER_SCRIPT.search(text)):
        raise DataError(f"it is not Unicode, and in {found} it has {garbled[0][:20]!r}. {cure}")
    return text.lstrip("\N{BYTE ORDER MARK}")


def _separator(text: str) -> str:
    import clevercsv

    lines = [found[0] for found in islice(_LINE.finditer(text), 60) if found[0].strip()]
    # Under a header of one word, spaces are part of the labels.
    has_spaces = bool(lines) and re.search(r'[ "]', lines[0].strip()) is not None
    sample = re.sub(r" ?([,;\t|]) ?", r"\1", re.sub(" +", " ", "".join(lines)[:100_000]))
    dialect = clevercsv.Detector().detect(sample, list(",;\t|" + " " * has_spaces))
    return (dialect and dialect.delimiter) or ","


class _Rows:
    """The standard library's reader, which takes padding and can say where a row goes wrong."""

    def __init__(self, text: str, separator: str) -> None:
        lines = (found[0] for found in _LINE.finditer(text))
        if separator == " ":
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        else:  # which strict reading would refuse after a quote
            padding = re.compile(rf'(?<=") +(?=[{re.escape(separator)}\n])')
            lines = (padding.sub("", line) if '" ' in line else line for line in lines)
        self._reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        self._separator = separator

    @property
    def line(self) -> int:
        return self._reader.line_num

    def __iter__(self) -> Iterator[list[str]]:
        last = self.line
        try:
            for row in self._reader:
                last = self.line
                yield row
        except csv.Error as error:
            raise DataError(
                f"a quotation mark in line {last + 1:,} is not closed at the end of its cell "
                f"({error}). Close it, or remove it."
            ) from None

    def below(self, header_line: int, width: int) -> Iterator[list[str]]:
        for row in self:
            if self.line <= header_line:
                continue
            if len(row) >= width and not any(map(is_filled, row[width:])):
                yield row[:width]
            elif any(map(is_filled, row)):  # its values could be under the wrong names
                raise DataError(
                    f"line {self.line:,} has {counted(len(row), 'cell')} where the header has "
                    f"{width:,}: {self._separator.join(row)[:80]!r}. Remove a note, fill in a gap, "
                    f"or quote a value that holds {self._separator!r}. If that is not the "
                    "separator, give read_table's separator (--separator)."
                )


def _plain_columns(text: str, separator: str, header_line: int, width: int) -> list[Any]:
    """Several times faster, where each line is one full row with no padding. Otherwise empty."""
    if separator == " " or not separator.isascii() or f"{separator} " in text:
        return []
    names = list(map(str, range(width)))
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(text.encode()),
            arrow_csv.ReadOptions(skip_rows=header_line, column_names=names),
            arrow_csv.ParseOptions(delimiter=separator),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return []
    return table.columns if len(table) == text.count("\n") - header_line else []
