"""What normal rows say about each level's effects, and their density with those integrated out."""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats
from ..spec.groupings import Grouping
from ..spec.rows import Rows, compress_normal
from .newton import Expansion

_STEP = 1e-5  # relative, for the slope of a covariance's root


@dataclass(frozen=True)
class Evidence:
    """A few rows for each level, in which y = x @ theta + z @ effects + normal noise."""

    z: Floats  # levels x columns x columns
    x: Floats  # levels x columns x theta
    y: Floats  # levels x columns

    @classmethod
    def none(cls, grouping: Grouping, n_theta: int) -> "Evidence":
        shape = grouping.shape[::-1]
        return cls(np.zeros((*shape, shape[1])), np.zeros((*shape, n_theta)), np.zeros(shape))

    def in_terms_of(self, shift: Floats, matrix: Floats) -> "Evidence":
        """For coefficients that are shift + matrix @ theta."""
        return replace(self, x=self.x @ matrix, y=self.y - self.x @ shift)


def split_by_level(rows: Rows, grouping: Grouping) -> tuple[Evidence, Rows]:
    """The QR of each level's [z x y]: its top rows, and the rest, which no effect can explain.

    Modified Gram-Schmidt runs on all levels at once, and keeps the digits that cross-products lose.
    """
    assert rows.z is not None and rows.levels is not None
    (q, n_levels), level = grouping.shape, np.ascontiguousarray(rows.levels[:, 0])
    columns = np.vstack([rows.z.T, rows.x.T, rows.y - rows.offset], dtype=float).copy(order="C")
    floors = [1e-28 * np.bincount(level, rows.weights * z * z, n_levels) for z in columns[:q]]
    top = np.zeros((n_levels, q, len(columns)))
    for a, floor in enumerate(floors):
        squares = np.bincount(level, rows.weights * columns[a] ** 2, n_levels)
        is_new = squares > floor  # else earlier columns span it, as in a level with one row
        top[:, a, a] = np.sqrt(squares) * is_new
        unit = columns[a] * (is_new / np.sqrt(squares + ~is_new))[level]
        weighted = rows.weights * unit
        for b in range(a + 1, len(columns)):
            top[:, a, b] = np.bincount(level, weighted * columns[b], n_levels)
            columns[b] -= unit * top[:, a, b][level]
    rest = Rows(columns[q:-1].T, columns[-1], np.zeros(len(rows)), rows.weights)
    return Evidence(top[..., :q], top[..., q:-1], top[..., -1]), compress_normal(rest)


def integrated(
    evidence: Evidence, grouping: Grouping, theta: Floats, sigma: float, spreads: Floats
) -> Expansion:
    """The log density in (theta, sigma, spreads), less the power of sigma that every row has.

    The Hessian leaves out the bend of the covariance's root, which matters little near a mode.
    """
    z, x, root = evidence.z, evidence.x, grouping.root(spreads)
    (n_levels, q, k), variance = x.shape, sigma**2
    loadings = z @ root
    relative = np.eye(q) + loadings @ loadings.mT / variance
    inverse = np.linalg.inv(relative) / variance
    residuals = evidence.y - x @ theta
    pulls = _times(inverse, residuals)
    value = -0.5 * (np.linalg.slogdet(relative)[1].sum() + np.vdot(residuals, pulls))

    # First with respect to theta, the variance, and each entry of the covariance.
    inverse_z, again = inverse @ z, _times(inverse, pulls)
    information, scores = (z.mT @ inverse_z).reshape(n_levels, -1), _times(z.mT, pulls)
    outer = (scores[:, :, None] * scores[:, None, :]).reshape(n_levels, -1)
    by_covariance = 0.5 * (outer - information).sum(axis=0)
    by_variance = 0.5 * (np.vdot(pulls, pulls) - np.einsum("jaa", inverse).sum())
    flat_x, size = x.reshape(n_levels * q, k), k + 1 + q * q
    gradient = np.concatenate([pulls.ravel() @ flat_x, [by_variance], by_covariance])
    hessian = np.zeros((size, size))
    hessian[:k, :k] = -flat_x.T @ (inverse @ x).reshape(flat_x.shape)
    hessian[:k, k] = -again.ravel() @ flat_x
    hessian[:k, k + 1 :] = -np.tensordot(x.mT @ inverse_z, scores, (0, 0)).reshape(k, q * q)
    hessian[k, k] = 0.5 * np.vdot(inverse, inverse) - np.vdot(pulls, again)
    mixed = 0.5 * (inverse_z.mT @ inverse_z).sum(axis=0) - scores.T @ _times(z.mT, again)
    hessian[k, k + 1 :] = mixed.ravel()
    paired = (information.T @ (0.5 * information - outer)).reshape(q, q, q, q)
    hessian[k + 1 :, k + 1 :] = paired.transpose(0, 2, 1, 3).reshape(q * q, q * q)
    hessian = np.triu(hessian) + np.triu(hessian, 1).T

    slopes = _slopes_of_root(grouping, spreads)
    changes = slopes @ root.T
    chain = np.zeros((size, k + 1 + len(spreads)))
    chain[: k + 1, : k + 1] = np.diag([*np.ones(k), 2 * sigma])
    chain[k + 1 :, k + 1 :] = (changes + changes.mT).reshape(len(spreads), -1).T
    gradient, hessian = gradient @ chain, chain.T @ hessian @ chain
    bent = by_covariance.reshape(q, q) @ slopes
    hessian[k + 1 :, k + 1 :] += 2 * np.tensordot(slopes, bent, ((1, 2), (1, 2)))
    gradient[k] += n_levels * q / sigma
    hessian[k, k] += 2 * by_variance - n_levels * q / variance
    return Expansion(float(value), gradient, hessian)


def _times(matrices: Floats, vectors: Floats) -> Floats:
    return np.einsum("jab,jb->ja", matrices, vectors)


def _slopes_of_root(grouping: Grouping, spreads: Floats) -> Floats:
    is_sd = np.arange(len(spreads)) < len(grouping.columns)
    steps = _STEP * np.where(is_sd, spreads, 1 - np.abs(spreads))
    above, below = (grouping.root(spreads + sign * np.diag(steps)) for sign in (1, -1))
    return (above - below) / (2 * steps[:, None, None])
