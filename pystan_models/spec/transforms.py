"""Functions that learn something from the data once, and replay it on any other rows."""

import ast
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import basis_spline, cyclic_cubic_spline, natural_cubic_spline

from ..arrays import Floats, weighted_mean, weighted_quantiles, weighted_sample_sd
from ..errors import DataError, FormulaError
from ..table.columns import name_rows, no_such_level
from ..table.dates import as_date, as_numbers, is_dates
from .expression import (
    ELEMENTWISE,
    Evaluator,
    function_of,
    key_of,
    label_of,
    literal,
    names_in,
    only_argument,
)

MAX_DEGREE = 20
MAX_SPLINE_COLUMNS = 500

# Each transform fills an empty state from weighted rows, and otherwise only reads it.
type State = dict[str, Any]


def _center(x: Floats, weights: Floats, state: State) -> Floats:
    if not state:
        state["mean"] = weighted_mean(x, weights)
    return x - state["mean"]


def _scale(x: Floats, weights: Floats, state: State) -> Floats:
    if not state:
        state.update(mean=weighted_mean(x, weights), sd=weighted_sample_sd(x, weights) or 1.0)
    return (x - state["mean"]) / state["sd"]


def _poly(x: Floats, weights: Floats, state: State, degree: int = 1, raw: bool = False) -> Floats:
    """R's orthonormal polynomials. formulaic's cannot learn them from weighted rows."""
    _require_whole("degree", degree, 1, MAX_DEGREE)
    if raw:
        return x[:, None] ** np.arange(1, degree + 1)
    learning = not state
    if learning:
        if len(np.unique(x)) <= degree:
            raise ValueError(f"degree {degree} needs at least {degree + 1} distinct values")
        state.update(mean=weighted_mean(x, weights), shifts=[], norms=[np.sqrt(weights.sum())])
    x = x - state["mean"]
    shifts, norms = state["shifts"], state["norms"]
    basis = [np.zeros_like(x), np.full_like(x, 1 / norms[0])]
    for order in range(degree):
        if learning:
            shifts.append(float(weights @ (x * basis[-1] ** 2)))
        column = (x - shifts[order]) * basis[-1] - norms[order] * basis[-2]
        if learning:
            norms.append(float(np.sqrt(weights @ column**2)))
        basis.append(column / norms[order + 1])
    return np.column_stack(basis[2:])


def _b_spline(
    x: Floats,
    weights: Floats,
    state: State,
    df: int | None = None,
    knots: list[float] | None = None,
    degree: int = 3,
    include_intercept: bool = False,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
) -> Floats:
    _require_whole("degree", degree, 1, MAX_DEGREE)
    if not state:
        lower = x.min() if lower_bound is None else lower_bound
        upper = x.max() if upper_bound is None else upper_bound
        if df is not None:
            if knots is not None:
                raise ValueError("give df or knots, not both")
            fewest = degree + bool(include_intercept)
            _require_whole("df", df, fewest, MAX_SPLINE_COLUMNS)
            knots = list(weighted_quantiles(x, weights, np.linspace(0, 1, df - fewest + 2)[1:-1]))
        knots = sorted(map(float, knots or []))
        if not lower < min(knots, default=upper) <= upper or max(knots, default=lower) >= upper:
            raise ValueError(
                f"the knots must lie strictly between {lower:g} and {upper:g}. "
                "If many rows share an end value, lower df or give knots"
            )
    basis = basis_spline(
        x,
        knots=knots,
        degree=degree,
        include_intercept=include_intercept,
        lower_bound=lower_bound,
        upper_bound=upper_bound,
        extrapolation="extend",
        _state=state,
    )
    return np.column_stack(list(basis.values()))


def _cubic_spline(spline: Callable[..., Any]) -> Callable[..., Floats]:
    def transform(
        x: Floats,
        weights: Floats,
        state: State,
        df: int | None = None,
        knots: list[float] | None = None,
        lower_bound: float | None = None,
        upper_bound: float | None = None,
    ) -> Floats:
        if df is not None:
            _require_whole("df", df, 2, MAX_SPLINE_COLUMNS)
            df += 1
        basis = spline(
            x, df=df, knots=knots, lower_bound=lower_bound, upper_bound=upper_bound, _state=state
        )
        # The full basis sums to one, so its first column would repeat the intercept.
        return np.column_stack(list(basis.values())[1:])

    return transform


def _require_whole(name: str, value: object, least: int, most: int) -> None:
    if type(value) is not int or not least <= value <= most:
        raise ValueError(f"{name} must be a whole number from {least} to {most}")


TRANSFORMS: dict[str, Callable[..., Floats]] = {
    "center": _center,
    "scale": _scale,
    "poly": _poly,
    "bs": _b_spline,
    "cr": _cubic_spline(natural_cubic_spline),
    "cc": _cubic_spline(cyclic_cubic_spline),
}


