"""Reading a table from a file, as people and spreadsheets save it."""

import gzip
import io
import sys
import zlib
from collections.abc import Collection
from typing import IO, Any

import pandas as pd

from .. import arguments
from ..atomic import PathLike, path_of
from ..errors import ArgumentError, DataError
from .cells import interpret
from .dates import check_format
from .delimited import read_delimited
from .settings import Settings
from .workbook import read_sheet

_LOWEST_HEADER = 100_000
_GZIP, _PARQUET, _WORKBOOKS = b"\x1f\x8b", b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_table(
    path: PathLike | IO[Any],
    *,
    sheet: str | None = None,
    header: int | None = None,
    missing: str | Collection[object] | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    keep_totals: bool = False,
) -> pd.DataFrame:
    """Read CSV, TSV, space-separated text, an Excel workbook or Parquet.

    A column that can be read in two ways is kept as it is written, and a model that uses it says
    which of these options would settle it.

    Args:
        path: a path, an open file, or "-" for standard input.
        sheet: of a workbook that has several tables.
        header: the row of names, counted from 1 as a spreadsheet or an editor shows it.
        missing: what marks a missing value in any column, such as ["NA", -999]. With [], or with
            "" in the list, NA and null are kept among labels, and -999 among numbers.
        decimal: "." or ",".
        date_format: such as "%d/%m/%y", for the columns that it fits.
        separator: one character. " " stands for any run of spaces and tabs.
        encoding: such as "cp1250", for text that is neither Unicode nor Windows-1252.
        keep_totals: take a row that looks like totals or means as an observation.
    """
    if decimal is not None:
        arguments.one_of("decimal", decimal, (".", ","))
    if separator is not None and not (
        isinstance(separator, str) and len(separator) == 1 and separator not in '"\r\n'
    ):
        raise ArgumentError(f"separator must be one character, such as ';', not {separator!r}.")
    if missing is not None and not pd.api.types.is_list_like(missing):
        missing = [missing]
    markers = None if missing is None else {str(marker).strip() for marker in missing}

    if header is not None:
        header = arguments.whole_number("header", header, 1, _LOWEST_HEADER)
    if date_format is not None:
        check_format(date_format)
    settings = Settings(
        sheet, header, markers, decimal, date_format, separator, encoding, bool(keep_totals)
    )

    name, contents = _contents(path)
    try:
        if contents.startswith(_PARQUET):
            return _read_parquet(contents, markers)
        if contents.startswith(_WORKBOOKS):
            grid = read_sheet(contents, settings)
        elif sheet is not None:
            raise DataError("it is text, which has no sheets. Leave sheet out.")
        else:
            grid = read_delimited(contents, settings)
        return interpret(grid, settings)
    except DataError as error:
        raise DataError(f"Cannot read {name} as a table: {error}") from None


def _contents(path: Any) -> tuple[str, bytes]:
    is_standard_input = isinstance(path, str) and path == "-"
    file = sys.stdin if is_standard_input else path
    name = "standard input" if is_standard_input else "the file"
    try:
        if hasattr(file, "read"):
            contents = getattr(file, "buffer", file).read()
        else:
            name = str(path_of(file))
            contents = path_of(file).read_bytes()
        if isinstance(contents, str):
            return name, contents.encode()
        return name, gzip.decompress(contents) if contents.startswith(_GZIP) else contents
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise DataError(f"Cannot read {name}: {reason}.") from error


def _read_parquet(contents: bytes, markers: set[str] | None) -> pd.DataFrame:
    if markers:
        raise DataError("Parquet marks its own missing values. Leave missing out.")
    try:
        return pd.read_parquet(io.BytesIO(contents))
    except (OSError, ValueError, TypeError, NotImplementedError) as error:
        raise DataError(f"it is damaged or cut short ({error}). Export it again.") from error
