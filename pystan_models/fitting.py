"""From a specification to draws, by Stan or by the quadratic approximation."""

import numpy as np

from . import arguments
from .arrays import one_blas_thread
from .posterior.convergence import Diagnostics, diagnose
from .posterior.draws import Draws, Run
from .posterior.quadratic import approximate
from .posterior.target import target_of
from .spec.specification import Specification
from .stan_backend.chains import Schedule
from .stan_backend.sampling import Request, draw
from .stan_backend.tuning import FUNNEL_WARMUP


def sample(spec: Specification, request: Request, *, prior_only: bool) -> tuple[Draws, Diagnostics]:
    with one_blas_thread():
        return draw(target_of(spec, prior_only=prior_only), request)


def quap(
    spec: Specification, n_draws: int, seed: int, *, prior_only: bool
) -> tuple[Draws, Diagnostics]:
    with one_blas_thread():
        target = target_of(spec, prior_only=prior_only)
        points = approximate(target, n_draws, np.random.default_rng(seed))
        draws = Draws.at(target, points[None], {}, Run("quap", prior_only, seed))
    return draws, diagnose(draws)


def repeat_run(spec: Specification, like: Draws, *, seed: int) -> tuple[Draws, Diagnostics]:
    """The posterior of another specification, by the method and sizes that gave `like`."""
    run, (chains, draws, _) = like.run, like.values.shape
    if run.path == "quap":
        return quap(spec, draws, seed, prior_only=False)
    schedule = Schedule(chains, draws, arguments.cores_or_available(None), seed)
    # A short warm-up was chosen for that posterior's shape, and this one gets its own.
    warmup = run.warmup if (run.warmup or 0) > FUNNEL_WARMUP else None
    request = Request(schedule, warmup, run.target_accept, fast=run.path != "plain")
    return sample(spec, request, prior_only=False)
