"""Which two settings of a predictor each comparison is between, and its name."""

from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .. import arguments
from ..arrays import weighted_mean, weighted_quantiles, weighted_sample_sd
from ..errors import ArgumentError
from ..fit.labels import value_texts
from .predictors import Predictor, with_column

MAX_PAIRS = 50_000


@dataclass(frozen=True)
class Setting:
    """A predictor set to a value in every row, or moved by it from each row's own."""

    predictor: Predictor
    value: Any
    is_shift: bool = False

    def __call__(self, rows: pd.DataFrame) -> pd.DataFrame:
        predictor = self.predictor
        if self.is_shift:
            return predictor.set_in(rows, predictor.numbers_in(rows) + self.value)
        column = predictor.as_column([self.value]).repeat(len(rows))
        return with_column(rows, predictor.name, column)


class Pair(NamedTuple):
    reference: Setting
    other: Setting
    name: str


def pairs_of(predictor: Predictor, request: Any, sign: str) -> list[Pair]:
    """`sign` joins the two values in a comparison's name."""
    is_list = pd.api.types.is_list_like(request)
    if predictor.levels is None and not is_list and not isinstance(request, str):
        (step,) = predictor.checked_numbers([1 if request is None else request])
        name = f"{step:+.10g}"
        return [Pair(Setting(predictor, 0, True), Setting(predictor, step, True), name)]

    if is_list:
        values = predictor.checked(request)
        ends = _all_pairs(predictor, values)
    elif predictor.levels is None:
        ends = [_across(predictor, request)]
    else:
        ends = _between_levels(predictor, predictor.levels, request)
    if not ends or any(low == high for low, high in ends):
        raise ArgumentError(
            f"A comparison needs two different values of {predictor.name!r}, and has one. "
            f"Give them as {{{predictor.name!r}: [reference, other]}}."
        )
    values = list(dict.fromkeys(value for pair in ends for value in pair))
    text = dict(zip(values, operand_texts(values), strict=True))
    return [
        Pair(Setting(predictor, low), Setting(predictor, high), f"{text[high]} {sign} {text[low]}")
        for low, high in ends
    ]


def operand_texts(values: list[Any]) -> list[str]:
    """In brackets where a minus or a slash of their own would confuse a comparison's name."""
    return [
        f"({text})" if text.startswith(("-", "+")) or " - " in text or " / " in text else text
        for text in value_texts(values)
    ]


def _all_pairs(predictor: Predictor, values: list[Any]) -> list[tuple[Any, Any]]:
    if (count := len(values) * (len(values) - 1) // 2) > MAX_PAIRS:
        raise ArgumentError(
            f"{len(values):,} values of {predictor.name!r} make {count:,} pairs; the limit is "
            f"{MAX_PAIRS:,}. Choose fewer values."
        )
    return list(combinations(values, 2))


def _across(predictor: Predictor, rule: str) -> tuple[Any, Any]:
    x, weights = predictor.numbers, predictor.spec.rows.counts
    rule = arguments.one_of(f"The rule for {predictor.name!r}", rule, ("sd", "iqr", "minmax"))
    if rule == "sd":
        ends = weighted_mean(x, weights) + weighted_sample_sd(x, weights) * np.array([-0.5, 0.5])
    elif rule == "iqr":
        ends = weighted_quantiles(x, weights, np.array([0.25, 0.75]))
    else:
        ends = np.array([x.min(), x.max()])
    low, high = predictor.at(ends)
    return low, high


def _between_levels(predictor: Predictor, levels: list[Any], rule: Any) -> list[tuple[Any, Any]]:
    """A rule's name, or one level to set against the reference. A level's name comes first."""
    if rule is not None and rule not in levels:
        if rule == "pairwise":
            return _all_pairs(predictor, levels)
        if rule == "sequential":
            return list(pairwise(levels))
        if rule == "reference":
            rule = None
    reference = predictor.reference
    others = [v for v in levels if v != reference] if rule is None else predictor.checked(rule)
    return [(reference, level) for level in others]
