"""The numbers that a likelihood needs, and exact ways to make them fewer."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ..arrays import Floats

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


def merge_repeats(rows: Rows) -> Rows:
    """One row for each distinct one, with the weights added up."""
    group = np.zeros(len(rows), dtype=np.int64)
    for column in (*rows.x.T, rows.y, rows.offset):
        codes, values = pd.factorize(column)
        group, distinct = pd.factorize(group * len(values) + codes)
        if len(distinct) == len(rows):
            return rows
    first = np.unique(group, return_index=True)[1]
    return Rows(rows.x[first], rows.y[first], rows.offset[first], np.bincount(group, rows.weights))


def compress_normal(rows: Rows) -> Rows:
    """A few rows with the same normal likelihood: the triangle of the QR of [X y].

    They have the same weighted sum of squares for any coefficients. A last row of zeros carries
    the rest of the weight, which sets the power of sigma.
    """
    width = rows.x.shape[1] + 1
    step = max(_QR_BLOCK_CELLS // width, 8 * width)
    triangle = np.empty((0, width))
    for start in range(0, len(rows), step):
        part = slice(start, start + step)
        stacked = np.empty((len(triangle) + len(rows.y[part]), width), order="F")
        stacked[: len(triangle)] = triangle
        block = stacked[len(triangle) :]
        block[:, :-1], block[:, -1] = rows.x[part], rows.y[part] - rows.offset[part]
        block *= np.sqrt(rows.weights[part])[:, None]
        triangle = np.linalg.qr(stacked, mode="r")
    weights = np.append(np.ones(len(triangle)), rows.weights.sum() - len(triangle))
    triangle = np.vstack([triangle, np.zeros(width)])
    return Rows(triangle[:, :-1], triangle[:, -1], np.zeros(len(weights)), weights)
