"""The steps of a cross-check that need the other fit's program."""

from collections.abc import Mapping

import numpy as np

from ..errors import SamplingError
from . import densities
from .comparison import Comparison
from .findings import Finding
from .names import Names
from .stan_sides import StanSide


def against_fit(
    ours: StanSide, theirs: StanSide, names: Names, rng: np.random.Generator
) -> Comparison:
    check = Comparison(ours, theirs, names, rng)
    check.findings["density"] = _densities(ours, theirs, check.pairs, rng)
    return check


def _densities(
    ours: StanSide, theirs: StanSide, pairs: Mapping[int, int], rng: np.random.Generator
) -> Finding:
    """A hand-written program can be given any point, so it is taken at the other's draws."""
    drawn, taken, partner = ours, theirs, {their: our for our, their in pairs.items()}
    if theirs.densities_of is None:
        drawn, taken, partner = theirs, ours, dict(pairs)
    if taken.densities_of is None:
        return densities.skipped("neither fit is of a hand-written program")
    sources = [partner.get(column, -1) for column in taken.coordinates]
    if not sources or sorted(sources) != drawn.coordinates:
        return densities.skipped("the two do not sample the same parameters")

    points = drawn.points_at(drawn.some_draws(densities.N_POINTS, rng))
    values = points.values[:, sources]
    try:
        found, rounded = map(taken.densities_of, (values, densities.nudged(values)))
    except SamplingError:
        return densities.ruled_out("points")
    own = sources if drawn is ours else taken.coordinates
    columns = {ours.names[place]: column for place, column in zip(own, values.T, strict=True)}
    return densities.compare(points.densities(), found, rounded, columns)
