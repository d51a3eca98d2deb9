"""How well the model predicts rows that it has not seen, and which rows sway it most."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..base_fit import BaseFit
from ..criteria.scores import Scores
from ..criterion import Criterion
from ..errors import counted
from ..fit.labels import value_texts
from ..result import Fit
from ..spec.rows import distinct_rows
from .blocks import Beside, Note, Picture, Section, Table, joined
from .loo_scores import outcomes_at, scored
from .wording import signed

_USUALLY_LISTED, _MOST_LISTED, _MOST_COLUMNS = 5, 15, 4


def loo_section(fit: BaseFit) -> Section:
    section = Section("loo", "Prediction and influential rows")
    if fit.run.prior_only:
        section.say("These draws are from the priors alone, so no row has influenced them.")
        return section
    with section.or_why_not("Leave-one-out cross-validation"):
        scores, totals = scored(fit)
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
        section.add(
            Beside([Picture.of(figure, caption), _influential(scores, _outcome_labels(fit))])
        )
    return section


def _each_once(scores: Scores) -> Scores:
    """Rows that are alike would be drawn on top of one another."""
    first, _ = distinct_rows([scores.elpd, scores.details["pareto_k"]], len(scores.elpd))
    return replace(
        scores,
        outcomes=outcomes_at(scores.outcomes, first),
        elpd=scores.elpd[first],
        lppd=scores.lppd[first],
        details={name: values[first] for name, values in scores.details.items()},
    )


def _outcome_labels(fit: BaseFit) -> dict[float, Any]:
    """What a binary outcome's 0 and 1 were in the data."""
    if not isinstance(fit, Fit) or fit._spec.family.support != "binary":
        return {}
    values, first = np.unique(fit._spec.observed, return_index=True)
    column = fit._spec.data.frame.get(fit._spec.outcome)
    return {} if column is None else dict(zip(values, column.take(first).tolist(), strict=True))


def _influential(scores: Scores, labels: dict[float, Any]) -> Table:
    count = np.clip(scores.doubtful.sum(), _USUALLY_LISTED, _MOST_LISTED)
    places = np.lexsort((-scores.penalty, ~scores.doubtful))[:count]
    rows = outcomes_at(scores.outcomes, places)
    columns = [
        ("row", [str(label) for label in rows.labels]),
        ("influence", [signed(f"{value:.3g}") for value in scores.penalty[places]]),
        ("Pareto k", [signed(f"{value:.2f}") for value in scores.details["pareto_k"][places]]),
    ]
    data = (
        []
        if rows.values is None
        else [(rows.name, [labels.get(y, y) for y in rows.values.tolist()])]
    )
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
