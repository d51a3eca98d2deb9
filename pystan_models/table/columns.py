"""The columns that a model uses, copied into plain kinds: numbers, booleans, dates, labels."""

import os
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Flags, Floats
from ..errors import DataError, DataWarning, choices, counted, listing, warn
from .dates import as_text, is_dates, plain_dates
from .doubts import refuse_doubtful

_NUMBERS = ("floating", "mixed-integer-float", "decimal")
_DATES = ("datetime64", "datetime", "date", "period")


def as_frame(data: Any) -> Any:
    """A pandas or Polars frame from whatever the user gave as data."""
    if isinstance(data, str | os.PathLike):
        from .read import read_table  # a frame needs none of its libraries

        return read_table(data)
    if isinstance(data, pd.DataFrame) or hasattr(data, "get_column"):
        return data
    raise DataError(
        f"The data must be a pandas or Polars DataFrame, or a path, not {type(data).__name__}."
    )


def column_names(frame: Any) -> list[str]:
    return [str(name) for name in frame.columns]


def no_such_column(name: str, known: Sequence[str]) -> DataError:
    return DataError(f"The data have no column {name!r}. {choices(name, known, 'columns')}")


def refuse_header_among_rows(frame: Any, name: str) -> None:
    if isinstance(frame, pd.DataFrame) and frame.head(30).isin([name]).to_numpy().any():
        raise DataError(
            f"{name!r} is a value in the first rows, and no column: the columns are "
            f"{listing(column_names(frame))}. If a file's names are lower down, give their row, "
            "as in read_table(file, header=4) (--header 4)."
        )


def no_such_level(wanted: object, levels: Sequence[object], label: str) -> DataError:
    return DataError(f"{label!r} has no level {wanted!r}. {choices(wanted, levels, 'levels')}")


def select(frame: Any, names: Sequence[str], factors: Collection[str] = ()) -> pd.DataFrame:
    """The named columns under the frame's own row labels, missing values and all.

    `factors` are to be read as labels, whatever they hold.
    """
    known = column_names(frame)
    for name in names:
        if name not in known:
            raise no_such_column(name, known)
        if known.count(name) > 1:
            raise DataError(f"The data have several columns named {name!r}. Rename all but one.")
    if len(frame) == 0:
        raise DataError("The data have no rows.")
    if isinstance(frame, pd.DataFrame):
        chosen = frame.iloc[:, [known.index(name) for name in names]].set_axis(list(names), axis=1)
    else:
        columns = {name: _from_polars(frame.get_column(name)) for name in names}
        chosen = pd.DataFrame(columns, index=pd.RangeIndex(len(frame)))
    refuse_doubtful(chosen, factors)
    for name in set(factors) & set(names):
        if _with_kind(chosen[name])[1] in _DATES:
            dates = pd.Categorical(plain_dates(chosen[name]))
            chosen[name] = dates.rename_categories(as_text)
    return chosen


def _from_polars(column: Any) -> Any:
    # Not `to_pandas`, which would round large whole numbers to floats if one is missing.
    if type(column.dtype).__name__ == "Enum":
        return pd.Categorical(column.to_list(), categories=column.dtype.categories.to_list())
    return pd.array(column.to_list()) if column.null_count() else column.to_numpy()


def new_rows(
    frame: Any, names: Sequence[str], factors: Collection[str] = (), *, dropna: bool = False
) -> pd.DataFrame:
    """A plain copy of the named columns of rows to predict for."""
    chosen = select(frame, names, factors)
    complete = complete_rows(chosen, dropna=dropna, cure="edit the data")
    if not complete.all():
        count = counted(int((~complete).sum()), "row")
        warn(f"Left out {count} of newdata with missing values, as dropna=True asks.", DataWarning)
        chosen = chosen[complete]
    return plain_copy(chosen)


def beside_rows(name: str, values: Any, index: pd.Index) -> pd.Series:
    """An argument with a value for each row, as a plain column. A Series is matched by label."""
    if isinstance(values, pd.Series) and not values.index.equals(index):
        if not (values.index.is_unique and index.isin(values.index).all()):
            raise DataError(
                f"The labels of the Series in {name} do not match the rows'. To match them by "
                "position, pass its .to_numpy()."
            )
        values = values.reindex(index)
    if np.shape(values) != (len(index),):
        raise DataError(
            f"{name} must be a column's name, or have one value for each of {len(index):,} rows."
        )
    column = values.array if isinstance(values, pd.Series) else pd.Series(values).array
    return new_rows(pd.DataFrame({name: column}, index), [name])[name]


