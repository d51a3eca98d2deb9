"""How well the model predicts rows that it has not seen, and which rows sway it most."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Places
from ..base_fit import BaseFit
from ..criteria import pointwise
from ..criteria.scores import Outcomes, Scores, require_posterior
from ..criterion import Criterion
from ..errors import counted
from ..fit.labels import value_texts
from ..result import Fit
from ..spec.rows import distinct_rows
from ..validation.thinning import thinned
from .blocks import Beside, Note, Picture, Section, Table, joined
from .wording import signed

MOST_ROWS = 10_000  # distinct ones; past this, a rough pass chooses those to score in full
_SUSPECTS, _SAMPLED = 1_000, 3_000
_ROUGH_VALUES, _FEWEST_ROUGH_DRAWS = 30_000_000, 64
_USUALLY_LISTED, _MOST_LISTED, _MOST_COLUMNS = 5, 15, 4


class Totals(NamedTuple):
    elpd: float
    se: float
    p: float
    shortcut: str = ""


def loo_section(fit: BaseFit) -> Section:
    section = Section("loo", "Prediction and influential rows")
    if fit.run.prior_only:
        section.say("These draws are from the priors alone, so no row has influenced them.")
        return section
    with section.or_why_not("Leave-one-out cross-validation"):
        scores, totals = _scored(fit)
        section.say(
            "Leave-one-out cross-validation (LOO) asks how well each row would be predicted if it "
            f"had been left out. The score, elpd, is {signed(f'{totals.elpd:,.1f}')}, with a "
            f"standard error of {totals.se:,.1f}. Higher is better, and it means something only "
            "beside another model's score on the same rows. The model behaves as if it had "
            f"{signed(f'{totals.p:,.1f}')} free parameters.",
            totals.shortcut,
        )
        if scores.warning:
            text = (
                f"Leaving out {'any one of ' * bool(scores.doubtful.sum() > 1)}"
                f"{counted(int(scores.doubtful.sum()), 'row')} could change the fit so much that "
                "the LOO score cannot be trusted. Check the most influential rows for mistakes. If "
                "they are right, a family with heavier tails may suit the data better."
            )
            scope = "Only some rows were scored in full." * bool(totals.shortcut)
            section.cautions.append(Note(joined(text, scope), "Some rows have a large influence."))
            section.add(section.cautions[-1])
        else:
            text = f"Every Pareto k that was computed is at most {scores.good_k:.2g}."
            section.add(Note(text, "No row has too much influence for LOO.", "good"))
        caption = (
            "A point for each row. The higher it is, the more the fit leans on that row. Pareto k "
            "is how hard the row is to leave out: past the dashed line, its score is unreliable."
        )
        figure = Criterion(_each_once(scores)).plot("p")
        section.add(Beside([Picture.of(figure, caption), _influential(scores)]))
    return section


def _scored(fit: BaseFit) -> tuple[Scores, Totals]:
    if isinstance(fit, Fit) and len(rows := fit._spec.rows) > MOST_ROWS:
        first, _ = distinct_rows(rows.columns(), len(rows))
        if len(first) > MOST_ROWS:
            return _from_a_sample(fit)
    whole = Criterion(scores := fit._score("loo"))
    return scores, Totals(whole.elpd, whole.se, whole.p)


def _from_a_sample(fit: Fit) -> tuple[Scores, Totals]:
    """WAIC from a few draws for every row, corrected by LOO's difference from it in a sample."""
    spec, draws, (outcomes, _) = fit._spec, fit._draws, fit._rows()
    require_posterior(draws, "LOO", pointwise.FEWEST_DRAWS_FOR_PSIS)
    few = thinned(draws, max(_ROUGH_VALUES // len(spec.rows), _FEWEST_ROUGH_DRAWS))
    rough = pointwise.waic(outcomes, few, partial(pointwise.by_coded_row, spec, spec.rows, few))
    rest, suspects = np.split(np.argsort(rough.penalty, stable=True), [-_SUSPECTS])
    sampled = np.random.default_rng([draws.run.seed, 10]).choice(rest, _SAMPLED, replace=False)
    places = np.concatenate([suspects, sampled])
    by_row = partial(pointwise.by_coded_row, spec, spec.rows.take(places), draws)
    r_eff = fit.diagnostics.relative_ess(len(draws.flat))
    scores = pointwise.loo(_outcomes_at(outcomes, places), draws, by_row, r_eff)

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


def _outcomes_at(outcomes: Outcomes, places: Places) -> Outcomes:
    return replace(
        outcomes,
        values=None if outcomes.values is None else outcomes.values[places],
        weights=outcomes.weights[places],
        trials=None if outcomes.trials is None else outcomes.trials[places],
        predictors=outcomes.predictors.take(places),
    )


def _each_once(scores: Scores) -> Scores:
    """Rows that are alike would be drawn on top of one another."""
    first, _ = distinct_rows([scores.elpd, scores.details["pareto_k"]], len(scores.elpd))
    return replace(
        scores,
        outcomes=_outcomes_at(scores.outcomes, first),
        elpd=scores.elpd[first],
        lppd=scores.lppd[first],
        details={name: values[first] for name, values in scores.details.items()},
    )


def _influential(scores: Scores) -> Table:
    count = np.clip(scores.doubtful.sum(), _USUALLY_LISTED, _MOST_LISTED)
    places = np.lexsort((-scores.penalty, ~scores.doubtful))[:count]
    rows = _outcomes_at(scores.outcomes, places)
    columns = [
        ("row", [str(label) for label in rows.labels]),
        ("influence", [signed(f"{value:.3g}") for value in scores.penalty[places]]),
        ("Pareto k", [signed(f"{value:.2f}") for value in scores.details["pareto_k"][places]]),
    ]
    data = [] if rows.values is None else [(rows.name, rows.values.tolist())]
    data += [(str(n), c.tolist()) for n, c in rows.predictors.iloc[:, :_MOST_COLUMNS].items()]
    columns += [(name, value_texts(values)) for name, values in data]
    caption = joined(
        "The most influential rows. Influence is the penalty: how much better a row is predicted "
        "for having been in the fit.",
        "Unless the data had their own labels, rows are counted from 0, below the header."
        * (rows.labels.dtype.kind == "i"),
    )
    headings, cells = zip(*columns, strict=True)
    return Table(caption, headings, list(zip(*cells, strict=True)))
