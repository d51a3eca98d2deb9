"""Functions that learn something from the data once, and replay it on any other rows."""

import ast
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from formulaic.transforms import cyclic_cubic_spline, natural_cubic_spline

from ..arrays import Floats, weighted_mean, weighted_quantiles, weighted_sample_sd
from ..errors import FormulaError
from .expression import (
    function_of,
    label_of,
    literal,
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
    """The same basis as formulaic's, but SciPy computes only a row's few non-zero values."""
    from scipy.interpolate import BSpline  # slow to import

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
        state["knots"] = np.pad([float(lower), *knots, float(upper)], degree, mode="edge")
    basis = BSpline.design_matrix(x, state["knots"], degree, extrapolate=True).toarray(order="F")
    return basis if include_intercept else basis[:, 1:]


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
        """Its knots are quantiles of the distinct values, which weights do not change."""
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
