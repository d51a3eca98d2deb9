"""Labels, arrays and indexes as JSON that keeps their types. Only the kinds listed here are built.

A JSON object with one of the tags below as its only key is such a value. Any other is a record.
"""

import datetime
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Packer:
    store: Callable[[np.ndarray], dict[str, str]]  # puts numbers in the file, and points to them

    def pack(self, value: Any) -> Any:
        if type(value) in (str, int, float, bool, type(None)):
            return value
        if isinstance(value, np.generic) and value.dtype.kind in "biufU":
            return value.item()
        if isinstance(value, list):
            return list(map(self.pack, value))
        return self._tagged(value) or str(value)  # which is how it reads in every name

    def _tagged(self, value: Any) -> dict[str, Any] | None:
        match value:
            case Mapping():
                return {"mapping": [self.pack(list(pair)) for pair in value.items()]}
            case tuple():
                return {"tuple": self.pack(list(value))}
            case bytes():
                return {"bytes": value.hex()}
            case Decimal():
                return {"decimal": str(value)}
            case datetime.datetime() | np.datetime64() if not pd.isna(value):
                return {"timestamp": pd.Timestamp(value).isoformat()}
            case datetime.date() if not pd.isna(value):
                return {"date": value.isoformat()}
            case datetime.timedelta():
                return {"timedelta": pd.Timedelta(value).isoformat()}
            case pd.Period():
                return {"period": [value.ordinal, value.freqstr]}
            case pd.Interval():
                return {"interval": self.pack([value.left, value.right, value.closed])}
            case np.ndarray() | pd.Index():
                return self._several(value)
        return None

    def _several(self, values: np.ndarray | pd.Index) -> dict[str, Any]:
        if isinstance(values, np.ndarray):
            if values.dtype.kind in "iuf":
                return self.store(values)
            if values.dtype.kind in "bMm":
                return viewed(self.store(values.view(f"i{values.itemsize}")), values.dtype)
            return {"objects": self.pack(values.tolist())}
        names = self.pack(list(values.names))
        if isinstance(values, pd.RangeIndex):
            return {"range": [values.start, values.stop, values.step, *names]}
        if isinstance(values, pd.MultiIndex):
            return {"multiindex": self.pack(list(map(values.get_level_values, range(len(names)))))}
        if isinstance(values, pd.DatetimeIndex) and values.tz:
            return {"zoned": [self.pack(values.tz_convert(None)), str(values.tz)]}
        return {"index": [self.pack(values.to_numpy()), *names]}


def viewed(stored: dict[str, str], dtype: Any) -> dict[str, Any]:
    """Booleans and times, which the file holds as integers."""
    return {"view": [stored, str(dtype)]}


def _objects(items: list[Any]) -> np.ndarray:
    return np.fromiter(items, dtype=object, count=len(items))


def _view(array: np.ndarray, dtype: str) -> np.ndarray:
    if np.dtype(dtype).kind not in "bMm":
        raise TypeError(f"numbers cannot be {dtype}")
    return array.view(dtype)


def _zoned(times: pd.DatetimeIndex, zone: str) -> pd.DatetimeIndex:
    try:
        return times.tz_localize("UTC").tz_convert(zone)
    except (KeyError, ValueError):  # a zone that this machine does not know
        return times.tz_localize("UTC")


_BUILDERS: dict[str, Callable[[Any], Any]] = {
    "mapping": dict,
    "tuple": tuple,
    "bytes": bytes.fromhex,
    "decimal": Decimal,
    "timestamp": pd.Timestamp,
    "date": datetime.date.fromisoformat,
    "timedelta": pd.Timedelta,
    "period": lambda parts: pd.Period(ordinal=parts[0], freq=parts[1]),
    "interval": lambda parts: pd.Interval(*parts),
    "objects": _objects,
    "view": lambda parts: _view(*parts),
    "range": lambda parts: pd.RangeIndex(range(*parts[:3]), name=parts[3]),
    "multiindex": pd.MultiIndex.from_arrays,
    "zoned": lambda parts: _zoned(*parts),
    "index": lambda parts: pd.Index(parts[0], name=parts[1], tupleize_cols=False).infer_objects(),
}


def unpack(packed: Any, array_at: Callable[[str], np.ndarray]) -> Any:
    builders = _BUILDERS | {"array": array_at}

    def build(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(build, value))
        if not isinstance(value, dict):
            return value
        parts = {key: build(part) for key, part in value.items()}
        tag = next(iter(parts), "")
        return builders[tag](parts[tag]) if len(parts) == 1 and tag in builders else parts

    return build(packed)
