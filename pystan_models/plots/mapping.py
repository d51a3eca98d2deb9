"""Which label columns become the axis, the colour and the panels, and where the data belong."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .. import arguments
from ..arrays import Floats, Places
from ..errors import ArgumentError, listing
from ..fit.labels import value_texts
from ..fit.quantities import Observed, Quantities
from ..table.dates import as_numbers
from .canvas import PALETTE

MAX_COLORS = 24
MAX_TICKS = 500
_FEW_VALUES = 10


@dataclass(frozen=True)
class Scale:
    """The combinations of some columns' values that occur, in order."""

    columns: list[str]
    levels: Places  # combinations x columns, as places among each column's values
    codes: Places  # each quantity's combination
    texts: list[str]

    def __len__(self) -> int:
        return len(self.levels)


@dataclass(frozen=True)
class Mapping:
    x: Scale
    color: Scale
    panel: Scale
    numbers: Floats | None  # each quantity's x, if that is a number

    @classmethod
    def of(cls, quantities: Quantities, x: Any, color: Any, panel: Any) -> "Mapping":
        x, color, panel = _choose(quantities, x, color, panel)
        is_numeric = len(x) == 1 and x[0] in quantities.numeric
        mapping = cls(
            _scale(quantities, [] if is_numeric else x, is_axis=True),
            _scale(quantities, color),
            _scale(quantities, panel),
            as_numbers(quantities.labels[x[0]]) if is_numeric else None,
        )
        for scale, most in ((mapping.color, MAX_COLORS), (mapping.x, MAX_TICKS)):
            if len(scale) > most:
                raise ArgumentError(
                    f"{listing(scale.columns)} has {len(scale):,} values, and at most {most} can "
                    "be told apart. Choose a few with conditional=, or put a number on the axis."
                )
        return replace(mapping, x=replace(mapping.x, columns=x))


def _choose(quantities: Quantities, x: Any, color: Any, panel: Any) -> list[list[str]]:
    given = [
        None if choice is None else [] if choice is False else arguments.names(name, choice)
        for name, choice in (("x", x), ("color", color), ("panel", panel))
    ]
    used = [name for names in given for name in names or ()]
    for name in used:
        quantities.require_column(name)
    x, color, panel = given
    varying = [name for name in quantities.varying if name not in used]
    keys = [name for name in quantities.keys if name in varying]
    namers = [name for name in quantities.namers if name in varying]
    if x is None and not keys:
        x, namers = namers or [n for n in quantities.namers if n not in used], []
    elif x is None:
        x = [keys.pop(0)]
    if quantities.is_per_row:
        keys = []

    # Different terms have different units, so they never share a panel.
    has_terms = quantities.namers[:1] == tuple(namers[:1]) != ()
    free, terms = (keys, namers) if has_terms else (keys + namers, [])
    if color is None:
        # More bands than the palette has colours hide one another, so they get panels.
        color = [name for name in free if len(quantities.levels(name)[1]) <= len(PALETTE)][:1]
        color = free[:1] if panel == [] else color
        free = [name for name in free if name not in color]
    if panel == [] and free + terms:
        raise ArgumentError(
            f"The estimates also differ in {listing(free + terms)}, which needs a colour or panels."
        )
    return [x, color, [*terms, *(panel or []), *free]]


def _scale(quantities: Quantities, columns: list[str], *, is_axis: bool = False) -> Scale:
    count = len(quantities.labels)
    if not columns:
        return Scale([], np.empty((1, 0), dtype=np.intp), np.zeros(count, dtype=np.intp), [""])
    found = [quantities.levels(name) for name in columns]
    levels, codes = np.unique(np.column_stack([c for c, _ in found]), axis=0, return_inverse=True)
    words = [
        value_texts(values) if is_axis else captions(quantities, name, values)
        for name, (_, values) in zip(columns, found, strict=True)
    ]
    joiner = ": " if set(columns) <= set(quantities.namers) else ", "
    texts = [joiner.join(w[i] for w, i in zip(words, row, strict=True)) for row in levels]
    return Scale(columns, levels, codes, texts)


def captions(quantities: Quantities, name: str, values: Sequence[Any]) -> list[str]:
    if name in quantities.namers:
        return value_texts(values)
    sign = ":" if name in quantities.contrasted else " ="
    return [f"{name}{sign} {text}" for text in value_texts(values)]


def place_observed(quantities: Quantities, data: Observed, mapping: Mapping) -> list[Places]:
    """Each observed row's tick, colour and panel. Its panel is -1 if it belongs to none."""
    scales = mapping.x, mapping.color, mapping.panel
    continuous = mapping.x.columns if mapping.numbers is not None else []
    mapped = [name for scale in scales for name in scale.columns]
    fixed = [name for name in quantities.keys if name not in quantities.varying]
    level = {
        name: _level_of_rows(
            data.frame[name], quantities.levels(name)[1], name in quantities.numeric
        )
        for name in (*mapped, *fixed)
        if name not in continuous
    }
    belongs, places = np.ones(len(data.frame), dtype=bool), []
    for scale in scales:
        place = np.zeros(len(belongs), dtype=np.intp)
        if scale.levels.size:
            known = pd.MultiIndex.from_arrays(list(scale.levels.T))
            place = known.get_indexer(pd.MultiIndex.from_arrays([level[n] for n in scale.columns]))
        places.append(place)
    for found in (*places, *level.values()):
        belongs &= found >= 0
    return [*places[:2], np.where(belongs, places[2], -1)]


def _level_of_rows(column: pd.Series, values: list[Any], is_numeric: bool) -> Places:
    """A number goes to the nearest value, unless it has only a few and those shown are some."""
    distinct = column.unique()
    if not is_numeric or (len(distinct) <= _FEW_VALUES and set(values) <= set(distinct)):
        places = {value: place for place, value in enumerate(values)}
        codes, found = pd.factorize(column)
        return np.array([places.get(value, -1) for value in found.tolist()])[codes]
    order = np.argsort(values)
    ordered = as_numbers(pd.Index(values))[order]
    return order[np.searchsorted((ordered[1:] + ordered[:-1]) / 2, as_numbers(column))]
