"""Rank-normalised ESS and R-hat (Vehtari et al., 2021) for all parameters at once.

Every fit is checked, and ArviZ's import and its loop over parameters would cost more than a small
fit's sampling. A test holds these equal to ArviZ's.
"""

from functools import lru_cache

import numpy as np
from scipy import special

from .. import parallel
from ..arrays import Floats

FEWEST_DRAWS = 8
_CELLS_AT_ONCE = 100_000


def mixing(values: Floats) -> Floats:
    """Rows of bulk ESS, tail ESS and R-hat, from an array of chains x draws x parameters."""
    chains, draws, size = values.shape
    if draws < FEWEST_DRAWS or not size:
        return np.full((3, size), np.nan)
    step = max(1, _CELLS_AT_ONCE // (chains * draws))

    def from_place(start: int) -> tuple[Floats, Floats, Floats]:
        part = np.ascontiguousarray(np.moveaxis(values[..., start : start + step], -1, 0))
        with np.errstate(invalid="ignore", divide="ignore"):  # what never moves gets NaN
            return _mixing(part)

    each = parallel.in_threads if size > step else map
    return np.hstack(list(each(from_place, range(0, size, step))))


def error_of_mean(values: Floats) -> Floats:
    """Its Monte Carlo error, for each of quantities x chains x draws. A constant has none."""
    if values.shape[2] < FEWEST_DRAWS:
        return np.full(len(values), np.nan)
    step = max(1, _CELLS_AT_ONCE // values[0].size)
    with np.errstate(invalid="ignore", divide="ignore"):
        ess = [_ess(_split(values[start : start + step])) for start in range(0, len(values), step)]
    return values.std(axis=(1, 2)) / np.sqrt(np.nan_to_num(np.concatenate(ess), nan=1.0))


def _split(values: Floats) -> Floats:
    half = values.shape[2] // 2
    return np.concatenate([values[..., :half], values[..., -half:]], axis=1)


def _mixing(values: Floats) -> tuple[Floats, Floats, Floats]:
    split = _split(values)
    scores = _normal_scores(split)
    folded = _normal_scores(np.abs(split - np.median(_sorted(split), axis=2, keepdims=True)))
    tails = np.quantile(_sorted(values), [0.05, 0.95], axis=2, keepdims=True)
    low, high = (_ess((split <= tail).astype(float)) for tail in tails)
    return _ess(scores), np.minimum(low, high), np.maximum(_r_hat(scores), _r_hat(folded))


def _sorted(values: Floats) -> Floats:
    """Each parameter's draws as one chain. NumPy's vectorised sort outruns its selection."""
    return np.sort(values.reshape(len(values), 1, -1))


@lru_cache(maxsize=4)
def _scores_of_half_ranks(count: int) -> Floats:
    return special.ndtri((np.arange(2 * count - 1) / 2 + 5 / 8) / (count + 1 / 4))


def _normal_scores(split: Floats) -> Floats:
    flat = split.reshape(len(split), -1)
    table, scores = _scores_of_half_ranks(flat.shape[1]), np.empty_like(flat)
    for values, out in zip(flat, scores, strict=True):
        order = np.argsort(values)
        ordered = values[order]
        edges = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]))
        out[order] = np.repeat(table[edges[:-1] + edges[1:] - 1], np.diff(edges))  # ties share
    return scores.reshape(split.shape)


def _r_hat(split: Floats) -> Floats:
    n = split.shape[2]
    within = split.var(axis=2, ddof=1).mean(axis=1)
    return np.sqrt(split.mean(axis=2).var(axis=1, ddof=1) / within + (n - 1) / n)


def _ess(split: Floats) -> Floats:
    size, chains, n = split.shape
    means = split.mean(axis=2, keepdims=True)
    spectrum = np.fft.rfft(split - means, 2 * n)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    autocovariance = np.fft.irfft(power, 2 * n)[:, :n] / n
    within = autocovariance[:, :1] * n / (n - 1)
    rho = 1 - (within - autocovariance) / (autocovariance[:, :1] + means.var(axis=1, ddof=1))
    rho[:, 0] = 1

    # Geyer's sequence: sums of neighbouring lags, made monotone, up to the first that is negative.
    n_pairs = max((n - 1) // 2, 1)
    pairs = rho[:, : 2 * n_pairs].reshape(size, n_pairs, 2).sum(axis=2)
    ends = pairs <= 0
    ends[:, -1] = True
    last = ends.argmax(axis=1)
    kept = np.minimum.accumulate(pairs, axis=1) * (np.arange(n_pairs) < last[:, None])
    even, is_whole = rho[np.arange(size), 2 * last], pairs[np.arange(size), last] >= 0
    tau = 2 * kept.sum(axis=1) - 1 + np.where(is_whole, even, even.clip(min=0))
    return chains * n / np.maximum(tau, 1 / np.log10(chains * n))
