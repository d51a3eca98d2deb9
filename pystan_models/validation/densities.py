"""Stan's log density against a PyMC model's, at the same points."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..errors import listing
from ..pymc_backend.evaluation import Evaluator, Point, Unreachable
from .findings import Finding
from .stan_sides import StanSide

N_POINTS = 24
_RELATIVE = 1e-6  # of the density's range; PyMC works some constants out in single precision
_OF_ITS_SIZE = 1e-12
_OF_NUMERICAL_JACOBIANS = 1e-6
_ROUNDINGS = 100


class Placed(NamedTuple):
    """PyMC's points, and what to add to Stan's density to put it in the same variables."""

    points: list[Point]
    given: list[str]  # the free variables that were set, where the rest were solved for
    correction: Floats


def place(evaluator: Evaluator, ours: StanSide, values: Floats, pairs: Mapping[int, int]) -> Placed:
    """PyMC's points with these values of the columns that Stan's density is a density of."""
    moving = [column for column in ours.coordinates if np.ptp(values[:, column]) > 0]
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


def compare(
    evaluator: Evaluator,
    placed: Placed,
    stan: Callable[[bool], Floats | None],
    columns: Mapping[str, Floats],
    *,
    prior_only: bool,
) -> Finding:
    """`stan` gives the density with the likelihood left out or not, if it can."""
    rng = np.random.default_rng(0)
    nudged = [
        {key: v * (1 + 1e-15 * rng.standard_normal(np.shape(v))) for key, v in point.items()}
        for point in placed.points
    ]
    theirs, rounded = evaluator.densities(placed.given, placed.points, nudged)
    is_solved = len(placed.given) < len(evaluator.model.free_RVs)

    def gap_of(ours: Floats, other: Floats, again: Floats) -> tuple[Floats, float]:
        size = np.abs([ours, other]).max()
        tolerance = _RELATIVE * np.ptp(ours) + _OF_ITS_SIZE * size
        tolerance += _ROUNDINGS * np.abs(other - again).max() + _OF_NUMERICAL_JACOBIANS * is_solved
        return ours + placed.correction - other, tolerance

    prior = stan(True)
    ours = prior if prior_only else stan(False)
    assert ours is not None
    whole = [both.prior + (0 if prior_only else both.likelihood) for both in (theirs, rounded)]
    if (bad := ~np.isfinite(whole[0])).any():
        return Finding(
            "failed",
            f"PyMC's model rules out {bad.sum()} of {len(bad)} points that Stan drew. Compare the "
            "bounds of their priors, and their data.",
        )
    gap, tolerance = gap_of(ours, *whole)
    where = "."
    if prior is not None:
        prior_gap, finer = gap_of(prior, theirs.prior, rounded.prior)
        # With many rows, a wrong prior is lost in the whole. But a large gap that the likelihood
        # makes up only means that the two sides call different terms their prior.
        if np.ptp(gap) <= tolerance and np.ptp(prior_gap) <= 2 * tolerance:
            gap, tolerance = max((gap, tolerance), (prior_gap, finer), key=_excess)
        if np.ptp(prior_gap) <= finer:
            where = ". The priors agree, so look at the likelihood and the data."
        elif np.ptp(gap - prior_gap) <= tolerance:
            where = f", in the prior{_culprit(prior_gap, columns)}."
    if np.ptp(gap) <= tolerance:
        return Finding(
            "passed",
            f"The log densities agree at {len(gap)} points, up to a constant, to within "
            f"{np.ptp(gap):.0e}.",
        )
    return Finding(
        "failed",
        f"The log densities differ by up to {np.ptp(gap):.3g} beyond a constant, over "
        f"{len(gap)} points{where}",
    )


def _excess(gap_and_tolerance: tuple[Floats, float]) -> float:
    return float(np.ptp(gap_and_tolerance[0])) / (gap_and_tolerance[1] or np.inf)


def _culprit(gap: Floats, columns: Mapping[str, Floats]) -> str:
    """The one parameter that the gap is a smooth function of, if there is one."""

    def unexplained(name: str) -> float:
        powers = np.vander((columns[name] - columns[name].mean()) / columns[name].std(), 5)
        return float(np.std(gap - powers @ np.linalg.lstsq(powers, gap)[0]) / gap.std())

    best = min((name for name in columns if np.ptp(columns[name])), key=unexplained)
    return f" of {best}" if unexplained(best) < 0.1 else "s"
