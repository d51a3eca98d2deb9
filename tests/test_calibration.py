"""Simulation-based calibration of the fast paths, and of models that are broken on purpose."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import STRUCTURES, options_for, scipy_prior
from test_crosscheck import KINDS

import pystan_models as psm
from pystan_models.spec import specification
from pystan_models.validation import ranks
from pystan_models.validation.simulation import simulate

QUICK = {"chains": 1, "draws": 400, "seed": 1}
PRIORS = {
    "Intercept": "normal(0.3, 0.5)",
    "*": "normal(0, 0.5)",
    "sigma": "gamma(4, 4)",
    "shape": "gamma(6, 2)",
    "phi": "gamma(20, 1)",
    "sigma~*": "normal(0, 0.3)",
    "sigma~Intercept": "normal(0, 0.3)",
    "sd(*)": "gamma(4, 6)",
    "cor(*)": "lkj(2)",
}


def model_of(formula, family="gaussian", link=None, priors=(), **options):
    """Rows repeat, so that they are merged, and there is no outcome to start with."""
    rng = np.random.default_rng(7)
    data = pd.DataFrame(
        {
            "x": rng.integers(0, 4, 48) / 2,
            "z": rng.normal(size=48),
            "o": rng.integers(0, 2, 48) / 4,
            "g": np.repeat(list("abcdef"), [1, 2, 5, 8, 12, 20]),
            "k": rng.choice(list("pqrs"), 48),
            "w": rng.integers(1, 3, 48),
            "n": rng.integers(1, 6, 48),
        }
    )
    any_outcome = 0.5 + data.z / 10 if family not in ("bernoulli", "binomial") else data.w - 1
    if family in ("poisson", "negative_binomial"):
        any_outcome = data.n
    model = psm.Model(formula, data.assign(y=any_outcome), **options_for(family, link), **options)
    for key, text in PRIORS.items():
        if any(
            name.startswith(key.rstrip("*)")) and ("~" in key) == ("~" in name)
            for name in model.priors
        ):
            model = model.with_priors({key: text})
    return model.with_priors(dict(priors))


FAST_PATHS = {
    "sufficient statistics": lambda: model_of("y ~ x * z + offset(o)", weights="w"),
    "merged rows": lambda: model_of("y ~ x + offset(o)", "bernoulli", weights="w"),
    "integrated groups": lambda: model_of("y ~ x + (x | g)"),
    "guided groups": lambda: model_of("y ~ x + (1 | g) + (1 | k)", "poisson"),
}
OTHER_PATHS = {
    **{
        f"{family} {link}": lambda family=family, link=link: model_of("y ~ x * z", family, link)
        for family, link in STRUCTURES
    },
    "a cut-off link": lambda: model_of("y ~ x", "poisson", "sqrt", {"Intercept": "normal(1.5, 1)"}),
    "a second formula": lambda: model_of(["y ~ x", "sigma ~ z"]),
    "bounded priors": lambda: model_of(
        "y ~ x + z", priors={"x": "uniform(0, 1)", "z": "gamma(2, 2)"}
    ),
    "default priors": lambda: model_of(
        "y ~ x * z + (x | g)", priors=dict.fromkeys(["*", "sd(*)", "cor(*)"])
    ),
    "guided normal groups": lambda: model_of("y ~ x + (x | g) + (1 | k)"),
    "guided binomial groups": lambda: model_of("y ~ x + (x | g)", "binomial"),
}


@pytest.mark.parametrize("path", FAST_PATHS)
def test_ranks_are_uniform_in_short_runs(path):
    found = psm.calibrate(FAST_PATHS[path](), 60, **QUICK)
    assert found.passed, found


@pytest.mark.slow
@pytest.mark.parametrize("path", FAST_PATHS | OTHER_PATHS)
def test_ranks_are_uniform_at_the_default_settings(path):
    found = psm.calibrate((FAST_PATHS | OTHER_PATHS)[path](), 200, seed=1)
    print(path, found.table["p_value"].min(), len(found.table), found.bad_fits)
    assert found.passed, found


def test_a_likelihood_that_counts_each_row_four_times_is_caught(monkeypatch):
    compress = specification.compress_normal
    monkeypatch.setattr(
        specification, "compress_normal", lambda r: compress(replace(r, weights=4 * r.weights))
    )
    found = psm.calibrate(model_of("y ~ x"), 100, **QUICK)
    assert not found and not found.table["ok"].any()
    assert found.table["coverage"].max() < 0.75 and "not uniform for 'Intercept'" in repr(found)
    assert [ax.get_title() for ax in found.plot().axes] == list(found.ranks)


def test_a_fit_that_ignores_its_data_is_caught_by_the_log_likelihood_alone(monkeypatch):
    sample = ranks.fitting.sample
    monkeypatch.setattr(
        ranks.fitting, "sample", lambda *given, prior_only: sample(*given, prior_only=True)
    )
    table = psm.calibrate(model_of("y ~ x"), 60, **QUICK).table
    assert list(table.index[~table["ok"]]) == ["log-likelihood"]


def test_a_prior_that_is_not_the_generators_is_caught():
    model = model_of("y ~ x + z")
    wrong = model.with_priors({"z": "normal(0, 0.05)"})
    assert not psm.calibrate(wrong, 60, generator=model, **QUICK).table.loc["z", "ok"]


@pytest.mark.parametrize("kind", [kind for kind in KINDS if "constant" not in kind])
def test_parameters_are_drawn_from_their_priors(kind):
    model, rng = (
        model_of("y ~ x", priors={"Intercept": kind, "sigma": kind}),
        np.random.default_rng(1),
    )
    drawn = np.vstack([simulate(model.spec, rng)[0].flat for _ in range(300)])
    prior = scipy_prior(kind)
    assert stats.kstest(drawn[:, 0], prior.cdf).pvalue > 1e-4
    assert stats.kstest(drawn[:, 2], lambda x: 1 - prior.sf(x) / prior.sf(0)).pvalue > 1e-4


def test_the_p_values_hold_their_level():
    uniform = np.random.default_rng(1).integers(100, size=(100, 20_000))
    p_values = ranks.p_values(uniform)
    for level in (0.001, 0.01, 0.1):
        assert level / 10 < (p_values < level).mean() <= level


def test_mistakes_name_their_cure():
    model = model_of("y ~ x")
    halves = psm.Model("y ~ x", model.data.assign(w=0.5), weights="w")
    wide = model_of("y ~ x", "poisson", priors={"Intercept": "normal(100, 1)"})
    for given, options, message in [
        (model.quap(), {}, "takes a Model"),
        (model, {"simulations": 3}, "simulations must be"),
        (model, {"drawz": 3}, "Did you mean 'draws'"),
        (model, {"draws": 10}, "at least 99 draws"),
        (model, {"generator": model_of("y ~ z")}, "family, parameters and predictors"),
        (halves, {}, "whole numbers"),
        (wide, {}, "Narrow them"),
    ]:
        with pytest.raises(psm.Error, match=message):
            psm.calibrate(given, **options)
