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
            header = text.readline()
        separator = max(",;\t|", key=lambda mark: len(next(csv.reader([header], delimiter=mark))))
        return pd.read_csv(file, sep=separator, float_precision="round_trip", low_memory=False)
    except OSError as error:
        raise DataError(f"Cannot read {file}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise DataError(f"{file} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    except (ValueError, csv.Error) as error:
        raise DataError(f"Cannot read {file} as a table: {str(error).strip()}.") from error
