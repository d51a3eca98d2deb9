"""Array types and the weighted statistics that several stages share."""

import threading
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


def weighted_cross(left: Floats, weights: Floats, right: Floats) -> Floats:
    """left' diag(weights) right, from blocks of rows that stay in the processor's cache."""
    total, step = np.zeros((left.shape[1], right.shape[1])), 512 + 32_768 // (left.shape[1] + 1)
    for start in range(0, len(left), step):
        part = slice(start, start + step)
        total += (left[part].T * weights[part]) @ right[part]
    return total


def log_mean_exp(values: Floats) -> Floats:
    """Along the last axis. SciPy's logsumexp takes ten times as long."""
    top = values.max(axis=-1)
    below = values - top[..., None]
    return top + np.log(np.exp(below, out=below).mean(axis=-1))


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


class _OneBlasThread:
    """The limit is the whole process's, so it lasts until the last thread to ask has finished."""

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit = _thread_pools().limit(limits=1, user_api="blas")
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()


_ONE_BLAS_THREAD = _OneBlasThread()


def one_blas_thread() -> AbstractContextManager[None]:
    """Keeps rounding the same on any number of cores, and idle BLAS threads off Stan's cores."""
    return _ONE_BLAS_THREAD
