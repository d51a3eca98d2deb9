"""Differences of estimates: each later level of a column against each earlier one."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..errors import ArgumentError
from ..fit import per_row
from ..fit.quantities import Quantities, Values
from ..spec.rows import distinct_rows
from .comparing import COMPARISONS, refuse_undefined
from .pairs import operand_texts
from .predictors import MAX_GRID

_FEW_VALUES = 10
_ROUNDING = 1e-11  # of an effect, which is a difference and so has lost some digits


def contrast(quantities: Quantities, column: str) -> Quantities:
    labels = quantities.labels
    quantities.require_column(column)
    if quantities.is_per_row:
        raise ArgumentError(
            "These estimates are of single rows, which have no counterparts to be contrasted "
            f"with. Ask for them with average_by={column!r} or conditional={column!r}."
        )
    level, levels = quantities.levels(column)
    _, cell = distinct_rows((labels[name] for name in labels if name != column), len(labels))
    sizes = np.bincount(cell)
    if not 0 < (count := int(sizes @ (sizes - 1)) // 2) <= MAX_GRID:
        raise ArgumentError(
            f"{column!r} gives {count:,} pairs; the limit is {MAX_GRID:,}. Choose fewer values."
            if count
            else f"No two estimates differ in {column!r} alone, so there is nothing to contrast."
        )

    places = pd.DataFrame({"cell": cell, "level": level, "place": np.arange(len(labels))})
    pairs = places.merge(places, on="cell", suffixes=("_low", "_high"))
    pairs = pairs[pairs["level_low"] < pairs["level_high"]]
    pairs = pairs.sort_values(["level_low", "level_high", "cell"])
    low, high = pairs["place_low"].to_numpy(), pairs["place_high"].to_numpy()

    how = COMPARISONS["ratio" if quantities.is_ratio else "diff"]
    title = how.title.format(
        quantities.title if quantities.null is None else _in_lower_case(quantities)
    )
    texts, values = operand_texts(levels), quantities.values.whole()
    new_labels = labels.take(high).reset_index(drop=True)
    new_labels[column] = [
        f"{texts[b]} {how.sign} {texts[a]}" for a, b in zip(level[low], level[high], strict=True)
    ]

    def blocks() -> Iterator[Floats]:
        for part in per_row.slices(count, values.shape[1]):
            earlier, later = values[low[part]], values[high[part]]
            result = refuse_undefined(how.function(earlier, later), title)
            if quantities.null is not None:  # effects that the model makes equal differ by rounding
                gap, size = np.abs(later - earlier).max(axis=1), np.abs(earlier).max(axis=1)
                result[gap <= _ROUNDING * size] = how.null
            yield result

    keys = [key for key in quantities.keys if key != column]
    return replace(
        quantities,
        labels=new_labels,
        values=Values((count, values.shape[1]), blocks),
        title=title,
        null=how.null,
        keys=(*keys, column) if column in quantities.keys else quantities.keys,
        numeric=quantities.numeric - {column},
        from_data=quantities.from_data - {column},
        contrasted=quantities.contrasted | {column},
        observed=None,
        probability=None,
        caveats=(*quantities.caveats, *_caveats(quantities, column, len(levels))),
    )


def _caveats(quantities: Quantities, column: str, n_levels: int) -> Iterator[str]:
    if column in quantities.additive:
        yield (
            f"No term joins this effect with {column}, so any difference comes from the link or "
            "from the rows, and not from an interaction."
        )
    elif column in quantities.from_data and quantities.null is not None:
        yield (
            f"Each {column} is averaged over its own rows, which differ in other ways too. To test "
            f"the interaction, use conditional={column!r} with others='observed'."
        )
    if column in quantities.numeric and n_levels > _FEW_VALUES:
        yield (
            f"{column} is a number, taken at {n_levels:,} values. Choose a few, as in "
            f"{{{column!r}: [low, high]}}, or write C({column}) in the formula if it is a code."
        )


def _in_lower_case(quantities: Quantities) -> str:
    title = quantities.title[0].lower() + quantities.title[1:]
    return re.sub(r"^((?:odds )?ratio|difference)\b", r"\1s", title)
