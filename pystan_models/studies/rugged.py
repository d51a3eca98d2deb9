"""Ruggedness and income, inside and outside Africa: Statistical Rethinking, chapter 8."""

from typing import Any

import pandas as pd

import pystan_models as psm

from ..plots.sheets import one_legend, sheet
from . import published, recipes, rugged_scores, tables
from .page import Page
from .recipes import CONTINENTS, R_CENTRE, R
from .side_by_side import fit_three_ways

_NAMED_ABOVE = 0.7  # ruggedness
_EXTREME_SLOPE = 0.6
_OUTCOME_LIMITS = [0.7, 1.3]
_BAND = 0.97
_AFRICA_LESS_OTHER = {"continent": ["other", "Africa"]}


def run(page: Page) -> dict[str, Any]:
    page.data = countries = page.data.set_index("country")
    graph = psm.Dag("R -> G; C -> G; U -> G; U -> R", latent=["U"])
    places = {"R": (0, 1), "G": (1, 1), "C": (2, 1), "U": (1, 0)}
    page.add_figure("graph", graph.plot(positions=places, exposure="R", outcome="G"))
    models = {name: fit_three_ways(page, name) for name in ("m8.1", "m8.2", "m8.3", "m8.3r")}
    parallel, crossing = models["m8.2"].fit, models["m8.3"].fit

    page.add_figure("parallel", parallel.predictions(["rugged_std", "continent"]).plot(prob=_BAND))
    figure, axes = sheet(1, 2, sharex=True, sharey=True)
    crossing.plot_interaction(
        "rugged_std", "continent", prob=_BAND, labels=_is_named(countries), ax=axes
    )
    one_legend(figure)
    page.add_figure("interaction", figure)
    other_side = crossing.comparisons(_AFRICA_LESS_OTHER, "rugged_std")
    page.add_figure("other-side", other_side.plot(prob=_BAND))

    slopes = crossing.slopes("rugged_std", {"continent": ["other", "Africa"]})
    return {
        "models": models,
        "n_africa": int(countries["cont_africa"].sum()),
        "separate": _separate_fits(page),
        "extreme": _prior_lines(page),
        "codings": _codings(page, crossing),
        "gap": _continent_gap(page, parallel),
        "slopes": slopes,
        "slope_gap": slopes.contrast("continent"),
        "ends": crossing.comparisons(_AFRICA_LESS_OTHER, {"rugged_std": [0, 1]}),
    } | rugged_scores.run(page, models)


def _is_named(countries: pd.DataFrame) -> pd.Series:
    return countries["rugged_std"] > _NAMED_ABOVE


def _separate_fits(page: Page) -> pd.DataFrame:
    figure, axes = sheet(1, 2, sharex=True, sharey=True)
    moments = {}
    for continent, ax in zip(CONTINENTS, axes, strict=True):
        own = page.data[page.data["continent"] == continent]
        fit = recipes.M8_1.model(own).sample(seed=page.seed)
        fit.predictions("rugged_std").plot(labels=_is_named(own), ax=ax)
        ax.set_title(f"continent = {continent}", fontsize="medium")
        moments[continent] = tables.moments_of(fit.draws()).set_axis(list(recipes.M8_1.names))
    one_legend(figure)
    page.add_figure("separate", figure)
    return tables.of_moments(moments)


def _prior_lines(page: Page) -> dict[str, float]:
    """Returns each prior's share of extreme slopes."""
    figure, axes = sheet(1, 2, sharex=True, sharey=True)
    is_extreme = {}
    priors = {"vague": recipes.M8_1_VAGUE, "tight": recipes.M8_1}
    for (name, recipe), ax in zip(priors.items(), axes, strict=True):
        prior = recipe.model(page.data).sample(prior_only=True, draws=5000, seed=page.seed)
        prior.predictions({"rugged_std": [0, 1]}).plot(lines=50, hline=_OUTCOME_LIMITS, ax=ax)
        title = "a ~ {Intercept}, b ~ {*}".format_map(recipe.prior_texts)
        ax.set_title(f"{name}\n{title}", fontsize="medium")
        ax.set_ylim(0.5, 1.5)
        is_extreme[name] = prior.draws()[R].abs() > _EXTREME_SLOPE
    one_legend(figure)
    page.add_figure("priors", figure)
    page.ledger.mean("vague slopes past 0.6", is_extreme["vague"], published.EXTREME_SLOPES, 0.005)
    return {name: flags.mean() for name, flags in is_extreme.items()}


def _codings(page: Page, by_index: psm.Fit) -> dict[str, Any]:
    """Each coding's prior and posterior for the two continents' lines."""
    by_indicator = recipes.indicator_coding(page.data).sample(seed=page.seed)
    rows, sds = [], {}
    for coding, fit, grid in (
        ("indicator", by_indicator, {"cont_africa": [1, 0]}),
        ("index", by_index, {"continent": list(CONTINENTS)}),
    ):
        prior = fit.model.sample(prior_only=True, draws=5000, seed=page.seed)
        sds[coding] = prior.predictions(grid | {"rugged_std": R_CENTRE}).summary()["sd"].tolist()
        slope_sds = prior.slopes("rugged_std", grid).summary()["sd"]
        slopes = fit.slopes("rugged_std", grid)
        rows += [
            (coding, continent, sds[coding][n], slope_sds[n], tables.estimate(slopes, n))
            for n, continent in enumerate(CONTINENTS)
        ]
    headings = ("coding", "continent", "prior sd of height", "prior sd of slope", "posterior slope")
    return {"table": tables.of_rows(rows, *headings), "sds": sds, "model": by_indicator.model}


def _continent_gap(page: Page, sampled: psm.Fit) -> dict[str, psm.Estimates]:
    statement = "`continent[Africa]` - `continent[other]`"
    approximate = sampled.model.quap(seed=page.seed).hypothesis(statement)
    draws = approximate.draws().iloc[:, 0]
    page.ledger.interval("m8.2: Africa less other, by quap", draws, published.CONTINENT_GAP, 5e-4)
    return {"sampled": sampled.hypothesis(statement), "quap": approximate}
