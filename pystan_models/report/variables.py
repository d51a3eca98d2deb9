"""Which predictors have effects and interact, and which of their values are worth showing."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from ..effects.predictors import Predictor
from ..spec.codings import level_codes
from ..spec.derivatives import SLOPES
from ..spec.expression import function_of, names_in
from ..spec.formula import Term, columns_in
from ..spec.specification import Specification

POINTS_ON_A_CURVE = 25


@dataclass(frozen=True)
class Subject:
    """What a formula is of: the mean, or the family's second parameter."""

    spec: Specification
    target: str
    terms: tuple[Term, ...]

    @property
    def link(self) -> str:
        if self.target != "mean" or self.spec.family.is_logged:
            return "log"
        return self.spec.options.link

    @cached_property
    def variables(self) -> dict[str, "Variable"]:
        names = columns_in(factor for term in self.terms for factor in term)
        return {name: Variable(Predictor(self.spec, name), self.terms) for name in names}

    def sharing_a_term(self, count: int) -> list[tuple["Variable", ...]]:
        found: dict[frozenset[str], tuple[Variable, ...]] = {}
        for term in self.terms:
            for names in combinations(columns_in(term), count):
                found.setdefault(frozenset(names), tuple(self.variables[name] for name in names))
        return list(found.values())


def subjects(spec: Specification) -> Iterator[Subject]:
    formula = spec.options.formula
    varying = (term for group in formula.groups for term in group.terms)
    yield Subject(spec, "mean", (*formula.terms, *varying))
    if formula.second:
        yield Subject(spec, str(spec.family.second), formula.second.terms)


@dataclass(frozen=True)
class Variable:
    predictor: Predictor
    terms: tuple[Term, ...]

    @property
    def name(self) -> str:
        return self.predictor.name

    @cached_property
    def shape(self) -> str:
        """How it enters the formula: "levels", "straight", "curved" or "stepped"."""
        if self.predictor.levels is not None:
            return "levels"
        uses = [[factor for factor in term if self._is_in(factor)] for term in self.terms]
        nodes = (node for factors in uses for factor in factors for node in ast.walk(factor))
        if any(_is_step(node) and self._is_in(node) for node in nodes):
            return "stepped"
        is_straight = all(len(own) < 2 and all(map(self._is_straight, own)) for own in uses)
        return "straight" if is_straight else "curved"

    def few(self, most_levels: int) -> list[Any]:
        """Low, middle and high values, or the reference level and the commonest others."""
        return self._few if self.shape != "levels" else self._commonest(most_levels)

    def along(self, most_levels: int) -> list[Any]:
        if self.shape == "levels":
            return self._commonest(most_levels)
        values = self.predictor.across_range()
        places = np.linspace(0, len(values) - 1, POINTS_ON_A_CURVE).round().astype(int)
        return [values[place] for place in np.unique(places)]

    def n_settings(self, most_levels: int) -> int:
        """How many averages its effect takes."""
        return 1 if self.shape == "straight" else len(self.few(most_levels))

    def omission(self, most_levels: int) -> str:
        if (count := len(self.predictor.levels or ())) <= most_levels:
            return ""
        return (
            f"Of the {count:,} levels of {self.name}, only the reference and the "
            f"{most_levels - 1} commonest others are shown."
        )

    @cached_property
    def _few(self) -> list[Any]:
        if self.shape != "stepped":
            return self.predictor.a_few()
        values = self.predictor.across_range()  # only its ends are sure to lie across a step
        return list(dict.fromkeys([values[0], *self.predictor.a_few(1), values[-1]]))

    @cached_property
    def _sizes(self) -> np.ndarray:
        levels, own = self.predictor.levels or [], self.predictor
        codes = level_codes(own.column, levels, self.name)
        return np.bincount(codes, own.spec.rows.counts, len(levels))

    def _commonest(self, most: int) -> list[Any]:
        levels, reference = self.predictor.levels or [], self.predictor.reference
        others = [p for p in np.argsort(-self._sizes, stable=True) if levels[p] != reference]
        return [reference, *(levels[place] for place in sorted(others[: most - 1]))]

    def _is_in(self, node: ast.AST) -> bool:
        return self.name in names_in(node)

    def _is_straight(self, node: ast.expr) -> bool:
        if isinstance(node, ast.Name) or not self._is_in(node):
            return True
        match node:
            case ast.UnaryOp(ast.USub() | ast.UAdd(), inner):
                return self._is_straight(inner)
            case ast.Call(args=[inner]) if function_of(node) in ("I", "center", "scale"):
                return self._is_straight(inner)
            case ast.BinOp(left, ast.Add() | ast.Sub(), right):
                return self._is_straight(left) and self._is_straight(right)
            case ast.BinOp(left, ast.Mult() | ast.Div(), right) if not self._is_in(right):
                return self._is_straight(left)
            case ast.BinOp(left, ast.Mult(), right) if not self._is_in(left):
                return self._is_straight(right)
        return False


def _is_step(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        return (name := function_of(node)) in SLOPES and SLOPES[name] is None
    return isinstance(node, ast.Compare) or isinstance(getattr(node, "op", None), ast.FloorDiv)
