"""The log density with its gradient and Hessian, on the natural scale and on Stan's."""

from typing import Any

import numpy as np
from scipy import special

from ..arrays import Floats, weighted_cross
from ..spec.likelihoods import Derivatives
from .evidence import integrated
from .newton import Expansion
from .target import Target


class Bounds:
    """Stan's transforms: none, a log above a lower bound, or a logit between two bounds."""

    def __init__(self, lower: Floats, upper: Floats) -> None:
        self.lower, self.upper = lower, upper
        self._between = np.isfinite(upper)
        self._above = np.isfinite(lower) & ~self._between
        self._width = (upper - lower)[self._between]

    def contain(self, points: Floats) -> np.ndarray:
        return ((self.lower < points) & (points < self.upper)).all(axis=-1)

    def constrain(self, z: Floats) -> Floats:
        point = z.copy()
        point[self._above] = self.lower[self._above] + np.exp(z[self._above])
        point[self._between] = self.lower[self._between] + self._width * special.expit(
            z[self._between]
        )
        return point

    def unconstrain(self, point: Floats) -> Floats:
        z = point.copy()
        z[self._above] = np.log((point - self.lower)[self._above])
        z[self._between] = special.logit((point - self.lower)[self._between] / self._width)
        return z

    def pull_back(self, natural: Expansion, z: Floats, *, jacobian: bool) -> Expansion:
        """An expansion in the natural parameters as one in `z`."""
        slope, log_slope_1, log_slope_2 = np.ones_like(z), np.zeros_like(z), np.zeros_like(z)
        slope[self._above], log_slope_1[self._above] = np.exp(z[self._above]), 1.0
        up, down = special.expit(z[self._between]), special.expit(-z[self._between])
        slope[self._between] = self._width * up * down
        log_slope_1[self._between], log_slope_2[self._between] = down - up, -2 * up * down

        gradient = natural.gradient * slope
        hessian = natural.hessian * np.outer(slope, slope) + np.diag(gradient * log_slope_1)
        if not jacobian:
            return Expansion(natural.value, gradient, hessian)
        value = natural.value + np.log(slope).sum()
        return Expansion(value, gradient + log_slope_1, hessian + np.diag(log_slope_2))


class Density:
    """Group effects are integrated out if they can be, and are otherwise left out.

    `rounding` is how widely, in its scales, a double exponential prior's corner is rounded.
    """

    def __init__(self, target: Target, rounding: float) -> None:
        self.target, self.rounding, self.rows = target, rounding, target.fewest_rows
        self.bounds = Bounds(*target.bounds)

        size, k = len(target.names), target.n_theta
        self.prior_map = np.eye(size)
        self.prior_map[:k, :k] = target.judged.matrix
        self.prior_shift = np.append(target.judged.shift, np.zeros(size - k))
        # For each of the likelihood's arguments that moves: its place, and how it moves.
        rows, extras = self.rows, list(target.spec.family.extras)
        self._moving = [(0, slice(k), rows.x)]
        if rows.x2 is not None:
            self._moving.append((1, slice(k), rows.x2))
        for place, name in enumerate(target.free_extras, k):
            ones = np.ones((len(rows), 1))
            self._moving.append((1 + extras.index(name), slice(place, place + 1), ones))

    def __call__(self, point: Floats) -> Expansion:
        return self.prior(point).plus(self.likelihood(point))

    def unconstrained(self, z: Floats, *, jacobian: bool) -> Expansion:
        return self.bounds.pull_back(self(self.bounds.constrain(z)), z, jacobian=jacobian)

    def prior(self, point: Floats) -> Expansion:
        quantities = self.prior_shift + self.prior_map @ point
        pairs = zip(self.target.priors, quantities, strict=True)
        values, slopes, bends = np.array([p.derivatives(x, self.rounding) for p, x in pairs]).T
        hessian = self.prior_map.T @ (bends[:, None] * self.prior_map)
        return Expansion(values.sum(), slopes @ self.prior_map, hessian)

    def likelihood(self, point: Floats) -> Expansion:
        target, k = self.target, self.target.n_theta
        arguments = self.arguments(point)
        own = Expansion(self.log_likelihood(arguments), *self.summed(*self.derivatives(arguments)))
        if not target.spec.is_integrable or target.prior_only:
            return own
        (sigma,), (spreads,) = target.extras(point), target.spreads(point)
        grouping, free = (
            target.spec.groupings[0],
            np.append(np.ones(k, bool), target.is_free_scalar),
        )
        levels = integrated(target.evidence, grouping, point[:k], float(sigma), spreads)
        return own.plus(Expansion(levels[0], levels[1][free], levels[2][np.ix_(free, free)]))

    def log_likelihood(self, arguments: list[Any]) -> float:
        return float(self.rows.weights @ self.target.spec.likelihood.log_density(*arguments))

    def derivatives(self, arguments: list[Any]) -> Derivatives:
        """Row by row. A second parameter that has a formula is taken on the log scale."""
        first, second = self.target.spec.likelihood.derivatives(*arguments)
        if self.rows.x2 is not None:
            value = arguments[2]
            first[1] = first[1] * value
            second[1] = [second[1][0] * value, second[1][1] * value**2 + first[1]]
            for row in second[2:]:
                row[1] = row[1] * value
        return first, second

    def summed(self, first: list[Any], second: list[list[Any]]) -> tuple[Floats, Floats]:
        """The rows' derivatives as a gradient and a Hessian."""
        size, weights = len(self.prior_shift), self.rows.weights
        gradient, hessian = np.zeros(size), np.zeros((size, size))
        for count, (a, own, x) in enumerate(self._moving):
            gradient[own] += (weights * first[a]) @ x
            for b, other, earlier in self._moving[: count + 1]:
                block = weighted_cross(x, weights * second[a][b], earlier)
                hessian[own, other] += block
                if a != b:
                    hessian[other, own] += block.T
        return gradient, hessian

    def arguments(self, point: Floats, shift: Any = 0.0) -> list[Any]:
        """The rows' likelihood's, with `shift` added to their linear predictors."""
        rows, theta = self.rows, point[: self.target.n_theta]
        others = self.target.extras(point) if rows.trials is None else [rows.trials]
        if rows.x2 is not None:
            others.insert(0, np.exp(rows.second(theta)))
        return [rows.y, rows.offset + shift + rows.x @ theta, *others]
