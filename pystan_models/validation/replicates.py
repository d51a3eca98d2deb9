"""The data sets of a predictive check: simulated from a formula's fit, or written by a program."""

from typing import NamedTuple

import numpy as np

from .. import arguments
from ..arrays import Floats, Places, one_blas_thread
from ..criteria.scores import Outcomes
from ..errors import DataError
from ..fit import per_row
from ..fit.quantities import Origin
from ..posterior.draws import Draws
from ..spec.describe import mean_name, outcome_name
from ..spec.families import DISCRETE
from ..spec.specification import Specification
from .thinning import systematic_sample

MAX_DATA_SETS = 1_000
MOST_OUTCOMES = 10_000  # past this, a sample of the rows draws the same picture
CURVES = 50


class Replicated(NamedTuple):
    """Some rows' outcomes, observed and simulated."""

    name: str
    event: str  # the outcome with its event, and the probability of that
    chance: str
    replicates: Floats  # 1 x data sets x rows
    observed: Floats | None
    predicted: Floats | None  # each row's probability of the event, after the data
    support: str
    origin: Origin

    @property
    def kind(self) -> str:
        """Of the picture that suits them."""
        if self.support != "binary":
            return "frequencies" if self.support in DISCRETE else "densities"
        return "shares" if self.predicted is None or self.observed is None else "calibration"


def from_formula(spec: Specification, draws: Draws, count: int | None) -> Replicated:
    support, origin = spec.family.support, Origin.of(spec, draws)
    places, chosen, rng = _rows_and_draws(spec.rows.weights, draws, count, support)
    rows, some, predicted = spec.rows.take(places), draws.take(chosen), None
    with one_blas_thread():
        replicates = per_row.by_chain(per_row.replicates(spec, rows, some, rng), len(rows), some)
    if support == "binary" and not origin.prior_only:
        chunks = per_row.arguments(spec, rows, draws)
        predicted = np.concatenate([spec.link.mean(eta).mean(axis=1) for _, eta, _ in chunks])
    observed = None if spec.data.missing_outcome else spec.observed[places]
    names = spec.outcome, outcome_name(spec), mean_name(spec)
    return Replicated(*names, replicates, observed, predicted, support, origin)


def from_program(
    y_rep: Floats, log_lik: Floats | None, outcomes: Outcomes, draws: Draws, count: int | None
) -> Replicated:
    """From the rows x draws that a program wrote."""
    is_count = y_rep.dtype.kind == "i" and y_rep.min() >= 0
    support = "count" if is_count else "positive" if y_rep.min() > 0 else "real"
    observed = outcomes.values if len(outcomes.weights) == len(y_rep) else None
    if is_count and y_rep.max() <= 1 and (observed is None or outcomes.is_binary):
        support = "binary"
    elif support == "positive" and observed is not None and observed.min() <= 0:
        support = "real"
    places, chosen, _ = _rows_and_draws(np.ones(len(y_rep)), draws, count, support)
    observed, predicted = None if observed is None else observed[places], None
    if support == "binary" and observed is not None and log_lik is not None:
        predicted = np.abs(1 - observed - [np.exp(log_lik[row]).mean() for row in places])
    name, replicates = outcomes.name, y_rep[np.ix_(places, chosen)].T[None]
    names = name, f"{name} = 1", f"P({name} = 1)"
    origin = Origin(draws.run.prior_only, outcomes.simulated)
    return Replicated(*names, replicates, observed, predicted, support, origin)


def _rows_and_draws(
    weights: Floats, draws: Draws, count: int | None, support: str
) -> tuple[Places, Places, np.random.Generator]:
    default = 400 if support in DISCRETE else CURVES
    count = default if count is None else arguments.whole_number("draws", count, 2, MAX_DATA_SETS)
    rng = np.random.default_rng([draws.run.seed, 4])
    if len(places := _occurrences(weights, rng)) < 2:
        raise DataError("A predictive check needs more than one row.")
    return places, rng.permutation(len(draws.flat))[:count], rng


def _occurrences(weights: Floats, rng: np.random.Generator) -> Places:
    """Each row as often as it occurred, or a random sample of that if there are many."""
    if weights.sum() <= MOST_OUTCOMES and (weights == weights.round()).all():
        return np.repeat(np.arange(len(weights)), weights.astype(int))
    size = int(min(max(weights.sum(), len(weights)), MOST_OUTCOMES))
    return systematic_sample(rng.permutation(len(weights)), weights, size)
