"""Guides for crossed and nested groupings, from a normal approximation to all their effects."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..arrays import Floats
from .evidence import Evidence
from .guides import Guide

_JITTER = 1e-9  # gives a level with one row, or none, a Cholesky factor


class Eliminated(NamedTuple):
    guide: Guide
    precision: Any  # of its effects, given those of coarser groupings
    covariance: Any


def eliminate(
    information: Any, priors: Sequence[Floats], means: Floats, response: Floats, theta: Floats
) -> list[Eliminated]:
    """Each grouping given the coarser ones, and with the finer ones integrated out.

    `information` is the likelihood's, and `priors` hold a precision for each grouping's levels.
    The effects' conditional `means` move by `response` with theta.
    """
    result, lines = list[Eliminated](), np.column_stack([means - response @ theta, -response])
    for prior in reversed(priors):
        (n_levels, q, _), end = prior.shape, information.shape[0]
        start = end - q * n_levels
        own, coarser = information[start:, start:], information[start:, :start]
        blocks = _by_level(own, q)
        precision, covariance = by_column(blocks + prior), by_column(np.linalg.inv(blocks + prior))
        z = np.linalg.cholesky(blocks + _JITTER * (blocks + prior) * np.eye(q)).mT

        # The pull that puts the levels at their conditional means, whatever theta is.
        pulls = precision @ lines[start:end] + coarser @ lines[:start]
        ones = np.repeat(np.eye(q), n_levels, axis=0)
        shared = ones.T @ (own @ ones) if result else None
        guide = Guide(z, pulls[:, 0], pulls[:, 1:], coarser if start else None, shared)
        result.insert(0, Eliminated(guide, precision, covariance))
        if start:
            follow = -covariance @ coarser
            tied = coarser.T @ follow
            rest = follow.T @ ((own + by_column(prior)) @ follow)
            information = (information[:start, :start] + tied + tied.T + rest).tocsr()
    return result


def evidence_on_spreads(parts: Sequence[Eliminated], means: Floats) -> Iterator[Evidence]:
    """Each grouping's, with the coarser effects at one draw from their distribution.

    At their means, they would take credit for some of the finer grouping's spread.
    """
    rng, deviations = np.random.default_rng(0), np.empty(0)
    for guide, precision, covariance in parts:
        (n_levels, q, _), start = guide.z.shape, len(deviations)
        moved = -(covariance @ (guide.coarser @ deviations)) if start else 0.0
        pulls = (precision @ (means[start : start + q * n_levels] + moved)).reshape(q, n_levels).T
        y = np.linalg.solve(guide.z.mT, pulls[..., None])[..., 0]
        yield Evidence(guide.z, np.empty((n_levels, q, 0)), y)
        noise = np.linalg.cholesky(_by_level(covariance, q)) @ rng.standard_normal((n_levels, q, 1))
        deviations = np.append(deviations, moved + noise[..., 0].T.ravel())


def by_column(blocks: Floats) -> Any:
    """A matrix for each level, as one sparse matrix on effects that run column by column."""
    n_levels, q, _ = blocks.shape
    return sparse.csr_array((blocks.ravel(), _places(n_levels, q)), shape=(q * n_levels,) * 2)


def _by_level(matrix: Any, q: int) -> Floats:
    """The reverse, leaving out whatever ties one level to another."""
    return matrix[_places(matrix.shape[0] // q, q)].reshape(-1, q, q)


def _places(n_levels: int, q: int) -> tuple[np.ndarray, np.ndarray]:
    level, a, b = np.indices((n_levels, q, q)).reshape(3, -1)
    return a * n_levels + level, b * n_levels + level
