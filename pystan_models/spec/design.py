"""The design: which columns a formula's terms give on some data, learnt once and replayed."""

import ast
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, product
from math import prod

import numpy as np

from ..errors import ArgumentError, DataError, FormulaError, choices, listing, quoted
from .codings import level_codes, source_of
from .columns import Column, Variables, multiply_powers
from .expression import function_of, label_of
from .factors import FactorLearner
from .formula import Term
from .frame_evaluator import FrameEvaluator
from .full_rank import choose_blocks
from .transforms import TRANSFORMS, options_of

MAX_COLUMNS = 5_000
MAX_CELLS = 500_000_000


@dataclass(frozen=True)
class NamedTerm:
    label: str
    spellings: tuple[frozenset[str], ...]  # what each factor may be called in a prior's key
    is_indexed: bool


@dataclass(frozen=True)
class Design:
    terms: tuple[NamedTerm, ...]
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


def learn_design(
    formula_terms: Sequence[Term],
    rows: FrameEvaluator,
    reference: Mapping[str, Hashable],
    reserved: Collection[str],
    n_taken: int = 0,
) -> Design:
    """`reserved` holds the names of the family's parameters, which no coefficient may take.

    `n_taken` is how many columns the model's other designs have, which share the limits.
    """
    learner = FactorLearner(rows, reference)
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
    for place, own in choose_blocks(factors):
        blocks[place], width = own, width + sum(prod(map(len, block)) for block in own)
        refuse_too_wide([width])

    def distinct(name: str, is_intercept: bool) -> str:
        return f"b[{name}]" if name in (*reserved, "Intercept") and not is_intercept else name

    terms, columns = [], []
    for place, (nodes, parts) in enumerate(zip(formula_terms, factors, strict=True)):
        label = distinct(":".join(part.label for part in parts) or "Intercept", not parts)
        spellings = (frozenset({label_of(node), label_of(source_of(node))}) for node in nodes)
        terms.append(NamedTerm(label, tuple(spellings), any(part.is_indexed for part in parts)))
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
