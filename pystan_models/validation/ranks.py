"""Simulation-based calibration (Talts et al., 2018; Modrák et al., 2025)."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from .. import fitting
from ..arrays import Floats, Places, one_blas_thread
from ..errors import Error, SamplingError
from ..fit import per_row
from ..posterior.draws import Draws
from ..spec.specification import Specification
from ..stan_backend import hand_written
from ..stan_backend.sampling import Request
from .simulation import simulate, with_outcomes
from .thinning import spaced, thinned

N_RANKED = 99  # draws, thinned evenly from each fit, so that ranks run from 0 to 99
LEVEL = 0.001
LIKELIHOOD = "log-likelihood"
CUTS = np.array([1, 2, 3, *range(5, 100, 5), 97, 98, 99])  # where the ranks' CDF is tested


class Trial(NamedTuple):
    ranks: dict[str, int]
    symptoms: str


def of_model(
    spec: Specification, generator: Specification, request: Request, seed: tuple[int, int]
) -> Trial:
    """The log-likelihood is ranked too: a fit that ignored the data would pass on the rest."""
    rng = np.random.default_rng(seed)
    with one_blas_thread():
        truth, y = simulate(generator, rng)
        spec = with_outcomes(spec, y)
        request = request.with_schedule(seed=int(rng.integers(2**31)))
        try:
            draws, diagnostics = fitting.sample(spec, request, prior_only=False)
        except Error as error:
            raise SamplingError(f"Simulation {seed[1] + 1} could not be fitted. {error}") from error
        some = thinned(draws, N_RANKED)
        true = dict(zip(truth.names, truth.flat[0], strict=True))
        ranks = _ranks(some, true, rng)
        ranks[LIKELIHOOD] = _rank(_log_likelihood(spec, some), _log_likelihood(spec, truth), rng)
    return Trial(ranks, diagnostics.symptoms)


def program_truths(
    job: hand_written.Job, count: int
) -> Iterator[tuple[dict[str, float], np.ndarray, int]]:
    """Parameters with their `y_rep`, from well-thinned draws of the priors, and a seed for each."""
    request = job.request.with_schedule(chains=4, draws=max(1_000, 5 * count))
    request = replace(request, target_accept=max(request.target_accept or 0, 0.99))
    prior = hand_written.draw(replace(job.with_values(prior_only=1), request=request))
    if not prior.diagnostics.ok:
        raise SamplingError(f"The program's priors could not be sampled. {prior.diagnostics}")
    draws, y_rep = prior.draws, prior.per_row["y_rep"].values
    sampled, y_rep = prior.parameter_places, y_rep.reshape(*y_rep.shape[:-2], -1)
    seeds = np.random.default_rng(request.schedule.seed).integers(2**31, size=count)
    for place, seed in zip(spaced(draws, count), seeds, strict=True):
        yield {draws.names[n]: draws.flat[place, n] for n in sampled}, y_rep[..., place], int(seed)


def of_program(
    job: hand_written.Job, outcome: str, truth: tuple[dict[str, float], np.ndarray, int]
) -> Trial:
    true, y, seed = truth
    job = replace(job.with_values(**{outcome: y}), request=job.request.with_schedule(seed=seed))
    output = hand_written.draw(job)
    ranks = _ranks(thinned(output.draws, N_RANKED), true, np.random.default_rng(seed))
    return Trial(ranks, output.diagnostics.symptoms)


def p_values(ranks: Places) -> Floats:
    """For each column, that uniform ranks would stray as far at some cut (Bonferroni's bound)."""
    counts, n, shares = (ranks[..., None] < CUTS).sum(axis=0), len(ranks), CUTS / (N_RANKED + 1)
    tails = np.minimum(special.bdtr(counts, n, shares), special.bdtr(n - counts, n, 1 - shares))
    return np.minimum(2 * len(CUTS) * tails.min(axis=1), 1)


def _ranks(draws: Draws, true: dict[str, float], rng: np.random.Generator) -> dict[str, int]:
    return {
        name: _rank(values, true[name], rng)
        for name, values in zip(draws.names, draws.flat.T, strict=True)
        if name in true and name not in draws.constants
    }


def _rank(values: Floats, truth: float | Floats, rng: np.random.Generator) -> int:
    return int((values < truth).sum() + rng.integers((values == truth).sum() + 1))


def _log_likelihood(spec: Specification, draws: Draws) -> Floats:
    chunks = per_row.log_likelihoods(spec, spec.rows, draws)
    return sum((values.sum(axis=0) for _, values in chunks), start=np.zeros(1))
