"""How two averaged predictions are compared, in each draw."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .. import arguments
from ..arrays import Floats
from ..errors import ArgumentError
from ..fit.quantities import Values
from .averaging import averages
from .layout import Layout
from .pairs import Setting
from .targets import Target, elementwise, warn_of_sign


@dataclass(frozen=True)
class Comparison:
    title: str
    sign: str
    function: Callable[[Floats, Floats], Floats]  # of the reference and the other
    null: float = 0
    is_of_odds: bool = False

    def side(self, target: Target, rows: Layout, setting: Setting, stream: int) -> Iterator[Floats]:
        """What one setting brings to the comparison."""
        means = averages(rows, target.level(setting, stream))
        if not self.is_of_odds:
            return means
        if target.is_probability:  # wide priors give probabilities that round to 1
            return map(_divide, averages(rows, target.complement(setting)), means)
        return map(_odds, means)

    def between(self, reference: Values, other: Values) -> Iterator[Floats]:
        return map(self.function, reference.blocks(), other.blocks())


def _divide(reference: Floats, other: Floats) -> Floats:
    warn_of_sign(reference)
    with np.errstate(all="ignore"):
        return other / reference


def _odds(probabilities: Floats) -> Floats:
    if not ((probabilities > 0) & (probabilities < 1)).all():
        raise ArgumentError(
            "An odds ratio needs predictions strictly between 0 and 1, and these are not. "
            "Use comparison='diff' or 'ratio'."
        )
    return probabilities / (1 - probabilities)


COMPARISONS = {
    "diff": Comparison("Difference in {}", "-", lambda reference, other: other - reference),
    "ratio": Comparison("Ratio of {}", "/", _divide, null=1),
    "lift": Comparison("Lift in {}", "vs", lambda ref, other: _divide(ref, other - ref)),
    "odds_ratio": Comparison("Odds ratio of {}", "/", _divide, null=1, is_of_odds=True),
}


def comparison_of(argument: Any) -> Comparison:
    if callable(argument):
        return Comparison("Comparison of {}", "vs", partial(elementwise, "comparison", argument))
    return COMPARISONS[arguments.one_of("comparison", argument, COMPARISONS)]


def refuse_undefined(values: Floats, title: str) -> Floats:
    if not np.isfinite(values).all():
        raise ArgumentError(
            f"{title} is infinite or undefined in some draws, as happens when a ratio or an "
            "elasticity divides by zero, or a transform overflows or leaves its domain. Use a "
            "difference, another transform or narrower priors."
        )
    return values
