"""How the design's columns change with one variable, by the chain rule.

A finite difference in the variable would depend on its units, leave the domain of a log, and
turn a step such as I(x > 5) into a spike for the rows that sit on it.
"""

import ast
from collections.abc import Callable
from typing import Any

import numpy as np

from ..arrays import Floats
from ..errors import DataError
from ..table.columns import name_rows
from .expression import function_of, key_of, label_of, names_in
from .frame_evaluator import FrameEvaluator
from .links import LINKS
from .parts import Part
from .specification import Specification
from .transforms import TRANSFORMS

# Of each function in ELEMENTWISE. None marks a step function.
SLOPES: dict[str, Callable[[Floats], Any] | None] = {
    "abs": np.sign,
    "sqrt": lambda u: 0.5 / np.sqrt(u),
    "exp": np.exp,
    "expm1": np.exp,
    "log": np.reciprocal,
    "log2": lambda u: 1 / (u * np.log(2)),
    "log10": lambda u: 1 / (u * np.log(10)),
    "log1p": lambda u: 1 / (1 + u),
    "logit": lambda u: 1 / (u * (1 - u)),
    "inv_logit": LINKS["logit"].slope,
    "sin": np.cos,
    "cos": lambda u: -np.sin(u),
    "tan": lambda u: 1 / np.cos(u) ** 2,
    "floor": None,
    "ceil": None,
}
_RELATIVE_STEP = 1e-6  # a basis is piecewise polynomial, so this leaves about ten digits


class Derivative:
    """Of a part's centred columns and offset, with respect to the column `name`."""

    def __init__(self, spec: Specification, name: str) -> None:
        self.spec, self.name = spec, name
        self._steps: dict[str, float] = {}

    @property
    def exists(self) -> bool:
        """False if the variable only ever passes through step functions."""
        parts = [*self.spec.parts, *(part for g in self.spec.groupings for part in g.parts)]
        nodes = (node for part in parts for node in (*part.design.numbers.values(), *part.offsets))
        return any(map(self._moves, nodes))

    def __call__(
        self, part: Part, rows: FrameEvaluator, scale: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """Each row's are multiplied by its `scale`."""
        design, n_rows = part.design, len(rows.frame)
        changes = {
            source: self._checked(node, rows).reshape(n_rows, -1)
            for source, node in design.numbers.items()
            if self._moves(node)
        }
        offsets = filter(self._moves, part.offsets)
        x = design.variables(rows).derivative(design.columns, part.centring.centres, changes)
        offset = sum((self._checked(node, rows) for node in offsets), start=np.zeros(n_rows))
        return (x, offset) if scale is None else (x * scale[:, None], offset * scale)

    def _moves(self, node: ast.expr) -> bool:
        match node:
            case ast.Compare() | ast.BoolOp() | ast.UnaryOp(ast.Not()):
                return False
            case ast.BinOp(left, _, right):
                return self._moves(left) or self._moves(right)
            case ast.UnaryOp(_, operand):
                return self._moves(operand)
            case ast.Call(args=[argument, *_]):
                is_step = SLOPES.get(str(function_of(node)), True) is None
                return not is_step and self._moves(argument)
        return self.name in names_in(node)

    def _checked(self, node: ast.expr, rows: FrameEvaluator) -> Floats:
        with np.errstate(all="ignore"):
            change = self._change(node, rows)
        bad = ~np.isfinite(change).reshape(len(change), -1).all(axis=1)
        if bad.any():
            raise DataError(
                f"{label_of(node)} has no finite slope in {name_rows(rows.frame.index, bad)}. "
                f"Ask for the slope at other values of {self.name!r}, or use comparisons()."
            )
        return change

    def _change(self, node: ast.expr, rows: FrameEvaluator) -> Floats:
        """For an expression that moves."""
        match node:
            case ast.UnaryOp(operator, operand):
                return self._change(operand, rows) * (-1 if isinstance(operator, ast.USub) else 1)
            case ast.BinOp(left, operator, right):
                partials = _partials(operator, rows.number(left), rows.number(right))
                parts = [
                    partial * self._change(side, rows)
                    for side, partial in zip((left, right), partials, strict=True)
                    if self._moves(side)
                ]
                return np.sum(parts, axis=0)
            case ast.Call(args=[argument, *_]):
                inner, function = self._change(argument, rows), str(function_of(node))
                if function in TRANSFORMS:
                    return (self._basis_slope(node, rows).T * inner).T
                outer = SLOPES.get(function)  # I() has none
                return outer(rows.number(argument)) * inner if outer else inner
        return np.ones(len(rows.frame))

    def _basis_slope(self, call: ast.Call, rows: FrameEvaluator) -> Floats:
        if key_of(call) not in self._steps:
            learnt = FrameEvaluator(self.spec.data.frame, self.spec.states).numbers(call.args[0])
            self._steps[key_of(call)] = _RELATIVE_STEP * (float(learnt.std()) or 1.0)
        below, above = around(rows.numbers(call.args[0]), self._steps[key_of(call)])
        return ((rows.transform(call, above) - rows.transform(call, below)).T / (above - below)).T


def around(values: Floats, step: float) -> tuple[Floats, Floats]:
    """A step to either side, widened where rounding would swallow it."""
    steps = np.maximum(step, 4 * np.spacing(np.abs(values)))
    return values - steps, values + steps


def _partials(operator: ast.operator, left: Floats, right: Floats) -> tuple[Any, Any]:
    match operator:
        case ast.Add():
            return 1.0, 1.0
        case ast.Sub():
            return 1.0, -1.0
        case ast.Mult():
            return right, left
        case ast.Div():
            return 1 / right, -left / right**2
    return right * left ** (right - 1), left**right * np.log(left)
