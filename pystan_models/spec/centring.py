"""The same model with its predictors centred before products are formed.

Default priors are set on these coefficients, and all arithmetic on rows uses these columns, so
that neither depends on a variable's origin.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Flags, Floats, root_mean_square, weighted_mean, weighted_sd
from .columns import Atom, Column, Level, Variables
from .design import Design
from .span import Polynomial, Span, derivative, polynomials_of


@dataclass(frozen=True)
class Centring:
    centres: dict[Atom, float]
    part_centres: Floats  # per column; for a numeric part whose atoms could not all be centred
    spreads: Floats  # per column; how far it typically moves
    to_reported: Floats  # reported coefficients = to_reported @ centred coefficients
    has_level: bool  # whether the columns can make a constant
    overlapping: tuple[int, ...]  # columns that `index()` repeats on purpose

    @property
    def is_moved(self) -> Flags:
        """Whether each reported coefficient differs from the centred one."""
        return (self.to_reported != np.eye(len(self.to_reported))).any(axis=1)


def learn_centring(
    design: Design, variables: Variables, weights: Floats, has_default_prior: Flags
) -> Centring:
    columns = design.columns
    n_levels = {source: len(levels) for source, (_, levels) in design.factors.items()}
    polynomials = polynomials_of(columns, n_levels)
    span = Span(polynomials, _preference(design, has_default_prior))
    to_reported = np.eye(len(columns))

    centres = {}
    for atom, (level, places) in _movable_atoms(columns).items():
        steps = {place: _taylor_steps(polynomials[place], atom, span) for place in places}
        if all(step is not None for step in steps.values()):  # else the model depends on its origin
            values = variables.level(level) if level else variables.number(atom)
            centres[atom] = centre = weighted_mean(values, weights)
            changes = [
                (place, (-centre) ** order * weight * to_reported[:, other])
                for place, step in steps.items()
                for order, other, weight in step or ()
            ]
            for place, change in changes:
                to_reported[:, place] += change

    part_centres, spreads = np.zeros(len(columns)), np.ones(len(columns))
    for place, column in enumerate(columns):
        if column.powers:
            numeric = variables.numeric_part(column, centres)
            if any(atom not in centres for atom, _ in column.powers):
                rest = _without_numbers(polynomials[place], column)
                if (combination := span.express(rest)) is not None:
                    part_centres[place] = centre = weighted_mean(numeric, weights)
                    numeric -= centre
                    for other, weight in combination.items():
                        to_reported[:, place] -= centre * weight * to_reported[:, other]
            spread = root_mean_square(numeric, weights)
            spreads[place] = spread or _size_of_constant(column, variables)
        for level in column.levels:
            if level.coding != "index":
                spreads[place] *= weighted_sd(variables.level(level), weights)

    has_index = any(term.is_indexed for term in design.terms)
    repeated = Span(polynomials, _preference(design)).redundant if has_index else []
    return Centring(
        centres=centres,
        part_centres=part_centres,
        spreads=spreads,
        to_reported=to_reported,
        has_level=span.express({(): 1.0}) is not None,
        overlapping=tuple(p for p in repeated if design.terms[columns[p].term].is_indexed),
    )


def _preference(design: Design, has_default_prior: Flags | None = None) -> list[int]:
    """Where columns overlap, the order in which they take up a shift.

    A prior that the user gave stays put, so the shift goes to columns with a default one.
    """

    def rank(place: int) -> tuple[bool, bool]:
        is_given = has_default_prior is not None and not has_default_prior[place]
        return bool(design.columns[place].powers or design.columns[place].levels), is_given

    return sorted(range(len(design.columns)), key=rank)


def _movable_atoms(columns: Sequence[Column]) -> dict[Atom, tuple[Level | None, list[int]]]:
    """Numbers and treatment dummies, with their columns. A level's own indicator is not moved."""
    codings = defaultdict(set)
    for column in columns:
        for level in column.levels:
            codings[level.atom.source].add((level.coding, level.omitted))
    atoms: dict[Atom, tuple[Level | None, list[int]]] = {}
    for place, column in enumerate(columns):
        for atom, _ in column.powers:
            atoms.setdefault(atom, (None, []))[1].append(place)
        for level in column.levels:
            if codings[level.atom.source] == {("treatment", level.omitted)}:
                atoms.setdefault(level.atom, (level, []))[1].append(place)
    return atoms


def _taylor_steps(
    polynomial: Polynomial, atom: Atom, span: Span
) -> list[tuple[int, int, float]] | None:
    """Moving the atom by m adds weight * m**order of another column, for each triple returned."""
    steps = []
    order, factorial = 0, 1
    while polynomial := derivative(polynomial, atom):
        order += 1
        factorial *= order
        combination = span.express(polynomial)
        if combination is None:
            return None
        steps += [(order, other, weight / factorial) for other, weight in combination.items()]
    return steps


def _without_numbers(polynomial: Polynomial, column: Column) -> Polynomial:
    return {
        tuple(pair for pair in monomial if pair not in column.powers): value / column.constant
        for monomial, value in polynomial.items()
    }


def _size_of_constant(column: Column, variables: Variables) -> float:
    """A column that never moves has no spread, so its prior is scaled by its size."""
    return abs(float(variables.numeric_part(column, {})[0])) or 1.0
