"""Which factors of a term leave a level out, so that no column repeats what others span."""

from collections.abc import Iterator
from itertools import combinations

from ..errors import FormulaError
from .columns import Column
from .factors import Factor

MAX_FACTORS_IN_TERM = 10


def choose_blocks(terms: list[list[Factor]]) -> Iterator[tuple[int, list[list[list[Column]]]]]:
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


def _subsets(factors: list[Factor]) -> Iterator[tuple[Factor, ...]]:
    for size in range(len(factors) + 1):
        yield from combinations(factors, size)


def _merge(pieces: list[dict[Factor, bool]]) -> list[dict[Factor, bool]]:
    """A piece without a factor and the same piece with it reduced are one piece with it in full."""
    merged: list[dict[Factor, bool]] = []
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
