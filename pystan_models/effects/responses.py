"""A target's value and its exact slope, for a block of rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..fit.per_row import Linear, Predictors
from ..spec.derivatives import Derivative, around
from ..spec.links import LINKS, Function, Link
from ..spec.outcome import trials_in
from ..spec.rows import Rows
from .groups import Groups, over_normal

type Values = Callable[[slice], Floats]

_TRANSFORM_STEP = 1e-5


@dataclass(frozen=True)
class Response:
    """The target is transform(link.mean(location)), averaged over any marginal groups."""

    name: str
    predictors: Predictors
    groups: Groups
    link: Link
    transform: Function | None
    unit: float  # how far the location typically varies

    @property
    def is_parameter(self) -> bool:
        return self.name in self.predictors.spec.family.extras

    @property
    def is_linear(self) -> bool:
        return self.link is LINKS["identity"] and self.transform is None

    def __call__(self, location: Floats) -> Floats:
        mean = self.link.mean(location)
        return self.transform(mean) if self.transform else mean

    def slope(self, location: Floats) -> Floats:
        if self.transform is None:
            return self.link.slope(location)
        below, above = around(location, _TRANSFORM_STEP * self.unit)
        return (self(above) - self(below)) / (above - below)


class Block:
    def __init__(self, response: Response, frame: pd.DataFrame) -> None:
        self.response, self.frame = response, frame
        self.predictors, self.spec = response.predictors, response.predictors.spec
        self._main: Callable[[Rows], Linear] = self.predictors.main
        if not response.is_parameter:
            self._main = response.groups.added(self._main, frame)
        self._has_sigma = self.spec.family.is_logged and response.name == "mean"

    @cached_property
    def rows(self) -> Rows:
        return self.spec.coded(self.frame)

    def linear(self, rows: Rows, *, is_slope: bool = False) -> Linear:
        response, predictors = self.response, self.predictors
        if not response.is_parameter:
            return self._main(rows)
        scalars = self.spec.parameters.extras
        if response.name in scalars:
            draws = predictors.extras[scalars.index(response.name)]
            return Linear([(np.full((len(rows), 1), float(not is_slope)), draws[None])])
        second = predictors.second(rows)
        assert second is not None
        return second

    def values(self, function: Function | None = None) -> Values:
        """Of the target, or of another function of its location."""
        function = function or self.response

        def at(part: slice) -> Floats:
            location = self._location(part)
            if not self._loadings:
                return function(location)
            sd = self._sd(part)
            return self._marginal(lambda t: function(location + sd * t), sd)

        return at

    def outcomes(self, rng: np.random.Generator, *, as_shares: bool) -> Values:
        name, transform = self.spec.options.trials, self.response.transform
        trials = trials_in(self.frame, name) if name else None
        others = self.predictors.others(replace(self.rows, trials=trials))

        def at(part: slice) -> Floats:
            eta = self._location(part)
            if self._loadings:
                eta += self._sd(part) * rng.standard_normal(eta.shape)
            values = self.spec.likelihood.simulate(rng, eta, *others(part)).astype(float)
            if trials is not None and as_shares:
                values /= trials[part, None].clip(min=1)
            return transform(values) if transform else values

        return at

    def slopes(self, changes: Rows, *, is_relative: bool) -> Values:
        """`changes` holds the slopes of the coded rows."""
        response, rise = self.response, self.linear(changes, is_slope=True)
        log_sigma_rise = self.predictors.second(changes) if self._has_sigma else None
        loading_rises, values = response.groups.loadings(changes), self.values()

        def at(part: slice) -> Floats:
            location, factor = self._location(part), rise[part]
            if log_sigma_rise is not None:
                factor += self._others(part)[0] ** 2 * log_sigma_rise[part]
            if self._loadings:
                sd, pairs = self._sd(part), zip(self._loadings, loading_rises, strict=True)
                sd_rise = sum(one[part] * rise[part] for one, rise in pairs) / np.where(sd, sd, 1)
                slope = self._marginal(
                    lambda t: response.slope(location + sd * t) * (factor + sd_rise * t), sd
                )
            elif is_relative and response.transform is None:
                return factor * response.link.relative_slope(location)
            else:
                slope = factor * response.slope(location)
            return slope / values(part) if is_relative else slope

        return at

    def changes(self, derivative: Derivative, scale: Floats | None) -> Rows:
        """The slopes of the coded rows, each times its `scale`."""
        return self.spec.coded(self.frame, partial(derivative, scale=scale))

    @cached_property
    def _eta(self) -> Linear:
        return self.linear(self.rows)

    @cached_property
    def _others(self) -> Callable[[slice], list[Floats]]:
        return self.predictors.others(self.rows)

    @cached_property
    def _loadings(self) -> list[Linear]:
        return [] if self.response.is_parameter else self.response.groups.loadings(self.rows)

    def _location(self, part: slice) -> Floats:
        eta = self._eta[part]
        return eta + self._others(part)[0] ** 2 / 2 if self._has_sigma else eta

    def _sd(self, part: slice) -> Floats:
        return np.sqrt(sum(np.square(loading[part]) for loading in self._loadings))

    def _marginal(self, function: Callable[[float], Floats], sd: Floats) -> Floats:
        largest = float(sd.max())
        if self.response.link is LINKS["identity"]:  # a transform bends on the outcome's scale
            largest /= self.response.unit
        return over_normal(function, largest)
