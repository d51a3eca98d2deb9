"""The design: which columns a formula's terms give on some data, learnt once and replayed."""

import ast
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, combinations, product
from math import prod

import numpy as np
import pandas as pd

from ..errors import ArgumentError, DataError, FormulaError, choices, listing, quoted
from .codings import (
    Coding,
    as_codes,
    find_level,
    level_codes,
    levels_of,
    request_of,
    source_of,
)
from .columns import Atom, Column, Level, Variables, as_product, multiply_powers
from .expression import function_of, key_of, label_of
from .transforms import TRANSFORMS, FrameEvaluator, options_of

MAX_COLUMNS = 5_000
MAX_CELLS = 500_000_000
MAX_FACTORS_IN_TERM = 10


@dataclass(frozen=True)
class Term:
    label: str
    spellings: tuple[frozenset[str], ...]  # what each factor may be called in a prior's key
    is_indexed: bool


@dataclass(frozen=True)
class Design:
    terms: tuple[Term, ...]
    columns: tuple[Column, ...]
    numbers: dict[str, ast.expr]  # the expression behind each numeric atom
    factors: dict[str, tuple[ast.expr, tuple[Hashable, ...]]]  # and the levels of each factor
    prefix: str = ""  # such as "sigma~"

    @property
    def names(self) -> list[str]:
        return [self.prefix + column.name for column in self.columns]

    def names_in_term(self, place: int) -> list[str]:
        return [self.prefix + column.name for column in self.columns if column.term == place]

    def variables(self, rows: FrameEvaluator) -> Variables:
        numbers = {}
        for source, node in self.numbers.items():
            value = rows.per_row(node)
            numbers[source] = value if np.ndim(value) == 2 else rows.as_number(node, value)[:, None]
        codes = {
            source: level_codes(rows.per_row(node), levels, label_of(node))
            for source, (node, levels) in self.factors.items()
        }
        return Variables(len(rows.frame), numbers, codes)


@dataclass(frozen=True, eq=False)
class _Factor:
    """A factor's share of the columns: `reduced` leaves a level out, `full` does not."""

    label: str
    source: str
    reduced: list[Column]
    full: list[Column] = field(default_factory=list)  # empty for a number
    is_indexed: bool = False


def learn_design(
    formula_terms: Sequence[tuple[ast.expr, ...]],
    rows: FrameEvaluator,
    reference: Mapping[str, Hashable],
    reserved: Collection[str],
    n_taken: int = 0,
) -> Design:
    """`reserved` holds the names of the family's parameters, which no coefficient may take.

    `n_taken` is how many columns the model's other designs have, which share the limits.
    """
    learner = _FactorLearner(rows, reference)
    widths = {node: _declared_width(node) for node in dict.fromkeys(chain(*formula_terms))}

    def refuse_too_wide(term_widths: Iterable[int]) -> None:
        width = n_taken + sum(term_widths)
        if width > MAX_COLUMNS or width * len(rows.frame) > MAX_CELLS:
            cure = "Use fewer terms."
            if max(widths.values(), default=1) > 1:
                widest = label_of(source_of(max(widths, key=widths.__getitem__)))
                cure = (
                    f"The widest predictor is {quoted(widest)}: give it fewer levels or columns, "
                    "or use fewer interactions. A factor of many levels can be a group, as (1 | g)."
                )
            raise DataError(
                f"The formula gives at least {width:,} columns on {len(rows.frame):,} rows; the "
                f"limits are {MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells. {cure}"
            )

    def least_widths() -> Iterator[int]:
        return (prod(widths[node] for node in term) for term in formula_terms)

    # Each bound is closer than the last and dearer: from the text, from the levels, and exact.
    refuse_too_wide(least_widths())
    for node, width in widths.items():
        if width == 1 and (levels := learner.levels(node)):
            widths[node] = len(levels) - 1
            refuse_too_wide([widths[node]])
    refuse_too_wide(least_widths())
    learnt = {node: learner.factor(node) for node in widths}
    factors = [[learnt[node] for node in term] for term in formula_terms]
    blocks, width = dict[int, list[list[list[Column]]]](), 0
    for place, own in _choose_blocks(factors):
        blocks[place], width = own, width + sum(prod(map(len, block)) for block in own)
        refuse_too_wide([width])

    def distinct(name: str, is_intercept: bool) -> str:
        return f"b[{name}]" if name in (*reserved, "Intercept") and not is_intercept else name

    terms, columns = [], []
    for place, (nodes, parts) in enumerate(zip(formula_terms, factors, strict=True)):
        label = distinct(":".join(part.label for part in parts) or "Intercept", not parts)
        spellings = (frozenset({label_of(node), label_of(source_of(node))}) for node in nodes)
        terms.append(Term(label, tuple(spellings), any(part.is_indexed for part in parts)))
        for block in blocks[place]:
            for pieces in product(*reversed(block)):  # the first factor varies fastest
                column = _multiply(pieces[::-1], place)
                columns.append(replace(column, name=distinct(column.name, not parts)))
    if repeated := [name for name, n in Counter(c.name for c in columns).items() if n > 1]:
        raise FormulaError(
            f"Several coefficients would be named {listing(repeated, 5)}. "
            "Remove the repeated term, or rename the column or level."
        )
    return Design(tuple(terms), tuple(columns), learner.numbers, learner.categorical)


