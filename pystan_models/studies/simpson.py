"""Simpson's paradox and pooling, after Benjamin Vincent's PyMC example."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import linregress

import pystan_models as psm

from . import published, recipes, simpson_figures, tables
from .page import Page
from .recipes import GROUPS
from .side_by_side import HAND_WRITTEN, PYMC, TEMPLATED, SideBySide, fit_three_ways

_SLOPES = [f"b[{group}]" for group in GROUPS]
_NEAR = 2  # posterior sds
_PRIOR_SLACK = 0.002  # how far the priors move the pooled slope and its sd from least squares


def run(page: Page) -> dict[str, Any]:
    models = {n: fit_three_ways(page, n) for n in ("pooled", "unpooled", "partial pooling")}
    fits = {name: model.fit for name, model in models.items()}
    fits["correlated"] = recipes.correlated_groups(page.data).sample(seed=page.seed)
    simpson_figures.draw(page, fits)

    line = linregress(page.data["x"], page.data["y"])
    slope, error = published.LEAST_SQUARES
    page.ledger.number("least-squares slope", line.slope, slope, 5e-4)
    page.ledger.number("its standard error", line.stderr, error, 5e-4)
    expected = published.Moments([published.LEAST_SQUARES], _PRIOR_SLACK)
    page.ledger.moments("pooled, against least squares", fits["pooled"].draws()[["x"]], expected)

    slopes = {name: _slopes(model) for name, model in models.items() if name != "pooled"}
    slopes["correlated"] = {TEMPLATED: _group_slopes(fits["correlated"])}
    correlated = fits["correlated"].summary()[["mean", "sd"]]
    return {
        "models": models,
        "fits": fits,
        "line": line,
        "pooled_slope": fits["pooled"].hypothesis("x > 0"),
        "partial_slopes": tables.of_moments(slopes["partial pooling"], 3),
        "correlated": tables.of_moments({TEMPLATED: correlated}, 3),
        "correlation": fits["correlated"].hypothesis("`cor(Intercept,x|group)`"),
        "findings": _findings(page, models["pooled"], slopes),
        "unseen": {
            name: _unseen(page, name, fits[name]) for name in ("partial pooling", "correlated")
        },
    }


def _group_slopes(fit: psm.Fit) -> pd.DataFrame:
    return tables.moments_of(fit.slopes("x", {"group": list(GROUPS)}).draws()).set_axis(_SLOPES)


def _slopes(model: SideBySide) -> dict[str, pd.DataFrame]:
    """The mean and sd of each group's slope, by source."""
    found = {
        HAND_WRITTEN: tables.moments_of(model.program_fit.draws()[_SLOPES]),
        TEMPLATED: _group_slopes(model.fit),
    }
    return found | ({PYMC: model.moments[PYMC].loc[_SLOPES]} if PYMC in model.moments else {})


def _findings(
    page: Page, pooled: SideBySide, slopes: dict[str, dict[str, pd.DataFrame]]
) -> pd.DataFrame:
    """What the example reports, tried on every source."""
    rows = []

    def hold(model: str, finding: str, source: str, ok: Any, detail: str) -> None:
        page.ledger.finding(f"{model}: {finding}, {source}", ok, detail)
        rows.append((model, finding, source, detail, "yes" if ok else "NO"))

    for source, moments in pooled.moments.items():
        mean, sd = moments.loc["b"].to_numpy()
        hold("pooled", "slope positive", source, mean > _NEAR * sd, f"{mean / sd:.1f} sds above 0")
    spreads = {}
    for source, moments in slopes["unpooled"].items():
        means, sds = moments.to_numpy().T
        spreads[source], furthest = means.std(), np.max(abs(means - published.TRUE_SLOPE) / sds)
        finding = f"slopes near {tables.fixed(published.TRUE_SLOPE, 1)}"
        hold("unpooled", finding, source, furthest < _NEAR, f"within {furthest:.1f} sds")
    for name in ("partial pooling", "correlated"):
        for source, moments in slopes[name].items():
            means = moments.to_numpy()[:, 0]
            share = means.std() / spreads[source]
            detail = (
                f"at most {tables.fixed(means.max(), 2)}, with {share:.0%} of the unpooled spread"
            )
            hold(name, "slopes negative and shrunk", source, means.max() < 0 and share < 1, detail)
    return tables.of_rows(rows, "model", "published finding", "source", "found", "holds")


def _unseen(page: Page, name: str, fit: psm.Fit) -> pd.DataFrame:
    grid = {"group": [*GROUPS, simpson_figures.UNSEEN], "x": 0}
    summary = fit.predictions(grid, group_effects="new").summary()
    known, new = summary["sd"].iloc[:-1].max(), summary["sd"].iloc[-1]
    detail = f"its sd is {new:.2f}, and a known group's at most {known:.2f}"
    page.ledger.finding(f"{name}: an unseen group is predicted, less surely", new > known, detail)
    return tables.of_estimates(summary)
