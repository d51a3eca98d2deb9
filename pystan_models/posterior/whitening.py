"""Coordinates in which the coefficients are uncorrelated, so that a diagonal metric will do.

A dense metric would do the same job, but Stan factorises it at every iteration.
"""

import numpy as np

from .newton import Peak
from .target import Affine, Target


def whitening(target: Target, mode: Peak) -> Affine:
    """The map to theta from coordinates of mean 0 and sd 1. Bounded coefficients stay put."""
    basis = Affine.identity(target.n_theta)
    places = np.flatnonzero(np.isinf(target.bounds[0][: target.n_theta]))
    basis.shift[places] = mode.position[places]
    # The Cholesky factor of their covariance, which would be too ill-conditioned to form.
    basis.matrix[np.ix_(places, places)] = np.linalg.qr(mode.root[places].T, mode="r").T
    return basis


def in_basis(peak: Peak, basis: Affine) -> Peak:
    k = len(basis.shift)
    position, root = peak.position.copy(), peak.root.copy()
    position[:k] = np.linalg.solve(basis.matrix, position[:k] - basis.shift)
    root[:k] = np.linalg.solve(basis.matrix, root[:k])
    return Peak(position, peak.height, root)


def is_nearly_diagonal(peak: Peak) -> bool:
    unit_rows = peak.root / np.linalg.norm(peak.root, axis=1, keepdims=True)
    return bool(np.abs(np.linalg.eigvalsh(unit_rows @ unit_rows.T) - 1).max() < 0.15)
