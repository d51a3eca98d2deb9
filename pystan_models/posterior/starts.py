"""Where a search starts: at the data's own estimate, and at the priors' centre."""

import numpy as np

from ..arrays import Floats, root_mean_square
from ..errors import DataError
from ..spec.rows import Rows
from .density import Density
from .newton import Expansion, climb, where_finite
from .target import Target

_RIDGE = 1e-2  # keeps the data's own estimate finite under separation


def starting_points(density: Density) -> list[Floats]:
    """The data's own estimate, if there are data, and the priors' centre."""
    target, k = density.target, density.target.n_theta
    centres = np.array([prior.centre for prior in target.priors])
    from_priors = _inside(target, np.linalg.solve(density.prior_map, centres - density.prior_shift))
    if target.prior_only:
        return [from_priors]
    rows, scalars = _pooled_rows(density), from_priors[k:]
    starts = [_inside(target, np.append(_data_estimate(density, scalars), scalars)), from_priors]
    for start in starts if target.spec.family.is_location_scale else ():
        # The noise, or the groups, are to explain whatever theta leaves over.
        left = root_mean_square(rows.y - rows.x @ start[:k], rows.weights)
        sizes = {"sigma": left} if "sigma" in target.free_extras else {}
        for grouping in target.spec.groupings:
            sizes |= zip(grouping.sds, grouping.typical_sds(left), strict=True)
        start[k:] = [sizes.get(*pair) for pair in zip(target.names[k:], start[k:], strict=True)]
    return [_inside(target, start) for start in starts]


def refuse_exact_fit(density: Density) -> None:
    """With no noise to find, the density piles up without limit at sigma = 0."""
    target, rows, spec = density.target, density.rows, density.target.spec
    if target.prior_only or "sigma" not in target.free_extras:
        return
    if spec.priors["sigma"].bounds[0] > 0 or spec.priors["sigma"].name == "lognormal":
        return
    theta, rank = _least_squares(rows, _pooled_rows(density))
    if target.spec.is_integrable:
        rank += int(np.count_nonzero(target.evidence.z.diagonal(axis1=1, axis2=2)))
    noise = root_mean_square(rows.y - rows.x @ theta, rows.weights)
    size = np.abs(spec.rows.y).max() + np.abs(spec.rows.offset).max()
    is_allowed = _inside(target, theta) == theta
    if noise <= 4e-15 * size and rows.weights.sum() > rank + 1e-6 and is_allowed.all():
        varies = "varies within groups" if spec.groupings else "varies"
        raise DataError(
            f"The formula reproduces {spec.outcome!r} exactly, so sigma would be zero and there is "
            f"no posterior. Check that the outcome {varies} and that no predictor is computed from "
            "it, or fix the noise with a prior such as {'sigma': 'constant(0.1)'}."
        )


def _pooled_rows(density: Density) -> Rows:
    """With the same sum of squares as the data, if no level had an effect."""
    if not density.target.spec.is_integrable:
        return density.rows
    rows, top = density.rows, density.target.evidence
    x = np.vstack([top.x.reshape(top.y.size, rows.x.shape[1]), rows.x])
    weights = np.append(np.ones(top.y.size), rows.weights)
    weights[-1] -= top.y.size
    return Rows(x, np.append(top.y, rows.y), np.zeros(len(x)), weights)


def _least_squares(rows: Rows, pooled: Rows) -> tuple[Floats, int]:
    """A column that is no more than rounding, beside its size in the pooled rows, is left out."""
    root_weights = np.sqrt(rows.weights.clip(min=0))
    x, sizes = rows.x * root_weights[:, None], np.sqrt(pooled.weights.clip(min=0) @ pooled.x**2)
    sizes[np.linalg.norm(x, axis=0) <= 1e-12 * sizes] = np.inf
    solution, _, rank, _ = np.linalg.lstsq(x / sizes, rows.y * root_weights)
    return solution / sizes, int(rank)


def _data_estimate(density: Density, scalars: Floats) -> Floats:
    target, k = density.target, density.target.n_theta
    start = np.zeros(k)
    if target.spec.family.is_location_scale:
        rows = _pooled_rows(density)
        start = _least_squares(rows, rows)[0]
        if rows.x2 is None:
            return start
    ridge = _RIDGE * np.square(target.centred.matrix / target.spec.units[:, None]).sum(axis=0)

    def expand(theta: Floats) -> Expansion:
        value, gradient, hessian = density.likelihood(np.append(theta, scalars))
        pull = ridge * theta
        return Expansion(
            value - pull @ theta / 2, gradient[:k] - pull, hessian[:k, :k] - np.diag(ridge)
        )

    peak = climb(where_finite(expand), start) if k else None
    return start if peak is None else peak.position


def _inside(target: Target, point: Floats) -> Floats:
    """The point, with any entry that is out of bounds moved a little way in."""
    lower, upper = (bound[: len(point)] for bound in target.bounds)
    margin = np.array([prior.spread for prior in target.priors[: len(point)]]) / 4
    return np.where(point <= lower, lower + margin, np.where(point >= upper, upper - margin, point))
