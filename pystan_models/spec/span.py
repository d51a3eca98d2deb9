"""Exact algebra on a design's columns, seen as polynomials in their atoms.

It answers whether a polynomial is a combination of the columns without looking at the data, so
the answer does not depend on rounding, on units or on accidental collinearity.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from .columns import Atom, Column, multiply_powers

type Monomial = tuple[tuple[Atom, int], ...]
type Polynomial = dict[Monomial, float]


def polynomials_of(columns: Sequence[Column], n_levels: dict[str, int]) -> list[Polynomial]:
    """One level of each factor is written as 1 less the others, as its indicator is.

    A sum-coded factor's atoms are its contrasts. In indicators, each would have a term per level.
    """
    levels = [level for column in columns for level in column.levels]
    implied = {level.atom.source: level.omitted for level in levels}
    bases = {}
    for level in levels:
        if level.coding == "sum":
            source = level.atom.source
            bases[source], implied[source] = level.omitted, level.atom.place

    def indicator(source: str, place: int) -> Polynomial:
        if place != implied[source]:
            return {((Atom(source, p), 1),): 1.0 for p in (place, bases.get(source, place))}
        rest: Polynomial = {(): 1.0}
        for other in range(n_levels[source]):
            if other != place:
                _subtract(rest, indicator(source, other), 1.0)
        return rest

    polynomials = []
    for column in columns:
        polynomial = {column.powers: column.constant}
        for level in column.levels:
            part = indicator(*level.atom)
            if level.coding == "sum":
                _subtract(part, indicator(level.atom.source, level.omitted), 1.0)
            polynomial = _multiply(polynomial, part)
        polynomials.append(polynomial)
    return polynomials


def derivative(polynomial: Polynomial, atom: Atom) -> Polynomial:
    result = {}
    for monomial, coefficient in polynomial.items():
        if power := dict(monomial).get(atom):
            lowered = ((other, n - (other == atom)) for other, n in monomial)
            result[tuple(pair for pair in lowered if pair[1])] = coefficient * power
    return result


def _multiply(left: Polynomial, right: Polynomial) -> Polynomial:
    product: Polynomial = defaultdict(float)
    for first, first_coefficient in left.items():
        for second, second_coefficient in right.items():
            product[multiply_powers(first, second)] += first_coefficient * second_coefficient
    return {monomial: value for monomial, value in product.items() if value}


def _subtract[Key](total: dict[Key, float], part: dict[Key, float], times: float) -> None:
    for key, value in part.items():
        total[key] = total.get(key, 0.0) - times * value
        if abs(total[key]) <= 1e-12 * abs(times * value):
            del total[key]


class Span:
    """Sparse Gaussian elimination. Columns earlier in `order` are preferred in an answer."""

    def __init__(self, polynomials: Sequence[Polynomial], order: Iterable[int]) -> None:
        self._pivots: dict[Monomial, tuple[Polynomial, dict[int, float]]] = {}
        self.redundant: list[int] = []
        for place in order:
            remainder, used = self._reduce(polynomials[place])
            if remainder:
                self._pivots[max(remainder)] = remainder, used | {place: 1.0}
            else:
                self.redundant.append(place)

    def express(self, polynomial: Polynomial) -> dict[int, float] | None:
        """The weight of each column in the polynomial, or None if they cannot make it."""
        remainder, used = self._reduce(polynomial)
        return None if remainder else {place: -weight for place, weight in used.items()}

    def _reduce(self, polynomial: Polynomial) -> tuple[Polynomial, dict[int, float]]:
        remainder: Polynomial = dict(polynomial)
        used: dict[int, float] = {}
        while remainder and (leading := max(remainder)) in self._pivots:
            pivot, columns = self._pivots[leading]
            times = remainder[leading] / pivot[leading]
            _subtract(remainder, pivot, times)
            remainder.pop(leading, None)
            _subtract(used, columns, times)
        return remainder, used
