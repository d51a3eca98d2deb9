"""The data for a hand-written program, checked against its declarations."""

import json
import os
import re
import reprlib
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..errors import ArgumentError, DataError, choices, counted, listing, nearest
from ..spec.outcome import MAX_COUNT
from ..table.columns import as_frame, column_names, select
from .source import Declaration, Source

_WRONG_SIZE = re.compile(
    r"mismatch in [^\n]*variable name=([\w.]+);[^\n]*dims declared=\((.*?)\); dims found=\((.*?)\)"
    r"([^\n]*)"
)
_WHILE_READING = re.compile(r"Exception: (?:\w+_namespace::)?model_model: ([^\n]*)")


@dataclass(frozen=True)
class ProgramData:
    values: dict[str, Any]  # arrays of our own, or JSON for tuples and complex numbers
    labels: dict[str, pd.Index]  # of those that came from pandas
    is_simulated: bool

    @property
    def prior_only(self) -> bool:
        return bool(self.values.get("prior_only", 0))


def checked_data(source: Source, data: Any, *, prior_only: bool | None) -> ProgramData:
    """Sizes and bounds are expressions in Stan, which checks them itself as it starts."""
    given: dict[str, Any] = {"prior_only": 0}
    for part in data if isinstance(data, list | tuple) else [data]:
        given |= _as_mapping(part, source)
    if prior_only is not None:
        given["prior_only"] = int(bool(prior_only))
    if missing := [name for name in source.inputs if name not in given]:
        raise _missing(source, missing, given.keys() - source.inputs.keys() - {"prior_only"})
    is_simulated = "simulated" not in source.inputs and np.array_equal(given.get("simulated", 0), 1)
    checked = ProgramData(
        {name: _checked(source, name, it, given[name]) for name, it in source.inputs.items()},
        {
            n: given[n].index
            for n in source.inputs
            if isinstance(given[n], pd.Series | pd.DataFrame)
        },
        is_simulated or any(getattr(v, "attrs", {}).get("simulated") for v in given.values()),
    )
    refuse_misaligned(checked.labels)
    if np.any(given["prior_only"]):
        source.require_prior_switch()
    return checked


def refuse_misaligned(labels: Mapping[str, pd.Index]) -> None:
    """Stan goes by position, so the same labels in two orders would pair the wrong values."""
    for (name, one), (other, two) in combinations(labels.items(), 2):
        if (
            len(one) == len(two)
            and not one.equals(two)
            and one.isin(two).all()
            and two.isin(one).all()
        ):
            raise DataError(
                f"{name!r} and {other!r} have the same labels in different orders, and Stan pairs "
                "values by position. Put them in one order, or pass .to_numpy() if they are right."
            )


def checked_starts(source: Source, inits: Any, chains: int) -> list[dict[str, Any]] | None:
    if inits is None:
        return None
    each = list(inits) if isinstance(inits, list | tuple) else [inits] * chains
    if len(each) != chains or not all(isinstance(one, Mapping) for one in each):
        raise ArgumentError(f"inits must be a dict by parameter, or a list of {chains} of them.")
    for name in (name for one in each for name in one if name not in source.parameters):
        known = choices(name, source.parameters, "parameters")
        raise ArgumentError(f"inits names {name!r}, which is not a parameter. {known}")
    return [{n: _checked(source, n, source.parameters[n], one[n]) for n in one} for one in each]


def refusal_in(message: str, source: Source) -> DataError | None:
    """What Stan said, if it was about the data."""
    if found := _WRONG_SIZE.search(message):
        name, declared, given, place = found.groups()
        return DataError(
            f"{name!r} has size {given.replace(',', ' x ')}, but is declared with size "
            f"{declared.replace(',', ' x ')}{source.located(place)}. Correct it, or its size."
        )
    if found := _WHILE_READING.search(message):
        said = re.sub(r"\.0{6}\b", "", found[1])
        return DataError(f"The data do not suit the program: {source.located(said)}.")
    return None


