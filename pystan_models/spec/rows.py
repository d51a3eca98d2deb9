"""The numbers that a likelihood needs, and exact ways to make them fewer."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import lapack

from ..arrays import Floats, Places

_QR_BLOCK_CELLS = 32_768  # a block stays in the processor's cache


@dataclass(frozen=True)
class Rows:
    x: Floats
    y: Floats
    offset: Floats
    weights: Floats
    trials: Floats | None = None
    # Of the second parameter's log. x and x2 each have a column for every coefficient.
    x2: Floats | None = None
    offset2: Floats | None = None
    levels: Places | None = None  # rows x groupings
    z: Floats | None = None  # the columns whose coefficients vary, grouping by grouping

    def __len__(self) -> int:
        return len(self.y)

    @property
    def counts(self) -> Floats:
        """How many observations each row stands for."""
        return self.weights if self.trials is None else self.weights * self.trials

    def take(self, places: Places | slice) -> "Rows":
        return Rows(**{name: array[places] for name, array in self._arrays().items()})

    def columns(self) -> Iterator[Any]:
        """Everything but the weights."""
        for name, array in self._arrays().items():
            if name != "weights":
                yield from array.T if array.ndim == 2 else [array]

    def second(self, coefficients: Floats) -> Floats:
        """The second parameter's log."""
        assert self.x2 is not None and self.offset2 is not None
        return self.offset2 + self.x2 @ coefficients

    def shifted(self, coefficients: Floats) -> "Rows":
        """For coefficients that are measured from these."""
        offset2 = self.offset2 if self.x2 is None else self.second(coefficients)
        return replace(self, offset=self.offset + self.x @ coefficients, offset2=offset2)

    def as_binary(self) -> "Rows":
        """Successes out of trials, as a weighted row for the successes and one for the failures."""
        if self.trials is None:
            return self
        counts = self.weights * np.array([self.trials - self.y, self.y])
        y, places = np.nonzero(counts)
        return replace(self.take(places), y=y.astype(float), weights=counts[y, places], trials=None)

    def _arrays(self) -> dict[str, Any]:
        return {name: array for name, array in vars(self).items() if array is not None}


def distinct_rows(columns: Iterable[Any], n_rows: int) -> tuple[Places, Places]:
    """The place of the first row of each kind, and each row's kind, numbered as they appear."""
    kind = np.zeros(n_rows, dtype=np.intp)
    for column in columns:
        codes, values = pd.factorize(column, use_na_sentinel=False)
        kind, distinct = pd.factorize(kind * len(values) + codes)
        if len(distinct) == n_rows:
            return kind, kind
    return np.unique(kind, return_index=True)[1], kind


def merge_repeats(rows: Rows) -> Rows:
    """One row for each distinct one, with the weights added up."""
    first, kind = distinct_rows(rows.columns(), len(rows))
    if len(first) == len(rows):
        return rows
    return replace(rows.take(first), weights=np.bincount(kind, rows.weights))


def compress_normal(rows: Rows) -> Rows:
    """A few rows with the same normal likelihood: the triangle of the QR of [X y].

    They have the same weighted sum of squares for any coefficients. A last row of zeros carries
    the rest of the weight, which sets the power of sigma.
    """
    width = rows.x.shape[1] + 1
    step, panel = max(_QR_BLOCK_CELLS // width, 2 * width), min(width, 2 + width // 16)
    triangle = np.zeros((width, width), order="F")
    for start in range(0, len(rows), step):
        part = slice(start, start + step)
        root_weights = np.sqrt(rows.weights[part])
        block = np.empty((len(root_weights), width), order="F")
        np.multiply(rows.x[part], root_weights[:, None], out=block[:, :-1])
        block[:, -1] = (rows.y[part] - rows.offset[part]) * root_weights
        # The QR of the triangle so far with the block beneath it.
        triangle = lapack.dtpqrt(0, panel, triangle, block, overwrite_a=True, overwrite_b=True)[0]
    weights = np.append(np.ones(len(triangle)), rows.weights.sum() - len(triangle))
    triangle = np.vstack([triangle, np.zeros(width)])
    return Rows(triangle[:, :-1], triangle[:, -1], np.zeros(len(weights)), weights)
