"""The steps of a cross-check that need the other side's model."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Floats, Places
from ..errors import ArgumentError, listing
from ..pymc_backend.evaluation import Evaluator, Point, Surplus, Unreachable
from ..pymc_backend.sampling import Sampler
from ..pymc_backend.translation import Translation
from ..spec.specification import Specification
from . import densities, moments
from .comparison import Comparison
from .densities import N_POINTS, Densities
from .findings import Finding
from .names import Names
from .points import ModelPoints
from .sides import Batch, Side
from .stan_sides import Points, StanSide

_HINTS = 2_000  # draws whose covariance is PyMC's metric
_FORWARD_DRAWS_CHECKED = 500
_OF_NUMERICAL_JACOBIANS = 1e-6


class Placed(NamedTuple):
    points: list[Point]
    given: list[str]  # the free variables that were set, where the rest were solved for
    log_jacobian: Floats  # from the rest to the columns that they were solved to give


def against_translation(
    ours: StanSide, spec: Specification, names: Names, rng: np.random.Generator
) -> Comparison:
    """Its free variables are the plain program's parameters, so nothing is solved for."""
    translation = Translation(spec, prior_only=ours.draws.run.prior_only)
    check = _ModelComparison(ours, translation.model, names, rng)

    def placed(places: Places) -> tuple[Points, Placed]:
        points = ModelPoints(spec, ours.draws, places)
        given, jacobian = points.free_values(translation)
        theirs = check.evaluator.unconstrained(given, len(places))
        return (
            Points(points.draws.flat, lambda: points.stan(jacobian)),
            Placed(theirs, list(given), np.zeros(len(places))),
        )

    places = ours.some_draws(N_POINTS, rng)
    if check.agree_at(places, *placed(places)):
        check.hints = lambda: placed(ours.some_draws(_HINTS, rng))[1].points
    return check


def against_model(ours: StanSide, model: Any, names: Names, rng: np.random.Generator) -> Comparison:
    check = _ModelComparison(ours, model, names, rng)
    place = partial(_place, check.evaluator, ours, check.pairs)
    places = ours.some_draws(N_POINTS, rng)
    points = ours.points_at(places)
    try:
        theirs = place(points.values)
    except Surplus as reason:
        text = f"{reason}, so it may be another model. To compare draws alone, pass its result."
        check.findings["density"] = Finding("inconclusive", text)
        return check
    except Unreachable as reason:
        check.findings["density"] = densities.skipped(reason)
        return check
    if check.agree_at(places, points, theirs) and len(theirs.given) == len(model.free_RVs):
        check.hints = lambda: place(ours.draws.flat[ours.some_draws(_HINTS, rng)]).points
    return check


def _place(
    evaluator: Evaluator, ours: StanSide, pairs: Mapping[int, int], values: Floats
) -> Placed:
    """PyMC's points with these values of the columns that Stan's density is a density of."""
    moving = [
        column
        for column in ours.coordinates
        if np.ptp(values[:, column]) > 0 and column not in ours.dependent
    ]
    if lacking := [ours.names[column] for column in moving if column not in pairs]:
        raise Unreachable(f"PyMC's model has nothing to match {listing(lacking, 3)}")
    if not moving or len({pairs[column] for column in moving}) < len(moving):
        raise Unreachable("the fit's parameters do not each move on their own")
    known = {pairs[column]: values[:, column] for column in ours.coordinates if column in pairs}
    given = evaluator.covered_by(known)
    covered = {column for name in given for column in evaluator.places[name].flat}
    wanted = {pairs[c]: values[:, c] for c in moving if pairs[c] not in covered}
    points = evaluator.unconstrained(given, len(values))
    return Placed(points, list(given), evaluator.solve(points, list(given), wanted))


class _ModelComparison(Comparison):
    def __init__(self, ours: StanSide, model: Any, names: Names, rng: np.random.Generator) -> None:
        self.evaluator = Evaluator(model)
        self._sampler = Sampler(self.evaluator)
        self._prior_only, self.hints = ours.draws.run.prior_only, lambda: list[Point]()
        observed = {} if self._prior_only else self.evaluator.observed
        theirs = Side("PyMC", self.evaluator.names, None, self._more, observed, self._log_lik)
        super().__init__(ours, theirs, names, rng)

    def agree_at(self, places: Places, points: Points, placed: Placed) -> bool:
        """Compare the densities, and each row's log-likelihood."""
        columns = {self.ours.names[n]: points.values[:, n] for n in self.ours.coordinates}
        moved = [{k: densities.nudged(v) for k, v in point.items()} for point in placed.points]
        theirs, rounded = (
            Densities(
                prior - placed.log_jacobian + (0 if self._prior_only else likelihood),
                prior - placed.log_jacobian,
            )
            for prior, likelihood in self.evaluator.densities(placed.given, placed.points, moved)
        )
        slack = _OF_NUMERICAL_JACOBIANS * bool(placed.log_jacobian.any())
        found = densities.compare(points.densities(), theirs, rounded, columns, slack)
        self.findings["density"] = found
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
            batch, model = Batch(*self._sampler.priors(count, seed)), self.evaluator.model
            points = self._points(batch.values[0, :_FORWARD_DRAWS_CHECKED])
            if not any(np.isnan(value).any() for point in points for value in point.values()):
                return batch
            if model.observed_RVs or model.potentials:
                raise ArgumentError(
                    "A transform in PyMC's model, such as ordered, cuts a prior off, and PyMC "
                    "ignores that when it draws from priors. Pass the model without its likelihood."
                )
        if self.theirs.batch is None:
            self._sampler.take_hints(self.hints())
        return Batch(*self._sampler.posterior(count, seed))

    def _points(self, drawn: Floats) -> list[Point]:
        given = self.evaluator.covered_by(dict(enumerate(drawn.T)))
        return self.evaluator.unconstrained(given, len(drawn))

    def _log_lik(self, name: str, rows: Places, places: Places) -> Floats:
        assert self.theirs.batch is not None
        drawn = self.theirs.batch.values.reshape(-1, len(self.theirs.names))[places]
        return self.evaluator.log_lik(name, self._points(drawn), rows)
