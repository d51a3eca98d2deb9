"""A model's predictors as users think of them: a number, or a set of levels."""

import ast
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from math import isfinite
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..arguments import names
from ..arrays import Floats, weighted_mean
from ..errors import ArgumentError, choices
from ..spec.codings import (
    Request,
    as_codes,
    find_level,
    level_codes,
    levels_of,
    request_of,
    source_of,
)
from ..spec.frame_evaluator import FrameEvaluator
from ..spec.groupings import label_text
from ..spec.specification import Specification
from ..table import dates

MAX_GRID = 1_000_000
POINTS_IN_RANGE = 50


@dataclass(frozen=True)
class Predictor:
    spec: Specification
    name: str

    def __post_init__(self) -> None:
        known = self.spec.options.formula.predictor_columns
        if self.name not in (*known, *filter(None, [self.spec.options.trials])):
            cure = choices(self.name, known, "predictors") if known else "It has none."
            raise ArgumentError(f"{self.name!r} is not a predictor in the model. {cure}")

    @property
    def column(self) -> pd.Series:
        return self.spec.data.frame[self.name]

    @cached_property
    def numbers(self) -> Floats:
        return self.numbers_in(self.spec.data.frame)

    def numbers_in(self, rows: pd.DataFrame) -> Floats:
        return FrameEvaluator(rows, {}).numbers(ast.Name(self.name))

    @cached_property
    def _request(self) -> Request | None:
        """What the formula says of it, if it makes a factor of it."""
        for factor in self.spec.options.formula.factors:
            source = source_of(factor)
            if source is not factor and isinstance(source, ast.Name) and source.id == self.name:
                return request_of(factor)
        return None

    @property
    def names_groups(self) -> bool:
        return self.name in self.spec.options.formula.label_columns

    @property
    def is_date(self) -> bool:
        return dates.is_dates(self.column)

    @property
    def is_factor(self) -> bool:
        has_labels = self.column.dtype in ("category", bool)
        return self._request is not None or has_labels or self.names_groups

    @cached_property
    def levels(self) -> list[Hashable] | None:
        """None for a number. A column of 0 and 1 has two levels."""
        if self.is_date:
            return None
        if not self.is_factor:
            is_one = self.numbers == 1
            return [0, 1] if is_one.any() and (is_one | (self.numbers == 0)).all() else None
        levels = as_codes(levels_of(self.column))
        order = self._request.order if self._request else None
        return levels if order is None else sorted(levels, key=order.index)

    @property
    def reference(self) -> Hashable:
        request = self._request or Request()
        in_formula = request.omitted if request.coding == "treatment" else None
        named = [self.spec.options.reference.get(self.name), in_formula, *(self.levels or ())]
        return self.checked(next(level for level in named if level is not None))[0]

    def checked(self, values: Any) -> list[Any]:
        """One or several values from the user, without repeats."""
        values = (
            list(islice(values, MAX_GRID + 1)) if pd.api.types.is_list_like(values) else [values]
        )
        if len(values) > MAX_GRID:
            raise ArgumentError(f"{self.name!r} may be given {MAX_GRID:,} values at most.")
        values = np.array(values, object)
        if values.ndim != 1 or not len(values):
            raise ArgumentError(f"Give {self.name!r} a value or a flat list of values.")
        if self.names_groups:  # a label may be new
            known = {label_text(level): level for level in self.levels or ()}
            return list(dict.fromkeys(known.get(label_text(value), value) for value in values))
        if self.is_factor and (levels := self.levels):
            return list(dict.fromkeys(levels[find_level(v, levels, self.name)] for v in values))
        if self.is_date:
            return list(dict.fromkeys(map(self._date, values)))
        return self.checked_numbers(values)

    def _date(self, value: Any) -> pd.Timestamp:
        if (date := dates.as_date(value)) is None:
            raise ArgumentError(f"{self.name!r} needs dates, such as '2024-01-31', not {value!r}.")
        return date

    def checked_numbers(self, values: Any) -> list[Any]:
        for value in values:
            if not isinstance(value, (int, float, Real, np.bool_)) or not isfinite(value):
                raise ArgumentError(f"{self.name!r} needs finite numbers, not {value!r}.")
        return list(dict.fromkeys(v if isinstance(v, int) else float(v) for v in values))

    def as_column(self, values: list[Any]) -> Any:
        """Checked values, in the form that the formula's expressions expect."""
        if self.column.dtype == "category":
            return pd.Categorical(values, list(dict.fromkeys(values)))
        return np.array(values, self.column.dtype if self.is_date else None)  # type: ignore[arg-type]

    def at(self, numbers: Any) -> list[Any]:
        """The values that some numbers stand for. Dates stay whole days if the data's are."""
        if not self.is_date:
            return np.asarray(numbers).tolist()
        unit = "s" if (self.numbers % 1).any() else "D"
        return pd.DatetimeIndex(dates.from_days(numbers)).round(unit).tolist()

    def set_in(self, rows: pd.DataFrame, numbers: Floats) -> pd.DataFrame:
        return with_column(rows, self.name, dates.from_days(numbers) if self.is_date else numbers)

    def typical(self, rows: pd.DataFrame, weights: Floats) -> Any:
        """The mean of some rows, or their commonest level."""
        if self.name == self.spec.options.trials:  # whole, and not weighted by itself
            return int(np.quantile(self.numbers_in(rows), 0.5, method="higher"))
        if self.levels is None:
            return self.at([weighted_mean(self.numbers_in(rows), weights)])[0]
        codes = level_codes(rows[self.name], self.levels, self.name)
        return self.levels[np.bincount(codes, weights).argmax()]

    def across_range(self) -> list[Any]:
        if self.levels is not None:
            return self.levels
        ends = self.numbers.min(), self.numbers.max()
        return self.checked(self.at(np.linspace(*ends, POINTS_IN_RANGE)))

    def a_few(self, count: int = 3) -> list[Any]:
        """Its levels, or observed values spread evenly from its 10th to its 90th percentile."""
        if self.levels is not None:
            return self.levels
        distinct = np.unique(self.numbers)
        if len(distinct) <= count:
            return self.at(distinct)
        shares = np.linspace(0.1, 0.9, count) if count > 1 else np.array([0.5])
        weights = self.spec.rows.counts
        values = np.quantile(self.numbers, shares, weights=weights, method="inverted_cdf")
        if len(set(values)) < count:  # many rows share a value
            values = distinct[np.linspace(0, len(distinct) - 1, count).round().astype(int)]
        return self.at(values)


def with_values(spec: Specification, name: str, argument: Any) -> list[tuple[Predictor, Any]]:
    """A name, a list of names or a dict, as each predictor and its values or None."""
    if not isinstance(argument, Mapping):
        if not isinstance(argument, str | list | tuple):
            raise ArgumentError(
                f"{name} must be a predictor's name, a list of names, or a dict of their values, "
                f"not a {type(argument).__name__}. Whole rows go in newdata=."
            )
        argument = dict.fromkeys(names(name, argument))
    return [(Predictor(spec, key), values) for key, values in argument.items()]


def with_column(rows: pd.DataFrame, name: str, values: Any) -> pd.DataFrame:
    rows = rows.copy(deep=False)
    rows[name] = values
    return rows
