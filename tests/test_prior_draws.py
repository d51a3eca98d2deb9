import numpy as np
import pytest
from scipy import stats
from support import assert_same_distribution, chains_of, scipy_prior

import pystan_models as psm
from pystan_models import fitting
from pystan_models.posterior.prior_draws import prior_draws
from pystan_models.posterior.target import target_of

MIXED = {"x": "normal(2, 3)", "z": "exponential(2)", "g[T.b]": "constant(1.5)"}
MODELS = [
    ("y ~ x * g + z", {}),
    ("y ~ x * g + z", MIXED | {"x:g": "uniform(-1, 3)", "sigma": "normal(1, 2)"}),
    ("y ~ index(g) + index(h) + index(g):x", {"index(h)": "double_exponential(1, 2)"}),
    (["y ~ x", "sigma ~ x * h"], {"sigma~x": "normal(0, 0.1)"}),
    ("y ~ x + (x + z | g)", {}),
    ("y ~ x + (x + z | g)", {"sd(*)": "gamma(3, 4)", "cor(*)": "lkj(3)"}),
]


def drawn(model, count=8000):
    draws = prior_draws(model.spec, count, np.random.default_rng(1), 1)
    return dict(zip(draws.names, draws.flat.T, strict=True))


@pytest.mark.parametrize(("formula", "priors"), MODELS)
def test_they_are_stans_priors(d, formula, priors):
    model = psm.Model(formula, d, priors=priors)
    ours, theirs = drawn(model), model.sample(prior_only=True, seed=1)
    assert list(ours) == list(theirs.draws())
    free = [name for name in ours if np.ptp(ours[name])]
    for name in free:
        assert_same_distribution(ours[name][None], chains_of(theirs, name))
    for name in ours.keys() - free:
        assert (theirs.draws()[name] == ours[name][0]).all()
    found = stats.spearmanr(np.column_stack([ours[name] for name in free])).statistic
    np.testing.assert_allclose(found, theirs.draws()[free].corr("spearman"), atol=0.12)


@pytest.mark.parametrize(("formula", "priors"), MODELS)
def test_each_prior_has_an_entry_of_theta_to_itself(d, formula, priors):
    matrix = target_of(psm.Model(formula, d, priors=priors).spec, prior_only=True).judged.matrix
    assert np.array_equal(matrix != 0, np.eye(len(matrix)))


@pytest.mark.parametrize(
    "text",
    [
        "normal(-1, 2)",
        "student_t(3, 1, 2)",
        "cauchy(0, 2)",
        "double_exponential(1, 2)",
        "double_exponential(-1, 2)",
        "exponential(3)",
        "gamma(2, 3)",
        "lognormal(1, 0.5)",
        "uniform(-2, 5)",
    ],
)
def test_every_distribution_whole_and_cut_at_zero(d, text):
    found = drawn(psm.Model("y ~ x", d, priors={"x": text, "sigma": text}))
    truth = scipy_prior(text)
    assert stats.kstest(found["x"], truth.cdf).pvalue > 1e-4
    assert stats.kstest(truth.sf(found["sigma"]) / truth.sf(0), "uniform").pvalue > 1e-4


@pytest.mark.parametrize(
    ("text", "mean"), [("normal(-100, 1)", 0.01), ("double_exponential(-1000, 0.5)", 0.5)]
)
def test_a_tail_too_small_for_a_float(d, text, mean):
    sigma = drawn(psm.Model("y ~ x", d, priors={"sigma": text}))["sigma"]
    assert sigma.min() > 0 and sigma.mean() == pytest.approx(mean, rel=0.05)


def test_an_sd_that_underflows_leaves_its_correlations_finite(d):
    found = drawn(psm.Model("y ~ x + (x | g)", d, priors={"sd(*)": "gamma(0.001, 0.001)"}))
    assert np.isfinite(list(found.values())).all()


def test_the_plot_of_priors_runs_no_stan(d, monkeypatch):
    monkeypatch.setattr(fitting, "draw", None)
    fit = psm.Model("y ~ x * g", d).quap(seed=1)
    assert len(fit.plot_prior_posterior("x").axes[0].lines) == 2
    assert fit._priors_alone().draws().equals(fit._priors_alone().draws())
