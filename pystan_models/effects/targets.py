"""What is read off each row: its mean, link, new outcome or parameter, or the slope of one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .. import arguments
from ..arrays import Floats, weighted_sd
from ..errors import ArgumentError, DataWarning, warn
from ..fit import per_row
from ..posterior.draws import Draws
from ..spec.derivatives import Derivative, around
from ..spec.describe import mean_name, outcome_name
from ..spec.expression import function_of, label_of, only_argument
from ..spec.links import LINKS, Link
from ..spec.specification import Specification
from ..spec.transforms import FrameEvaluator
from .averaging import Reading
from .predictors import Predictor

type Change = Callable[[pd.DataFrame], pd.DataFrame]

_TRANSFORM_STEP = 1e-5  # of the linear predictor's scale


@dataclass(frozen=True)
class Target:
    spec: Specification
    draws: Draws
    name: str
    transform: Callable[[Floats], Any] | None
    seed: int | None

    def __post_init__(self) -> None:
        known = ("mean", "link", "predictive", *self.spec.family.extras)
        arguments.one_of("target", self.name, known)
        if self.transform is not None and not callable(self.transform):
            raise ArgumentError(f"transform must be a function, not {self.transform!r}.")
        if self.seed is not None:
            arguments.seed_or_random(self.seed)

    @property
    def has_noise(self) -> bool:
        return self.name == "predictive"

    @property
    def is_probability(self) -> bool:
        is_binary = self.spec.family.support == "binary"
        return is_binary and self.name == "mean" and self.transform is None

    @property
    def is_outcome(self) -> bool:
        """Whether it is on the same scale as the data."""
        return self.name in ("mean", "predictive") or self._is_linear_predictor_the_mean

    @property
    def title(self) -> str:
        spec, outcome = self.spec, self.spec.options.formula.outcome
        name = mean_name(spec) if self.name in ("mean", "link") else self.name
        if self.has_noise:
            name = outcome_name(spec)
        elif self.name == "link" and not self.is_outcome:
            name = f"{spec.options.link} {name}"
        if self.transform is None:
            return name
        if self.transform is np.exp and function_of(outcome) == "log" and self.is_outcome:
            unlogged = label_of(only_argument(outcome))  # type: ignore[arg-type]
            return unlogged if self.has_noise else f"median {unlogged}"
        function = getattr(self.transform, "__name__", "")
        return f"{function}({name})" if function.isidentifier() else f"transformed {name}"

    def level(self, change: Change, stream: int = 0) -> Reading:
        """Each `stream` has its own noise, which is the same on every pass."""
        finish: Callable[[Floats], Floats] | None = None if self._is_linear else self._response
        if self.has_noise:
            seed = self.draws.run.seed if self.seed is None else self.seed
            rng = np.random.default_rng([seed, 2, stream])
            extras, simulate = per_row.extras(self.spec, self.draws), self.spec.likelihood.simulate

            def finish(eta: Floats) -> Floats:
                return self.transformed(simulate(rng, eta, *extras).astype(float))

        return Reading(lambda rows: [self._design(change(rows))], self._coefficients, finish)

    def complement(self, change: Change) -> Reading:
        finish = self._link.complement
        return Reading(lambda rows: [self._design(change(rows))], self._coefficients, finish)

    def slope(self, change: Change, wrt: Predictor, kind: str, eps: float | None) -> Reading:
        """`kind` is "dydx", with an e for each d that is relative."""
        is_y_relative, is_x_relative = kind[0] == "e", kind[2] == "e"
        derivative = Derivative(self.spec, wrt.name)
        if self.has_noise:
            raise ArgumentError("Noise has no slope. Use target='mean', or comparisons().")
        if eps is None and not derivative.exists:
            raise ArgumentError(
                f"{wrt.name!r} enters the model only in steps, so it has no slope. Compare two "
                f"of its values: comparisons({{{wrt.name!r}: [low, high]}})."
            )

        def designs(rows: pd.DataFrame) -> list[Floats]:
            rows = change(rows)
            x = wrt.numbers_in(rows)
            if eps is None:
                factor, ends = self._derivative(derivative, rows), []
            else:
                below, above = around(x, eps / 2)
                ends = [self._design(with_column(rows, wrt.name, end)) for end in (below, above)]
                factor = np.zeros_like(ends[0])
                factor[:, -1] = 1 / (above - below)  # as an offset, it is the same in every draw
            scaled = factor * x[:, None] if is_x_relative else factor
            return [scaled] if is_linear else [scaled, self._design(rows), *ends]

        def finish(factor: Floats, eta: Floats, *ends: Floats) -> Floats:
            if is_y_relative and not self.is_probability:
                warn_of_sign(self._response(eta))
            if not ends and self.transform is None:
                link = self._link
                return factor * (link.relative_slope if is_y_relative else link.slope)(eta)
            below, above = ends or around(eta, self._step)
            rise = self._response(above) - self._response(below)
            slope = factor * (rise if ends else rise / (above - below))
            return slope / self._response(eta) if is_y_relative else slope

        is_linear = self._is_linear and not is_y_relative and eps is None
        return Reading(designs, self._coefficients, None if is_linear else finish)

    def transformed(self, values: Floats) -> Floats:
        return (
            values if self.transform is None else elementwise("transform", self.transform, values)
        )

    @property
    def _is_parameter(self) -> bool:
        return self.name in self.spec.family.extras

    @property
    def _is_linear_predictor_the_mean(self) -> bool:
        return self.name == "link" and self.spec.options.link == "identity"

    @property
    def _link(self) -> Link:
        return self.spec.link if self.name == "mean" else LINKS["identity"]

    @property
    def _is_linear(self) -> bool:
        return self._link is LINKS["identity"] and self.transform is None

    @cached_property
    def _coefficients(self) -> Floats:
        if not self._is_parameter:
            return per_row.coefficients(self.draws)
        values = self.draws.flat[:, self.draws.names.index(self.name)]
        return np.vstack([values, np.ones_like(values)])

    @cached_property
    def _step(self) -> float:
        rows = self.spec.rows
        spread = weighted_sd(rows.y, rows.weights) if self.spec.family.is_location_scale else 1
        return _TRANSFORM_STEP * (spread or 1)

    def _response(self, eta: Floats) -> Floats:
        return self.transformed(self._link.mean(eta))

    def _design(self, rows: pd.DataFrame) -> Floats:
        if self._is_parameter:
            return np.tile([1.0, 0.0], (len(rows), 1))
        return np.column_stack(self.spec.coded(FrameEvaluator(rows, self.spec.states)))

    def _derivative(self, derivative: Derivative, rows: pd.DataFrame) -> Floats:
        if self._is_parameter:
            return np.zeros((len(rows), 2))
        return np.column_stack(derivative(FrameEvaluator(rows, self.spec.states)))


def with_column(rows: pd.DataFrame, name: str, values: Any) -> pd.DataFrame:
    rows = rows.copy(deep=False)
    rows[name] = values
    return rows


def elementwise(name: str, function: Callable[..., Any], *arrays: Floats) -> Floats:
    """A user's function. One that mixed values would depend on where the chunks fall."""

    def on(part: Any) -> Floats:
        # Copies, since it may work in place on values that are needed again.
        return np.asarray(function(*(array[part].copy() for array in arrays)), dtype=float)

    corner = (slice(-1, None),) * arrays[0].ndim
    with np.errstate(all="ignore"):
        try:
            result, alone = on(...), on(corner)
        except (TypeError, ValueError) as error:
            raise ArgumentError(f"{name} must work on NumPy arrays, but: {error}.") from error
    is_alike = result.shape == arrays[0].shape
    if not (is_alike and np.allclose(result[corner], alone, rtol=1e-9, atol=0, equal_nan=True)):
        raise ArgumentError(
            f"{name} must give one number for each that it is given, whatever the others are. "
            "To average, use average_by."
        )
    return result


def warn_of_sign(divisor: Floats) -> None:
    if divisor.min() < 0:
        warn(
            "A relative effect divides by the prediction, which is negative in some draws. Its "
            "sign may be reversed there, and near zero it has no mean. Use a difference or a "
            "plain slope, or model the log of the outcome.",
            DataWarning,
        )
