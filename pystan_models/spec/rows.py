"""The numbers that a likelihood needs, and exact ways to make them fewer."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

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

    @classmethod
    def none(cls, n_columns: int) -> Self:
        return cls(np.empty((0, n_columns)), np.empty(0), np.empty(0), np.empty(0))

    def __len__(self) -> int:
        return len(self.y)

    def take(self, places: Places) -> "Rows":
        return Rows(self.x[places], self.y[places], self.offset[places], self.weights[places])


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
    first, kind = distinct_rows((*rows.x.T, rows.y, rows.offset), len(rows))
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
