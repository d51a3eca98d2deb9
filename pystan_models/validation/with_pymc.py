"""The steps of a cross-check that need the other side's model."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..arrays import Floats, Places
from ..pymc_backend.evaluation import Evaluator, Point, Unreachable
from ..pymc_backend.sampling import Sampler
from ..pymc_backend.translation import Translation
from ..spec.specification import Specification
from . import densities, moments
from .comparison import Comparison
from .densities import N_POINTS, Placed
from .findings import Finding
from .points import ModelPoints
from .sides import Batch, Side
from .stan_sides import Points, StanSide

_HINTS = 2_000  # draws whose covariance is PyMC's metric


def against_translation(
    ours: StanSide, spec: Specification, names: Mapping[str, str], rng: np.random.Generator
) -> Comparison:
    """Its free variables are the plain program's parameters, so nothing is solved for."""
    translation = Translation(spec, prior_only=ours.draws.run.prior_only)
    check = _ModelComparison(ours, translation.model, names, rng)

    def placed(points: ModelPoints) -> Placed:
        given, jacobian = points.free_values(translation)
        return Placed(check.evaluator.unconstrained(given, len(jacobian)), list(given), -jacobian)

    places = check.some_draws(N_POINTS)
    points = ModelPoints(spec, ours.draws, places)
    if check.agree_at(places, Points(points.draws.flat, points.stan), placed(points)):
        check.hints = lambda: placed(ModelPoints(spec, ours.draws, check.some_draws(_HINTS))).points
    return check


def against_model(
    ours: StanSide, model: Any, names: Mapping[str, str], rng: np.random.Generator
) -> Comparison:
    check = _ModelComparison(ours, model, names, rng)

    def placed(values: Floats) -> Placed:
        return densities.place(check.evaluator, ours, values, check.pairs)

    places = check.some_draws(N_POINTS)
    points = ours.points_at(places)
    try:
        theirs = placed(points.values)
    except Unreachable as reason:
        check.findings["density"] = Finding("skipped", f"No densities were compared: {reason}.")
        return check
    if check.agree_at(places, points, theirs) and len(theirs.given) == len(model.free_RVs):
        check.hints = lambda: placed(ours.draws.flat[check.some_draws(_HINTS)]).points
    return check


class _ModelComparison(Comparison):
    def __init__(
        self, ours: StanSide, model: Any, names: Mapping[str, str], rng: np.random.Generator
    ) -> None:
        self.evaluator, self._sampler = Evaluator(model), Sampler(model)
        self._prior_only, self.hints = ours.draws.run.prior_only, lambda: list[Point]()
        observed = {} if self._prior_only else self.evaluator.observed
        theirs = Side("PyMC", self.evaluator.names, None, self._more, observed, self._log_lik)
        super().__init__(ours, theirs, names, rng)

    def agree_at(self, places: Places, points: Points, placed: Placed) -> bool:
        """Compare the densities, and each row's log-likelihood."""
        columns = {self.ours.names[n]: points.values[:, n] for n in self.ours.coordinates}
        found = self.findings["density"] = densities.compare(
            self.evaluator, placed, points.density, columns, prior_only=self._prior_only
        )
        if self.observed is not None and self.ours.log_lik is not None:
            rows = np.arange(len(self.ours.row_labels))
            self.findings["rows"] = moments.of_rows_at_points(
                self.ours.log_lik("log_lik", rows, places),
                self.evaluator.log_lik(self.observed, placed.points, rows),
                self.ours.row_labels,
            )
        return found.status == "passed"

    def _more(self, count: int, seed: int) -> Batch:
        if self._prior_only:
            return Batch(*self._sampler.priors(count, seed))
        if self.theirs.batch is None:
            self._sampler.take_hints(self.hints(), self.evaluator)
        return Batch(*self._sampler.posterior(count, seed))

    def _log_lik(self, name: str, rows: Places, places: Places) -> Floats:
        assert self.theirs.batch is not None
        drawn = self.theirs.batch.values.reshape(-1, len(self.theirs.names))[places]
        given = self.evaluator.covered_by(dict(enumerate(drawn.T)))
        return self.evaluator.log_lik(name, self.evaluator.unconstrained(given, len(drawn)), rows)