def refuse_unused_references(reference: Iterable[str], designs: Iterable[Design]) -> None:
    nodes = (node for design in designs for node, _ in design.factors.values())
    labels = list(dict.fromkeys(map(label_of, nodes)))
    for name in reference:
        if name not in labels:
            known = choices(name, labels, "factors") if labels else "It has none."
            raise ArgumentError(
                f"reference names {name!r}, which is not a factor in the formula. {known} "
                "A column of numbers becomes one as C(column)."
            )


def _declared_width(factor: ast.expr) -> int:
    """The fewest columns that its splines or polynomials can have, without computing them."""
    sizes = [1]
    for node in ast.walk(factor):
        if isinstance(node, ast.Call) and function_of(node) in TRANSFORMS:
            for name, value in options_of(node).items():
                if name in ("df", "degree") and isinstance(value, int):
                    sizes.append(value)
                elif name == "knots" and isinstance(value, list):
                    sizes.append(len(value))
    return max(sizes)


def _multiply(pieces: tuple[Column, ...], term: int) -> Column:
    name = ":".join(piece.name for piece in pieces) or "Intercept"
    constant = prod(piece.constant for piece in pieces)
    if not 0 < abs(constant) < np.inf:
        raise FormulaError(
            f"The constants in {quoted(name)} multiply to {constant}, as floating-point numbers. "
            "Change its units."
        )
    return Column(
        name=name,
        term=term,
        constant=constant,
        powers=multiply_powers(*(piece.powers for piece in pieces)),
        levels=tuple(level for piece in pieces for level in piece.levels),
    )


def _choose_blocks(terms: list[list[_Factor]]) -> Iterator[tuple[int, list[list[list[Column]]]]]:
    """Each term's place, and the products of codings that add just what earlier ones do not span.

    This is the rule of patsy and formulaic, except that an `index()` factor is always in full.
    """
    spanned: set[frozenset[str]] = set()
    # Indexed terms go first among equals, so that the order of writing does not matter.
    order = sorted(
        range(len(terms)), key=lambda t: (len(terms[t]), -sum(f.is_indexed for f in terms[t]))
    )
    for place in order:
        factors = terms[place]
        categorical = [factor for factor in factors if factor.full]
        if len(categorical) > MAX_FACTORS_IN_TERM:
            raise FormulaError(
                f"A term may cross {MAX_FACTORS_IN_TERM} factors at most. Cross fewer."
            )
        numeric = frozenset(factor.source for factor in factors if not factor.full)
        indexed = [factor for factor in categorical if factor.is_indexed]
        pieces = [
            dict.fromkeys(indexed, True) | dict.fromkeys(subset, False)
            for subset in _subsets([factor for factor in categorical if not factor.is_indexed])
            if numeric | {f.source for f in (*subset, *indexed)} not in spanned
            or (indexed and not subset and len(indexed) == len(categorical))
        ]
        spanned.update(numeric | {f.source for f in subset} for subset in _subsets(categorical))
        blocks = []
        for is_full in _merge(pieces):
            chosen = [factor for factor in factors if factor in is_full or not factor.full]
            blocks.append([f.full if is_full.get(f) else f.reduced for f in chosen])
        yield place, blocks


def _subsets(factors: list[_Factor]) -> Iterator[tuple[_Factor, ...]]:
    for size in range(len(factors) + 1):
        yield from combinations(factors, size)


def _merge(pieces: list[dict[_Factor, bool]]) -> list[dict[_Factor, bool]]:
    """A piece without a factor and the same piece with it reduced are one piece with it in full."""
    merged: list[dict[_Factor, bool]] = []
    for piece in pieces:
        while True:
            # From the last factor back, as patsy goes: the order decides the names.
            reduced = (factor for factor, is_full in reversed(piece.items()) if not is_full)
            without = ((f, {g: full for g, full in piece.items() if g is not f}) for f in reduced)
            match = next(((f, rest) for f, rest in without if rest in merged), None)
            if match is None:
                break
            merged.remove(match[1])
            piece = piece | {match[0]: True}
        merged.append(piece)
    return merged


class _FactorLearner:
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

    def factor(self, node: ast.expr) -> _Factor:
        if (levels := self.levels(node)) is None:
            return self._numeric(node, self._shapes[node])
        return self._categorical(node, levels)

    def _atom(self, node: ast.expr, place: int = 0) -> Atom:
        self.numbers[key_of(node)] = node
        return Atom(key_of(node), place)

    def _numeric(self, node: ast.expr, shape: tuple[int, ...]) -> _Factor:
        label = label_of(node)
        if not shape:
            constant, powers = as_product(node)
            atoms = tuple((self._atom(base), power) for base, power in powers)
            return _Factor(label, key_of(node), [Column(label, 0, constant, atoms)])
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
        return _Factor(label, key_of(node), columns)

    def _categorical(self, node: ast.expr, levels: list[Hashable]) -> _Factor:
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
        return _Factor(
            label,
            key,
            reduced=[column(place, request.coding, prefix) for place in order if place != omitted],
            full=[column(place, "index", "") for place in order],
            is_indexed=request.coding == "index",
        )
