"""What is read off each row: its mean, link, new outcome or parameter, or the slope of one."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from .. import arguments
from ..arrays import Floats, weighted_sd
from ..errors import ArgumentError, DataWarning, warn
from ..fit.per_row import Linear, Predictors
from ..posterior.draws import Draws
from ..spec.derivatives import Derivative, around
from ..spec.describe import mean_name, outcome_name
from ..spec.expression import function_of, label_of, only_argument
from ..spec.links import LINKS
from ..spec.specification import Specification
from .averaging import Reading
from .groups import Groups
from .predictors import Predictor
from .responses import Block, Response, Values

type Change = Callable[[pd.DataFrame], pd.DataFrame]

_DESIGN_CELLS_AT_ONCE = 500_000
_NEW_EFFECTS_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class Target:
    spec: Specification
    draws: Draws
    name: str
    transform: Callable[[Floats], Any] | None
    seed: int | None
    group_effects: Any = None
    # These two depend on the rows that are asked about.
    named: Collection[str] = ()  # the columns that they have from the data or the user
    is_averaged: bool = False

    def __post_init__(self) -> None:
        known = ("mean", "link", "predictive", *self.spec.family.extras)
        arguments.one_of("target", self.name, known)
        if self.transform is not None and not callable(self.transform):
            raise ArgumentError(f"transform must be a function, not {self.transform!r}.")
        if self.seed is not None:
            arguments.seed_or_random(self.seed)

    def among(self, named: Collection[str], *, is_averaged: bool) -> Self:
        return replace(self, named=named, is_averaged=is_averaged)

    @cached_property
    def groups(self) -> Groups:
        return Groups.of(self.spec, self.draws, self.group_effects, self.named, self._seed)

    @property
    def counts_successes(self) -> bool:
        """Whether it is a number out of a row's trials. An average is a share of all the trials."""
        return self.has_noise and bool(self.spec.options.trials) and not self.is_averaged

    @property
    def has_noise(self) -> bool:
        return self.name == "predictive"

    @property
    def is_probability(self) -> bool:
        return (
            self.spec.family.has_mean_below_one and self.name == "mean" and self.transform is None
        )

    @property
    def is_outcome(self) -> bool:
        """Whether it is on the same scale as the data."""
        return self.name in ("mean", "predictive") or self._is_linear_predictor_the_mean

    @property
    def title(self) -> str:
        spec, outcome = self.spec, self.spec.options.formula.outcome
        name = mean_name(spec) if self.name in ("mean", "link") else self.name
        if self.has_noise:
            name = (
                mean_name(spec) if spec.options.trials and self.is_averaged else outcome_name(spec)
            )
        elif self.name == "link" and not self.is_outcome:
            name = f"{'log' if spec.family.is_logged else spec.options.link} {name}"
        if self.transform is None:
            return name
        if self.transform is np.exp and function_of(outcome) == "log" and self.is_outcome:
            unlogged = label_of(only_argument(outcome))  # type: ignore[arg-type]
            mean = "mean over groups of the " * ("marginal" in self.groups.ways.values())
            return unlogged if self.has_noise else f"{mean}median {unlogged}"
        function = getattr(self.transform, "__name__", "")
        return f"{function}({name})" if function.isidentifier() else f"transformed {name}"

    def level(self, change: Change, stream: int = 0) -> Reading:
        """Each `stream` has its own noise, which is the same on every pass."""
        rng = np.random.default_rng([self._seed, 2, stream]) if self.has_noise else None

        def prepare(frame: pd.DataFrame) -> Linear | Values:
            block = Block(self._response, change(frame))
            if rng is not None:
                return block.outcomes(rng, as_shares=self.is_averaged)
            return block.linear(block.rows) if self._response.is_linear else block.values()

        return self._reading(prepare)

    def complement(self, change: Change) -> Reading:
        response = self._response
        return self._reading(lambda f: Block(response, change(f)).values(response.link.complement))

    def slope(self, change: Change, wrt: Predictor, kind: str, eps: float | None) -> Reading:
        """`kind` is "dydx", with an e for each d that is relative."""
        is_y_relative, is_x_relative = kind[0] == "e", kind[2] == "e"
        derivative, response = Derivative(self.spec, wrt.name), self._response
        if self.has_noise:
            raise ArgumentError("Noise has no slope. Use target='mean', or comparisons().")
        if is_x_relative and wrt.is_date:
            raise ArgumentError(f"A date has no relative change. Use slope='{kind[:2]}dx'.")
        if eps is None and not derivative.exists:
            raise ArgumentError(
                f"{wrt.name!r} enters the model only in steps, so it has no slope. Compare two "
                f"of its values: comparisons({{{wrt.name!r}: [low, high]}})."
            )

        def exact(block: Block, x: Floats) -> Linear | Values:
            changes = block.changes(derivative, x if is_x_relative else None)
            if response.is_linear and not is_y_relative:
                return block.linear(changes, is_slope=True)
            return block.slopes(changes, is_relative=is_y_relative)

        def across(block: Block, x: Floats, width: float) -> Values:
            ends, here = around(x, width / 2), block.values()
            below, above = (Block(response, wrt.set_in(block.frame, end)).values() for end in ends)
            factor = ((x if is_x_relative else 1) / (ends[1] - ends[0]))[:, None]
            return lambda p: factor[p] * (above(p) - below(p)) / (here(p) if is_y_relative else 1)

        def prepare(frame: pd.DataFrame) -> Linear | Values:
            block = Block(response, change(frame))
            x = wrt.numbers_in(block.frame)
            slopes = exact(block, x) if eps is None else across(block, x, eps)
            can_be_negative = self.transform is not None or response.link is LINKS["identity"]
            if isinstance(slopes, Linear) or not (is_y_relative and can_be_negative):
                return slopes

            def checked(part: slice) -> Floats:
                warn_of_sign(block.values()(part))
                return slopes(part)

            return checked

        return self._reading(prepare)

    def transformed(self, values: Floats) -> Floats:
        return (
            values if self.transform is None else elementwise("transform", self.transform, values)
        )

    @property
    def _seed(self) -> int:
        return self.draws.run.seed if self.seed is None else self.seed

    @property
    def _is_linear_predictor_the_mean(self) -> bool:
        is_identity = self.spec.options.link == "identity" and not self.spec.family.is_logged
        return self.name == "link" and is_identity

    @cached_property
    def _response(self) -> Response:
        spec, link, unit = self.spec, "identity", 1.0
        if self.name == "mean":
            link = "log" if spec.family.is_logged else spec.options.link
        elif self.name in spec.family.extras and self.name not in spec.parameters.extras:
            link = "log"
        if link != "log" and spec.family.is_location_scale and self.transform is not None:
            unit = weighted_sd(spec.rows.y, spec.rows.weights) or 1.0
        elif link != "log" and spec.has_restricted_link:
            unit = float(np.abs(spec.locations[: len(spec.design.columns)]).max(initial=0)) or 1.0
        transform = None if self.transform is None else self.transformed
        return Response(
            self.name, Predictors(spec, self.draws), self.groups, LINKS[link], transform, unit
        )

    def _reading(self, prepare: Callable[[pd.DataFrame], Linear | Values]) -> Reading:
        n_draws, varying = len(self.draws.flat), sum(len(g.columns) for g in self.spec.groupings)
        size = _DESIGN_CELLS_AT_ONCE // (len(self.spec.locations) + varying + 1)
        if "new" in self.groups.ways.values():
            size = min(size, 1 + _NEW_EFFECTS_AT_ONCE // (n_draws * varying))
        return Reading(prepare, n_draws, size)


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
