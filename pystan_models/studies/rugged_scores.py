"""The rugged models' comparison tables, WAIC step by step, and the influential countries."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

import pystan_models as psm

from ..plots.sheets import one_legend, sheet
from . import published, tables
from .page import Page
from .side_by_side import HAND_WRITTEN, TEMPLATED, SideBySide

_QUAP_DRAWS = 16_000  # so that the published scores' own error is nearly all of any gap
_NAMES = {"waic": "WAIC", "loo": "PSIS"}
_HEADINGS = ("model", "source", "score", "SE", "difference", "its SE", "penalty", "weight")


def run(page: Page, models: dict[str, SideBySide]) -> dict[str, Any]:
    quaps = {n: m.fit.model.quap(draws=_QUAP_DRAWS, seed=page.seed) for n, m in models.items()}
    sources: dict[str, dict[str, Any]] = {
        HAND_WRITTEN: {name: model.program_fit for name, model in models.items()},
        TEMPLATED: {name: model.fit for name, model in models.items()},
        "quap": quaps,
    }
    loos = {
        source: {name: fit.loo() for name, fit in fits.items()} for source, fits in sources.items()
    }
    waic_table, _ = _comparison(page, "waic", sources)
    loo_table, ranking = _comparison(page, "loo", loos)
    normal, robust = loos[TEMPLATED]["m8.3"], loos[TEMPLATED]["m8.3r"]
    _draw_influence(page, normal, robust)
    return {
        "waic_table": waic_table,
        "loo_table": loo_table,
        "ranking": ranking,
        "waic_steps": _waic_steps(page, models["m8.2"].fit),
        "robust_table": _robust(page, {source: found["m8.3r"] for source, found in loos.items()}),
        "influential": normal.pointwise["pareto_k"].nlargest(3),
        "robust_k": robust.pointwise["pareto_k"].max(),
    }


def _comparison(
    page: Page, ic: str, sources: dict[str, dict[str, Any]]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Every source's rows in one table, and the templated fits' own."""
    slack, expected = published.SCORE_SLACK, published.SCORES[ic]
    found = {
        source: psm.compare(
            {name: fits[name] for name in expected}, ic=ic, scale="deviance", method="akaike"
        )[list(slack)]
        for source, fits in sources.items()
    }
    theirs = pd.DataFrame(list(expected.values()), list(expected), list(slack))
    for name in expected:
        for column, allowed in slack.items():
            if theirs[column][name] or column == "weight":  # the best has no difference
                what = f"{name}: {_NAMES[ic]} {column}, by quap"
                page.ledger.number(what, found["quap"][column][name], theirs[column][name], allowed)
    if not page.simulated:
        found["published"] = theirs
    rows = [
        (name, source, *table.loc[name].iloc[:-1], tables.fixed(table["weight"][name], 2))
        for name in found[TEMPLATED].index
        for source, table in found.items()
    ]
    return tables.of_rows(rows, *_HEADINGS, digits=1), found[TEMPLATED]


def _waic_steps(page: Page, fit: psm.Fit) -> dict[str, Any]:
    by_draw = fit.to_arviz(predictive=False)["log_likelihood"]["log_gdp_std"].to_numpy()
    log_lik = by_draw.reshape(-1, by_draw.shape[-1])
    lppd = logsumexp(log_lik, axis=0) - np.log(len(log_lik))
    penalty = log_lik.var(axis=0, ddof=1)
    terms = -2 * (lppd - penalty)
    waic, se, library = terms.sum(), np.sqrt(len(terms) * terms.var(ddof=1)), fit.waic()
    page.ledger.record(
        "m8.2: WAIC and its SE, step by step against fit.waic()",
        np.allclose([waic, se], [library.deviance, 2 * library.se], rtol=0, atol=0.005),
        f"found {waic:.3f} and {se:.3f}, expected {library.deviance:.3f} and {2 * library.se:.3f}",
    )
    return {
        "shape": log_lik.shape,
        "lppd": lppd.sum(),
        "penalty": penalty.sum(),
        "waic": waic,
        "se": se,
        "library": library,
    }


def _robust(page: Page, loos: dict[str, psm.Criterion]) -> pd.DataFrame:
    found = {
        source: {"score": loo.deviance, "se": 2 * loo.se, "p": loo.p}
        for source, loo in loos.items()
    }
    largest = {source: loo.pointwise["pareto_k"].max() for source, loo in loos.items()}
    for column, value in published.ROBUST_SCORE.items():
        allowed = published.SCORE_SLACK[column]
        page.ledger.number(f"m8.3r: PSIS {column}, by quap", found["quap"][column], value, allowed)
    is_low = largest["quap"] < published.HIGH_PARETO_K
    page.ledger.finding("m8.3r: no high Pareto k", is_low, f"the largest is {largest['quap']:.2f}")
    rows = [(s, *found[s].values(), tables.fixed(largest[s], 2)) for s in loos]
    if not page.simulated:
        rows.append(("published", *published.ROBUST_SCORE.values(), "none high"))
    return tables.of_rows(rows, "source", "score", "SE", "penalty", "largest Pareto k", digits=1)


def _draw_influence(page: Page, normal: psm.Criterion, robust: psm.Criterion) -> None:
    figure, axes = sheet(1, 2, (4, 3.3))
    for y, ax in zip(("elpd", "pareto_k"), axes, strict=True):
        normal.plot(y, ax=ax)
    one_legend(figure)
    page.add_figure("pointwise", figure)

    figure, axes = sheet(1, 2, (4, 3.3), sharex=True, sharey=True)
    for title, loo, ax in zip(("m8.3", "m8.3r"), (normal, robust), axes, strict=True):
        loo.plot("p", ax=ax)
        ax.set_title(title, fontsize="medium")
    one_legend(figure)
    page.add_figure("robust", figure)
