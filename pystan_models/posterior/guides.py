"""From standard normal numbers to group effects, by way of each level's conditional distribution.

Given theta, the spreads and the effects of coarser groupings, a level's effects are nearly normal.
A guide holds what the data add to that normal's precision and mean. A level with no data is then
non-centred, one with plenty is centred, and the rest lie between. For Gaussian rows and one
grouping the normal is exact, and gives independent draws. templates/groups.stan.jinja is the twin
of `effects`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import Floats
from .evidence import Evidence

_CELLS_AT_ONCE = 60_000


@dataclass(frozen=True)
class Guide:
    """At zero, the log-likelihood's slope in these effects is pull - x @ theta - coarser @ u."""

    z: Floats  # levels x columns x columns; z.T @ z is a level's information
    pull: Floats
    x: Floats
    coarser: Any = None  # sparse
    shared: Floats | None = None  # the information on a shift of all levels, if finer ones hide it

    @classmethod
    def of(cls, evidence: Evidence) -> "Guide":
        z, (n_levels, q, k) = evidence.z, evidence.x.shape
        pull = np.einsum("jab,ja->bj", z, evidence.y).ravel()
        return cls(z, pull, (z.mT @ evidence.x).swapaxes(0, 1).reshape(q * n_levels, k))

    @cached_property
    def information(self) -> Floats:
        """Each level's, along a row."""
        return (self.z.mT @ self.z).reshape(len(self.z), -1)

    def in_terms_of(self, shift: Floats, matrix: Floats) -> "Guide":
        return replace(self, pull=self.pull - self.x @ shift, x=self.x @ matrix)


def effects(
    guides: Sequence[Guide], theta: Floats, roots: Sequence[Floats], noise: Floats, sigma: Floats
) -> Floats:
    """Draws x centred effects, written over `noise`. The guides' rows have noise of sd `sigma`."""
    step = max(1, _CELLS_AT_ONCE // noise.shape[1])
    for start in range(0, len(noise), step):
        part, done = slice(start, start + step), 0
        scale = sigma[part, None, None]
        for guide, root in zip(guides, roots, strict=True):
            pull = guide.pull - theta[part] @ guide.x.T
            if guide.coarser is not None:
                pull -= (guide.coarser @ noise[part, :done].T).T
            own, shape = slice(done, done + len(guide.pull)), (len(pull), -1, len(guide.z))
            relative = root[part] / scale
            pulls = (relative.mT / scale) @ pull.reshape(shape)
            standard = _standard_effects(guide, relative, pulls, noise[part, own].reshape(shape))
            noise[part, own] = (root[part] @ standard).reshape(len(pull), -1)
            done = own.stop
    return noise


def _standard_effects(guide: Guide, root: Floats, pulls: Floats, noise: Floats) -> Floats:
    """In units of their prior. Arrays are draws x columns x levels."""
    (n_levels, q, _), information = guide.z.shape, guide.information
    lower: dict[tuple[int, int], Floats] = {}  # each level's Cholesky factor, entry by entry
    for a in range(q):
        for b in range(a + 1):
            rest = (root[:, :, a, None] * root[:, None, :, b]).reshape(-1, q * q) @ information.T
            for k in range(b):
                rest -= lower[a, k] * lower[b, k]
            lower[a, b] = np.sqrt(1 + rest) if a == b else rest / lower[b, b]
        for k in range(a):
            pulls[:, a] -= lower[a, k] * pulls[:, k]
        pulls[:, a] /= lower[a, a]
    pulls += noise
    for a in reversed(range(q)):
        for k in range(a + 1, q):
            pulls[:, a] -= lower[k, a] * pulls[:, k]
        pulls[:, a] /= lower[a, a]
    if guide.shared is None:
        return pulls

    # The levels' common shift is less certain than their own information implies.
    pooled = np.zeros((len(root), q, 1))
    for (a, b), entry in lower.items():
        pooled[:, a, 0] += np.vecdot(entry, noise[:, b])
    implied, actual = (
        np.linalg.cholesky(n_levels * np.eye(q) + root.mT @ total @ root)
        for total in (information.sum(axis=0).reshape(q, q), guide.shared)
    )
    shift = np.linalg.solve(implied, pooled)
    return pulls + np.linalg.solve(actual.mT, shift) - np.linalg.solve(implied.mT, shift)
