"""Fitting many models, here or on an executor."""

from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from functools import partial
from itertools import count
from typing import Any

from . import arguments, fitting, parallel
from .errors import ArgumentError, Error
from .model import Model
from .posterior.convergence import Diagnostics
from .posterior.draws import Draws
from .result import Fit
from .spec.specification import Specification
from .stan_backend.program import Structure, executables_of
from .stan_backend.sampling import Request


def fit_many(
    models: Mapping[Any, Model] | Iterable[Model],
    *,
    executor: Executor | None = None,
    seed: int | None = None,
    prior_only: bool = False,
    **options: Any,
) -> Any:
    """Each model's `sample()`: a dict of fits for a dict of models, and otherwise a list.

    Args:
        executor: runs the fits, for instance on a Dask cluster. The results are the same.
        seed: the first model's. Each later one's is one more, so their errors are independent.
        prior_only, options: as for `Model.sample`.
    """
    if not isinstance(models, Iterable):
        raise ArgumentError(f"models must be a dict or a list, not a {type(models).__name__}.")
    named = dict(models) if isinstance(models, Mapping) else dict(enumerate(models))
    for name, model in named.items():
        if not isinstance(model, Model):
            raise ArgumentError(f"Model {name!r} is a {type(model).__name__}, not a psm.Model.")
    request = fitting.request_for(executor, options, seed)
    if executor is None and named:  # an executor's workers compile for their own machines
        executables_of(*(Structure.of(model.spec, fast=request.fast) for model in named.values()))
    seeds = (n % (arguments.MAX_SEED + 1) for n in count(request.schedule.seed))
    jobs = [
        (name, model.spec, request.with_schedule(seed=next(seeds))) for name, model in named.items()
    ]
    results = parallel.each(partial(_fit, bool(prior_only)), jobs, len(jobs), executor, "Fitting")
    fits = {
        name: Fit(model, *result)._announced(f"Model {name!r}: ")
        for result, (name, model) in zip(results, named.items(), strict=True)
    }
    return fits if isinstance(models, Mapping) else list(fits.values())


def _fit(prior_only: bool, job: tuple[Any, Specification, Request]) -> tuple[Draws, Diagnostics]:
    name, spec, request = job
    try:
        return fitting.sample(spec, request, prior_only=prior_only)
    except Error as error:
        raise type(error)(f"Model {name!r}: {error}") from error
