"""Reading a table from a file."""

import csv
import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd

from ..errors import DataError, listing

# pandas' list without "None", which is a usual name for a control group.
_MISSING = (
    "", "NA", "N/A", "n/a", "#NA", "#N/A", "#N/A N/A", "<NA>", "NULL", "null",
    "NaN", "nan", "-NaN", "-nan", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN",
)  # fmt: skip


def read_table(path: str | os.PathLike[str], *, factors: Collection[str] = ()) -> pd.DataFrame:
    """Read UTF-8 text with a header row, separated by commas, semicolons, tabs or bars.

    A column named in `factors` is refused if reading it as numbers would merge two labels.
    """
    file = Path(path).expanduser()
    try:
        with file.open(encoding="utf-8-sig", newline="") as text:
            first_line = text.readline()
        separator = max(",;\t|", key=lambda c: len(next(csv.reader([first_line], delimiter=c))))
        # Without a header, pandas neither renames a repeated name nor takes the first column for
        # row labels when the rows are longer, which would shift every column silently.
        top = pd.read_csv(file, sep=separator, header=None, nrows=2, dtype=str, na_filter=False)
        how: dict[str, Any] = {"sep": separator, "na_values": _MISSING, "keep_default_na": False}
        frame = pd.read_csv(file, low_memory=False, **how)
        if coded := [name for name in frame.select_dtypes("number") if name in factors]:
            _refuse_merged_labels(frame, pd.read_csv(file, usecols=coded, dtype=str, **how))
    except OSError as error:
        raise DataError(f"Cannot read {file}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise DataError(f"{file} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    except (ValueError, csv.Error) as error:
        raise DataError(f"Cannot read {file} as a table: {str(error).strip()}.") from error
    names = [own or made_up for own, made_up in zip(top.iloc[0], frame.columns, strict=True)]
    return frame.set_axis(names, axis=1)


def _refuse_merged_labels(numbers: pd.DataFrame, texts: pd.DataFrame) -> None:
    for name in texts:
        labels = texts[name].dropna().str.strip().drop_duplicates()
        values = numbers[name][labels.index]
        if repeated := values[values.duplicated()].tolist():
            raise DataError(
                f"{name!r} has the labels {listing(labels[values == repeated[0]], 5)}, which are "
                "the same number. Spell them alike if they are one level, or put a letter before "
                "them to keep them apart."
            )
