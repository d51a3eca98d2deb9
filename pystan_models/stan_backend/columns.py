"""Stan's columns of output, such as b.2.1, gathered into labelled variables."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Places
from ..errors import ArgumentError, choices, counted
from .source import Source

_INDEX = re.compile(r"\.(\d+)")


def variables_in(columns: Sequence[str]) -> dict[str, Places]:
    """The place of each element, in the variable's own shape."""
    found: dict[str, tuple[list[int], list[list[str]]]] = {}
    for place, column in enumerate(columns):
        parts = _INDEX.split(column)
        places, indices = found.setdefault("".join(parts[::2]), ([], []))
        places.append(place)
        indices.append(parts[1::2])
    variables = {}
    for name, (places, indices) in found.items():
        at = np.array(indices, dtype=np.intp).T - 1
        variables[name] = np.empty(at.max(axis=1) + 1, dtype=np.intp)
        variables[name][tuple(at)] = places if len(at) else places[0]
    return variables


def declared_name(variable: str) -> str:
    """Without the part of a tuple or of a complex number."""
    return re.split("[:.]", variable, maxsplit=1)[0]


class Labels:
    """The user's `coords` and `dims`. A dimension that has none counts from 1, as in Stan."""

    def __init__(self, source: Source, coords: Mapping[str, Any], dims: Mapping[str, Any]) -> None:
        declared = source.inputs | source.parameters | source.derived | source.generated
        self.coords = {dim: _labels(dim, values) for dim, values in coords.items()}
        self.dims: dict[str, list[str]] = {}
        for name, given in dims.items():
            if name not in declared:
                known = choices(name, declared, "variables")
                raise ArgumentError(f"dims names {name!r}, which {source.name} lacks. {known}")
            along = self.dims[name] = list(given) if isinstance(given, list | tuple) else [given]
            if not len(set(along)) == len(along) == declared[name].n_dims:
                raise ArgumentError(
                    f"{name!r} has {counted(declared[name].n_dims, 'dimension')}, so dims must "
                    f"give as many different names, not {along!r}."
                )
        written = {"chain", "draw", *declared} - source.inputs.keys()
        for dim in {*self.coords, *(dim for along in self.dims.values() for dim in along)}:
            if not isinstance(dim, str) or dim in written or "/" in dim:
                raise ArgumentError(
                    f"A dimension cannot be called {dim!r}. Use text without a /, other than "
                    "'chain', 'draw' and the name of a parameter."
                )

    def of(self, name: str, shape: tuple[int, ...], default: Sequence[str] = ()) -> list[str]:
        """The variable's dimensions, each of which then has labels in `coords`."""
        along = self.dims.get(declared_name(name), list(default))
        along = along + [f"{name}_dim_{n}" for n in range(len(along), len(shape))]
        for dim, size in zip(along, shape, strict=True):
            if len(labels := self.coords.setdefault(dim, np.arange(1, size + 1))) != size:
                raise ArgumentError(
                    f"{name!r} has {size:,} values along {dim!r}, which has "
                    f"{counted(len(labels), 'label')}. Correct coords or dims."
                )
        return along


def _labels(dim: str, values: Any) -> np.ndarray:
    if not pd.api.types.is_list_like(values, allow_sets=False) or np.ndim(list(values)) != 1:
        raise ArgumentError(f"coords must give {dim!r} a list of labels, not {values!r}.")
    labels = pd.Index(list(values))
    if not labels.astype(str).is_unique:
        raise ArgumentError(
            f"The labels of {dim!r} repeat. Give each once, in the program's order."
        )
    return labels.to_numpy()
