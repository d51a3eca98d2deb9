"""A spreadsheet's cells, as the text that a CSV file of it would hold."""

import io
from typing import Any

from ..errors import DataError, choices, listing
from .grid import Grid, columns_of, find_header, is_filled


def read_sheet(contents: bytes, sheet: str | None, decimal: str) -> Grid:
    def text(cell: Any) -> str:
        if isinstance(cell, float):
            return repr(cell).removesuffix(".0").replace(".", decimal)
        return str(cell)

    rows = [list(map(text, row)) for row in _cells(contents, sheet)]
    place = find_header(rows)
    header, body = rows[place], rows[place + 1 :]
    return Grid(header, columns_of(body, len(header)), is_sheet=True)


def _cells(contents: bytes, sheet: str | None) -> list[list[Any]]:
    import python_calamine as calamine

    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(contents))
        if sheet is not None and sheet not in book.sheet_names:
            raise DataError(
                f"it has no sheet {sheet!r}. {choices(sheet, book.sheet_names, 'sheets')}"
            )
        shown = [
            about.name
            for about in book.sheets_metadata
            if about.visible == calamine.SheetVisibleEnum.Visible
            and about.typ == calamine.SheetTypeEnum.WorkSheet
        ]
        names = shown if sheet is None else [sheet]
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python()
            for name in names
        }
    except calamine.CalamineError as error:
        raise DataError(
            f"it is damaged, has a password, or is no workbook ({error}). Save it again as .xlsx "
            "or as CSV."
        ) from error

    # A sheet of notes has no two rows of several cells.
    tables = [name for name, rows in sheets.items() if _is_table(rows)]
    tables = tables or [name for name, rows in sheets.items() if rows]
    if len(tables) > 1:
        raise DataError(
            f"it has the sheets {listing(tables)}. Choose one, as in read_table(file, "
            f"sheet={tables[0]!r}) (--sheet)."
        )
    return sheets[tables[0]] if tables else []


def _is_table(rows: list[list[Any]]) -> bool:
    return sum(sum(is_filled(str(cell)) for cell in row) > 1 for row in rows[:100]) > 1
