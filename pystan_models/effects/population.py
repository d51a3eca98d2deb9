"""The rows that an effect is asked about: observed, new, or a grid."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .. import arguments
from ..arrays import Floats
from ..errors import ArgumentError, DataError, listing
from ..spec.specification import Specification
from ..table import columns as table
from .belonging import own_values
from .predictors import MAX_GRID, Predictor, with_column, with_values


@dataclass(frozen=True)
class Where:
    """The arguments that the three verbs share, as the user gave them."""

    conditional: Any = None
    newdata: Any = None
    average_by: Any = None
    others: str = "typical"
    average_weights: Any = None


@dataclass(frozen=True)
class Population:
    """Each cell's values set in every row."""

    cells: pd.DataFrame  # one cell with no columns, unless a grid is set in observed rows
    rows: pd.DataFrame
    weights: Floats
    counts: Floats  # how many times each row occurred
    by: list[str] | None  # the columns to average within; None keeps each row apart
    grid: list[str]
    is_grid: bool  # whether the rows are the grid's cells, with the other predictors held
    held: dict[str, Any]

    @property
    def named(self) -> list[str]:
        """The columns whose values came from the data or from the user."""
        return [str(name) for name in (*self.cells, *self.rows) if name not in self.held]


def population(
    spec: Specification, where: Where, focal: Collection[str] = (), *, needs_trials: bool = False
) -> Population:
    """`focal` holds the predictors that the question itself sets, which the rows need not have."""
    others = arguments.one_of("others", where.others, ("typical", "observed"))
    by = average_by_of(where.average_by)
    grid = _grid(spec, where.conditional)
    set_here = [*map(str, grid), *focal]
    options, trials = spec.options, [spec.options.trials] if needs_trials else []
    needed = dict.fromkeys([*options.formula.coded_columns, *filter(None, trials)])
    predictors = [name for name in needed if name not in set_here]
    is_typical = where.conditional is not None and others == "typical"

    named = [name for name in by or () if name not in grid]
    if isinstance(where.average_weights, str) and not (
        is_typical and where.average_weights in grid
    ):
        named.append(where.average_weights)
    if is_typical and named:
        raise ArgumentError(
            f"{named[0]!r} is not in the grid. Add it to conditional, or pass others='observed' "
            "to average over the observed rows."
        )
    rows = _rows(spec, where.newdata, predictors + named, optional=focal)
    counts = table.weights_in(rows, options.weights if options.weights in rows else None)
    weights = options.counts_in(rows)

    held, cells = dict[str, Any](), pd.DataFrame(index=[0])
    parents = [name for name in options.formula.label_columns if name not in focal]
    if is_typical:
        held, rows = _at_typical_values(
            grid, [Predictor(spec, n) for n in predictors], rows, weights
        )
        counts = weights = np.ones(len(grid))
        own = dict(own_values(spec, grid, [*parents, *(n for n in held if n not in trials)], held))
        rows = _beside(rows, own)
        held |= {name: "each group's own" for name in held if name in own}
    else:
        rows = _beside(rows, dict(own_values(spec, rows, parents, {})))
        cells = _beside(grid, dict(own_values(spec, grid, parents, {})))
        if where.conditional is not None and by is None:
            by = list(grid.columns)
    if where.average_weights is not None:
        if by is None:
            raise ArgumentError("average_weights needs an average: pass average_by too.")
        # A grid's cells are known by their values, as in {"a": 0.5, "b": 0.3, "c": 0.2}.
        labelled = rows.set_index(list(grid), drop=False) if is_typical and grid.size else rows
        weights = _weights(where.average_weights, labelled)
    return Population(cells, rows, weights, counts, by, list(grid.columns), is_typical, held)


def average_by_of(argument: Any) -> list[str] | None:
    if argument is None or argument is False:
        return None
    if argument is True or (isinstance(argument, str) and argument == "all"):
        return []
    return arguments.names("average_by", argument)


def _grid(spec: Specification, conditional: Any) -> pd.DataFrame:
    """Every combination, with the first key varying slowest."""
    pairs = with_values(spec, "conditional", {} if conditional is None else conditional)
    axes, size = {}, 1
    for place, (predictor, values) in enumerate(pairs):
        if values is not None:
            values = predictor.checked(values)
        else:
            values = predictor.a_few() if place else predictor.across_range()
        axes[predictor.name] = predictor.as_column(values)
        size *= len(values)
        if size > MAX_GRID:
            raise ArgumentError(
                f"The grid of {listing(axes)} has {size:,} cells; the limit is {MAX_GRID:,}. "
                "Give fewer values."
            )
    columns, period = {}, size
    for name, values in axes.items():
        period //= len(values)
        columns[name] = values.take(np.arange(size) // period % len(values))
    return pd.DataFrame(columns, pd.RangeIndex(size))


def _rows(
    spec: Specification, newdata: Any, needed: Sequence[str], optional: Collection[str]
) -> pd.DataFrame:
    if newdata is None:
        for name in needed:
            spec.data.column(name, cure="pass your data as newdata=")
        return spec.data.frame
    source = table.as_frame(newdata)
    optional = [*optional, *spec.options.count_columns, *spec.options.formula.label_columns]
    present = [name for name in table.column_names(source) if name in optional]
    names = list(dict.fromkeys([*needed, *present]))
    return spec.new_rows(source, names, dropna=spec.options.dropna)


def _at_typical_values(
    grid: pd.DataFrame, others: list[Predictor], rows: pd.DataFrame, counts: Floats
) -> tuple[dict[str, Any], pd.DataFrame]:
    """The other predictors' typical values among the rows, and the grid with those in it."""
    if others and not counts.any():
        raise DataError("Every row of newdata has zero weight, so none is typical.")
    held = {one.name: one.typical(rows, counts) for one in others}
    columns = {one.name: one.as_column([held[one.name]]).repeat(len(grid)) for one in others}
    return held, pd.concat([grid, pd.DataFrame(columns, grid.index)], axis=1)


def _beside(rows: pd.DataFrame, columns: dict[str, Any]) -> pd.DataFrame:
    for name, values in columns.items():
        rows = with_column(rows, name, values)
    return rows


def _weights(argument: Any, rows: pd.DataFrame) -> Floats:
    if isinstance(argument, str):
        return table.weights_in(rows, argument)
    name = "average_weights"
    values = pd.Series(argument) if isinstance(argument, Mapping) else argument
    return table.weights_in(table.beside_rows(name, values, rows.index).to_frame(), name)
