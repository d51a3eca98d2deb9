"""The formulas of the studies against their published values, with tolerances of our own."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import stats
from support import LIMIT, assert_moments, assert_share, chains_of, moments

import pystan_models as psm
from pystan_models.studies import published, recipes


@pytest.fixture(scope="module")
def wells():
    return psm.datasets.load("wells")


def textbook_model(request, name):
    recipe = recipes.MAIN_MODELS[name]
    return recipe.model(request.getfixturevalue(recipe.program.partition("_")[0]))


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize("name", published.EXACT)
def test_exact_posteriors(request, name, fast):
    fit = textbook_model(request, name).sample(seed=1, fast=fast)
    exact = published.EXACT[name]
    for parameter, (mean, sd) in zip(fit.draws(), exact.values, strict=True):
        assert_moments(chains_of(fit, parameter), mean, sd, rounding=exact.rounding)


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("name", published.QUADRATIC)
def test_published_quadratic_approximations(request, name, seed):
    found = textbook_model(request, name).quap(seed=seed).summary()
    np.testing.assert_allclose(
        found[["mean", "sd"]], published.QUADRATIC[name].values, atol=0.0005, rtol=0
    )


def test_the_vague_priors_share_of_extreme_slopes(rugged):
    fit = recipes.M8_1_VAGUE.model(rugged).sample(prior_only=True, seed=1)
    assert_share(np.abs(chains_of(fit, recipes.R)) > 0.6, 2 * stats.norm.sf(0.6))


@pytest.fixture(scope="module")
def wells_fit(wells):
    return recipes.WELLS_INTERACTION.model(wells).sample(seed=1)


def test_wells_with_education_as_levels_warns_of_collinearity(wells):
    with pytest.warns(psm.DataWarning) as caught:
        model = recipes.education_as_levels(wells)
    assert "collinear" in str(caught[0].message)
    assert len(model.priors) == 54


def assert_quantile(chains, share, expected, rounding):
    error = float(array_stats.mcse(chains, method="quantile", prob=share))
    assert abs(np.quantile(chains, share) - expected) <= LIMIT * error + rounding


@pytest.mark.parametrize("slope", published.WELLS_SLOPES)
def test_wells_average_slope_and_elasticities(wells_fit, slope):
    mean, lower, upper, rounding = published.WELLS_SLOPES[slope]
    found = wells_fit.slopes("arsenic", slope=slope, average_by=True)
    chains = found.draws().to_numpy().reshape(4, -1)
    assert abs(chains.mean() - mean) <= LIMIT * moments(chains)[1][0] + rounding
    assert_quantile(chains, 0.055, lower, rounding)
    assert_quantile(chains, 0.945, upper, rounding)


def test_the_continents_contrast(request):
    fit = textbook_model(request, "m8.2").quap(seed=1)
    at_mean = fit.predictions({"continent": ["other", "Africa"], "rugged_std": 0.215})
    for found in (
        at_mean.contrast("continent"),
        fit.comparisons({"continent": ["other", "Africa"]}, average_by=True),
    ):
        chains = found.draws().to_numpy().reshape(4, -1)
        for share, end in zip((0.055, 0.945), published.CONTINENT_GAP, strict=True):
            assert_quantile(chains, share, end, rounding=5e-4)


@pytest.mark.filterwarnings("ignore:.*unreliable")
@pytest.mark.parametrize("ic", published.SCORES)
def test_published_comparisons(request, ic):
    expected, slack = published.SCORES[ic], published.SCORE_SLACK
    fits = {name: textbook_model(request, name).quap(seed=1) for name in sorted(expected)}
    table = psm.compare(fits, ic=ic, scale="deviance", method="akaike")
    assert list(table.index) == list(expected)
    gaps = table[list(slack)] - np.array([*expected.values()])
    assert (gaps.abs() <= list(slack.values())).all(axis=None), table


def test_the_robust_model(rugged):
    found = recipes.M8_3R.model(rugged).quap(seed=1).loo()
    for column, value in {"score": found.deviance, "se": 2 * found.se, "p": found.p}.items():
        assert abs(value - published.ROBUST_SCORE[column]) <= published.SCORE_SLACK[column]
    assert found.pareto_k.max() < published.HIGH_PARETO_K
