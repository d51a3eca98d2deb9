"""What a sheet holds besides its observations: empty rows and columns, row names and totals."""

import re

import numpy as np
import pandas as pd

from ..arrays import Flags
from ..errors import DataError

_SUMMARY = re.compile(r"(?:grand |sub-?)?(?:totals?|sum|mean|average|median|sd)\s*[:=]?", re.I)
_LAST_ROWS = 3


def tidied(frame: pd.DataFrame, is_blank: Flags) -> pd.DataFrame:
    """A column whose name is empty is dropped, becomes the rows' labels, or gets a name."""
    if is_blank.any():
        frame = frame[~is_blank].reset_index(drop=True).apply(_without_gaps)
    frame = frame.loc[:, [bool(name) or column.notna().any() for name, column in frame.items()]]
    _refuse_totals(frame)
    if frame.columns[0] == "" and _can_label_rows(labels := frame.iloc[:, 0]):
        frame = frame.iloc[:, 1:]
        if not any(np.array_equal(labels, frame.index + start) for start in (0, 1)):
            frame = frame.set_axis(pd.Index(labels.array))
    return frame.set_axis([name or f"Unnamed: {n}" for n, name in enumerate(frame)], axis=1)


def _without_gaps(column: pd.Series) -> pd.Series:
    """As it would have been read without the empty rows."""
    if column.hasnans:
        return column
    if column.dtype == "boolean":
        return column.astype(bool)
    is_whole = column.dtype == float and ((column % 1 == 0) & (column.abs() < 2**53)).all()
    return column.astype(np.int64) if is_whole else column


def _can_label_rows(column: pd.Series) -> bool:
    return column.dtype != float and not column.hasnans and column.is_unique


def _refuse_totals(frame: pd.DataFrame) -> None:
    if len(frame) < 5:
        return
    cure = "It would count as an observation. Remove it, or if it is one, move it higher up."
    for row in frame.tail(_LAST_ROWS).itertuples(index=False):
        place, word = next(((n, cell) for n, cell in enumerate(row) if pd.notna(cell)), (0, ""))
        if _SUMMARY.fullmatch(str(word)) and (frame.iloc[:, place] == word).sum() == 1:
            raise DataError(f"a row at its end is marked {word!r}. {cure}")
    numbers = [
        c.to_numpy() for _, c in frame.items() if c.dtype.kind in "if" and c.notna().iloc[-1]
    ]
    if sum(map(_ends_in_its_sum, numbers)) > len(numbers) / 2:
        raise DataError(f"its last row holds the sums of the rows above it. {cure}")


def _ends_in_its_sum(values: np.ndarray) -> bool:
    above = np.nan_to_num(values[:-1].astype(float), posinf=0, neginf=0)
    return (
        len(np.unique(above[:1000])) > 3
        and bool(np.isclose(above.sum(), values[-1], 1e-6, 0))
        and values[-1] != 0
    )
