"""Finding the posterior's modes, by searching from the priors and from the data's own estimate."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ..arrays import Floats
from .density import Density
from .newton import Peak, climb, where_finite
from .starts import starting_points

_NEGLIGIBLE_MASS = 1e-4


def find_modes(density: Density, *, jacobian: bool) -> list[Peak]:
    """The distinct modes that hold any real mass, largest first, on Stan's unconstrained scale."""
    expand = where_finite(partial(density.unconstrained, jacobian=jacobian))
    with np.errstate(all="ignore"):
        starts = map(density.bounds.unconstrain, starting_points(density))
        return distinct_modes([climb(expand, start) for start in starts])


def distinct_modes(peaks: Sequence[Peak | None], within: float = 0.1) -> list[Peak]:
    """Peaks that are `within` so many sds of each other are one."""
    modes: list[Peak] = []
    for peak in peaks:
        if peak is not None and not any(_is_same(peak, known, within) for known in modes):
            modes.append(peak)
    modes.sort(key=lambda mode: -mode.log_mass)
    shares = mass_shares(modes)
    return [mode for mode, share in zip(modes, shares, strict=True) if share > _NEGLIGIBLE_MASS]


def change_in_curvature(density: Density, mode: Peak) -> float:
    """The largest relative change, two sds from the mode along every axis. A normal has none."""
    expand = where_finite(partial(density.unconstrained, jacobian=True))
    changes = []
    with np.errstate(all="ignore"):
        for distance in (-2, 2):
            if (there := expand(mode.position + distance * mode.root.sum(axis=1))) is None:
                return np.inf
            changes.append(np.linalg.eigvalsh(-mode.root.T @ there.hessian @ mode.root) - 1)
    return float(np.abs(changes).max())


def mass_shares(modes: list[Peak]) -> Floats:
    log_masses = np.array([mode.log_mass for mode in modes])
    return np.exp(log_masses - np.logaddexp.reduce(log_masses))


def _is_same(first: Peak, second: Peak, within: float) -> bool:
    apart = np.abs(first.position - second.position)
    return bool((apart < within * np.linalg.norm(second.root, axis=1)).all())
