"""Finding the posterior's modes, by searching from the priors and from the data's own estimate."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..arrays import Floats, root_mean_square
from ..errors import DataError
from .density import Density, Expansion
from .newton import Peak, climb
from .target import Target

_NEGLIGIBLE_MASS = 1e-4
_RIDGE = 1e-2  # keeps the data's own estimate finite under separation


def find_modes(density: Density, *, jacobian: bool) -> list[Peak]:
    """The distinct modes that hold any real mass, largest first, on Stan's unconstrained scale."""
    expand = _where_finite(partial(density.unconstrained, jacobian=jacobian))
    modes: list[Peak] = []
    with np.errstate(all="ignore"):
        for start in starting_points(density):
            peak = climb(expand, density.bounds.unconstrain(start))
            if peak is not None and not any(_is_same(peak, known) for known in modes):
                modes.append(peak)
    modes.sort(key=lambda mode: -mode.log_mass)
    shares = mass_shares(modes)
    return [mode for mode, share in zip(modes, shares, strict=True) if share > _NEGLIGIBLE_MASS]


def change_in_curvature(density: Density, mode: Peak) -> float:
    """The largest relative change, two sds from the mode along every axis. A normal has none."""
    expand = _where_finite(partial(density.unconstrained, jacobian=True))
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


def starting_points(density: Density) -> list[Floats]:
    """The data's own estimate, if there are data, and the priors' centre."""
    target, rows = density.target, density.rows
    centres = np.array([prior.centre for prior in target.priors])
    from_priors = _inside(target, np.linalg.solve(density.prior_map, centres - density.prior_shift))
    if target.prior_only:
        return [from_priors]
    extras = from_priors[target.n_theta :]
    starts = [_inside(target, np.append(_data_estimate(density), extras)), from_priors]
    if "sigma" in target.free_extras:
        place = target.n_theta + target.free_extras.index("sigma")
        for start in starts:
            start[place] = root_mean_square(rows.y - rows.x @ start[: target.n_theta], rows.weights)
    return [_inside(target, start) for start in starts]


def refuse_exact_fit(density: Density) -> None:
    """With no noise to find, the density piles up without limit at sigma = 0."""
    target, rows, spec = density.target, density.rows, density.target.spec
    if target.prior_only or "sigma" not in target.free_extras:
        return
    if spec.priors["sigma"].bounds[0] > 0 or spec.priors["sigma"].name == "lognormal":
        return
    theta, rank = _least_squares(density)
    noise = root_mean_square(rows.y - rows.x @ theta, rows.weights)
    size = np.abs(spec.rows.y).max() + np.abs(spec.rows.offset).max()
    is_allowed = _inside(target, theta) == theta
    if noise <= 4e-15 * size and rows.weights.sum() > rank and is_allowed.all():
        raise DataError(
            f"The formula reproduces {spec.outcome!r} exactly, so sigma would be zero and there is "
            "no posterior. Check that the outcome varies and that no predictor is computed from "
            "it, or fix the noise with a prior such as {'sigma': 'constant(0.1)'}."
        )


def _least_squares(density: Density) -> tuple[Floats, int]:
    rows = density.rows
    root_weights = np.sqrt(rows.weights.clip(min=0))
    x = rows.x * root_weights[:, None]
    sizes = np.linalg.norm(x, axis=0)
    sizes[sizes == 0] = 1
    solution, _, rank, _ = np.linalg.lstsq(x / sizes, rows.y * root_weights)
    return solution / sizes, int(rank)


def _data_estimate(density: Density) -> Floats:
    target = density.target
    if target.spec.family.is_location_scale:
        return _least_squares(density)[0]
    ridge = _RIDGE * np.square(target.centred.matrix / target.spec.units[:, None]).sum(axis=0)

    def expand(theta: Floats) -> Expansion:
        value, gradient, hessian = density.likelihood(theta)
        pull = ridge * theta
        return Expansion(value - pull @ theta / 2, gradient - pull, hessian - np.diag(ridge))

    peak = climb(_where_finite(expand), np.zeros(target.n_theta))
    return np.zeros(target.n_theta) if peak is None else peak.position


def _inside(target: Target, point: Floats) -> Floats:
    """The point, with any entry that is out of bounds moved a little way in."""
    lower, upper = (bound[: len(point)] for bound in target.bounds)
    margin = np.array([prior.spread for prior in target.priors[: len(point)]]) / 4
    return np.where(point <= lower, lower + margin, np.where(point >= upper, upper - margin, point))


def _where_finite(expand: Callable[[Floats], Expansion]) -> Callable[[Floats], Expansion | None]:
    def guarded(z: Floats) -> Expansion | None:
        try:
            expansion = expand(z)
        except (ArithmeticError, ValueError):  # a step overshot to where a prior is undefined
            return None
        return expansion if all(np.isfinite(part).all() for part in expansion) else None

    return guarded


def _is_same(first: Peak, second: Peak) -> bool:
    apart = np.abs(first.position - second.position)
    return bool((apart < 0.1 * np.linalg.norm(second.root, axis=1)).all())
