"""A fit's draws as points at which Stan's density and PyMC's can both be taken."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..arrays import Floats, Places
from ..posterior.draws import Draws
from ..posterior.target import target_of
from ..spec.specification import Specification
from ..stan_backend.evaluation import log_densities
from ..stan_backend.program import Structure, executables_of, point_columns, stan_inputs
from .densities import Densities

if TYPE_CHECKING:
    from ..pymc_backend.translation import Translation

_STEP = 1e-5


class ModelPoints:
    """Some of a formula's draws, in the parameters of its plain program.

    Everything else is worked out afresh from those, so rounding on the way back cannot part the
    two sides.
    """

    def __init__(self, spec: Specification, draws: Draws, places: Places) -> None:
        self._spec, self._run, some = spec, draws.run, draws.take(places)
        self._target = target = target_of(spec, prior_only=draws.run.prior_only)
        width, count, free = len(spec.locations), len(places), target.free
        centred, effects = np.split(some.centred[0], [width], axis=1)
        theta = np.linalg.solve(
            target.centred.matrix[free], (centred - target.centred.shift)[:, free].T
        ).T
        is_bounded = np.isfinite(target.bounds[0][: target.n_theta])
        theta = np.where(is_bounded, some.flat[:, :width][:, free], theta)
        extras = some.flat[:, width : width + len(spec.parameters.extras)]
        self._scalars = np.hstack([extras, *some.spreads])
        self._points = np.hstack([theta, self._scalars[:, target.is_free_scalar]])

        self._spreads, self._roots = some.spreads, spec.roots(some.spreads)
        each = np.split(effects, np.cumsum([g.size for g in spec.groupings]), axis=1)
        self._noise = [
            np.linalg.solve(root, own.reshape(count, *grouping.shape))
            for grouping, root, own in zip(spec.groupings, self._roots, each, strict=False)
        ]
        self.draws = Draws.at(
            target, self._points[None], {}, draws.run, effects if spec.groupings else None
        )

    def stan(self, log_jacobian: Floats) -> Densities:
        """In other variables, given the Jacobian of the map to them.

        They are the sampled program's, unless that has other parameters than the plain one.
        """
        fast = self._run.path != "plain" and not self._spec.groupings
        data = stan_inputs(self._target, fast=fast, emit_b=False, emit_rows=False).data
        points = np.hstack([self._points, *(z.reshape(len(z), -1) for z in self._noise)])
        (executable,) = executables_of(Structure.of(self._spec, fast=fast))
        columns = point_columns(self._target, points.shape[1])

        def at(prior_only: int) -> Floats:
            values = data | {"prior_only": prior_only}
            return log_densities(executable, values, columns, points) - log_jacobian

        prior = at(1)
        return Densities(prior if self._run.prior_only else at(0), prior)

    def log_jacobian_to_reported(self) -> Floats:
        """Up to a constant. The coefficients' map is linear, and so adds nothing."""
        total, spec = np.zeros(len(self._points)), self._spec
        for grouping, root, own in zip(spec.groupings, self._roots, self._spreads, strict=True):
            free = np.flatnonzero([not spec.priors[n].is_constant for n in grouping.spreads])
            room = np.where(np.arange(own.shape[1]) < len(grouping.sds), own, 1 - np.abs(own))
            steps = _STEP * room[:, None] * np.eye(own.shape[1])[free]
            up, down = (grouping.reported_spreads(own[:, None] + s * steps) for s in (1, -1))
            slopes = (up - down)[..., free] / (_STEP * room[:, free, None])
            total += np.linalg.slogdet(slopes)[1] + grouping.shape[1] * np.linalg.slogdet(root)[1]
        return total

    def free_values(self, translation: "Translation") -> tuple[dict[str, Floats], Floats]:
        """Those of `to_pymc`'s variables, and the log Jacobian of the map to them."""
        spec, names = self._spec, self._spec.parameters.coefficients
        is_default = np.array([name in spec.defaulted for name in names], dtype=bool)
        coefficients = np.where(
            is_default, self.draws.centred[0, :, : len(names)], self.draws.flat[:, : len(names)]
        )
        table = np.hstack([coefficients, self._scalars])
        place_of = np.vectorize({name: n for n, name in enumerate(spec.parameters.names)}.get)
        values = {name: table[:, place_of(own)] for name, own in translation.scalars.items()}
        values |= {name: self._noise[place] for name, place in translation.noise.items()}
        jacobian = np.zeros(len(table))
        for name, (place, block) in translation.factors.items():
            grouping, partials = spec.groupings[place], self._spreads[place].copy()
            partials[:, : len(grouping.sds)] = 1
            unmoved = replace(grouping, is_centred=(True,) * len(grouping.parts))
            values[name] = factor = unmoved.root(partials)[:, block][:, :, block]
            # An entry is its partial correlation times the length that its row has left.
            left = np.cumsum(np.square(factor)[..., ::-1], axis=-1)[..., ::-1]
            jacobian += np.log(left[:, *np.tril_indices(len(block), -1)]).sum(axis=1) / 2
        return values, jacobian
