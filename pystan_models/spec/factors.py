"""The columns that each factor of a term brings, before they are multiplied together."""

import ast
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ..errors import ArgumentError, DataError, FormulaError, listing
from .codings import Coding, as_codes, find_level, levels_of, request_of, source_of
from .columns import Atom, Column, Level, as_product
from .expression import function_of, key_of, label_of
from .frame_evaluator import FrameEvaluator
from .transforms import options_of


@dataclass(frozen=True, eq=False)
class Factor:
    """A factor's share of the columns: `reduced` leaves a level out, `full` does not."""

    label: str
    source: str
    reduced: list[Column]
    full: list[Column] = field(default_factory=list)  # empty for a number
    is_indexed: bool = False


class FactorLearner:
    def __init__(self, rows: FrameEvaluator, reference: Mapping[str, Hashable]) -> None:
        self.rows, self.reference = rows, reference
        self.numbers: dict[str, ast.expr] = {}
        self.categorical: dict[str, tuple[ast.expr, tuple[Hashable, ...]]] = {}
        self._levels: dict[ast.expr, list[Hashable] | None] = {}
        self._shapes: dict[ast.expr, tuple[int, ...]] = {}

    def levels(self, node: ast.expr) -> list[Hashable] | None:
        """None for a number."""
        if node not in self._levels:
            values = self.rows.per_row(source_of(node))
            has_labels = isinstance(values, pd.Categorical) or values.dtype == bool
            if source_of(node) is not node and np.ndim(values) > 1:
                raise FormulaError(f"{label_of(node)} needs a single column.")
            is_factor = has_labels or source_of(node) is not node
            self._levels[node] = as_codes(levels_of(values)) if is_factor else None
            self._shapes[node] = values.shape[1:]
        return self._levels[node]

    def factor(self, node: ast.expr) -> Factor:
        if (levels := self.levels(node)) is None:
            return self._numeric(node, self._shapes[node])
        return self._categorical(node, levels)

    def _atom(self, node: ast.expr, place: int = 0) -> Atom:
        self.numbers[key_of(node)] = node
        return Atom(key_of(node), place)

    def _numeric(self, node: ast.expr, shape: tuple[int, ...]) -> Factor:
        label = label_of(node)
        if not shape:
            constant, powers = as_product(node)
            atoms = tuple((self._atom(base), power) for base, power in powers)
            return Factor(label, key_of(node), [Column(label, 0, constant, atoms)])
        places = range(shape[0])
        if (
            isinstance(node, ast.Call)
            and function_of(node) == "poly"
            and options_of(node).get("raw")
        ):
            parts = [(self._atom(node.args[0]), place + 1) for place in places]
        else:
            parts = [(self._atom(node, place), 1) for place in places]
        columns = [Column(f"{label}[{n}]", 0, powers=(part,)) for n, part in enumerate(parts, 1)]
        return Factor(label, key_of(node), columns)

    def _categorical(self, node: ast.expr, levels: list[Hashable]) -> Factor:
        source, request = source_of(node), request_of(node)
        label, key = label_of(source), f"levels of {key_of(source)}"
        self.categorical[key] = source, tuple(levels)

        order = list(range(len(levels)))
        if request.order is not None:
            order = [levels.index(level) for level in request.order if level in levels]
            if sorted(order) != list(range(len(levels))):
                raise DataError(f"{label_of(node)} must list each of {listing(levels)} once.")
        omitted = order[-1 if request.coding == "sum" else 0]
        wanted = [w for w in (request.omitted, self.reference.get(label)) if w is not None]
        if places := {find_level(level, levels, label) for level in wanted}:
            if len(places) > 1:
                raise ArgumentError(f"The formula and reference= give {label!r} two baselines.")
            omitted = places.pop()

        def column(place: int, coding: Coding, prefix: str) -> Column:
            level = Level(Atom(key, place), coding, omitted)
            return Column(f"{label}[{prefix}{levels[place]}]", 0, levels=(level,))

        prefix = "S." if request.coding == "sum" else "T."
        return Factor(
            label,
            key,
            reduced=[column(place, request.coding, prefix) for place in order if place != omitted],
            full=[column(place, "index", "") for place in order],
            is_indexed=request.coding == "index",
        )
