"""Parameters from a model's priors and outcomes from its likelihood, drawn without Stan."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import stats

from ..arrays import Floats
from ..errors import ArgumentError, SamplingError
from ..fit import per_row
from ..posterior.draws import Draws, Run
from ..posterior.target import target_of
from ..spec.distributions import Prior
from ..spec.likelihoods import NoMeanError
from ..spec.outcome import is_allowed
from ..spec.specification import Specification

MOST_ROWS = 10_000_000
_MOST_TRIES = 200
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


def row_by_row(spec: Specification) -> Specification:
    """Each occurrence of a weighted row gets an outcome of its own."""
    weights = spec.rows.weights
    if (weights != weights.round()).any() or weights.sum() > MOST_ROWS:
        raise ArgumentError(
            f"Simulating needs weights that are whole numbers, and add up to at most {MOST_ROWS:,}."
        )
    rows = spec.rows.take(np.repeat(np.arange(len(weights)), weights.astype(int)))
    data = replace(spec.data, missing_outcome=None)
    return replace(spec, rows=replace(rows, weights=np.ones(len(rows))), data=data)


def simulate(spec: Specification, rng: np.random.Generator) -> tuple[Draws, Floats]:
    """One draw of the parameters, and outcomes from it.

    Outcomes that no fit could take, such as a proportion that rounds to 1, are drawn again with
    their parameters. Choosing by the outcomes leaves each posterior as it is.
    """
    for _ in range(_MOST_TRIES):
        truth = _from_priors(spec, rng)
        try:
            with np.errstate(all="ignore"):
                y = np.vstack([v for _, v in per_row.replicates(spec, spec.rows, truth, rng)])[:, 0]
        except NoMeanError:  # where the posterior is cut off too
            continue
        if is_allowed(spec.family, y := y.astype(float)):
            return truth, y
    raise SamplingError(
        f"In {_MOST_TRIES} tries the priors gave no outcomes that the {spec.family.name} family "
        "can hold. Narrow them, with plot_predictive() of a priors-only fit as a guide."
    )


def with_outcomes(spec: Specification, y: Floats) -> Specification:
    """Scalings and default priors stay as they were."""
    rows = replace(spec.rows, y=np.log(y) if spec.family.is_logged else y)
    return replace(spec, rows=rows, observed=y)


def _from_priors(spec: Specification, rng: np.random.Generator) -> Draws:
    target = target_of(spec, prior_only=True)
    point, k = np.array([_one(prior, rng) for prior in target.priors]), target.n_theta
    point[:k] = np.linalg.solve(target.judged.matrix, point[:k] - target.judged.shift)
    roots = zip(spec.groupings, spec.roots(target.spreads(point)), strict=True)
    effects = [(root @ rng.standard_normal(grouping.shape)).ravel() for grouping, root in roots]
    run = Run("quap", prior_only=True, seed=0)
    return Draws.at(
        target, point[None, None], {}, run, np.hstack(effects)[None] if effects else None
    )


def _one(prior: Prior, rng: np.random.Generator) -> Any:
    distribution = _SCIPY[prior.name](*prior.arguments)
    return distribution.isf(distribution.sf(prior.floor) * (1 - rng.random()))
