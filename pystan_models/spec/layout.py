"""Columns of draws as labelled arrays: the variables that ArviZ and PyMC see."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Places
from .groupings import Grouping
from .specification import Specification


class Variable(NamedTuple):
    dims: tuple[str, ...]
    places: Places  # of its elements among the columns, in its own shape


@dataclass(frozen=True)
class Layout:
    variables: dict[str, Variable] = field(default_factory=dict)
    coords: dict[str, Any] = field(default_factory=dict)
    # For each grouping, the names of its "sd", "cor" and "u".
    of_grouping: dict[str, dict[str, str]] = field(default_factory=dict)

    def add(self, name: str, dims: Sequence[str], start: int) -> None:
        shape = [len(self.coords[dim]) for dim in dims]
        self.variables[name] = Variable(tuple(dims), start + np.arange(prod(shape)).reshape(shape))

    def unused(self, label: str, also: Iterable[str] = ()) -> str:
        """A DataTree reads / as a path, and a variable cannot share a dimension's name."""
        taken = {*self.coords, *self.variables, *also}
        return unused_name(label.replace("/", "\N{DIVISION SLASH}"), taken)

    def element_list(self) -> list[str]:
        """The columns in order, under names such as b[Intercept]."""
        names: dict[int, str] = {}
        for name, (dims, places) in self.variables.items():
            elements = element_names(name, (self.coords[dim] for dim in dims))
            names |= zip(places.ravel().tolist(), elements, strict=True)
        return [names[place] for place in range(len(names))]


def unused_name(name: str, taken: Container[Any]) -> str:
    while name in taken:
        name += "_"
    return name


def element_names(name: str, labels: Iterable[Iterable[Any]]) -> list[str]:
    """Row by row, from the labels of each dimension."""
    indices = product(*(map(str, along) for along in labels))
    return [f"{name}[{','.join(index)}]" if index else name for index in indices]


def layout_of(spec: Specification) -> Layout:
    index = spec.data.frame.index
    rows = index.to_numpy() if index.is_unique and index.nlevels == 1 else np.arange(len(index))
    coords = {"chain": (), "draw": (), "coef": spec.parameters.coefficients, "obs": rows}
    layout, names = Layout(coords=coords), spec.parameters.names
    layout.add("b", ["coef"], 0)
    for name in spec.parameters.extras:
        layout.add(name, [], names.index(name))
    first_effect = len(names)
    for grouping in spec.groupings:
        _add_grouping(layout, grouping, names.index(grouping.sds[0]), first_effect)
        first_effect += grouping.size
    return layout


def _add_grouping(layout: Layout, grouping: Grouping, first_sd: int, first_effect: int) -> None:
    names = layout.of_grouping[grouping.name] = {}

    def dimension(suffix: str, labels: Any) -> str:
        name = layout.unused(grouping.name + suffix)
        layout.coords[name] = labels
        return name

    def add(kind: str, start: int, *dims: str) -> None:
        names[kind] = layout.unused(f"{kind}_{grouping.name}")
        layout.add(names[kind], dims, start)

    columns = grouping.columns
    coef = dimension("_coef", columns)
    add("sd", first_sd, coef)
    if pairs := [f"{columns[a]},{columns[b]}" for a, b, _ in grouping.pairs.values()]:
        add("cor", first_sd + len(columns), dimension("_pair", pairs))
    add("u", first_effect, coef, dimension("", grouping.level_names))
