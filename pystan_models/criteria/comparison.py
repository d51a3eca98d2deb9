"""The table that ranks models."""

from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd
from scipy import optimize, special

from ..arrays import Floats
from ..errors import ArgumentError, listing
from .same_rows import matching_rows
from .scores import NAMES, Scores

SCALES = {"log": 1.0, "deviance": -2.0}
METHODS = ("stacking", "akaike")


def table(models: Mapping[Hashable, Scores], scale: str, method: str) -> pd.DataFrame:
    names = sorted(models, key=str)  # so that the order of the input changes nothing
    scores = [models[name] for name in names]
    first, outcomes = scores[0], scores[0].outcomes
    if len(kinds := {NAMES[score.kind] for score in scores}) > 1:
        raise ArgumentError(f"The results mix {listing(sorted(kinds))}. Use one criterion for all.")

    terms = np.tile(first.elpd, (len(names), 1))
    for row, name, score in zip(terms[1:], names[1:], scores[1:], strict=True):
        pair = str(names[0]), str(name)
        order = matching_rows(outcomes, score.outcomes, pair)
        if first.kind == "kfold" and (first.details["fold"] != score.details["fold"][order]).any():
            raise ArgumentError(
                f"{listing(pair)} were split into different folds. Give kfold() the same "
                "arguments for each, on rows in the same order."
            )
        row[:] = score.elpd[order]

    elpd, factor = terms @ outcomes.weights, SCALES[scale]
    behind = terms - terms[elpd.argmax()]
    result = pd.DataFrame(
        {
            "score": factor * elpd,
            "se": [abs(factor) * outcomes.error_of_total(row) for row in terms],
            "p": [score.outcomes.total(score.penalty) for score in scores],
            "diff": factor * (behind @ outcomes.weights) + 0.0,
            "dse": [abs(factor) * outcomes.error_of_total(row) for row in behind],
            "weight": (
                special.softmax(elpd) if method == "akaike" else _stack(terms, outcomes.weights)
            ),
            "warning": [score.warning is not None for score in scores],
        },
        pd.Index(names, name="model", tupleize_cols=False),
    ).iloc[np.argsort(-elpd, stable=True)]
    simulated = any(score.outcomes.simulated for score in scores)
    result.attrs.update(ic=first.kind, scale=scale, method=method, simulated=simulated)
    return result


def heading(ranked: pd.DataFrame) -> str:
    facts = ranked.attrs
    source = ", on simulated data" * facts["simulated"]
    return f"{NAMES[facts['ic']]} on the {facts['scale']} scale{source}, best first"


def _stack(terms: Floats, weights: Floats) -> Floats:
    """The mixture of the models with the best held-out score (Yao et al., 2018).

    ArviZ's takes no row weights, and underflows on a row that every model predicts badly.
    """
    densities, shares = np.exp(terms - terms.max(axis=0)), weights / weights.sum()

    # With the sum as a penalty, the optimum sums to one, and only the bounds are constraints.
    def loss(mix: Floats) -> tuple[float, Floats]:
        mixture = mix @ densities + 1e-300
        return float(mix.sum() - shares @ np.log(mixture)), 1 - densities @ (shares / mixture)

    start = np.full(len(terms), 1 / len(terms))
    found = optimize.minimize(
        loss, start, jac=True, method="SLSQP", bounds=[(0, 1)] * len(terms), tol=1e-15
    )
    return found.x / found.x.sum()
