"""A rough fit of a multilevel model, from which the sampler's coordinates are chosen.

It alternates Newton's steps in the coefficients and effects with fits of the spreads. Its errors
can slow the sampler, but cannot change the posterior.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag
from scipy.sparse.linalg import splu

from ..arrays import Floats
from ..spec.groupings import effect_matrix
from ..spec.likelihoods import Derivatives
from .density import Density
from .elimination import by_column, eliminate, evidence_on_spreads
from .evidence import Evidence, integrated
from .guides import Guide
from .newton import Expansion, Peak, climb, inverse_root, where_finite

_MOST_ROUNDS = 40
_SETTLED = 0.02  # squared length of a round's move, in standard deviations


class Pilot(NamedTuple):
    mode: Peak  # with the effects integrated out
    guides: list[Guide]


class _State(NamedTuple):
    position: Floats  # on Stan's unconstrained scale
    effects: Floats
    # The sd that the effects leave in each row's linear predictor. The likelihood is averaged
    # over it, or the effects would seem to explain the noise too.
    blur: Any


class _Step(NamedTuple):
    position: Floats
    effects: Floats  # with theta held
    response: Floats  # of the effects to theta
    information: Any  # the likelihood's, on the effects
    root: Floats  # of the covariance of theta and the extra parameters
    log_volume: float  # what integrating the effects out adds to the log density


def run_pilot(density: Density, start: Floats) -> Pilot | None:
    """`density` leaves the effects out. None if the arithmetic breaks down."""
    try:
        with np.errstate(all="ignore"):
            pilot = _Fitter(density).run(start)
    except (ArithmeticError, ValueError, RuntimeError):
        return None
    arrays = [
        pilot.mode.root,
        *(array for guide in pilot.guides for array in (guide.z, guide.pull)),
    ]
    return pilot if all(np.isfinite(array).all() for array in arrays) else None


class _Fitter:
    def __init__(self, density: Density) -> None:
        self.density, self.target = density, density.target
        self.groupings = self.target.spec.groupings
        self.z = effect_matrix([grouping.shape for grouping in self.groupings], density.rows)
        self.z_by_effect = self.z.T.tocsr()
        self.finest = self.z[:, -self.groupings[-1].size :]
        self.n_fixed = self.target.n_theta + len(self.target.free_extras)

    def run(self, start: Floats) -> Pilot:
        state = _State(start, np.zeros(self.z.shape[1]), 0.0)
        for _ in range(_MOST_ROUNDS):
            before, (state, pilot) = state.position, self._round(state)
            move = np.linalg.solve(pilot.mode.root, state.position - before)
            if move @ move < _SETTLED:
                break
        return pilot

    def _round(self, state: _State) -> tuple[_State, Pilot]:
        k, bounds = self.target.n_theta, self.density.bounds
        point = bounds.constrain(state.position)
        priors = self._prior_precisions(point)
        prior = sparse.block_diag(list(map(by_column, priors)), format="csr")
        step, height = self._newton(state, prior), self._height(state, prior)
        for length in 0.5 ** np.arange(30):
            position = state.position + length * step.position
            theta = bounds.constrain(position)[:k]
            effects = state.effects + length * step.effects + step.response @ (theta - point[:k])
            if self._height(_State(position, effects, state.blur), prior) >= height - 1e-3:
                break

        parts = eliminate(step.information, priors, effects, step.response, theta)
        spreads = self._fit_spreads(position, list(evidence_on_spreads(parts, effects)))
        position[self.n_fixed :] = spreads.position
        height += step.log_volume + 0.5 * sum(np.linalg.slogdet(one)[1].sum() for one in priors)
        mode = Peak(position, height, block_diag(step.root, spreads.root))
        variances = (self.finest @ parts[-1].covariance).multiply(self.finest).sum(axis=1)
        blur = 0.0 if self.target.spec.has_restricted_link else np.sqrt(variances)
        return _State(position, effects, blur), Pilot(mode, [part.guide for part in parts])

    def _newton(self, state: _State, prior: Any) -> _Step:
        """In theta, the extra parameters and the effects, with the spreads held."""
        density, rows, k = self.density, self.density.rows, self.target.n_theta
        point = density.bounds.constrain(state.position)
        first, second = self._derivatives(point, state)
        bends = -rows.weights * second[0][0]
        weighted = self.z_by_effect.multiply(bends).tocsr()
        information, cross = weighted @ self.z, weighted @ rows.x
        score = self.z_by_effect @ (rows.weights * first[0]) - prior @ state.effects

        # Reversed, so that the finest grouping is eliminated first, which fills in least.
        system = (information + prior)[::-1, ::-1].tocsc()
        factors = splu(system, "NATURAL", diag_pivot_thresh=0, options={"Equil": False})
        solved = factors.solve(np.column_stack([score, -cross])[::-1])[::-1]
        gradient, hessian = density.summed(first, second)
        gradient[:k] += score @ solved[:, 1:]
        hessian[:k, :k] -= cross.T @ solved[:, 1:]
        natural = density.prior(point).plus(Expansion(0.0, gradient, hessian))
        here = density.bounds.pull_back(natural, state.position, jacobian=True)

        fixed, move = slice(self.n_fixed), np.zeros(len(point))
        root = inverse_root(here.hessian[fixed, fixed])[0]
        move[fixed] = root @ (here.gradient[fixed] @ root)
        move = np.where(np.isfinite(density.bounds.lower), move.clip(-1, 1), move)
        log_volume = (np.sum(bends * state.blur**2) - np.log(abs(factors.U.diagonal())).sum()) / 2
        return _Step(move, solved[:, 0], solved[:, 1:], information, root, log_volume)

    def _derivatives(self, point: Floats, state: _State) -> Derivatives:
        """Made concave in the linear predictor, and with no terms that tie it to the extras."""
        below, above = map(self.density.derivatives, self._sides(point, state))
        first = [(a + b) / 2 for a, b in zip(below[0], above[0], strict=True)]
        bends = [(a[-1] + b[-1]) / 2 for a, b in zip(below[1], above[1], strict=True)]
        bends[0] = bends[0].clip(max=0)
        return first, [[*[0.0] * place, bend] for place, bend in enumerate(bends)]

    def _sides(self, point: Floats, state: _State) -> list[list[Any]]:
        """The likelihood's arguments, at either end of the blur."""
        shift = self.z @ state.effects
        return [self.density.arguments(point, shift + blur) for blur in (-state.blur, state.blur)]

    def _height(self, state: _State, prior: Any) -> float:
        density, point = self.density, self.density.bounds.constrain(state.position)
        try:
            fit = sum(map(density.log_likelihood, self._sides(point, state))) / 2
            own = density.bounds.pull_back(density.prior(point), state.position, jacobian=True)
        except ValueError:  # outside the link's domain
            return -np.inf
        return fit + own.value - 0.5 * state.effects @ (prior @ state.effects)

    def _prior_precisions(self, point: Floats) -> list[Floats]:
        """Levels x columns x columns, for each grouping."""
        inverses = map(np.linalg.inv, self.target.spec.roots(self.target.spreads(point)))
        return [
            np.tile(inverse.T @ inverse, (len(grouping.levels), 1, 1))
            for grouping, inverse in zip(self.groupings, inverses, strict=True)
        ]

    def _fit_spreads(self, position: Floats, evidence: Sequence[Evidence]) -> Peak:
        bounds, target, own = self.density.bounds, self.target, slice(self.n_fixed, None)
        is_free = target.is_free_scalar[len(target.spec.parameters.extras) :]

        def expand(values: Floats) -> Expansion:
            z = np.append(position[: self.n_fixed], values)
            point = bounds.constrain(z)
            parts = [
                integrated(one, grouping, np.empty(0), 1.0, spreads)
                for one, grouping, spreads in zip(
                    evidence, self.groupings, target.spreads(point), strict=True
                )
            ]
            gradient, hessian = np.zeros(len(z)), np.zeros((len(z), len(z)))
            gradient[own] = np.concatenate([part.gradient[1:] for part in parts])[is_free]
            hessian[own, own] = block_diag(*(part.hessian[1:, 1:] for part in parts))[is_free][
                :, is_free
            ]
            natural = Expansion(sum(part.value for part in parts), gradient, hessian)
            found = bounds.pull_back(natural.plus(self.density.prior(point)), z, jacobian=True)
            return Expansion(found.value, found.gradient[own], found.hessian[own, own])

        peak = climb(where_finite(expand), position[own], settled=1e-3)
        return peak or Peak(position[own], 0.0, inverse_root(expand(position[own]).hessian)[0])
