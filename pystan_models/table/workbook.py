"""A spreadsheet's cells, as the text that a CSV file of it would hold."""

import io
import re
from typing import Any

from ..errors import DataError, choices, listing
from .grid import Grid, columns_of, find_header, is_filled, named_header
from .settings import Settings

_EITHER_MARK = re.compile(r"\s*-?[1-9]\d{0,2}[.,]\d{3}\s*")


def read_sheet(contents: bytes, settings: Settings) -> Grid:
    def text(cell: Any) -> str:
        if isinstance(cell, float):
            return repr(cell).removesuffix(".0").replace(".", settings.decimal or ".")
        return str(cell)

    cells, n_above, merged = _cells(contents, settings.sheet)
    rows = [list(map(text, row)) for row in cells]
    if settings.header is None:
        place = find_header(rows)
    else:
        place = named_header(settings.header, range(n_above + 1, n_above + 1 + len(rows)), rows)
    for first, last, column in merged:  # a label beside several rows is each one's
        if place < first < len(rows) and 0 <= column < len(rows[first]):
            for row in rows[first + 1 : last + 1]:
                row[column] = rows[first][column]

    def is_typed_as_text(column: int) -> bool:
        own = [row[column] for row in cells[place + 1 :] if row[column] != ""]
        words = [cell for cell in own if isinstance(cell, str)]
        has_numbers = any(isinstance(cell, int | float) for cell in own)
        return has_numbers and any(map(_EITHER_MARK.fullmatch, words))

    header = rows[place]
    mixed = frozenset(filter(is_typed_as_text, range(len(header))))
    return Grid(header, columns_of(rows[place + 1 :], len(header)), is_sheet=True, mixed=mixed)


def _cells(
    contents: bytes, name: str | None
) -> tuple[list[list[Any]], int, list[tuple[int, int, int]]]:
    """With the count of empty rows above, and each merged cell's first and last row and column."""
    import python_calamine as calamine

    has_merges = b"opendocument" not in contents[:200]  # calamine cannot list those of .ods
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(contents))
        if name is not None and name not in book.sheet_names:
            raise DataError(
                f"it has no sheet {name!r}. {choices(name, book.sheet_names, 'sheets')}"
            )
        shown = [
            about.name
            for about in book.sheets_metadata
            if about.visible == calamine.SheetVisibleEnum.Visible
            and about.typ == calamine.SheetTypeEnum.WorkSheet
        ]
        names = shown if name is None else [name]
        sheet = _choose([book.get_sheet_by_name(n, load_merged_cells=has_merges) for n in names])
        top, left = sheet.start or (0, 0)
        ranges = sheet.merged_cell_ranges if has_merges else []
        merged = [(first[0] - top, last[0] - top, first[1] - left) for first, last in ranges]
        return sheet.to_python(), top, merged
    except calamine.CalamineError as error:
        raise DataError(
            f"it is damaged, has a password, or is no workbook ({error}). Save it again as .xlsx "
            "or as CSV."
        ) from error


def _choose(sheets: list[Any]) -> Any:
    tables = list(filter(_is_table, sheets)) or [sheet for sheet in sheets if sheet.start]
    if not tables:
        raise DataError("it is empty.")
    if len(names := [sheet.name for sheet in tables]) > 1:
        raise DataError(
            f"it has the sheets {listing(names)}. Choose one, as in read_table(file, "
            f"sheet={names[0]!r}) (--sheet)."
        )
    return tables[0]


def _is_table(sheet: Any) -> bool:
    """A sheet of notes has no two rows of several cells."""
    rows = sheet.to_python(nrows=100)
    return sum(sum(is_filled(str(cell)) for cell in row) > 1 for row in rows) > 1
