"""The figures of the Simpson study."""

from typing import Any

import numpy as np
import pandas as pd

import pystan_models as psm

from ..plots.sheets import GREY, REFERENCE_LINE, Figure, colors, one_legend, sheet
from . import published
from .page import Page
from .recipes import GROUPS

UNSEEN = "six"
_BANDS = [0.6, 0.95]
_COLORS = dict(zip(GROUPS, colors(len(GROUPS)), strict=True))
_MARKERS = dict(zip(GROUPS, "osD^v", strict=True))
_EVERY = 8  # of the draws, one in so many is a point


def draw(page: Page, fits: dict[str, psm.Fit]) -> None:
    figure, (ax,) = sheet(1, 1, (4.8, 3.6))
    _draw_data(ax, page.data, size=24)
    one_legend(figure, 3)
    page.add_figure("data", figure)
    _draw_graphs(page)
    for name, fit in fits.items():
        stem = name.replace(" ", "-")
        page.add_figure(f"{stem}-graph", fit.model.plot_graph())
        page.add_figure(f"{stem}-trace", fit.plot_trace())
        page.add_figure(f"{stem}-panels", _three_panels(page.data, fit))

    figure, (ax,) = sheet(1, 1, (4.3, 2.4))
    fits["pooled"].plot_prior_posterior("x", prior=False, ax=ax)
    ax.axvline(0, **REFERENCE_LINE)
    ax.set(title="", xlabel="pooled slope of x")
    one_legend(figure)
    page.add_figure("pooled-slope", figure)
    _draw_forests(page, {name: fit for name, fit in fits.items() if name != "pooled"})
    unseen = {"x": None, "group": [GROUPS[1], UNSEEN]}
    lines = fits["partial pooling"].predictions(unseen, group_effects="new")
    page.add_figure("unseen", lines.plot(color=False, panel="group", prob=_BANDS))


def _draw_graphs(page: Page) -> None:
    direct = psm.Dag("x -> y")
    page.add_figure("graph-direct", direct.plot(exposure="x", outcome="y"))
    confounded = psm.Dag("x -> y; group -> x; group -> y")
    places = {"x": (0, 0), "group": (1, 1), "y": (2, 0)}
    page.add_figure(
        "graph-confounded", confounded.plot(positions=places, exposure="x", outcome="y")
    )


def _draw_data(ax: Any, data: pd.DataFrame, size: float) -> None:
    for group, color in _COLORS.items():
        x, y = data.loc[data["group"] == group, ["x", "y"]].to_numpy().T
        ax.scatter(
            x, y, size, color, marker=_MARKERS[group], linewidths=0, label=f"group = {group}"
        )
    ax.set(xlabel="x", ylabel="y")
    ax.legend()


def _three_panels(data: pd.DataFrame, fit: psm.Fit) -> Figure:
    """The mean, new outcomes, and the lines' intercepts and slopes."""
    figure, (means, outcomes, coefficients) = sheet(1, 3, (3.1, 3.2))
    outcomes.sharey(means)
    has_groups = "group" in fit.model.data
    for group in GROUPS if has_groups else [None]:
        cell: dict[str, Any] = {"group": group} if group else {}
        x = data.loc[data["group"] == group, "x"] if group else data["x"]
        line, color = np.linspace(x.min(), x.max(), 15), _COLORS[group] if group else GREY
        for target, ax in (("mean", means), ("predictive", outcomes)):
            predicted = fit.predictions({"x": line} | cell, target=target)
            for prob in _BANDS:
                band = predicted.summary(prob)
                ax.fill_between(line, band["lower"], band["upper"], color=color, alpha=0.2, lw=0)
            if target == "mean":
                ax.plot(line, band["estimate"], color=color)
        intercepts = fit.predictions({"x": 0} | cell).draws()[::_EVERY]
        slopes = fit.slopes("x", cell).draws()[::_EVERY]
        coefficients.scatter(intercepts, slopes, 5, color, alpha=0.35, linewidths=0)
    coefficients.axhline(0, **REFERENCE_LINE)
    coefficients.set(xlabel="intercept", ylabel="slope")
    for ax, title in ((means, "mean of y"), (outcomes, "new outcomes"), (coefficients, "draws")):
        if ax is not coefficients:
            _draw_data(ax, data, size=10)
        ax.set_title(title, fontsize="medium")
    one_legend(figure, len(GROUPS))
    return figure


def _draw_forests(page: Page, fits: dict[str, psm.Fit]) -> None:
    figure, axes = sheet(1, len(fits), (3, 2.8), sharex=True, sharey=True)
    for (name, fit), ax in zip(fits.items(), axes, strict=True):
        slopes = fit.slopes("x", average_by="group")
        slopes.plot(prob=_BANDS, hline=[0, published.TRUE_SLOPE], ax=ax)
        ax.set_title(name, fontsize="medium")
        ax.label_outer()
    one_legend(figure)
    page.add_figure("forests", figure)
