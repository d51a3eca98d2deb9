"""Which prior reaches which parameter, and what the defaults do not depend on."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support import assert_moments, assert_share, chains_of, grid_moments, scipy_prior

import pystan_models as psm


def fitted_values(model, **options):
    """The mean and sd of each row's linear predictor under the quadratic approximation."""
    matrix = model.design_matrix()
    draws = model.quap(seed=1, draws=500, **options).draws()[list(matrix)]
    values = draws.to_numpy() @ matrix.to_numpy().T
    return np.array([values.mean(axis=0), values.std(axis=0)])


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ({"xx": "normal(0, 1)"}, r"matches nothing.*'Intercept', 'x', 'g', 'x:g', 'sigma', '\*'"),
        ({"nu": "gamma(2, 1)"}, "matches nothing"),
        ({"sd(*)": "exponential(1)"}, "matches nothing"),
        ({3: "normal(0, 1)"}, "matches nothing"),
        ({"x": "normal(0, -1)"}, "scale must be positive"),
        ({"x": "student_t(0, 0, 1)"}, "nu must be positive"),
        ({"x": "norml(0, 1)"}, "Did you mean 'normal'.*'student_t'"),
        ({"x": "normal(0)"}, r"normal\(location, scale\)"),
        ({"x": "normal(0, nan)"}, "must be finite"),
        ({"x": "uniform(2, 1)"}, "less than upper"),
        ({"x": "lkj(2)"}, "for correlations"),
        ({"x": 2}, r"constant\(2\)"),
        ({"sigma": "constant(0)"}, "sigma is positive"),
        ({"sigma": "uniform(-2, -1)"}, "sigma is positive"),
        ({"x:g": "normal(0, 1)", "g:x": "normal(0, 2)"}, "are the same"),
        (dict.fromkeys(["Intercept", "*", "sigma"], "constant(1)"), "nothing to estimate"),
    ],
)
def test_case_9_unusable_priors(d, priors, message):
    with pytest.raises(psm.PriorError, match=message):
        psm.Model("y ~ x * g", d, priors=priors)


@given(st.permutations(["*", "g : x", "g[T.c]:x", "I(z^2)", "C(g)"]))
def test_the_most_specific_key_wins_in_any_order(keys):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(30, 3)), columns=list("xyz")).assign(g=list("abc") * 10)
    scales = {"*": 1, "g : x": 2, "g[T.c]:x": 3, "I(z^2)": 4, "C(g)": 5}
    priors = {key: f"normal(0, {scales[key]})" for key in keys}
    found = psm.Model("y ~ x * C(g) + I(z**2)", data, priors=priors).priors
    expected = {"x": 1, "x:g[T.b]": 2, "x:g[T.c]": 3, "I(z ** 2)": 4, "g[T.b]": 5, "g[T.c]": 5}
    assert {name: found[name] for name in expected} == {
        name: f"normal(0, {scale})" for name, scale in expected.items()
    }
    assert found["Intercept"] is None


def test_with_priors_adds_replaces_and_removes(d):
    model = psm.Model("y ~ x * h", d, priors={"x": "normal(0, 1)", "x:h": "normal(0, 2)"})
    changed = model.with_priors({"h:x": "cauchy(0, 3)", "sigma": "constant(1)"})
    assert changed.priors["x"] == "normal(0, 1)"
    assert changed.priors["x:h[T.v]"] == "cauchy(0, 3)"
    assert model.priors["x:h[T.v]"] == "normal(0, 2)"
    removed, default = model.with_priors({"x": None, "x:h": None}), psm.Model("y ~ x * h", d)
    assert removed.priors == default.priors
    assert removed.spec.priors == default.spec.priors


def test_with_data_learns_afresh(d):
    options = {"priors": {"sigma": "exponential(2)"}, "reference": {"g": "b"}, "weights": "w"}
    other = d.head(60).assign(x=lambda d: d.x * 7, y=lambda d: d.y + 100)
    found = psm.Model("y ~ scale(x) * g", d, **options).with_data(other)
    expected = psm.Model("y ~ scale(x) * g", other, **options)
    pd.testing.assert_frame_equal(found.quap(seed=1).draws(), expected.quap(seed=1).draws())


