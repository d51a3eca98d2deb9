"""Parameters from a model's priors and outcomes from its likelihood, drawn without Stan."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..errors import ArgumentError, SamplingError
from ..fit import per_row
from ..posterior.draws import Draws
from ..posterior.prior_draws import prior_draws
from ..spec.likelihoods import NoMeanError
from ..spec.outcome import is_allowed
from ..spec.specification import Specification

MOST_ROWS = 10_000_000
_MOST_TRIES = 200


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
        truth = prior_draws(spec, 1, rng, seed=0)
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
