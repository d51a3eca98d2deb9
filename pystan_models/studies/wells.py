"""Switching wells: the slopes of a logistic regression, after the Bambi documentation."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

import pystan_models as psm

from ..plots.sheets import one_legend, sheet
from . import published, recipes, tables
from .agreement import TAILS
from .page import Page
from .side_by_side import HAND_WRITTEN, TEMPLATED, SideBySide, fit_three_ways

_GRID = {"dist100": [0.2, 0.5, 0.8], "educ4": [1.0, 1.2, 2.0]}
_ARSENIC = {"at-1.3": [1.3], "at-1.5": [1.5], "at-three": [1.5, 2.0, 2.5]}
_DEFAULT_GRID = ["dist100", "educ4"]
_ROWS_SHOWN = 8
_PROGRAM_DRAWS = 700  # each draw writes log_lik and y_rep for 3,020 rows
_CIRCULATED_PROB = 0.94


def run(page: Page) -> dict[str, Any]:
    models = {
        name: fit_three_ways(page, name, program_draws=_PROGRAM_DRAWS)
        for name in ("additive", "interaction")
    }
    fit = models["interaction"].fit
    grids = {name: fit.slopes({"arsenic": values}, _GRID) for name, values in _ARSENIC.items()}
    for name, slopes in grids.items():
        page.add_figure(name, slopes.plot(hline=[]))
    _draw_default_grids(page, models)

    per_row = fit.slopes("arsenic")
    by_education = fit.slopes("arsenic", average_by="educ4")
    by_both = fit.slopes("arsenic", average_by=["educ4", "dist100"])
    page.add_figure("per-row", per_row.plot())
    page.add_figure("by-education", by_education.plot())
    _draw_cells(page, by_both)
    page.add_figure("elasticity", fit.slopes("arsenic", _DEFAULT_GRID, slope="eyex").plot())

    averages = {
        kind: fit.slopes("arsenic", slope=kind, average_by=True) for kind in published.WELLS_SLOPES
    }
    return {
        "models": models,
        "grids": {name: tables.of_estimates(slopes.summary()) for name, slopes in grids.items()},
        "per_row": tables.of_estimates(per_row.summary().head(_ROWS_SHOWN)),
        "by_education": tables.of_estimates(by_education.summary()),
        "by_both": tables.of_estimates(by_both.summary().head(_ROWS_SHOWN)),
        "n_cells": len(by_both),
        "averages": averages,
        "averages_table": _averages_table(page, models["interaction"], averages),
        "intervals": _two_intervals(per_row, averages["dydx"]),
        "levels": _education_as_levels(page),
    }


def _draw_default_grids(page: Page, models: dict[str, SideBySide]) -> None:
    figure, axes = sheet(len(models), 3, (2.8, 2.5), sharex=True, sharey=True)
    for row, (name, model) in enumerate(models.items()):
        panels = axes[3 * row : 3 * row + 3]
        slopes = model.fit.slopes("arsenic", _DEFAULT_GRID)
        slopes.plot(color=False, panel="educ4", ax=panels)
        for ax in panels:
            ax.set_title(f"{name}\n{ax.get_title()}", fontsize="medium")
            ax.label_outer()
    one_legend(figure)
    page.add_figure("default-grids", figure)


def _draw_cells(page: Page, by_both: psm.Estimates) -> None:
    figure, axes = sheet(page.data["educ4"].nunique() // 6, 6, (1.5, 1.7), sharex=True, sharey=True)
    by_both.plot("dist100", color=False, panel="educ4", ax=axes)
    for ax in axes:
        ax.set_ylabel("")
        ax.label_outer()
    figure.supylabel("Slope of P(switch = 1) with respect to arsenic", fontsize="medium")
    one_legend(figure)
    page.add_figure("by-both", figure)


def _averages_table(
    page: Page, model: SideBySide, averages: dict[str, psm.Estimates]
) -> pd.DataFrame:
    by_hand = _averages_by_hand(page.data, model.program_fit.draws())
    rows = []
    for kind, (mean, lower, upper, rounding) in published.WELLS_SLOPES.items():
        cells = []
        for source, draws in (
            (HAND_WRITTEN, by_hand[kind]),
            (TEMPLATED, averages[kind].draws().iloc[:, 0]),
        ):
            what = f"average {kind} of arsenic, {source}"
            page.ledger.mean(what, draws, mean, rounding)
            page.ledger.interval(what, draws, (lower, upper), rounding)
            low, high = draws.quantile(list(TAILS))
            cells.append(tables.with_interval(draws.mean(), low, high, 4))
        digits = round(-np.log10(2 * rounding))
        rows.append((kind, *cells, tables.with_interval(mean, lower, upper, digits)))
    return tables.of_rows(rows, "slope", HAND_WRITTEN, TEMPLATED, "exact")


def _averages_by_hand(wells: pd.DataFrame, draws: pd.DataFrame) -> pd.DataFrame:
    """From the derivative of the logistic curve, with none of the library's effects."""
    dist, arsenic, educ = wells[["dist100", "arsenic", "educ4"]].to_numpy().T
    b = draws[list(recipes.WELLS_INTERACTION.names)].to_numpy()
    one = np.ones(len(wells))
    p = expit(b @ np.array([one, dist, arsenic, educ, dist * educ, arsenic * educ]))
    eydx = (draws[["b[arsenic]", "b[arsenic:educ4]"]].to_numpy() @ np.array([one, educ])) * (1 - p)
    dydx = eydx * p
    sums = {"dydx": dydx @ one, "eyex": eydx @ arsenic, "eydx": eydx @ one, "dyex": dydx @ arsenic}
    return pd.DataFrame(sums) / len(wells)


def _two_intervals(per_row: psm.Estimates, average: psm.Estimates) -> dict[str, Any]:
    """The average's own interval, and the average of the rows' bounds that is mistaken for it."""
    right, wrong = (
        slopes.summary(_CIRCULATED_PROB, "hdi")[["lower", "upper"]].mean().to_numpy()
        for slopes in (average, per_row)
    )
    excess = np.ptp(wrong) / np.ptp(right) - 1
    return {"right": list(right), "wrong": list(wrong), "excess": excess}


def _education_as_levels(page: Page) -> dict[str, Any]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", psm.DataWarning)
        model = recipes.education_as_levels(page.data)
    fit = model.sample(seed=page.seed)
    page.add_figure("levels", fit.slopes("educ4", "dist100").plot())
    pair = {"educ4": [1, 4]}
    page.add_figure("pair", fit.slopes(pair, "dist100").plot())
    return {
        "model": model,
        "counts": page.data["educ4"].value_counts(),
        "warnings": [str(warning.message) for warning in caught],
        "against_first": tables.of_estimates(fit.slopes("educ4", {"dist100": 0.5}).summary()),
        "pair": tables.of_estimates(fit.slopes(pair, {"dist100": _GRID["dist100"]}).summary()),
    }
