"""Predicting rows from a fit that has not seen them."""

from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial

import numpy as np

from .. import arguments, parallel
from ..arrays import Floats, Places
from ..errors import ArgumentError, SamplingError
from ..fitting import Method
from ..posterior.draws import Draws
from ..spec.specification import Specification
from .folds import Folds
from .pointwise import lppd, one_occurrence
from .scores import Outcomes, Scores, require_posterior

MAX_REFITS = 1_000


def with_exact_refits(
    spec: Specification, draws: Draws, scores: Scores, above: float, executor: Executor | None
) -> Scores:
    """LOO in which each row whose Pareto k is above the limit is really left out."""
    chosen = scores.details["pareto_k"] > above
    if chosen.sum() > MAX_REFITS:
        raise ArgumentError(
            f"{chosen.sum():,} rows have Pareto k above {above:.2g}, and the limit is "
            f"{MAX_REFITS:,} refits. Use kfold()."
        )
    places, left_out = np.arange(len(chosen)), one_occurrence(spec.rows.weights)
    held = (np.where(places == row, left_out, 0) for row in places[chosen])
    exact, failures = _predict(spec, draws, held, int(chosen.sum()), executor)
    return replace(
        scores,
        elpd=np.where(chosen, exact / left_out, scores.elpd),
        details=scores.details | {"refitted": chosen},
        failed_refits=failures,
    )


def kfold(spec: Specification, draws: Draws, folds: Folds, executor: Executor | None) -> Scores:
    require_posterior(draws, "K-fold")
    totals, failures = _predict(spec, draws, folds.held_out(), folds.count, executor)
    elpd, fit = totals / spec.rows.weights, lppd(spec, spec.rows, draws)
    details = {"fold": folds.of_row}
    return Scores("kfold", Outcomes.of(spec), len(draws.flat), elpd, fit, details, failures)


def _predict(
    spec: Specification,
    draws: Draws,
    held_out: Iterable[Floats],
    count: int,
    executor: Executor | None,
) -> tuple[Floats, tuple[str, ...]]:
    """Each row's log predictive density, summed over its occurrences that some refit held out."""
    totals, failures = np.zeros(len(spec.rows)), list[str]()
    seeds = np.random.default_rng([draws.run.seed, 3]).integers(arguments.MAX_SEED, size=count)
    jobs = (
        (np.flatnonzero(held), held[held != 0], int(seed))
        for held, seed in zip(held_out, seeds, strict=True)
    )
    refit = partial(_refit, spec, Method.of(draws, parallel.cores_for(executor)))
    for tested, terms, symptoms in parallel.each(refit, jobs, count, executor, "Refitting"):
        totals[tested] += terms
        failures += filter(None, [symptoms])
    return totals, tuple(failures)


def _refit(
    spec: Specification, method: Method, job: tuple[Places, Floats, int]
) -> tuple[Places, Floats, str]:
    """Only the rows change, so scalings, knots, levels and default priors stay the original's."""
    (tested, held, seed), rest = job, spec.rows.weights.copy()
    rest[tested] -= held
    kept = np.flatnonzero(rest > 1e-9 * spec.rows.weights)
    if not len(kept):
        raise ArgumentError("Leaving those rows out leaves none to fit.")
    training = replace(spec, rows=replace(spec.rows.take(kept), weights=rest[kept]))
    try:
        refitted, diagnostics = method.fit(training, seed)
    except SamplingError as error:
        raise SamplingError(f"A refit with rows left out failed. {error}") from error
    return tested, held * lppd(spec, spec.rows.take(tested), refitted), diagnostics.symptoms
