"""Drawing from any PyMC model with PyMC's own samplers."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
from pymc.step_methods.hmc.quadpotential import QuadPotentialDiag, QuadPotentialFull

from .. import progress
from ..arrays import Floats
from ..errors import SamplingError
from .evaluation import Evaluator, Point

CHAINS = 4
_TARGETS = (0.85, 0.99)  # of acceptance; the second is taken up after any divergence
_WARMUP_WITH_METRIC = 300
_FEWEST_HINTS = 100
_POINTS_PER_DIMENSION = 4  # that a dense metric needs


class Sample(NamedTuple):
    values: Floats  # chains x draws x the evaluator's names
    divergences: int


class Sampler:
    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator, self._model = evaluator, evaluator.model
        self._targets, self._starts = list(_TARGETS), list[Point]()

    def take_hints(self, hints: Sequence[Point]) -> None:
        """Points from the same posterior, whose covariance becomes the metric.

        PyMC would take minutes to learn that, for predictors that are far from zero. Half of the
        chains still start from its own point, and so can find another mode.
        """
        if len(hints) < _FEWEST_HINTS:
            return
        keys = [variable.name for variable in self._model.value_vars]
        flat = np.array([np.hstack([np.ravel(point[key]) for key in keys]) for point in hints])
        if len(flat) > _POINTS_PER_DIMENSION * flat.shape[1]:
            self._metric = QuadPotentialFull(np.atleast_2d(np.cov(flat.T)))
        else:
            self._metric = QuadPotentialDiag(flat.var(axis=0))
        starts, evaluator = list(hints[:CHAINS]), self._evaluator
        if np.isfinite(evaluator.densities((), [evaluator.start])).all():
            starts[::2] = [evaluator.start] * (CHAINS // 2)
        places = {rv.name: evaluator.places[rv.name] for rv in self._model.free_RVs}
        natural = map(evaluator.values, starts)
        self._starts = [{name: values[own] for name, own in places.items()} for values in natural]

    def priors(self, draws: int, seed: int) -> Sample:
        try:
            drawn = pm.draw(self._evaluator.variables, CHAINS * draws, random_seed=seed)
        except NotImplementedError as error:
            raise SamplingError(f"PyMC cannot draw from these priors: {error}.") from error
        return Sample(np.concatenate([v.reshape(CHAINS, draws, -1) for v in drawn], axis=-1), 0)

    def posterior(self, draws: int, seed: int) -> Sample:
        sample = self._run(draws, seed)
        if sample.divergences and len(self._targets) > 1:
            del self._targets[0]
            return self._run(draws, seed)
        return sample

    def _run(self, draws: int, seed: int) -> Sample:
        try:
            trace = pm.sample(
                draws,
                chains=CHAINS,
                cores=1,  # more would start new Pythons, which import the user's script again
                random_seed=seed,
                model=self._model,
                quiet=not progress.is_watched(),
                progressbar=progress.is_watched(),
                compute_convergence_checks=False,
                **self._settings(),
            )
        except (pm.exceptions.SamplingError, RuntimeError, ValueError) as error:
            raise SamplingError(f"PyMC could not sample its model: {error}") from error
        drawn = (
            trace.posterior[variable.name].to_numpy() for variable in self._evaluator.variables
        )
        values = np.concatenate([v.reshape(CHAINS, draws, -1) for v in drawn], axis=-1, dtype=float)
        return Sample(values, int(np.sum(trace.sample_stats.get("diverging", 0))))

    def _settings(self) -> dict[str, Any]:
        model, target = self._model, self._targets[0]
        if not self._starts:
            return {"target_accept": target} if model.continuous_value_vars else {}
        step = pm.NUTS(model.value_vars, potential=self._metric, target_accept=target, model=model)
        return {"step": step, "tune": _WARMUP_WITH_METRIC, "initvals": self._starts}
