"""WAIC and PSIS-LOO, from a chunk of rows at a time."""

from collections.abc import Callable

import numpy as np

from ..arrays import Floats, one_blas_thread
from ..fit import per_row
from ..posterior.draws import Draws
from ..spec.rows import Rows, distinct_rows
from ..spec.specification import Specification
from .scores import Outcomes, Scores, require_posterior

FEWEST_DRAWS_FOR_PSIS = 25  # its tail is a fifth of them, and needs five
_FLAT = 1e-9  # a range of log-likelihood that is no more than rounding

# From rows x draws of log-likelihood, and how much of each row is left out, to statistics x rows.
type Reducer = Callable[[Floats, Floats], Floats]
# The same for all of a fit's rows.
type ByRow = Callable[[Reducer], Floats]


def log_mean_exp(values: Floats) -> Floats:
    """Along the last axis. SciPy's logsumexp takes ten times as long."""
    top = values.max(axis=-1)
    return top + np.log(np.exp(values - top[..., None]).mean(axis=-1))


def lppd(spec: Specification, rows: Rows, draws: Draws) -> Floats:
    """The log of each row's mean likelihood."""
    return by_coded_row(spec, rows, draws, lambda log_lik, _: log_mean_exp(log_lik)[None])[0]


def waic(outcomes: Outcomes, draws: Draws, by_row: ByRow) -> Scores:
    require_posterior(draws, "WAIC")

    def terms(log_lik: Floats, _: Floats) -> Floats:
        return np.array([log_mean_exp(log_lik), log_lik.var(axis=1, ddof=1)])

    fit, penalty = by_row(terms)
    return Scores("waic", outcomes, len(draws.flat), fit - penalty, fit)


def loo(outcomes: Outcomes, draws: Draws, by_row: ByRow, r_eff: float) -> Scores:
    require_posterior(draws, "LOO", FEWEST_DRAWS_FOR_PSIS)

    def terms(log_lik: Floats, left_out: Floats) -> Floats:
        log_weights, k = _smoothed_weights(log_lik * left_out[:, None], r_eff)
        elpd = log_mean_exp(log_lik + log_weights) - log_mean_exp(log_weights)
        return np.array([elpd, log_mean_exp(log_lik), k])

    elpd, fit, k = by_row(terms)
    details: dict[str, np.ndarray] = {"pareto_k": k, "refitted": np.zeros(len(k), dtype=bool)}
    return Scores("loo", outcomes, len(draws.flat), elpd, fit, details)


def one_occurrence(weights: Floats) -> Floats:
    """How much of each row is left out: one of its occurrences, or all of a fraction of one."""
    return np.minimum(weights, 1)


def by_coded_row(spec: Specification, rows: Rows, draws: Draws, reduce: Reducer) -> Floats:
    left_out = one_occurrence(rows.weights)
    first, kind = distinct_rows((*rows.columns(), left_out), len(rows))
    if len(first) < len(rows):
        rows, left_out = rows.take(first), left_out[first]
    chunks = per_row.log_likelihoods(spec, rows, draws)
    with one_blas_thread():
        return np.hstack([reduce(log_lik, left_out[part]) for part, log_lik in chunks])[:, kind]


def by_written_row(log_lik: Floats, reduce: Reducer) -> Floats:
    """From rows x draws that a program wrote."""
    chunks = (log_lik[part] for part in per_row.slices(*log_lik.shape))
    return np.hstack([reduce(chunk, np.ones(len(chunk))) for chunk in chunks])


def _smoothed_weights(log_lik: Floats, r_eff: float) -> tuple[Floats, Floats]:
    """ArviZ's PSIS, which fails or gives NaN where it finds no tail to fit.

    That is harmless, and k is 0, if the weights are all alike. Otherwise a few draws hold all the
    weight, or a chain was stuck, and k is infinite.
    """
    from arviz_stats.base.array import array_stats  # slow to import

    log_weights, k = -log_lik, np.zeros(len(log_lik))
    with np.errstate(all="ignore"):
        for row in np.flatnonzero(np.ptp(log_lik, axis=1) > _FLAT):
            try:
                log_weights[row], k[row] = array_stats.psislw(log_lik[row], r_eff=r_eff)
            except ValueError:
                k[row] = np.nan
    return log_weights, np.nan_to_num(k, nan=np.inf, posinf=np.inf)
