"""A formula's expressions, computed on the rows of a frame."""

import ast
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..errors import DataError, FormulaError
from ..table.columns import name_rows, no_such_level
from ..table.dates import as_date, as_numbers, is_dates
from .expression import (
    ELEMENTWISE,
    Evaluator,
    function_of,
    key_of,
    label_of,
    names_in,
    only_argument,
)
from .transforms import MAX_SPLINE_COLUMNS, TRANSFORMS, State, options_of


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
