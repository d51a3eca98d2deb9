"""What can be learnt of a posterior before it is sampled."""

from typing import NamedTuple

import numpy as np

from .density import Density
from .evidence import Evidence
from .guides import Guide
from .modes import distinct_modes, find_modes
from .newton import Peak
from .pilot import run_pilot
from .starts import starting_points
from .target import Target

_CONFLICT = 3  # prior sds


class Survey(NamedTuple):
    modes: list[Peak]  # largest first, with any group effects integrated out
    guides: list[Guide]  # one for each grouping


def survey(density: Density) -> Survey:
    target = density.target
    if target.spec.is_integrable:
        return Survey(find_modes(density, jacobian=True), [Guide.of(target.evidence)])
    if target.prior_only or not target.spec.groupings:
        return Survey(find_modes(density, jacobian=True), non_centred(target))

    with np.errstate(all="ignore"):
        from_data, from_priors = map(density.bounds.unconstrain, starting_points(density))
    pilots = [run_pilot(density, from_data)]
    if pilots[0] is None or _defies_priors(density, pilots[0].mode):
        pilots.append(run_pilot(density, from_priors))
    found = [pilot for pilot in pilots if pilot is not None]
    modes = distinct_modes([pilot.mode for pilot in found], within=1)
    guides = (pilot.guides for pilot in found if pilot.mode is modes[0])
    return Survey(modes, next(guides, non_centred(target)))


def non_centred(target: Target) -> list[Guide]:
    return [Guide.of(Evidence.none(g, target.n_theta)) for g in target.spec.groupings]


def _defies_priors(density: Density, mode: Peak) -> bool:
    quantities = density.prior_shift + density.prior_map @ density.bounds.constrain(mode.position)
    pairs = zip(density.target.priors, quantities, strict=True)
    return any(abs(value - prior.centre) > _CONFLICT * prior.spread for prior, value in pairs)
