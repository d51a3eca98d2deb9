"""Finding what the data cannot tell, so that a result which rests on the priors is known to."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.linalg import lapack

from ..arrays import Floats, weighted_cross
from ..errors import counted, listing
from .expression import label_of
from .groupings import Grouping
from .likelihoods import BERNOULLI
from .parts import Part
from .rows import Rows
from .specification import Specification

_RESTS_ON_PRIORS = "The posterior is finite, but that part of it rests on the priors."
_SINGULAR = 1e-12  # of the largest eigenvalue of the columns' correlations
_FAR = 10  # sds from zero to a predictor's mean


def concerns(spec: Specification) -> Iterator[str]:
    data, rows = spec.data, spec.rows
    if data.n_incomplete:
        total = len(rows) + data.n_incomplete + data.n_weightless
        yield f"Left out {counted(data.n_incomplete, 'row')} of {total:,} for missing values."
    if data.missing_outcome:
        return
    start = 0
    for part in spec.parts:
        yield from _of_columns(spec, part, start)
        start += len(part.design.columns)
    for grouping in spec.groupings:
        yield from _of_grouping(spec, grouping)


def _of_columns(spec: Specification, part: Part, start: int) -> Iterator[str]:
    """`start` is the place of the part's first coefficient."""
    design, few, is_main = part.design, spec.fewest_rows, part is spec.parts[0]
    used = {column.term for column in design.columns}
    for place, term in enumerate(design.terms):
        if place not in used:
            yield (
                f"The term {design.prefix + term.label!r} gets no coefficient: a factor in it is "
                "constant, or another term repeats it."
            )

    places = [
        place
        for place, name in enumerate(design.names)
        if place not in part.centring.overlapping and not spec.priors[name].is_constant
    ]
    names = np.array(design.names, dtype=object)[places]
    x = few.x if is_main or few.x2 is None else few.x2
    x = x if len(places) == x.shape[1] else x[:, start + np.array(places, dtype=int)]
    if len(places) > len(spec.rows):
        yield (
            f"The model has more columns ({len(places):,}) than rows ({len(spec.rows):,}), so the "
            f"data cannot tell all the coefficients apart. {_RESTS_ON_PRIORS}"
        )
    elif places:
        yield from _dependence(x, names)
    if is_main and places and spec.family.is_discrete:
        rows = Rows(x, few.y, few.offset, few.weights, few.trials)
        if spec.family.support == "count":
            if _has_full_rank(x[few.y > 0]):
                return
            rows = replace(rows, trials=few.y + 1)  # only a zero is likeliest at an infinite eta
        rows = rows.as_binary()
        yield from _separation(rows.x, rows.y, names, spec.outcome)


def _of_grouping(spec: Specification, grouping: Grouping) -> Iterator[str]:
    name, n_levels = grouping.name, len(grouping.levels)
    factors = {label_of(node) for node, _ in spec.design.factors.values()}
    has_own_term = any(term.label == name for term in spec.design.terms) and name in factors
    has_noise = spec.family.support in ("real", "positive", "proportion", "binary")
    if n_levels == 1:
        yield f"{name!r} has one level, which shows no spread. {_RESTS_ON_PRIORS}"
    elif has_own_term and "Intercept" in grouping.columns:
        yield (
            f"{name!r} has both a coefficient and a group effect for each level, which the data "
            f"cannot tell apart. {_RESTS_ON_PRIORS} Keep one of the two."
        )
    elif has_noise and n_levels >= spec.rows.counts.sum():
        yield (
            f"{name!r} has one row for each level, so its effects cannot be told from the "
            f"outcome's noise. {_RESTS_ON_PRIORS} Check that it names groups."
        )
    for part, is_centred in zip(grouping.parts, grouping.is_centred, strict=True):
        centring = part.centring
        shifts = np.abs(centring.to_reported / centring.spreads * centring.spreads[:, None])
        if not is_centred and shifts.max() > _FAR:
            yield (
                f"The sds and correlations of {name!r} describe the groups where "
                f"{part.design.names[shifts.max(axis=0).argmax()]!r} is zero, which is far "
                "outside the data. That sways the result and slows the fit: use center() on it."
            )


def _has_full_rank(x: Floats) -> bool:
    return not any(_dependence(x, np.arange(x.shape[1])))


def _dependence(x: Floats, names: np.ndarray) -> Iterator[str]:
    products = x.T @ x
    sizes = np.sqrt(np.diag(products))
    moves = sizes > 0
    if not moves.all():
        yield (
            f"The data say nothing about {listing(names[~moves])}, whose column is constant. "
            f"{_RESTS_ON_PRIORS} Consider removing it."
        )
    correlations = products[np.ix_(moves, moves)] / np.outer(sizes[moves], sizes[moves])
    if _is_far_from_singular(correlations):
        return
    values, vectors = np.linalg.eigh(correlations)
    flat = vectors[:, values < _SINGULAR * values.max(initial=0)]
    if flat.size:
        involved = names[moves][np.linalg.norm(flat, axis=1) > 1e-4]
        yield (
            f"The columns {listing(involved, 10)} are collinear, so the data cannot tell their "
            f"coefficients apart. {_RESTS_ON_PRIORS} Consider removing a term or merging levels."
        )


def _is_far_from_singular(correlations: Floats) -> bool:
    """By a Cholesky factor, which is many times as quick as the eigenvalues."""
    largest = np.abs(correlations).sum(axis=0).max(initial=0)  # no eigenvalue is above it
    lowered = correlations.copy(order="F")
    lowered[np.diag_indices_from(lowered)] -= _SINGULAR * largest
    return not lowered.size or lapack.dpotrf(lowered, overwrite_a=True)[1] == 0


def _separation(x: Floats, y: Floats, names: np.ndarray, outcome: str) -> Iterator[str]:
    if y.min() == y.max():
        yield (
            f"The outcome {outcome!r} is constant, which is perfect separation: the event "
            f"{'always' if y[0] else 'never'} happens. {_RESTS_ON_PRIORS}"
        )
    elif (direction := _separating_direction(x, y)) is not None:
        involved = names[
            (np.abs(direction) > 1e-3 * np.abs(direction).max()) & (names != "Intercept")
        ]
        yield (
            f"There is perfect separation: {listing(involved, 10)} can predict {outcome!r} without "
            f"error in some or all rows, so the data put no limit on the effect. {_RESTS_ON_PRIORS}"
        )


def _separating_direction(x: Floats, y: Floats) -> Floats | None:
    """Coefficients that raise some rows' likelihood and lower none, on unit-length columns.

    Newton's steps on the bare likelihood shrink to nothing, unless they come to point that way.
    """
    derivatives = BERNOULLI["logit"].derivatives
    sizes = np.linalg.norm(x, axis=0)
    x = x / np.where(sizes > 0, sizes, 1)
    sign, total, eta = 2 * y - 1, np.zeros(x.shape[1]), np.zeros(len(y))
    for _ in range(40):
        (slope,), ((bend,),) = derivatives(y, eta)
        step = np.linalg.pinv(weighted_cross(x, -bend, x), 1e-14, hermitian=True) @ (x.T @ slope)
        change = x @ step
        if np.abs(change).max() < 1e-2:
            return None
        total, eta = total + step, eta + change
        for direction, margins in ((step, sign * change), (total, sign * eta)):
            if margins.min() > -1e-6 * margins.max():
                return direction
    return None
