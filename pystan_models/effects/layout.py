"""Which cells and rows make up each result, in the order in which results are finished.

A grid set in every observed row is never written out. Its rows are found by arithmetic, a block
at a time.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Flags, Floats, Places
from ..errors import ArgumentError, DataError
from ..spec.rows import distinct_rows
from .population import Population
from .predictors import MAX_GRID

MAX_ROWS = 1_000_000_000
MAX_SIMULATED_PEOPLE = 20_000_000


class Block(NamedTuple):
    frame: pd.DataFrame
    shares: Floats  # each row's weight in its result's average
    closes: Flags  # whether it is the last row of its result


class _Runs(NamedTuple):
    """A frame sorted into groups, and for each result the run of it that is its group."""

    frame: pd.DataFrame
    shares: Floats
    starts: Places
    sizes: Places


@dataclass(frozen=True)
class Layout:
    labels: pd.DataFrame  # a row for each result
    cells: _Runs
    rows: _Runs

    def blocks(self, size: int) -> Iterator[Block]:
        cells, rows = self.cells, self.rows
        sizes = cells.sizes * rows.sizes
        ends = np.cumsum(sizes)
        for start in range(0, ends[-1], size):
            place = np.arange(start, min(start + size, ends[-1]))
            result = np.searchsorted(ends, place, side="right")
            cell, row = np.divmod(place - ends[result] + sizes[result], rows.sizes[result])
            cell, row = cell + cells.starts[result], row + rows.starts[result]
            frame = rows.frame.take(row)
            frame = pd.concat([frame, cells.frame.take(cell).set_axis(frame.index)], axis=1)
            yield Block(frame, cells.shares[cell] * rows.shares[row], place + 1 == ends[result])


def layout(people: Population, read: Collection[str], *, has_noise: bool) -> Layout:
    """`read` names the columns whose own values matter. Rows alike in those are computed once."""
    cells, rows = people.cells, people.rows
    kept = [name for name in rows if name in read and name not in cells]
    if people.by is None:
        each, ones = np.arange(len(rows)), np.ones(len(rows), dtype=np.intp)
        no_cell = _Runs(cells, np.ones(1), 0 * ones, ones)
        return Layout(rows[[]], no_cell, _Runs(rows[kept], np.ones(len(rows)), each, ones))

    cell_labels, cell_group = _groups(cells, [name for name in people.by if name in cells])
    row_labels, row_group = _groups(rows, [name for name in people.by if name not in cells])
    if (n_results := len(cell_labels) * len(row_labels)) > max(MAX_GRID, len(rows)):
        raise ArgumentError(
            f"That would give {n_results:,} averages; the limit is {MAX_GRID:,}. "
            "Give fewer values, or average within fewer columns."
        )
    if not (totals := np.bincount(row_group, people.weights)).all():
        group = row_labels.iloc[totals.argmin()].to_dict() or "every row"
        raise DataError(f"The weights are zero for {group}, which leaves nothing to average.")
    shares = people.weights / totals[row_group]
    if has_noise:
        chosen, shares = _one_row_each(people.counts, shares)
    else:
        columns = [*(rows[name] for name in kept), row_group]
        chosen, kind = distinct_rows(columns, len(rows))
        shares = np.bincount(kind, shares)
    if len(cells) * len(chosen) > MAX_ROWS:
        raise ArgumentError(
            f"{len(cells):,} grid cells in each of {len(chosen):,} rows are more than the limit "
            f"of {MAX_ROWS:,} predictions. Give fewer values, or a sample of the rows as newdata."
        )

    of_cell, of_row = np.divmod(np.arange(n_results), len(row_labels))
    sides = cell_labels.take(of_cell), row_labels.take(of_row)
    labels = pd.concat([side.reset_index(drop=True) for side in sides], axis=1)[people.by]
    labels, order = _sorted(labels, people.grid)
    cell_shares = 1 / np.bincount(cell_group)[cell_group]
    return Layout(
        labels,
        _runs(cells, cell_shares, cell_group, of_cell[order]),
        _runs(rows[kept].take(chosen), shares, row_group[chosen], of_row[order]),
    )


def _groups(frame: pd.DataFrame, names: list[str]) -> tuple[pd.DataFrame, Places]:
    first, group = distinct_rows((frame[name] for name in names), len(frame))
    return frame[names].take(first), group


def _sorted(labels: pd.DataFrame, grid: Collection[str]) -> tuple[pd.DataFrame, Places]:
    """A grid's values stay in the user's order, and the data's go by level or size."""
    codes = [pd.factorize(column, sort=name not in grid)[0] for name, column in labels.items()]
    order = np.lexsort(codes[::-1]) if codes else np.arange(1)
    return labels.take(order).reset_index(drop=True), order


def _runs(frame: pd.DataFrame, shares: Floats, group: Places, of_result: Places) -> _Runs:
    order, sizes = np.argsort(group, stable=True), np.bincount(group)
    starts = np.cumsum(sizes) - sizes
    return _Runs(frame.take(order), shares[order], starts[of_result], sizes[of_result])


def _one_row_each(counts: Floats, shares: Floats) -> tuple[Places, Floats]:
    """The people that a weighted row stands for each have their own noise."""
    copies = np.ceil(counts).clip(min=1)
    if copies.sum() > max(MAX_SIMULATED_PEOPLE, len(counts)):
        raise ArgumentError(
            f"The weights stand for {copies.sum():,.0f} outcomes, and at most "
            f"{MAX_SIMULATED_PEOPLE:,} can be simulated. Use target='mean'."
        )
    chosen = np.repeat(np.arange(len(counts)), copies.astype(int))
    return chosen, (shares / copies)[chosen]
