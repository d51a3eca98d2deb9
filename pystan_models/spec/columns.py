"""One column of the design, described as a product so that it can be computed or centred."""

import ast
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Floats
from .codings import Coding
from .expression import function_of, names_in
from .transforms import MAX_DEGREE


class Atom(NamedTuple):
    """A variable that cannot be split further: one column of an expression, or one level."""

    source: str
    place: int = 0


class Level(NamedTuple):
    """A categorical part of a column. Under index coding it is the level's own indicator."""

    atom: Atom
    coding: Coding
    omitted: int


@dataclass(frozen=True)
class Column:
    name: str
    term: int
    constant: float = 1.0
    powers: tuple[tuple[Atom, int], ...] = ()
    levels: tuple[Level, ...] = ()

    @property
    def stands_for_intercept(self) -> bool:
        return not self.powers and all(level.coding == "index" for level in self.levels)


class Variables:
    """The values of a design's atoms on some rows."""

    def __init__(self, n_rows: int, numbers: dict[str, Floats], codes: dict[str, Any]) -> None:
        self.n_rows, self._numbers, self._codes = n_rows, numbers, codes

    def number(self, atom: Atom) -> Floats:
        return self._numbers[atom.source][:, atom.place]

    def level(self, level: Level) -> Floats:
        codes = self._codes[level.atom.source]
        indicator = (codes == level.atom.place).astype(float)
        return indicator - (codes == level.omitted) if level.coding == "sum" else indicator

    def numeric_part(
        self, column: Column, centres: Mapping[Atom, float], out: Floats | None = None
    ) -> Floats:
        product = np.empty(self.n_rows) if out is None else out
        if column.constant == 1 and [power for _, power in column.powers] == [1]:  # in one pass
            atom = column.powers[0][0]
            return np.subtract(self.number(atom), centres.get(atom, 0.0), out=product)
        product[:] = column.constant
        for atom, power in column.powers:
            centred = self.number(atom) - centres.get(atom, 0.0)
            product *= centred if power == 1 else centred**power
        return product

    def matrix(
        self,
        columns: Sequence[Column],
        centres: Mapping[Atom, float] | None = None,
        part_centres: Floats | None = None,
    ) -> Floats:
        """The columns as the formula defines them, or as a `Centring` moves them."""
        centres = centres or {}
        matrix = np.empty((self.n_rows, len(columns)), order="F")
        for place, column in enumerate(columns):
            values = self.numeric_part(column, centres, out=matrix[:, place])
            if part_centres is not None and part_centres[place]:
                values -= part_centres[place]
            self._multiply_by_levels(values, column, centres)
        return matrix

    def derivative(
        self,
        columns: Sequence[Column],
        centres: Mapping[Atom, float],
        changes: Mapping[str, Floats],
    ) -> Floats:
        """The change in `matrix`, by the product rule, from the changes in its atoms' sources."""
        matrix = np.zeros((self.n_rows, len(columns)), order="F")
        for values, column in zip(matrix.T, columns, strict=True):
            for atom, power in column.powers:
                if atom.source in changes:
                    lowered = tuple((other, n - (other == atom)) for other, n in column.powers)
                    rest = self.numeric_part(replace(column, powers=lowered), centres)
                    values += power * rest * changes[atom.source][:, atom.place]
            self._multiply_by_levels(values, column, centres)
        return matrix

    def _multiply_by_levels(
        self, values: Floats, column: Column, centres: Mapping[Atom, float]
    ) -> None:
        for level in column.levels:
            values *= self.level(level) - centres.get(level.atom, 0.0)


def as_product(node: ast.expr) -> tuple[float, list[tuple[ast.expr, int]]]:
    """Split `I(x**2 * z / 100)` into a constant and powers, so that it centres as `x:x:z` would."""
    match node:
        case ast.Call(args=[argument], keywords=[]) if function_of(node) == "I":
            return as_product(argument)
        case ast.Constant(int() | float() as number) if number and np.isfinite(number):
            return float(number), []
        case ast.UnaryOp(ast.USub(), operand):
            constant, powers = as_product(operand)
            return -constant, powers
        case ast.BinOp(left, ast.Mult(), right):
            (first, first_powers), (second, second_powers) = as_product(left), as_product(right)
            powers = first_powers + second_powers
            if all(any(names_in(base)) for base, _ in powers):  # log(2) is no variable to centre
                return first * second, powers
        case ast.BinOp(left, ast.Div(), ast.Constant(int() | float() as divisor)) if divisor:
            constant, powers = as_product(left)
            return constant / divisor, powers
        case ast.BinOp(left, ast.Pow(), ast.Constant(int() as exponent)) if exponent > 0:
            constant, powers = as_product(left)
            if constant == 1 and sum(power for _, power in powers) * exponent <= MAX_DEGREE:
                return 1.0, [(base, power * exponent) for base, power in powers]
    return 1.0, [(node, 1)]


def multiply_powers(*products: tuple[tuple[Atom, int], ...]) -> tuple[tuple[Atom, int], ...]:
    total: Counter[Atom] = Counter()
    for product in products:
        for atom, power in product:
            total[atom] += power
    return tuple(sorted(total.items()))
