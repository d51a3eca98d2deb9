"""Two implementations' log densities at the same points."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from .findings import Finding

N_POINTS = 24
_RELATIVE = 1e-6  # of the density's range; PyMC works some constants out in single precision
_OF_ITS_SIZE = 1e-12
_ROUNDINGS = 100


class Densities(NamedTuple):
    """At each point, up to a constant."""

    whole: Floats
    prior: Floats | None  # if it can be had alone


def nudged(values: Floats) -> Floats:
    """Moved in their last bits. What that does to a density is its rounding error."""
    return values * (1 + 1e-15 * np.random.default_rng(0).standard_normal(np.shape(values)))


def compare(
    ours: Densities,
    theirs: Densities,
    rounded: Densities,
    columns: Mapping[str, Floats],
    slack: float = 0,
) -> Finding:
    """`rounded` is one side's at nudged points. `slack` is the error of numerical Jacobians."""
    if (bad := ~np.isfinite(ours.whole - theirs.whole)).any():
        return ruled_out(f"{bad.sum()} of the {len(bad)} points")

    def gap_of(one: Floats, other: Floats, again: Floats) -> tuple[Floats, float]:
        tolerance = _RELATIVE * np.ptp(one) + _OF_ITS_SIZE * np.abs([one, other]).max()
        return one - other, tolerance + _ROUNDINGS * np.abs(other - again).max() + slack

    (gap, tolerance), where = gap_of(ours.whole, theirs.whole, rounded.whole), "."
    if ours.prior is not None and theirs.prior is not None and rounded.prior is not None:
        prior_gap, finer = gap_of(ours.prior, theirs.prior, rounded.prior)
        # With many rows, a wrong prior is lost in the whole. But a large gap that the likelihood
        # makes up only means that the two sides call different terms their prior.
        if np.ptp(gap) <= tolerance and finer < np.ptp(prior_gap) <= 2 * tolerance:
            gap, tolerance = prior_gap, finer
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


def ruled_out(what: str) -> Finding:
    return Finding(
        "failed", f"One side rules out {what} that the other drew. Compare their bounds and data."
    )


def skipped(reason: object) -> Finding:
    return Finding("skipped", f"No densities were compared: {reason}.")


def _culprit(gap: Floats, columns: Mapping[str, Floats]) -> str:
    """The one parameter that the gap is a smooth function of, if there is one."""

    def unexplained(name: str) -> float:
        powers = np.vander((columns[name] - columns[name].mean()) / columns[name].std(), 5)
        return float(np.std(gap - powers @ np.linalg.lstsq(powers, gap)[0]) / gap.std())

    best = min((name for name in columns if np.ptp(columns[name])), key=unexplained)
    return f" of {best}" if unexplained(best) < 0.1 else "s"
