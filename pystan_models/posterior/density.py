"""The log density with its gradient and Hessian, on the natural scale and on Stan's."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from ..arrays import Floats
from .target import Target


class Expansion(NamedTuple):
    value: float
    gradient: Floats
    hessian: Floats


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
    """`rounding` is how widely, in its scales, a double exponential prior's corner is rounded."""

    def __init__(self, target: Target, rounding: float) -> None:
        self.target, self.rounding = target, rounding
        self.bounds = Bounds(*target.bounds)
        self.rows = rows = target.fewest_rows
        if target.spec.family.is_location_scale:  # so that a large level costs no digits
            self.rows = replace(rows, y=rows.y - rows.offset, offset=np.zeros(len(rows)))

        size, n_theta = len(target.names), target.n_theta
        self.prior_map = np.eye(size)
        self.prior_map[:n_theta, :n_theta] = target.judged.matrix
        self.prior_shift = np.append(target.judged.shift, np.zeros(size - n_theta))
        extras = list(target.spec.family.extras)
        self._free_extras = [1 + extras.index(name) for name in target.free_extras]

    def __call__(self, point: Floats) -> Expansion:
        prior, likelihood = self.prior(point), self.likelihood(point)
        return Expansion(*(a + b for a, b in zip(prior, likelihood, strict=True)))  # type: ignore[operator]

    def unconstrained(self, z: Floats, *, jacobian: bool) -> Expansion:
        return self.bounds.pull_back(self(self.bounds.constrain(z)), z, jacobian=jacobian)

    def prior(self, point: Floats) -> Expansion:
        quantities = self.prior_shift + self.prior_map @ point
        pairs = zip(self.target.priors, quantities, strict=True)
        values, slopes, bends = np.array([p.derivatives(x, self.rounding) for p, x in pairs]).T
        hessian = self.prior_map.T @ (bends[:, None] * self.prior_map)
        return Expansion(values.sum(), slopes @ self.prior_map, hessian)

    def likelihood(self, point: Floats) -> Expansion:
        rows, k, likelihood = self.rows, self.target.n_theta, self.target.spec.likelihood
        arguments = rows.y, rows.offset + rows.x @ point[:k], *self.target.extras(point)
        first, second = likelihood.derivatives(*arguments)

        gradient, hessian = np.empty(len(point)), np.empty((len(point), len(point)))
        gradient[:k] = (rows.weights * first[0]) @ rows.x
        hessian[:k, :k] = rows.x.T @ (rows.x * (rows.weights * second[0][0])[:, None])
        for i, extra in enumerate(self._free_extras, k):
            gradient[i] = rows.weights @ first[extra]
            hessian[i, :k] = hessian[:k, i] = (rows.weights * second[extra][0]) @ rows.x
            for j, earlier in enumerate(self._free_extras[: i - k + 1], k):
                hessian[i, j] = hessian[j, i] = rows.weights @ second[extra][earlier]
        return Expansion(
            float(rows.weights @ likelihood.log_density(*arguments)), gradient, hessian
        )
