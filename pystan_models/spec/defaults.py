"""Default priors, which take their location and scale from the data."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from ..arrays import Floats, root_mean_square, weighted_mean
from ..errors import DataError
from .design import Design
from .distributions import Prior
from .families import Family
from .links import LINKS
from .parts import Part
from .priors import Parameters
from .rows import Rows

WIDTH = 2.5
_LARGEST = 1e70
CORRELATION = Prior("lkj", (1.0,))


class Defaults(NamedTuple):
    priors: dict[str, Prior]
    locations: Floats  # of each centred coefficient, roughly
    units: Floats  # and the size that it would have if it alone explained the outcome


def default_priors(
    family: Family,
    link: str,
    parts: Sequence[Part],
    parameters: Parameters,
    rows: Rows,
    given: Mapping[str, Prior],
) -> Defaults:
    with np.errstate(all="ignore"):
        level, spread = _outcome_scale(family, link, rows, parts[0].centring.has_level)
    _refuse_extreme_size("The outcome", spread)
    for part in (*parts, *(part for g in parameters.groupings for part in g.parts)):
        for name, size in zip(part.design.names, part.centring.spreads, strict=True):
            _refuse_extreme_size(repr(name), size)

    for offset in (rows.offset, rows.offset2):
        if offset is not None and (size := np.abs(offset).max()) > _LARGEST:
            raise DataError(
                f"The offset reaches {size:.0e}, which is too large to compute with. "
                "Change its units, or take its log."
            )

    extras = {name: default(spread) for name, default in family.extras.items()}
    scales = [(level, spread)]
    if rows.offset2 is not None:
        typical = np.log(extras[str(family.second)].centre)
        scales.append((typical - weighted_mean(rows.offset2, rows.counts), 1.0))
    pairs = list(zip(parts, scales, strict=True))
    locations = np.concatenate([_locations(p.design, given, level) for p, (level, _) in pairs])
    units = np.concatenate([spread / p.centring.spreads for p, (_, spread) in pairs])

    priors = {
        name: Prior("normal", (float(location), WIDTH * float(unit)))
        for name, location, unit in zip(parameters.coefficients, locations, units, strict=True)
    } | {name: extras[name] for name in parameters.extras}
    for grouping in parameters.groupings:
        for name, size in zip(grouping.sds, grouping.typical_sds(spread), strict=True):
            priors[name] = Prior("exponential", (1 / float(size),))
        priors |= dict.fromkeys(grouping.pairs, CORRELATION)
    return Defaults(priors, locations, units)


def needing_the_outcome(family: Family, link: str, parameters: Parameters) -> list[str]:
    """The parameters whose default prior depends on the outcome."""

    def levels(design: Design) -> list[str]:
        pairs = zip(design.names, design.columns, strict=True)
        return [name for name, column in pairs if column.stands_for_intercept]

    main, *second = parameters.designs
    if family.has_mean_below_one:
        return []
    if link == "log":
        return levels(main)
    names = [*main.names, *(name for grouping in parameters.groupings for name in grouping.sds)]
    if family.is_location_scale:
        names += levels(second[0]) if second else ["sigma"]
    return names


def _outcome_scale(family: Family, link: str, rows: Rows, has_level: bool) -> tuple[float, float]:
    """Where the coefficients must bring the linear predictor, and how far it may vary."""
    y, offset, weights = rows.y, rows.offset, rows.counts
    if family.has_mean_below_one:
        return -weighted_mean(offset, weights), 1.0
    if family.is_location_scale:
        level = weighted_mean(y - offset, weights) if has_level else 0.0
        return level, root_mean_square(y - offset - level, weights) or abs(level) or 1.0
    total = np.array(weights @ y or 0.5)  # counts may all be zero
    if link == "log":
        return float(np.log(total) - special.logsumexp(offset, b=weights)), 1.0
    # A change that moves the mean by about its own size, as one unit does under the log link.
    level = float(LINKS[link].of_mean(total / weights.sum()))
    return level - weighted_mean(offset, weights), level


def _refuse_extreme_size(subject: str, spread: float) -> None:
    if not 1 / _LARGEST < spread < _LARGEST:
        raise DataError(
            f"{subject} varies by about {spread:.0e}, and its square would not fit a "
            "floating-point number. Change its units."
        )


def _locations(design: Design, given: Mapping[str, Prior], level: float) -> Floats:
    """Zero, except that the intercept, or the levels that stand in for it, centre on `level`."""
    terms = defaultdict(list)
    for place, column in enumerate(design.columns):
        if column.stands_for_intercept:
            terms[column.term].append(place)
    names = design.names
    stand_ins: Sequence[list[int]] = list(terms.values())
    if (intercept := f"{design.prefix}Intercept") in names:
        stand_ins = [[names.index(intercept)]]

    # Several sets of levels add up, so they share what the user's own priors leave over.
    sharing = [places for places in stand_ins if any(names[p] not in given for p in places)]
    locations = np.zeros(len(names))
    for places in stand_ins:
        if sharing and places not in sharing:
            locations[places] = [given[names[place]].centre for place in places]
            level -= locations[places].mean()
    for places in sharing or stand_ins[:1]:
        locations[places] = level / max(len(sharing), 1)
    return locations
