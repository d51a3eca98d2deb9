"""What a file left open about a column. It goes with the frame, and matters only if used."""

from collections.abc import Collection
from typing import Any, NamedTuple

import pandas as pd

from ..errors import DataError

KEY = "doubts"


class Doubt(NamedTuple):
    value: Any  # once no cell holds this, the user has settled the matter
    message: str
    only_as_factor: bool = False


def refuse_doubtful(frame: pd.DataFrame, factors: Collection[str]) -> None:
    noted = frame.attrs.get(KEY, {})
    for name in frame.columns.intersection(list(noted)):
        value, message, only_as_factor = noted[name]
        if (name in factors or not only_as_factor) and frame[name].isin([value]).any():
            raise DataError(f"{name!r} {message}")
