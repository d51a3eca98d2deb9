"""Tulips, water and shade: Statistical Rethinking, chapter 8."""

from typing import Any

import numpy as np
import pandas as pd

import pystan_models as psm

from ..plots.sheets import one_legend, sheet
from . import published, recipes, tables
from .page import Page
from .side_by_side import both_draws, fit_three_ways, held_against

_WATER, _SHADE = "water_cent", "shade_cent"
_LINES = 20


def run(page: Page) -> dict[str, Any]:
    places = {"W": (0, 0), "B": (1, 0), "S": (2, 0)}
    page.add_figure("graph", psm.Dag("W -> B <- S").plot(positions=places))
    models = {name: fit_three_ways(page, name) for name in ("m8.4", "m8.5")}
    fits = {name: model.fit for name, model in models.items()}
    priors = {n: fit.model.sample(prior_only=True, seed=page.seed) for n, fit in fits.items()}

    for name, fit in fits.items():
        page.add_figure(f"densities-{name}", fit.plot_prior_posterior(prior=False))
    page.add_figure("by-shade", psm.plot_interaction(fits, _WATER, _SHADE, lines=_LINES))
    page.add_figure("by-water", psm.plot_interaction(fits, _SHADE, _WATER, lines=_LINES))
    figure = psm.plot_interaction(priors, _WATER, _SHADE, lines=_LINES, hline=[0, 1])
    _follow_the_sharpest_turn(figure.axes)
    page.add_figure("priors", figure)
    figure, axes = sheet(1, 2)
    slopes = {}
    for (x, by), ax in zip([(_WATER, _SHADE), (_SHADE, _WATER)], axes, strict=True):
        fits["m8.5"].plot_interaction(x, by, show="slopes", ax=ax)
        slopes[x] = fits["m8.5"].slopes(x, {by: [-1, 0, 1]})
    one_legend(figure, notes=False)  # a slope here is the same at any value of its own predictor
    page.add_figure("slopes", figure)
    return {
        "models": models,
        "outside": {sd: _outside_the_range(page, sd) for sd in published.OUTSIDE_THE_RANGE},
        "centred_on_zero": {name: _centred_on_zero(page, name) for name in models},
        "slopes": slopes,
        "product": fits["m8.5"].hypothesis(f"`{_WATER}:{_SHADE}`"),
    }


def _follow_the_sharpest_turn(axes: list[Any]) -> None:
    """`bold=True` picks any draw, and one that hardly turns would not make the point."""
    lines = [[line for line in ax.lines if line.get_linestyle() == "-"] for ax in axes]
    rises = [[line.get_ydata()[-1] - line.get_ydata()[0] for line in own] for own in lines]
    chosen = int(np.abs(np.subtract(rises[-1], rises[-3])).argmax())
    for own in lines:
        own[chosen].set(linewidth=2.6, alpha=1, zorder=3)


def _outside_the_range(page: Page, sd: float) -> float:
    """The share of prior intercepts that no bloom could have."""
    model = recipes.M8_4.with_values(a_sd=sd).model(page.data)
    intercepts = model.sample(prior_only=True, draws=10_000, seed=page.seed).draws()["Intercept"]
    is_outside, expected = ~intercepts.between(0, 1), published.OUTSIDE_THE_RANGE[sd]
    page.ledger.mean(f"intercepts outside [0, 1] with sd {sd:g}", is_outside, expected, 5e-4)
    return is_outside.mean()


def _centred_on_zero(page: Page, name: str) -> pd.DataFrame:
    """With the intercept prior that the published Stan runs used."""
    recipe = recipes.MAIN_MODELS[name].with_values(a_mean=0)
    program_fit = recipe.run_program(page.data, seed=page.seed)
    draws = both_draws(recipe, program_fit, recipe.model(page.data).sample(seed=page.seed))
    moments = {source: tables.moments_of(values) for source, values in draws.items()}
    moments |= held_against(page, name, draws, "published Stan run", published.STAN_RUNS[name])
    return tables.of_moments(moments)