def test_print_shows_the_maths_and_every_prior(d):
    priors = {"x": "normal(0, 0.3)", "sigma": "normal(0, 1)"}
    text = " ".join(str(psm.Model("y ~ x + offset(o)", d, family="student", priors=priors)).split())
    level, spread = (d.y - d.o).mean(), (d.y - d.o).std(ddof=0)
    for expected in (
        "y ~ student_t(nu, mu, sigma)",
        "mu = Intercept + b[x] * x + o",
        f"Intercept ~ normal({level:.1f}, {2.5 * spread:.1f}) default",
        "x ~ normal(0, 0.3) sigma ~ normal(0, 1) T[0, ] nu ~ gamma(2, 0.1) default",
        "centred before products are formed",
    ):
        assert expected in text


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize("slope", [{}, {"x": "normal(0, 1)"}])
def test_case_10_a_given_prior_is_on_the_reported_intercept(fast, slope):
    data = pd.DataFrame({"x": [99, 100, 101], "y": [1.0, 3.0, 2.0]})
    model = psm.Model("y ~ x", data, priors={"Intercept": "normal(0, 1)"} | slope)
    assert_moments(chains_of(model.sample(prior_only=True, seed=1, fast=fast), "Intercept"), 0, 1)


def test_case_11_a_terms_prior_reaches_every_level(d):
    priors = {"g": "normal(1, 0.1)", "g:x": "normal(0, 0.3)"}
    fit = psm.Model("y ~ 0 + g + g:x", d, priors=priors).sample(prior_only=True, seed=1)
    for level in "abc":
        assert_moments(chains_of(fit, f"g[{level}]"), 1, 0.1)
        assert_moments(chains_of(fit, f"g[{level}]:x"), 0, 0.3)


def test_case_11_two_indexed_factors_in_either_order(d):
    d = d.assign(judge=d.g, wine=d.k, y=d.y + 1e6)
    one = psm.Model("y ~ 0 + index(judge) + index(wine)", d)
    other = psm.Model("y ~ 0 + index(wine) + index(judge)", d)
    names = {f"judge[{j}]" for j in "abc"} | {f"wine[{w}]" for w in "pqr"} | {"sigma"}
    assert set(one.priors) == names
    assert one.spec.priors == other.spec.priors
    assert one.sample(seed=1).diagnostics.ok
    x = one.design_matrix().to_numpy()
    least_squares = x @ np.linalg.lstsq(x, d.y)[0]
    np.testing.assert_allclose(fitted_values(one)[0], least_squares, atol=0.02, rtol=0)


@pytest.mark.parametrize("family", ["gaussian", "bernoulli"])
@pytest.mark.parametrize(
    "right",
    [
        "g * year",
        "g * year * z",
        "0 + g + g:year",
        "g + g:year",
        "0 + g * h + year",
        "C(g, Sum) * year",
        "index(g) * year",
        "year + I(year**2)",
        "h * (year + I(year**2 / 100))",
        "poly(year, 2, raw=True)",
        "year + z + I(year * z)",
        "bs(year, df=4) * h",
    ],
)
def test_case_11_defaults_depend_on_no_origin_or_unit(d, family, right):
    years = np.tile(np.arange(2015, 2023), 15)
    formula = f"{'y' if family == 'gaussian' else 'hit'} ~ {right}"
    priors = {"sigma": "constant(30)"} if family == "gaussian" else {}  # lets the priors matter
    raw = psm.Model(formula, d.assign(year=years), family=family, priors=priors)
    moved = raw.with_data(d.assign(year=(years - 2018.5) * 12, z=d.z / 1000 + 5))
    for options in ({}, {"prior_only": True}):
        found, expected = fitted_values(raw, **options), fitted_values(moved, **options)
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_defaults_are_the_stated_priors_on_columns_centred_by_hand(d):
    def standard(column):
        return (column - column.mean()) / column.std(ddof=0)

    by_hand = d.assign(x=standard(d.x), h=standard((d.h == "v") * 1.0))
    priors = {"Intercept": "normal(0, 2.5)", "*": "normal(0, 2.5)"}
    found = fitted_values(psm.Model("hit ~ x * h", d, family="bernoulli"))
    expected = fitted_values(psm.Model("hit ~ x * h", by_hand, family="bernoulli", priors=priors))
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("right", "priors"),
    [
        ("0 + g + year", {}),
        ("year + year:hit", {}),
        ("I(year**2)", {}),
        ("g + g:I(year**2)", {}),
        ("0 + index(g) + index(k) + year", {"g": "normal(0, 1)"}),
    ],
)
def test_defaults_do_not_fight_data_far_from_the_origin(d, right, priors):
    years = np.tile(np.arange(2015, 2023), 15)
    d = d.assign(year=years, y=1e4 + 3 * years + d.o)
    model = psm.Model(f"y ~ {right}", d, priors=priors)
    x = model.design_matrix().to_numpy()
    x = x / np.linalg.norm(x, axis=0)
    np.testing.assert_allclose(fitted_values(model)[0], x @ np.linalg.lstsq(x, d.y)[0], atol=0.02)


