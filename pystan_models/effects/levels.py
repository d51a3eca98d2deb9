"""Each level's own coefficients."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from ..arrays import Floats, Places
from ..errors import ArgumentError, listing
from ..fit.labels import unused_name
from ..fit.quantities import Origin, Quantities, Values
from ..posterior.draws import Draws
from ..spec.design import Design
from ..spec.groupings import Grouping
from ..spec.span import Span, polynomials_of
from ..spec.specification import Specification
from .groups import find_grouping


def group_effects(spec: Specification, draws: Draws, name: object, *, total: bool) -> Quantities:
    names = [grouping.name for grouping in spec.groupings]
    if name is None and len(names) > 1:
        raise ArgumentError(f"Name one of the groupings: {listing(names)}.")
    grouping = find_grouping(spec, names[0] if name is None and names else name)
    values = _effects(grouping, draws)
    if total:
        own = _designs(grouping)
        shared = draws.flat[:, : len(spec.design.columns)].T
        values += (_shares(own, [spec.design]) @ shared)[:, None]
        for outer, level in _enclosing(spec, grouping):
            values += np.tensordot(
                _shares(own, _designs(outer)), _effects(outer, draws)[:, level], 1
            )

    (q, n_levels), key = grouping.shape, grouping.name
    levels = grouping.levels[key] if key in grouping.levels else pd.Series(grouping.level_names)
    term = unused_name("term", [key])
    labels = {term: np.repeat(grouping.columns, n_levels), key: pd.concat([levels] * q).array}
    return Quantities(
        pd.DataFrame(labels),
        Values.of(values.reshape(q * n_levels, -1)),
        Origin.of(spec, draws),
        title="Coefficient" if total else "Difference from the population's coefficient",
        null=None if total else 0,
        keys=(key,),
        namers=(term,),
        is_forest=True,
    )


def _designs(grouping: Grouping) -> list[Design]:
    return [part.design for part in grouping.parts]


def _effects(grouping: Grouping, draws: Draws) -> Floats:
    """Columns x levels x draws."""
    start = draws.names.index(grouping.effects[0])
    return draws.flat[:, start : start + grouping.size].T.reshape(*grouping.shape, -1).copy()


def _shares(own: Sequence[Design], others: Sequence[Design]) -> Floats:
    """What the others' coefficients add to each of these, however the two code a factor."""
    designs = [*own, *others]
    n_levels = {key: len(levels) for d in designs for key, (_, levels) in d.factors.items()}
    polynomials = polynomials_of([column for d in designs for column in d.columns], n_levels)
    q = sum(len(design.columns) for design in own)
    span, shares = Span(polynomials, range(q)), np.zeros((q, len(polynomials) - q))
    for other, polynomial in enumerate(polynomials[q:]):
        for place, weight in (span.express(polynomial) or {}).items():
            shares[place, other] = weight
    return shares


def _enclosing(spec: Specification, grouping: Grouping) -> Iterator[tuple[Grouping, Places]]:
    """The groupings that this one is nested in, with the level that holds each of its own."""
    assert spec.rows.levels is not None
    by_row = dict(zip((g.name for g in spec.groupings), spec.rows.levels.T, strict=True))
    for outer in spec.groupings:
        level = np.empty(len(grouping.levels), dtype=np.intp)
        level[by_row[grouping.name]] = by_row[outer.name]
        if outer is not grouping and (level[by_row[grouping.name]] == by_row[outer.name]).all():
            yield outer, level
