"""From a specification to draws, by Stan or by the quadratic approximation."""

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from inspect import signature
from typing import Any, Self

import numpy as np

from . import arguments, parallel
from .arrays import one_blas_thread
from .errors import ArgumentError, choices
from .posterior.convergence import Diagnostics, diagnose
from .posterior.draws import Draws, Run
from .posterior.quadratic import approximate
from .posterior.target import target_of
from .spec.specification import Specification
from .stan_backend.chains import Schedule
from .stan_backend.sampling import Request, draw
from .stan_backend.tuning import FUNNEL_WARMUP


def sample(spec: Specification, request: Request, *, prior_only: bool) -> tuple[Draws, Diagnostics]:
    n_draws = request.schedule.chains * request.schedule.draws
    arguments.refuse_too_many_values(n_draws, len(spec.priors) + spec.n_effects)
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


@dataclass(frozen=True)
class Method:
    """How some draws were made, to be repeated on other rows or with another seed."""

    request: Request
    is_quap: bool = False

    @classmethod
    def of(cls, like: Draws, cores: int | None = None) -> Self:
        run, (chains, draws, _) = like.run, like.values.shape
        schedule = Schedule(chains, draws, arguments.cores_or_available(cores), run.seed)
        # A short warm-up was chosen for that posterior's shape, and the next one gets its own.
        warmup = run.warmup if (run.warmup or 0) > FUNNEL_WARMUP else None
        request = Request(schedule, warmup, run.target_accept, fast=run.path != "plain")
        return cls(request, run.path == "quap")

    def fit(self, spec: Specification, seed: int) -> tuple[Draws, Diagnostics]:
        if self.is_quap:
            return quap(spec, self.request.schedule.draws, seed, prior_only=False)
        return sample(spec, self.request.with_schedule(seed=seed), prior_only=False)


def request_of(
    *,
    chains: int = 4,
    draws: int = 1000,
    warmup: int | None = None,
    cores: int | None = None,
    target_accept: float | None = None,
    seed: int | None = None,
    fast: bool = True,
) -> Request:
    """The arguments of `sample`, checked."""
    schedule = Schedule(
        chains=arguments.whole_number("chains", chains, 1, arguments.MAX_CHAINS),
        draws=arguments.whole_number("draws", draws, 1, arguments.MAX_ITERATIONS),
        cores=arguments.cores_or_available(cores),
        seed=arguments.seed_or_random(seed),
    )
    if warmup is not None:
        warmup = arguments.whole_number("warmup", warmup, 0, arguments.MAX_ITERATIONS)
    if target_accept is not None:
        target_accept = arguments.probability("target_accept", target_accept, above=0.1)
    return Request(schedule, warmup, target_accept, bool(fast))


def request_for(executor: Executor | None, options: Mapping[str, Any], seed: Any) -> Request:
    """For each of many fits, from keyword arguments that the user meant for `sample`."""
    known = [name for name in signature(request_of).parameters if name != "seed"]
    for name in options.keys() - known:
        raise ArgumentError(f"There is no option {name!r}. {choices(name, known, 'options')}")
    settings: dict[str, Any] = {"cores": parallel.cores_for(executor), **options}
    return request_of(seed=seed, **settings)
