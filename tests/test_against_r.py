"""The same draws through R's marginaleffects, loo and rstanarm, frozen by reference/freeze.R."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import fit_with

import pystan_models as psm

pytestmark = pytest.mark.filterwarnings("ignore:.*unreliable")

FOLDER = Path(__file__).parent / "reference"
DATA = pd.read_csv(FOLDER / "data.csv")
R = json.loads((FOLDER / "results.json").read_text())
MODELS = {
    "logit": ("hit ~ x * g + z * t", {"family": "bernoulli"}),
    "probit": ("hit ~ x + t", {"family": "bernoulli", "link": "probit"}),
    "curved": ("y ~ log(x) * g + z + I(z**2)", {}),
    "flat": ("y ~ x + g + I(z**2)", {}),
}
ALL = {"average_by": True}
EFFECTS = {
    "rows": ("logit", lambda f: f.predictions(newdata=DATA.head())),
    "typical": ("logit", lambda f: f.predictions({"x": [1, 3], "g": ["a", "c"]})),
    "link": ("logit", lambda f: f.predictions(average_by="g", target="link")),
    "weighted": ("logit", lambda f: f.predictions(average_by="t", average_weights=DATA["w"])),
    "counterfactual": ("logit", lambda f: f.predictions({"x": [1, 3]}, others="observed")),
    "plus_one": ("logit", lambda f: f.comparisons("x", **ALL)),
    "sd": ("logit", lambda f: f.comparisons({"x": "sd"}, **ALL)),
    "iqr": ("logit", lambda f: f.comparisons({"x": "iqr"}, **ALL)),
    "levels": ("logit", lambda f: f.comparisons("g", **ALL)),
    "pairwise": ("logit", lambda f: f.comparisons({"g": "pairwise"}, **ALL)),
    "ratio": ("logit", lambda f: f.comparisons("t", comparison="ratio", average_by="g")),
    "lift": ("logit", lambda f: f.comparisons("t", comparison="lift", **ALL)),
    "log_odds_ratio": (
        "logit",
        lambda f: f.comparisons("t", comparison="odds_ratio", **ALL).hypothesis("log(b1)"),
    ),
    "difference_of_differences": (
        "logit",
        lambda f: f.comparisons("x", average_by="g").contrast("g"),
    ),
    "slope_rows": ("logit", lambda f: f.slopes("x", newdata=DATA.head())),
    "dydx": ("logit", lambda f: f.slopes("x", average_by="g")),
    "eyex": ("logit", lambda f: f.slopes("x", slope="eyex", **ALL)),
    "eydx": ("logit", lambda f: f.slopes("x", slope="eydx", **ALL)),
    "dyex": ("logit", lambda f: f.slopes("x", slope="dyex", **ALL)),
    "slope_weighted": ("logit", lambda f: f.slopes("z", newdata=DATA, average_weights="w", **ALL)),
    "slope_of_0_1": ("logit", lambda f: f.slopes("t", **ALL)),
    "probit_dydx": ("probit", lambda f: f.slopes("x", **ALL)),
    "probit_eyex": ("probit", lambda f: f.slopes("x", slope="eyex", **ALL)),
    "log_slope": ("curved", lambda f: f.slopes("x", average_by="g")),
    "square_slope": ("curved", lambda f: f.slopes({"z": [1, 3]}, conditional={})),
    "linear_eyex": ("curved", lambda f: f.slopes("z", slope="eyex", **ALL)),
}


@cache
def fit_of(name):
    formula, options = MODELS[name]
    names = {"^": "**", "(Intercept)": "Intercept", "gb": "g[T.b]", "gc": "g[T.c]", "**": " ** "}
    draws = pd.read_csv(FOLDER / f"{name}.csv")
    for theirs, ours in names.items():
        draws.columns = draws.columns.str.replace(theirs, ours)
    return fit_with(psm.Model(formula, DATA, **options), draws)


def assert_close(ours, theirs, rtol=1e-6):
    np.testing.assert_allclose(ours, theirs, rtol=rtol, atol=0)


@pytest.mark.parametrize("name", R["effects"])
def test_effects_equal_marginaleffects(name):
    model, ask = EFFECTS[name]
    table = ask(fit_of(model)).summary(prob=0.95)
    assert_close(table[["estimate", "lower", "upper"]], R["effects"][name])


@pytest.mark.parametrize("name", MODELS)
def test_criteria_equal_loo(name):
    fit, theirs = fit_of(name), R["criteria"][name]
    for ours in (fit.loo(r_eff=1), fit.waic()):
        assert_close([ours.elpd, ours.se, ours.p], theirs[ours.kind])
        assert_close(ours.pointwise["elpd"], theirs[f"{ours.kind}_rows"])
    assert_close(fit.loo(r_eff=1).pareto_k, theirs["pareto_k"])
    assert_close(fit.bayes_r2().summary().loc[0, ["estimate", "sd"]].tolist(), theirs["r2"])


@pytest.mark.parametrize("pair", R["compared"])
@pytest.mark.parametrize("method", ["stacking", "akaike"])
def test_comparisons_equal_loo(pair, method):
    theirs = R["compared"][pair]
    table = psm.compare({name: fit_of(name) for name in theirs["models"]}, method=method)
    assert_close(table[["diff", "dse"]].iloc[1], theirs["behind"])
    assert_close(table.loc[theirs["models"], "weight"], theirs[method], rtol=1e-4)
