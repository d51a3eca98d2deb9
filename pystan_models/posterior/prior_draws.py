"""Exact, independent draws from a model's priors, without Stan."""

import numpy as np
from scipy import stats

from ..arrays import Floats, one_blas_thread
from ..spec.distributions import Prior
from ..spec.specification import Specification
from .draws import Draws, Run
from .target import target_of

_SCIPY = {
    "normal": stats.norm,
    "student_t": stats.t,
    "cauchy": stats.cauchy,
    "double_exponential": stats.laplace,
    "exponential": lambda rate: stats.expon(scale=1 / rate),
    "gamma": lambda shape, rate: stats.gamma(shape, scale=1 / rate),
    "lognormal": lambda location, scale: stats.lognorm(scale, scale=np.exp(location)),
    "uniform": lambda lower, upper: stats.uniform(lower, upper - lower),
    "lkj": lambda eta: stats.beta(eta, eta, -1, 2),
}
_LARGEST = 1e150  # its square is finite, and its reciprocal's is not zero


def prior_draws(spec: Specification, n_draws: int, rng: np.random.Generator, seed: int) -> Draws:
    """What `sample(prior_only=True)` draws from. `seed` is recorded, for whatever is made of them.

    As there, a link that needs a positive linear predictor cuts nothing off: the rows do that.
    """
    with one_blas_thread():
        target = target_of(spec, prior_only=True)
        points = np.column_stack([_draw(prior, n_draws, rng) for prior in target.priors])
        # Without data each entry of theta is one prior's own quantity, shifted and scaled. That
        # holds where index() columns overlap too, since the map is from coefficients, not rows.
        theta, judged = points[:, : target.n_theta], target.judged
        theta[:] = (theta - judged.shift) / np.diag(judged.matrix)
        roots = zip(spec.groupings, spec.roots(target.spreads(points)), strict=True)
        effects = [
            (root @ rng.standard_normal((n_draws, *grouping.shape))).reshape(n_draws, -1)
            for grouping, root in roots
        ]
        run = Run("quap", prior_only=True, seed=seed)  # the path that marks independent draws
        return Draws.at(target, points[None], {}, run, np.hstack(effects) if effects else None)


def _draw(prior: Prior, count: int, rng: np.random.Generator) -> Floats:
    """By the inverse of the upper tail, which keeps its digits where a floor cuts off the rest."""
    shares, floor = 1 - rng.random(count), prior.floor
    # A floor far above the centre leaves a tail too small for a float.
    if prior.is_truncated and prior.name == "normal":
        location, scale = prior.arguments
        values = stats.truncnorm.isf(shares, (floor - location) / scale, np.inf, location, scale)
    elif prior.name == "double_exponential" and prior.centre <= floor:
        values = floor - prior.spread * np.log(shares)
    else:
        distribution = _SCIPY[prior.name](*prior.arguments)
        with np.errstate(over="ignore"):
            values = distribution.isf(distribution.sf(floor) * shares)
    return values.clip(1 / _LARGEST if prior.bounds[0] == 0 else -_LARGEST, _LARGEST)
