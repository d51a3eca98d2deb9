"""Prior and likelihood sensitivity by power-scaling (Kallioinen et al., 2024), through ArviZ."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..fit import per_row
from ..posterior.draws import Draws
from ..spec.specification import Specification
from .scores import require_posterior

THRESHOLD = 0.05
_POWERS = (0.99, 1.01)
_FEWEST_DRAWS = 100


def power_scaling(
    draws: Draws, n_parameters: int, densities: Callable[[], tuple[Floats, Floats]]
) -> pd.DataFrame:
    """Of the first columns. `densities` gives each draw's log prior and log-likelihood."""
    require_posterior(draws, "Power-scaling", _FEWEST_DRAWS)
    free = [place for place in range(n_parameters) if draws.names[place] not in draws.constants]
    values = np.moveaxis(draws.values[..., free], -1, 0)
    prior, likelihood = (_sensitivity(values, density) for density in densities())
    verdict = np.where(
        likelihood < THRESHOLD, "strong prior, weak likelihood", "prior-data conflict"
    )
    return pd.DataFrame(
        {
            "prior": prior,
            "likelihood": likelihood,
            "diagnosis": np.where(prior < THRESHOLD, "", verdict),
        },
        pd.Index([draws.names[place] for place in free], name="parameter"),
    )


def log_prior(spec: Specification, draws: Draws) -> Floats:
    """In each draw, up to a constant. The group effects' own distribution is not counted."""
    values = dict(zip(spec.priors, draws.flat.T, strict=False))
    centred = zip(
        spec.parameters.coefficients, draws.centred.reshape(len(draws.flat), -1).T, strict=False
    )
    values |= {name: column for name, column in centred if name in spec.defaulted}
    for grouping, spreads in zip(spec.groupings, draws.spreads, strict=True):
        values |= zip(grouping.spreads, spreads.T, strict=True)
    terms = (prior.log_density(values[name]) for name, prior in spec.scalar_priors.items())
    return sum(terms, start=np.zeros(len(draws.flat)))


def log_likelihood(spec: Specification, draws: Draws) -> Floats:
    rows, moved = spec.fewest_rows, draws.centred - np.pad(spec.locations, (0, spec.n_effects))
    totals = per_row.reduced_log_likelihoods(
        lambda part, log_lik: rows.weights[part] @ log_lik,
        spec,
        rows,
        replace(draws, centred=moved),
    )
    return sum(totals, start=np.zeros(1))


def _sensitivity(values: Floats, log_density: Floats) -> Floats:
    """For parameters x chains x draws, how far a power of the density moves each."""
    from arviz_stats.base.array import array_stats  # slow to import

    if not np.ptp(log_density):  # uniform priors
        return np.zeros(len(values))
    by_chain = log_density.reshape(values.shape[1:])
    below, above = [np.exp(array_stats.power_scale_lw(by_chain, a, axis=(0, 1))) for a in _POWERS]
    return np.array([array_stats.power_scale_sense(one, below, above, *_POWERS) for one in values])
