"""LOO for every row, or estimated from a sample of them where that would take too long."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Places
from ..base_fit import BaseFit
from ..criteria import pointwise, psis
from ..criteria.scores import Outcomes, Scores, require_posterior
from ..criterion import Criterion
from ..result import Fit
from ..spec.rows import distinct_rows
from ..validation.thinning import thinned

MOST_ROWS = 10_000  # distinct ones; past this, a rough pass chooses those to score in full
_SUSPECTS, _SAMPLED = 1_000, 3_000
_ROUGH_VALUES, _FEWEST_ROUGH_DRAWS = 30_000_000, 64


class Totals(NamedTuple):
    elpd: float
    se: float
    p: float
    shortcut: str = ""


def scored(fit: BaseFit) -> tuple[Scores, Totals]:
    if isinstance(fit, Fit) and len(rows := fit._spec.rows) > MOST_ROWS:
        first, _ = distinct_rows(rows.columns(), len(rows))
        if len(first) > MOST_ROWS:
            return _from_a_sample(fit)
    whole = Criterion(scores := fit._score("loo"))
    return scores, Totals(whole.elpd, whole.se, whole.p)


def _from_a_sample(fit: Fit) -> tuple[Scores, Totals]:
    """WAIC from a few draws for every row, corrected by LOO's difference from it in a sample."""
    spec, draws, (outcomes, _) = fit._spec, fit._draws, fit._rows()
    require_posterior(draws, "LOO", psis.FEWEST_DRAWS)
    few = thinned(draws, max(_ROUGH_VALUES // len(spec.rows), _FEWEST_ROUGH_DRAWS))
    rough = pointwise.waic(outcomes, few, partial(pointwise.by_coded_row, spec, spec.rows, few))
    rest, suspects = np.split(np.argsort(rough.penalty, stable=True), [-_SUSPECTS])
    sampled = np.random.default_rng([draws.run.seed, 10]).choice(rest, _SAMPLED, replace=False)
    places = np.concatenate([suspects, sampled])
    by_row = partial(pointwise.by_coded_row, spec, spec.rows.take(places), draws)
    r_eff = fit.diagnostics.relative_ess(len(draws.flat))
    scores = pointwise.loo(outcomes_at(outcomes, places), draws, by_row, r_eff)

    def total(guess: Floats, found: Floats) -> tuple[float, float]:
        known, drawn = np.split(outcomes.weights[places] * (found - guess[places]), [_SUSPECTS])
        value = outcomes.total(guess) + known.sum() + len(rest) * drawn.mean()
        return value, len(rest) * drawn.std(ddof=1) / _SAMPLED**0.5

    (elpd, error), (p, _) = total(rough.elpd, scores.elpd), total(rough.penalty, scores.penalty)
    shortcut = (
        f"These are estimates. To save time, all {len(spec.rows):,} rows were scored roughly, and "
        f"then the {_SUSPECTS:,} most influential and a random {_SAMPLED:,} others in full. That "
        f"adds an error of about {max(error, 0.1):,.1f} to the score. What follows is of those "
        f"{len(places):,} rows."
    )
    return scores, Totals(elpd, outcomes.error_of_total(rough.elpd), p, shortcut)


def outcomes_at(outcomes: Outcomes, places: Places) -> Outcomes:
    return replace(
        outcomes,
        values=None if outcomes.values is None else outcomes.values[places],
        weights=outcomes.weights[places],
        trials=None if outcomes.trials is None else outcomes.trials[places],
        predictors=outcomes.predictors.take(places),
    )
