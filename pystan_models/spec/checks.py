"""Finding what the data cannot tell, so that a result which rests on the priors is known to."""

from collections.abc import Iterator

import numpy as np

from ..arrays import Floats
from ..errors import counted, listing
from .families import FAMILIES
from .specification import Specification

_RESTS_ON_PRIORS = "The posterior is finite, but that part of it rests on the priors."
_SINGULAR = 1e-12  # of the largest eigenvalue of the columns' correlations


def concerns(spec: Specification) -> Iterator[str]:
    data, rows = spec.data, spec.rows
    if data.n_incomplete:
        total = len(rows) + data.n_incomplete + data.n_weightless
        yield f"Left out {counted(data.n_incomplete, 'row')} of {total:,} for missing values."
    if data.missing_outcome:
        return
    used = {column.term for column in spec.design.columns}
    for place, term in enumerate(spec.design.terms):
        if place not in used:
            yield (
                f"The term {term.label!r} gets no coefficient: a factor in it is constant, or "
                "another term repeats it."
            )

    places = [
        place
        for place, name in enumerate(spec.design.names)
        if place not in spec.centring.overlapping and not spec.priors[name].is_constant
    ]
    names = np.array(spec.design.names, dtype=object)[places]
    few = spec.fewest_rows
    x = few.x if len(places) == few.x.shape[1] else few.x[:, places]
    if len(places) > len(rows):
        yield (
            f"The model has more columns ({len(places):,}) than rows ({len(rows):,}), so the data "
            f"cannot tell all the coefficients apart. {_RESTS_ON_PRIORS}"
        )
    elif places:
        yield from _dependence(x, names)
    if spec.family.support == "binary" and places:
        yield from _separation(x, few.y, names, spec.outcome)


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
    values, vectors = np.linalg.eigh(correlations)
    flat = vectors[:, values < _SINGULAR * values.max(initial=0)]
    if flat.size:
        involved = names[moves][np.linalg.norm(flat, axis=1) > 1e-4]
        yield (
            f"The columns {listing(involved, 10)} are collinear, so the data cannot tell their "
            f"coefficients apart. {_RESTS_ON_PRIORS} Consider removing a term or merging levels."
        )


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
    derivatives = FAMILIES["bernoulli"].links["logit"].derivatives
    sizes = np.linalg.norm(x, axis=0)
    x = x / np.where(sizes > 0, sizes, 1)
    sign, total, eta = 2 * y - 1, np.zeros(x.shape[1]), np.zeros(len(y))
    for _ in range(40):
        (slope,), ((bend,),) = derivatives(y, eta)
        step = np.linalg.pinv(x.T @ (x * -bend[:, None]), 1e-14, hermitian=True) @ (x.T @ slope)
        change = x @ step
        if np.abs(change).max() < 1e-2:
            return None
        total, eta = total + step, eta + change
        for direction, margins in ((step, sign * change), (total, sign * eta)):
            if margins.min() > -1e-6 * margins.max():
                return direction
    return None
