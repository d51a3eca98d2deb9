"""Rows of totals and means, which would count as observations and can reverse a slope."""

import re

import numpy as np
import pandas as pd

from ..arrays import Flags, Floats
from ..errors import DataError

_WORDS = "(?:sub-?)?totals?|totale|totaal|sum|summe|suma|somme|gesamt|overall|mean|average|avg"
_WORDS += "|mittelwert|moyenne|median"
_MENTION = rf"(?i)\b(?:{_WORDS})\b"
_WHOLE_LABEL = re.compile(rf"(?i)(?:grand )?(?:{_WORDS})\s*(?:[:=]|\((?:sd|n ?= ?\d+)\))?")
_LAST_ROWS, _FEWEST_ROWS = 10, 5
_FEWEST_ADDED = 4  # without a label to go by: 1, 2, 3 is no total


def refuse_totals(frame: pd.DataFrame) -> None:
    if len(frame) < _FEWEST_ROWS:
        return
    texts = [column for _, column in frame.items() if column.dtype == "str"]
    numbers = [c.to_numpy(dtype=float) for _, c in frame.items() if c.dtype.kind in "if"]
    is_marked = np.zeros(len(frame), dtype=bool)
    for column in texts:
        is_marked |= _rare(column, column.str.contains(_MENTION).to_numpy(dtype=bool))
    found = _by_value(numbers, is_marked) | _by_label(frame, is_marked)
    if found.any():
        row = frame.iloc[int(found.argmax())].dropna().tolist()
        raise DataError(
            f"the row that starts {', '.join(map(str, row[:4]))} holds totals or means, and would "
            "count as an observation. Remove it, and any like it. If it is an observation, give "
            "read_table's keep_totals=True (--keep-totals)."
        )


def _rare(column: pd.Series, chosen: Flags) -> Flags:
    """A rating called Average is in many rows."""
    counts = column[chosen].map(column[chosen].value_counts())
    chosen = chosen.copy()
    chosen[chosen] = (counts <= max(1, len(column) // 4)).to_numpy()
    return chosen


def _by_label(frame: pd.DataFrame, is_marked: Flags) -> Flags:
    """Near the end a label of its own is enough, since the numbers may be weighted or rounded."""
    found = np.zeros(len(frame), dtype=bool)
    for place in np.flatnonzero(is_marked[-_LAST_ROWS:]) + max(len(frame) - _LAST_ROWS, 0):
        row = frame.iloc[place]
        first = int(row.notna().argmax())
        is_alone = (frame.iloc[:, first] == row.iloc[first]).sum() == 1
        found[place] = is_alone and bool(_WHOLE_LABEL.fullmatch(str(row.iloc[first])))
    return found


def _by_value(columns: list[Floats], is_marked: Flags) -> Flags:
    """Most of a row's numbers sum up those above or below it, as a first subtotal's do too."""
    n_rows = len(is_marked)
    filled, sums, means = np.zeros((3, n_rows), dtype=np.int32)
    for values in columns:
        filled += np.isfinite(values)
        sums += _sums_up(values, is_marked) | _sums_up(values[::-1], is_marked[::-1])[::-1]
        means[-_LAST_ROWS:] += _averages(values)
    matches = sums + means
    return (matches > filled / 2) & (is_marked | (matches > 1)) | (is_marked & (sums > 0))


def _sums_up(values: Floats, is_marked: Flags) -> Flags:
    known = np.where(np.isfinite(values), values, 0)
    with np.errstate(over="ignore", invalid="ignore"):
        above = np.cumsum(known) - known
        is_near = (np.abs(above - known) <= 1e-3 * np.abs(known)) & (known != 0)
    found = np.zeros(len(values), dtype=bool)
    for place in np.flatnonzero(is_near)[:100]:
        added = known[:place][known[:place] != 0][:1000]
        is_exact = abs(above[place] - known[place]) <= 1e-6 * abs(known[place])
        is_plain = is_exact and len(np.unique(added)) >= _FEWEST_ADDED
        counts_rows = added.tolist() == [1, 2]
        found[place] = len(added) > 1 and not counts_rows if is_marked[place] else is_plain
    return found


def _averages(values: Floats) -> Flags:
    """Among the last rows. A whole number, such as a design's centre point, would be chance."""
    is_known = np.isfinite(values)
    with np.errstate(all="ignore"):
        means = np.cumsum(np.where(is_known, values, 0)) / np.cumsum(is_known)
        last = values[-_LAST_ROWS:]
        is_mean = np.abs(np.append(np.nan, means[:-1])[-_LAST_ROWS:] - last) <= 1e-9 * np.abs(last)
        return is_mean & (last % 0.25 != 0) & (np.append(np.nan, values[:-1])[-_LAST_ROWS:] != last)