def weights_in(frame: pd.DataFrame, name: str | None) -> Floats:
    if name is None:
        return np.ones(len(frame))
    if frame[name].dtype == "category" or is_dates(frame[name]):
        raise DataError(f"The weights {name!r} must be numbers, not labels or dates.")
    weights = frame[name].to_numpy(dtype=float)
    if (weights < 0).any():
        raise DataError(
            f"Weights count how often each row occurred, but {name!r} is negative in "
            f"{name_rows(frame.index, weights < 0)}."
        )
    return weights


def complete_rows(
    frame: pd.DataFrame, *, dropna: bool, cure: str = "pass dropna=True (--dropna)"
) -> Flags:
    """Which rows have no missing value. Any that has one is an error, unless `dropna`."""
    missing = {name: _is_missing(column) for name, column in frame.items()}
    counts = ", ".join(f"{name!r}: {gaps.sum():,}" for name, gaps in missing.items() if gaps.any())
    if not counts:
        return np.ones(len(frame), dtype=bool)
    complete = ~np.any(list(missing.values()), axis=0)
    if not complete.any():
        raise DataError(f"No row is complete. Missing values per column: {counts}.")
    if not dropna:
        raise DataError(
            f"Missing values per column: {counts}. Fill them in, or {cure} "
            f"to leave out {counted(int((~complete).sum()), 'row')} of {len(frame):,}."
        )
    return complete


def present_labels(column: pd.Series) -> pd.Series:
    return column[~_is_missing(column)].astype("category")


def _is_missing(column: pd.Series) -> Flags:
    if pd.api.types.is_float_dtype(column.dtype):  # Arrow tells NaN from null; we do not
        return np.isnan(column.to_numpy(dtype=float, na_value=np.nan))
    column, kind = _with_kind(column)
    if kind not in ("string", "categorical"):
        return column.isna().to_numpy()
    blanks = [label for label in column.unique() if isinstance(label, str) and not label.strip()]
    return (column.isna() | column.isin(blanks) if blanks else column.isna()).to_numpy()


def _with_kind(column: pd.Series) -> tuple[pd.Series, str]:
    """The column in a form that pandas can look into, and what it finds there."""
    kind = pd.api.types.infer_dtype(column)
    if kind == "unknown-array":  # Arrow's dictionaries, for one
        column = column.astype(object)
        kind = pd.api.types.infer_dtype(column)
    return column, kind


def plain_copy(frame: pd.DataFrame) -> pd.DataFrame:
    """A copy of complete rows in which each column is float, integer, bool, date or categorical."""
    columns = {name: _plain_column(str(name), column) for name, column in frame.items()}
    return pd.DataFrame(columns, index=frame.index.copy(deep=True), copy=False)


def _plain_column(name: str, column: pd.Series) -> Any:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.remove_unused_categories().array.copy()
    column, kind = _with_kind(column)
    if kind == "string":
        return pd.Categorical(column)
    if kind == "boolean":
        return column.to_numpy(dtype=bool, copy=True)
    if kind == "integer" and max(-int(column.min()), int(column.max())) < 2**63:
        return column.to_numpy(dtype=np.int64, copy=True)
    if kind == "integer" or kind in _NUMBERS:
        values = column.to_numpy(dtype=float, copy=True)
        if np.isinf(values).any():
            raise DataError(
                f"Column {name!r} is infinite in {name_rows(column.index, np.isinf(values))}. "
                "Correct or remove those rows."
            )
        return values
    if kind in _DATES:
        return plain_dates(column)
    if kind in ("timedelta64", "timedelta", "time"):
        raise DataError(
            f"Column {name!r} holds durations or times of day. Turn it into a number in the unit "
            "that you want the slope in, such as hours, or into text to use as labels."
        )
    examples = {type(value): value for value in column.to_numpy()}.values()
    raise DataError(
        f"Column {name!r} must hold only numbers, only text or only booleans, but has values "
        f"such as {listing(examples, 4)}. Convert it to one of those."
    )


def name_rows(index: pd.Index, chosen: Flags) -> str:
    """'row 3' or 'rows 3, 7 and 12 more', by the data's own row labels."""
    return f"row{'s' if chosen.sum() > 1 else ''} {listing(index[chosen].tolist(), 5)}"
