"""Reading a fit: summaries, ArviZ, hypotheses, diagnostics and the quadratic approximation."""

import pickle

import arviz as az
import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, signal
from support import scipy_log_lik, scipy_prior

import pystan_models as psm
from pystan_models.posterior.mixing import mixing


@pytest.fixture
def fit(d):
    return psm.Model("y ~ x * g", d.set_axis([f"row {n}" for n in d.index])).sample(seed=1)


@pytest.mark.parametrize("interval", ["eti", "hdi"])
def test_summary_is_arvizs(fit, interval):
    found = fit.summary(prob=0.8, interval=interval)
    assert list(found) == ["mean", "sd", "lower", "upper", "ess_bulk", "ess_tail", "r_hat"]
    expected = az.summary(fit.idata, ci_prob=0.8, ci_kind=interval, round_to="none")
    assert list(expected.index) == [f"b[{name}]" for name in found.index[:-1]] + ["sigma"]
    columns = ["mean", "sd", f"{interval}80_lb", f"{interval}80_ub", "ess_bulk", "r_hat"]
    np.testing.assert_allclose(found.drop(columns="ess_tail"), expected[columns], rtol=1e-9)


@given(st.integers(2, 5), st.integers(30, 300), st.floats(-0.9, 0.999), st.booleans())
def test_ess_and_r_hat_are_arvizs(chains, draws, correlation, has_ties):
    noise = np.random.default_rng(draws).standard_t(5, (chains, draws, 2))
    values = signal.lfilter([1], [1, -correlation], noise, axis=1)
    if has_ties:
        values[:, 1::3] = values[:, 0:-1:3]
    axes = {"chain_axis": 0, "draw_axis": 1}
    expected = np.array(
        [
            array_stats.ess(values, method="bulk", **axes),
            array_stats.ess(values, method="tail", prob=(0.05, 0.95), **axes),
            array_stats.rhat(values, **axes),
        ]
    )
    np.testing.assert_allclose(mixing(values), expected, rtol=1e-9)


def test_bad_summary_options(fit):
    with pytest.raises(psm.ArgumentError, match="between 0 and 1"):
        fit.summary(prob=89)
    with pytest.raises(psm.ArgumentError, match="'eti' or 'hdi'"):
        fit.summary(interval="hpd")


def test_draws_run_chain_by_chain_and_are_a_copy(fit):
    draws = fit.draws()
    np.testing.assert_array_equal(
        draws["x"][1000:2000], fit.idata.posterior["b"].sel(chain=1, coef="x")
    )
    expected = fit.summary()
    draws.iloc[:] = 0.0
    fit.idata.posterior["b"].values[:] = 0
    pd.testing.assert_frame_equal(fit.summary(), expected)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(fit)).summary(), expected)


def test_arviz_groups(fit):
    assert set(fit.idata.children) == {"posterior", "sample_stats", "observed_data"}
    tree = fit.to_arviz()
    assert set(tree.children) - set(fit.idata.children) == {
        "log_likelihood",
        "posterior_predictive",
    }
    assert tree.log_likelihood["y"].dims == ("chain", "draw", "obs")
    assert tree.observed_data["obs"][5] == "row 5"
    assert tree.identical(fit.to_arviz())
    assert az.loo(tree).p == pytest.approx(7, abs=1.5)  # the number of parameters

    prior = fit.model.sample(prior_only=True, seed=1).to_arviz()
    assert set(prior.children) == {
        "prior",
        "sample_stats_prior",
        "prior_predictive",
        "observed_data",
    }


@pytest.mark.parametrize("outcome", ["I(y / 2)", "obs", "chain"])
def test_outcome_names_that_xarray_would_misread(d, outcome):
    tree = psm.Model(f"{outcome} ~ x", d.assign(obs=d.y, chain=d.y)).quap(seed=1).to_arviz()
    (values,) = tree.log_likelihood.data_vars.values()
    assert values.shape == (1, 4000, 120)


def test_printing_keeps_the_digits_that_matter(d):
    text = str(psm.Model("y ~ x", d.assign(x=d.x * 1e12, y=1e9 + d.o)).quap(seed=1))
    intercept, slope = (line.split() for line in text.splitlines()[4:6])
    assert float(intercept[3]) < float(intercept[1]) < float(intercept[4])
    assert 0 < float(slope[2]) < 1e-12