def _as_mapping(data: Any, source: Source) -> Mapping[str, Any]:
    if data is None or isinstance(data, Mapping):
        return data or {}
    if isinstance(data, str | os.PathLike) and Path(data).suffix.lower() == ".json":
        return _read_json(Path(data).expanduser())
    if not (isinstance(data, str | os.PathLike) or hasattr(data, "columns")):
        raise DataError(
            "The data must be a dict, a DataFrame, the path of a JSON or CSV file, or a list of "
            f"those, not {type(data).__name__}."
        )
    frame = as_frame(data)
    used = {*source.inputs, "prior_only", "simulated"}  # of the others, a message needs the names
    columns = {n: select(frame, [n])[n] if n in used else None for n in column_names(frame)}
    return {"N": len(frame)} | columns


def _read_json(file: Path) -> dict[str, Any]:
    try:
        values = json.loads(file.read_bytes())  # unlike orjson, it takes Stan's NaN and Infinity
    except OSError as error:
        raise DataError(f"Cannot read {file}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise DataError(f"Cannot read {file} as JSON: {error}.") from error
    if not isinstance(values, dict):
        raise DataError(f'{file} must give values by name, as in {{"N": 2, "y": [0.5, 1.5]}}.')
    return values


def _missing(source: Source, missing: list[str], spare: set[str]) -> DataError:
    slips = [
        f" Is {match!r} meant to be {name!r}?"
        for name in missing
        if (match := nearest(name, spare))
    ]
    return DataError(
        f"{source.name} declares {listing(missing)}, which the data lack.{''.join(slips)} "
        f"It takes {listing((name for name in source.inputs if name != 'prior_only'), 60)}. "
        "Add a column or a value (--set) under each missing name."
    )


def _checked(source: Source, name: str, declared: Declaration, value: Any) -> Any:
    if declared.kind in ("tuple", "complex"):
        from stanio.json import process_value

        return json.dumps(process_value(value), default=repr).encode()
    array = _numbers(name, value)
    if array.ndim != declared.n_dims and not (declared.n_dims and array.ndim and not array.size):
        raise DataError(
            f"{source.name} declares {name!r} as {_shape_text(declared.n_dims)}, but it is "
            f"{_shape_text(array.ndim)}{f' of shape {array.shape}' * bool(array.ndim)}."
        )
    _refuse_missing(name, array, declared, is_expected=source.mentions("is_nan") > 0)
    if declared.kind == "real":
        return array
    if (bad := (array != array.round()) | (np.abs(array) > MAX_COUNT)).any():
        raise DataError(
            f"{source.name} declares {name!r} as int, which takes whole numbers up to "
            f"{MAX_COUNT:,}, but {_element(name, bad)} is {array[bad][0]:.15g}."
        )
    return array.astype(int)


def _numbers(name: str, value: Any) -> np.ndarray:
    try:
        if isinstance(value, pd.Series | pd.DataFrame):
            value = value.to_numpy(na_value=np.nan) if value.isna().to_numpy().any() else value
        if np.ma.is_masked(value):
            value = value.astype(float).filled(np.nan)
        if np.asarray(value).dtype.kind in "cmM":
            raise TypeError
        return np.array(value, dtype=float)
    except (TypeError, ValueError, OverflowError):
        shown = value.head(3).to_numpy().tolist() if hasattr(value, "head") else value
        raise DataError(
            f"{name!r} must be numbers, in rows of equal length, but is like "
            f"{reprlib.repr(shown)}. Code labels from 1, as pd.factorize(column)[0] + 1 does."
        ) from None


def _refuse_missing(
    name: str, array: np.ndarray, declared: Declaration, *, is_expected: bool
) -> None:
    gaps = np.isnan(array)
    if gaps.any() and not (is_expected and declared.kind == "real"):
        raise DataError(
            f"{name!r} has {counted(int(gaps.sum()), 'missing value')}, first at "
            f"{_element(name, gaps)}. Leave those rows out, or fill them in."
        )


def _element(name: str, chosen: np.ndarray) -> str:
    index = ", ".join(map(str, np.argwhere(chosen)[0] + 1))
    return f"{name}[{index}]" if index else name


def _shape_text(n_dims: int) -> str:
    return f"an array with {counted(n_dims, 'dimension')}" if n_dims else "a single number"
