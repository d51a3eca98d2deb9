"""Reading a table from a file."""

import csv
import os
from pathlib import Path

import pandas as pd

from ..errors import DataError


def read_table(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Read UTF-8 text with a header row, separated by commas, semicolons, tabs or bars."""
    file = Path(path).expanduser()
    try:
        with file.open(encoding="utf-8-sig", newline="") as text:
            first_line = text.readline()
        separator = max(",;\t|", key=lambda c: len(next(csv.reader([first_line], delimiter=c))))
        # Without a header, pandas neither renames a repeated name nor takes the first column for
        # row labels when the rows are longer, which would shift every column silently.
        top = pd.read_csv(file, sep=separator, header=None, nrows=2, dtype=str, na_filter=False)
        frame = pd.read_csv(file, sep=separator, low_memory=False)
    except OSError as error:
        raise DataError(f"Cannot read {file}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise DataError(f"{file} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    except (ValueError, csv.Error) as error:
        raise DataError(f"Cannot read {file} as a table: {str(error).strip()}.") from error
    names = [own or made_up for own, made_up in zip(top.iloc[0], frame.columns, strict=True)]
    return frame.set_axis(names, axis=1)
