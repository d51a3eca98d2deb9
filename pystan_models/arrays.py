"""Array types and the weighted statistics that several stages share."""

from contextlib import AbstractContextManager
from functools import cache

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

type Floats = NDArray[np.float64]
type Flags = NDArray[np.bool_]
type Places = NDArray[np.intp]


def weighted_mean(values: Floats, weights: Floats) -> float:
    # Measured from the first value, so that a constant column centres to exactly zero.
    return float(values[0] + weights @ (values - values[0]) / weights.sum())


def root_mean_square(values: Floats, weights: Floats) -> float:
    return float(np.sqrt(weights @ np.square(values) / weights.sum()))


def weighted_sd(values: Floats, weights: Floats) -> float:
    """The standard deviation with divisor n, which repeating every row leaves unchanged."""
    return root_mean_square(values - weighted_mean(values, weights), weights)


def weighted_sample_sd(values: Floats, weights: Floats) -> float:
    """What `np.std(ddof=1)` gives on the repeated rows."""
    count = weights.sum()
    return weighted_sd(values, weights) * (float(np.sqrt(count / (count - 1))) if count > 1 else 1)


def weighted_quantiles(values: Floats, weights: Floats, probabilities: Floats) -> Floats:
    """What `np.quantile` gives on the repeated rows, without repeating them."""
    order = np.argsort(values)
    ends = np.cumsum(weights[order])
    position = probabilities * max(ends[-1] - 1, 0)
    floor = np.floor(position)
    rows = np.searchsorted(ends, [floor, floor + 1], side="right").clip(max=len(values) - 1)
    below, above = values[order[rows]]
    return below + (position - floor) * (above - below)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def one_blas_thread() -> AbstractContextManager[object]:
    """Keeps rounding the same on any number of cores, and idle BLAS threads off Stan's cores."""
    return _thread_pools().limit(limits=1, user_api="blas")
