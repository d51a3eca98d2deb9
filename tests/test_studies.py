"""Published values, from McElreath's *Statistical Rethinking* (2nd edition, chapter 8) and from
Gelman and Hill's wells. The exact posteriors come from numerical integration of the same models.
"""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from support import LIMIT, assert_moments, assert_share, chains_of, moments

import pystan_models as psm

R = "I(rugged_std - 0.215)"
RUGGED = {
    "m8.1": (R, {"Intercept": "normal(1, 0.1)"}),
    "m8.2": (f"0 + continent + {R}", {"continent": "normal(1, 0.1)"}),
    "m8.3": (f"0 + continent + continent:{R}", {"continent": "normal(1, 0.1)"}),
}
TULIPS = {"m8.4": "water_cent + shade_cent", "m8.5": "water_cent * shade_cent"}

# (mean, sd) of the coefficients in order, then of sigma.
EXACT = {
    "m8.1": [(1.0000, .0106), (.0020, .0556), (.1383, .0076)],
    "m8.2": [(.8805, .0162), (1.0491, .0104), (-.0464, .0465), (.1142, .0063)],
    "m8.3": [(.8867, .0160), (1.0506, .0101), (.1323, .0756), (-.1424, .0558), (.1116, .0062)],
    "m8.4": [(.3593, .0341), (.2038, .0415), (-.1119, .0415), (.1767, .0272)],
    "m8.5": [(.3584, .0276), (.2058, .0338), (-.1129, .0337), (-.1422, .0411), (.1428, .0225)],
}  # fmt: skip
QUADRATIC = {
    "m8.2": [(.8804, .0159), (1.0492, .0102), (-.0465, .0457), (.1124, .0061)],
    "m8.3": [(.8865, .0157), (1.0506, .0099), (.1326, .0742), (-.1427, .0548), (.1095, .0059)],
    "m8.5": [(.3580, .0239), (.2067, .0292), (-.1135, .0292), (-.1432, .0357), (.1248, .0169)],
}  # fmt: skip
WELLS = [
    (.095, .121), (-1.317, .175), (.398, .062), (-.100, .079), (.329, .106), (.077, .043),
]  # fmt: skip


def textbook_model(request, name):
    if name in TULIPS:
        priors = {"Intercept": "normal(0.5, 0.25)", "*": "normal(0, 0.25)"}
        formula, data = f"blooms_std ~ {TULIPS[name]}", request.getfixturevalue("tulips")
    else:
        right, intercepts = RUGGED[name]
        priors = intercepts | {"*": "normal(0, 0.3)"}
        formula, data = f"log_gdp_std ~ {right}", request.getfixturevalue("rugged")
    return psm.Model(formula, data, priors=priors | {"sigma": "exponential(1)"})


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize("name", EXACT)
def test_exact_posteriors(request, name, fast):
    fit = textbook_model(request, name).sample(seed=1, fast=fast)
    for parameter, (mean, sd) in zip(fit.draws(), EXACT[name], strict=True):
        assert_moments(chains_of(fit, parameter), mean, sd, rounding=5e-5)


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("name", QUADRATIC)
def test_published_quadratic_approximations(request, name, seed):
    found = textbook_model(request, name).quap(seed=seed).summary()
    np.testing.assert_allclose(found[["mean", "sd"]], QUADRATIC[name], atol=0.0005, rtol=0)


def test_the_vague_priors_share_of_extreme_slopes(request):
    vague = {"Intercept": "normal(1, 1)", "*": "normal(0, 1)"}
    fit = textbook_model(request, "m8.1").with_priors(vague).sample(prior_only=True, seed=1)
    assert_share(np.abs(chains_of(fit, R)) > 0.6, 0.5485)


@pytest.fixture(scope="module")
def wells_fit():
    priors = {"Intercept": "normal(0, 2.5)", "*": "normal(0, 2.5)"}
    formula, wells = "switch ~ (dist100 + arsenic) * educ4", psm.datasets.load("wells")
    return psm.Model(formula, wells, family="bernoulli", priors=priors).sample(seed=1)


def test_wells(wells_fit):
    for parameter, (mean, sd) in zip(wells_fit.draws(), WELLS, strict=True):
        assert_moments(chains_of(wells_fit, parameter), mean, sd, rounding=5e-4)


def test_wells_with_education_as_levels_warns_of_collinearity():
    formula, wells = "switch ~ (dist100 + arsenic) * C(educ4)", psm.datasets.load("wells")
    with pytest.warns(psm.DataWarning) as caught:
        model = psm.Model(formula, wells, family="bernoulli", priors={"*": "normal(0, 2.5)"})
    assert "collinear" in str(caught[0].message)
    assert len(model.priors) == 54


WELLS_SLOPES = {
    "dydx": (0.1111, 0.0970, 0.1254),
    "eyex": (0.289, 0.253, 0.326),
    "eydx": (0.206, 0.177, 0.236),
    "dyex": (0.167, 0.148, 0.187),
}


def assert_quantile(chains, share, expected, rounding):
    error = float(array_stats.mcse(chains, method="quantile", prob=share))
    assert abs(np.quantile(chains, share) - expected) <= LIMIT * error + rounding


@pytest.mark.parametrize("slope", WELLS_SLOPES)
def test_wells_average_slope_and_elasticities(wells_fit, slope):
    mean, lower, upper = WELLS_SLOPES[slope]
    rounding = 5e-5 if slope == "dydx" else 5e-4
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
        assert_quantile(chains, 0.055, -0.199, rounding=5e-4)
        assert_quantile(chains, 0.945, -0.138, rounding=5e-4)


# score, se, diff, dse, p and weight. They came from 1,000 draws, so are good to about 1.
TABLES = {
    "waic": {"m8.2": (-252.3, 15.3, 0, 0, 4.3, 1), "m8.1": (-188.8, 13.3, 63.5, 15.1, 2.7, 0)},
    "loo": {
        "m8.3": (-259.1, 15.2, 0, 0, 5.2, 0.97),
        "m8.2": (-252.1, 15.4, 7.1, 6.7, 4.3, 0.03),
        "m8.1": (-188.6, 13.4, 70.5, 15.5, 2.8, 0),
    },
}


@pytest.mark.filterwarnings("ignore:.*unreliable")
@pytest.mark.parametrize("ic", TABLES)
def test_published_comparisons(request, ic):
    fits = {name: textbook_model(request, name).quap(seed=1) for name in sorted(TABLES[ic])}
    table = psm.compare(fits, ic=ic, scale="deviance", method="akaike")
    assert list(table.index) == list(TABLES[ic])
    gaps = table[["score", "se", "diff", "dse", "p", "weight"]] - np.array([*TABLES[ic].values()])
    assert (gaps.abs() <= [1, 0.5, 1, 0.5, 0.5, 0.015]).all(axis=None), table


def test_the_robust_model(rugged):
    right, intercepts = RUGGED["m8.3"]
    priors = intercepts | {"*": "normal(0, 0.3)", "sigma": "exponential(1)", "nu": "constant(2)"}
    model = psm.Model(f"log_gdp_std ~ {right}", rugged, family="student", priors=priors)
    found = model.quap(seed=1).loo()
    assert found.deviance == pytest.approx(-221.8, abs=1)
    assert (found.p, 2 * found.se) == pytest.approx((5.8, 18.2), abs=0.5)
    assert found.pareto_k.max() < 0.5
