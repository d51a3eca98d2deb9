"""Each level's own coefficients."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from ..arrays import Floats, Places
from ..errors import ArgumentError, listing
from ..fit.quantities import Origin, Quantities, Values
from ..posterior.draws import Draws
from ..spec.frame_evaluator import FrameEvaluator
from ..spec.groupings import Grouping
from ..spec.layout import unused_name
from ..spec.parts import Part
from ..spec.specification import Specification
from .groups import find_grouping


def group_effects(spec: Specification, draws: Draws, name: object, *, total: bool) -> Quantities:
    names = [grouping.name for grouping in spec.groupings]
    if name is None and len(names) > 1:
        raise ArgumentError(f"Name one of the groupings: {listing(names)}.")
    grouping = find_grouping(spec, names[0] if name is None and names else name)
    values = _effects(grouping, draws)
    if total:
        rows = FrameEvaluator(spec.data.frame, spec.states)
        shared = draws.flat[:, : len(spec.design.columns)].T
        values += (_shares(grouping, spec.parts[:1], rows) @ shared)[:, None]
        for outer, level in _enclosing(spec, grouping):
            shares = _shares(grouping, outer.parts, rows)
            values += np.tensordot(shares, _effects(outer, draws)[:, level], 1)

    (q, n_levels), key = grouping.shape, grouping.name
    levels = grouping.levels[key] if key in grouping.levels else pd.Series(grouping.level_names)
    term = unused_name("term", [key])
    labels = {term: np.repeat(grouping.columns, n_levels), key: pd.concat([levels] * q).array}
    by = key if key in grouping.levels else list(grouping.levels)
    return Quantities(
        pd.DataFrame(labels),
        Values.of(values.reshape(q * n_levels, -1)),
        Origin.of(spec, draws),
        title="Coefficient" if total else "Difference from the population's coefficient",
        null=None if total else 0,
        keys=(key,),
        namers=(term,),
        is_forest=True,
        caveats=tuple(
            f"{name} also interacts with other predictors, which its coefficient leaves out. "
            f"For its whole effect, use slopes({name!r}, average_by={by!r})."
            for name in (interacting(spec, grouping) if total else ())
        ),
    )


def interacting(spec: Specification, grouping: Grouping) -> list[str]:
    """The predictors whose slopes vary by the grouping, and also with another predictor."""
    formula, own = spec.options.formula, set(map(str, grouping.levels))
    others = set(formula.coded_columns) - own
    varying = others.intersection(*map(formula.sharing_a_term, own))
    return [n for n in formula.coded_columns if n in varying and formula.sharing_a_term(n) & others]


def _effects(grouping: Grouping, draws: Draws) -> Floats:
    """Columns x levels x draws."""
    start = draws.names.index(grouping.effects[0])
    return draws.flat[:, start : start + grouping.size].T.reshape(*grouping.shape, -1).copy()


def _shares(grouping: Grouping, others: Sequence[Part], rows: FrameEvaluator) -> Floats:
    """What the others' coefficients add to the grouping's, however each side is coded or scaled.

    A column counts if the grouping's columns can make it.
    """
    own = np.hstack([part.coded(rows)[0] for part in grouping.parts])
    theirs = np.hstack([p.design.variables(rows).matrix(p.design.columns) for p in others])
    sizes = np.concatenate([part.centring.spreads for part in grouping.parts])
    shares = np.linalg.lstsq(own / sizes, theirs)[0] / sizes[:, None]
    misses = np.abs(own @ shares - theirs).max(axis=0)
    is_made = misses <= 1e-8 * np.ptp(theirs, axis=0) + 1e-13 * np.abs(theirs).max(axis=0)
    return grouping.to_reported @ shares * is_made


def _enclosing(spec: Specification, grouping: Grouping) -> Iterator[tuple[Grouping, Places]]:
    """The groupings that this one is nested in, with the level that holds each of its own."""
    assert spec.rows.levels is not None
    by_row = dict(zip((g.name for g in spec.groupings), spec.rows.levels.T, strict=True))
    for outer in spec.groupings:
        level = np.empty(len(grouping.levels), dtype=np.intp)
        level[by_row[grouping.name]] = by_row[outer.name]
        if outer is not grouping and (level[by_row[grouping.name]] == by_row[outer.name]).all():
            yield outer, level