def test_levels_in_place_of_the_intercept_get_its_default(d):
    intercept = psm.Model("y ~ x", d).spec.priors["Intercept"]
    priors = psm.Model("y ~ 0 + g + x", d).spec.priors
    assert [priors[f"g[{level}]"] for level in "abc"] == [intercept] * 3


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize("family", ["gaussian", "student", "bernoulli"])
def test_case_12_priors_only_draws_use_nothing_of_the_outcome(d, family, fast):
    priors = {"Intercept": "normal(1, 2)", "*": "student_t(7, 0, 1)"}
    if family == "bernoulli":
        d, changed = d.assign(y=d.hit), d.assign(y=1 - d.hit)
    else:
        priors, changed = priors | {"sigma": "exponential(1)"}, d.assign(y=d.y + 1000)
    first, *others = (
        psm.Model("y ~ x * g", data, family=family, priors=priors).sample(
            prior_only=True, seed=3, fast=fast
        )
        for data in (d, changed, d.drop(columns="y"))
    )
    for other in others:
        pd.testing.assert_frame_equal(other.draws(), first.draws(), check_exact=True)
    with pytest.raises(psm.DataError, match="no column 'y'.*prior_only=True"):
        others[-1].model.sample()


@pytest.mark.parametrize(
    "prior",
    [
        "normal(3, 1e-6)",
        "student_t(3, -1, 2)",
        "cauchy(0, 1)",
        "double_exponential(1, 2)",
        "exponential(3)",
        "gamma(2, 0.5)",
        "gamma(0.5, 2)",
        "lognormal(1, 0.5)",
        "uniform(2, 4)",
    ],
)
def test_priors_only_draws_have_the_priors_quantiles(d, prior):
    fit = psm.Model("y ~ x", d, priors={"x": prior, "sigma": prior}).sample(prior_only=True, seed=1)
    truth = scipy_prior(prior)
    for share in (0.1, 0.5, 0.9):
        assert_share(chains_of(fit, "x") < truth.ppf(share), share)
        assert_share(chains_of(fit, "sigma") < truth.isf((1 - share) * truth.sf(0)), share)


def test_case_13_uniform_prior_moments(d):
    fit = psm.Model("y ~ x", d, priors={"x": "uniform(2, 4)"}).sample(prior_only=True, seed=1)
    assert_moments(chains_of(fit, "x"), 3, 2 / np.sqrt(12))


@pytest.mark.parametrize(
    ("prior", "slope", "grid"),
    [
        ("uniform(2, 4)", 1.0, (2, 2.02)),
        ("uniform(2, 4)", 5.0, (3.98, 4)),
        ("lognormal(0, 1)", -0.2, (0, 0.2)),
        ("exponential(1)", -1.0, (0, 0.02)),
    ],
)
def test_case_13_data_that_push_against_a_bound(d, prior, slope, grid):
    d["y"] = slope * d.x + d.o
    priors = {"Intercept": "normal(0, 10)", "x": prior, "sigma": "constant(1)"}
    model = psm.Model("y ~ x", d, priors=priors)
    fit = model.sample(seed=1)
    edges = np.linspace(*grid, 4001)
    slopes = (edges[1:] + edges[:-1]) / 2
    noise = stats.multivariate_normal(cov=np.eye(120) + 100)  # the intercept integrated out
    density = noise.logpdf(d.y.to_numpy() - np.outer(slopes, d.x)) + scipy_prior(prior).logpdf(
        slopes
    )
    assert_moments(chains_of(fit, "x"), *grid_moments(slopes, density))
    assert fit.diagnostics.ok


def test_a_constant_coefficient_is_an_offset(d):
    priors = {"Intercept": "normal(0, 5)", "z": "normal(0, 1)", "sigma": "exponential(1)"}
    fixed = psm.Model("y ~ x + z", d, priors=priors | {"x": "constant(2)"})
    offset = psm.Model("y ~ z + offset(2 * x)", d, priors=priors)
    found, expected = fixed.quap(seed=1).summary(), offset.quap(seed=1).summary()
    pd.testing.assert_frame_equal(found.drop("x"), expected, rtol=1e-5)
    assert fixed.sample(seed=1).summary().loc["x", ["mean", "sd"]].tolist() == [2, 0]


@pytest.mark.parametrize("priors", [None, {"year": "normal(0, 1)", "sigma": "gamma(2, 2)"}])
def test_a_models_own_priors_give_the_same_model(d, priors):
    d["year"] = 2015 + np.arange(len(d)) % 8
    d["y"] = (d.h == "v") * (d.year - 2018) + d.z
    model = psm.Model("y ~ h * year", d, priors=priors)
    expected = model.quap(seed=1).draws()
    slope = expected["h[T.v]:year"]
    assert abs(slope.mean() - 1) < 4 * slope.std()
    for same in (model.with_priors(model.priors), psm.Model(model.formula, d, priors=model.priors)):
        pd.testing.assert_frame_equal(same.quap(seed=1).draws(), expected)
