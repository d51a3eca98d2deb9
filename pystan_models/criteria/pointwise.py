"""WAIC and PSIS-LOO, from a chunk of rows at a time."""

from collections.abc import Callable

import numpy as np

from .. import parallel
from ..arrays import Floats, log_mean_exp, one_blas_thread
from ..fit import per_row
from ..posterior.draws import Draws
from ..spec.rows import Rows, distinct_rows
from ..spec.specification import Specification
from . import psis
from .scores import Outcomes, Scores, require_posterior

# From rows x draws of log-likelihood, and how much of each row is left out, to statistics x rows.
type Reducer = Callable[[Floats, Floats], Floats]
# The same for all of a fit's rows.
type ByRow = Callable[[Reducer], Floats]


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
    require_posterior(draws, "LOO", psis.FEWEST_DRAWS)

    def terms(log_lik: Floats, left_out: Floats) -> Floats:
        elpd, k = psis.left_out(log_lik, left_out, r_eff)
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

    terms = per_row.reduced_log_likelihoods(
        lambda part, log_lik: reduce(log_lik, left_out[part]), spec, rows, draws
    )
    with one_blas_thread():
        return np.hstack(list(terms))[:, kind]


def by_written_row(log_lik: Floats, reduce: Reducer) -> Floats:
    """From rows x draws that a program wrote."""
    chunks = (log_lik[part] for part in per_row.slices(*log_lik.shape))
    return np.hstack(list(parallel.in_threads(lambda c: reduce(c, np.ones(len(c))), chunks)))