def options_of(call: ast.Call) -> dict[str, Any]:
    """A transform's arguments after the first, by name."""
    signature = inspect.signature(TRANSFORMS[str(function_of(call))])
    allowed = list(signature.parameters)[3:]
    keywords = {str(keyword.arg): literal(keyword.value) for keyword in call.keywords}
    try:
        bound = signature.bind(call.args[0], None, None, *map(literal, call.args[1:]), **keywords)
    except (IndexError, TypeError):
        usage = ", ".join(["x", *(f"{name}=..." for name in allowed)])
        raise FormulaError(f"Write {function_of(call)}({usage}), not {label_of(call)}.") from None
    return {name: bound.arguments[name] for name in allowed if name in bound.arguments}


class FrameEvaluator(Evaluator):
    """Evaluates a formula's expressions on rows, keeping what transforms learn in `states`."""

    def __init__(
        self, frame: pd.DataFrame, states: dict[str, State], weights: Floats | None = None
    ) -> None:
        super().__init__(self._column)
        # Only the rows that a model learns from come with weights; others may lack a level.
        self.knows_all_labels = weights is not None
        self.frame, self.states = frame, states
        self.weights = np.ones(len(frame)) if weights is None else weights

    def _column(self, name: str) -> Any:
        column = self.frame[name]
        if is_dates(column):
            return as_numbers(column)
        return column.array if column.dtype == "category" else column.to_numpy()

    def value(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Compare):
            node = self._with_days(node)
        return super().value(node)

    def _with_days(self, condition: ast.Compare) -> ast.Compare:
        """In I(day >= '2024-03-01'), the text is a date. A number there would be a slip."""
        sides = [condition.left, *condition.comparators]
        names = [side.id for side in sides if isinstance(side, ast.Name)]
        if not any(is_dates(self.frame[name]) for name in names):
            return condition
        for place, side in enumerate(sides):
            if not any(names_in(side)):
                if (date := as_date(getattr(side, "value", None))) is None:
                    raise FormulaError(
                        f"{label_of(condition)} compares a date with {label_of(side)}. Write a "
                        "date in quotes, with the year first, as in '2024-01-31'."
                    )
                sides[place] = ast.Constant(float(as_numbers(date.to_datetime64())))
        return ast.Compare(sides[0], condition.ops, sides[1:])

    def per_row(self, node: ast.expr) -> Any:
        """Labels, booleans, finite numbers or a matrix of them, with one entry for each row."""
        value = self.value(node)
        if np.ndim(value) == 0:
            raise FormulaError(f"{label_of(node)} names no column of the data.")
        if not isinstance(value, pd.Categorical) and not isinstance(node, ast.Name):
            self.check(node, value)
        return value

    def numbers(self, node: ast.expr) -> Floats:
        return self.as_number(node, self.per_row(node))

    def check(self, node: ast.expr, values: Any) -> None:
        if np.ndim(values) == 0:
            super().check(node, values)
        elif not np.isfinite(values).all():
            bad = ~np.isfinite(values).reshape(len(values), -1).all(axis=1)
            raise DataError(
                f"{label_of(node)} is infinite or undefined in {name_rows(self.frame.index, bad)}, "
                "as happens with a log of zero or less, a root of a negative or a division by "
                "zero. Correct those rows or change the expression."
            )

    def check_label(self, node: ast.expr, values: Any, label: Any) -> None:
        """Refuse a label that no row has: a slip in a condition would just make it false."""
        if self.knows_all_labels and isinstance(values, pd.Categorical) and np.ndim(label) == 0:
            levels = values.categories.tolist()
            if label not in levels:
                raise no_such_level(label, levels, label_of(node))

    def call(self, node: ast.Call) -> Any:
        function = str(function_of(node))
        if function == "I":
            return self.value(only_argument(node))
        if function in TRANSFORMS:
            return self.transform(node)
        if function in ELEMENTWISE:
            return super().call(node)
        raise FormulaError(f"{label_of(node)} cannot be used there, only as a term of its own.")

    def transform(self, call: ast.Call, x: Floats | None = None) -> Floats:
        """The call's transform, of its own first argument unless `x` takes its place."""
        options = options_of(call)
        if isinstance(knots := options.get("knots"), list) and len(knots) > MAX_SPLINE_COLUMNS:
            raise FormulaError(f"A spline may have {MAX_SPLINE_COLUMNS} knots at most. Give fewer.")
        x = self.numbers(call.args[0]) if x is None else x
        state = self.states.setdefault(key_of(call), {})
        try:
            return TRANSFORMS[str(function_of(call))](x, self.weights, state, **options)
        except (TypeError, ValueError) as error:
            reason = str(error).rstrip(".")
            raise FormulaError(f"Cannot compute {label_of(call)}: {reason}.") from error
