"""What a sheet holds besides its observations: empty rows and columns, row names and totals."""

import numpy as np
import pandas as pd

from ..arrays import Flags
from .totals import refuse_totals


def tidied(frame: pd.DataFrame, is_blank: Flags, *, keep_totals: bool) -> pd.DataFrame:
    """A column whose name is empty is dropped, becomes the rows' labels, or gets a name."""
    if is_blank.any():
        frame = frame[~is_blank].reset_index(drop=True).apply(_without_gaps)
    frame = frame.loc[:, [bool(name) or column.notna().any() for name, column in frame.items()]]
    if not keep_totals:
        refuse_totals(frame)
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