def test_hypotheses_are_worked_out_in_each_draw(fit):
    draws = fit.draws()
    x, b = draws["x"], draws["x:g[T.c]"]
    cases = {
        "x + `x:g[T.c]` > 0.5": (x + b - 0.5, x + b > 0.5),
        "exp(x) / 2 < -`x : g[T.c]`^2 + 1.6": (
            np.exp(x) / 2 + b**2 - 1.6,
            np.exp(x) / 2 < 1.6 - b**2,
        ),
        "0.995 < x <= 1": (x, (x > 0.995) & (x <= 1)),
        "x > 1 & sigma > 0.1": ((x > 1) & (draws.sigma > 0.1),) * 2,
        "x = 1": (x - 1, np.nan),
        "x * sigma": (x * draws.sigma, np.nan),
    }
    result = fit.hypothesis(list(cases))
    table = result.summary(prob=0.5).set_index("hypothesis")
    for statement, (values, holds) in cases.items():
        values = values.astype(float)
        np.testing.assert_allclose(result.draws()[statement], values, atol=1e-12)
        expected = [
            values.mean(),
            values.std(),
            *values.quantile([0.25, 0.75]),
            (values > 0).mean(),
        ]
        np.testing.assert_allclose(table.loc[statement], [*expected, np.mean(holds)], atol=1e-12)
    assert "probability" in str(result)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("xx > 0", "no parameter 'xx'. Did you mean 'x'"),
        ("g[T.b] > 0", "backticks"),
        ("x:g > 0", "backticks"),
        ("`g[T.a]` > 0", "baseline level has none"),
        ("'x' > 0", "names no parameter"),
        ("log(`x:g[T.b]`) > 0", "undefined"),
        ("x != 1", "Write 'a > b'"),
        ("x >", "not a complete expression"),
        ([], "at least one"),
    ],
)
def test_hypothesis_mistakes(d, statement, message):
    with pytest.raises(psm.FormulaError, match=message):
        psm.Model("y ~ x * g", d).quap(seed=1).hypothesis(statement)


@pytest.mark.parametrize(
    ("family", "link"), [("student", "identity"), ("bernoulli", "logit"), ("bernoulli", "probit")]
)
def test_quap_is_the_mode_and_curvature_that_scipy_finds(d, family, link):
    priors = {"Intercept": "cauchy(0, 2)", "x": "double_exponential(1, 1)"}
    if family == "student":
        priors |= {"sigma": "lognormal(0, 1)", "nu": "gamma(100, 20)"}
    d["y"] = d.hit if family == "bernoulli" else d.z
    model = psm.Model("y ~ x + offset(o)", d, family=family, link=link, priors=priors, weights="w")
    draws = model.quap(seed=1).draws()

    def cost(p):
        log_lik = scipy_log_lik(
            family,
            link,
            d.y,
            p[0] + p[1] * d.x + d.o,
            **dict(zip(("sigma", "nu"), p[2:], strict=False)),
        )
        log_priors = (
            scipy_prior(text).logpdf(v) for text, v in zip(priors.values(), p, strict=True)
        )
        return -np.sum(d.w * log_lik) - sum(log_priors)

    sd = draws.std().to_numpy()
    mode = optimize.minimize(cost, draws.mean() + sd).x
    steps = np.diag(sd / 100)
    hessian = [
        [
            cost(mode + a + b) - cost(mode + a - b) - cost(mode - a + b) + cost(mode - a - b)
            for a in steps
        ]
        for b in steps
    ] / np.outer(sd / 50, sd / 50)
    np.testing.assert_allclose(draws.mean() / sd, mode / sd, atol=1e-3)
    np.testing.assert_allclose(np.linalg.inv(hessian) / np.outer(sd, sd), draws.corr(), atol=1e-3)


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ({"x": "uniform(2, 4)"}, "boundary"),
        ({"x": "exponential(100)"}, "boundary"),
        ({"sigma": "uniform(0, 1)"}, "boundary"),
        ({"x": "double_exponential(0, 0.001)"}, "corner"),
    ],
)
def test_quap_refuses_a_mode_without_curvature(d, priors, message):
    with pytest.raises(psm.SamplingError, match=f"{message}.*Use sample"):
        psm.Model("y ~ x", d, priors=priors).quap(seed=1)


def test_quap_keeps_its_draws_inside_the_support():
    fit = psm.Model("y ~ 1", pd.DataFrame({"y": [0.1, 0.9]})).quap(seed=1)
    sigma = fit.draws()["sigma"]
    assert 0 < sigma.min() < 0.01  # the normal reaches well past zero
    assert len(sigma) == 4000
    assert fit.diagnostics.ok


def test_a_hypothesis_names_an_interaction_in_either_order(d):
    fit = psm.Model("y ~ x * g", d).quap(seed=1)
    found = fit.hypothesis("`g[T.b]:x`").draws().iloc[:, 0]
    np.testing.assert_array_equal(found, fit.draws()["x:g[T.b]"])
