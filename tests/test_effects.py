"""Predictions, comparisons and slopes, held to hand calculations in every draw."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special
from support import LIMIT, fit_with, linear_predictor

import pystan_models as psm
from pystan_models.effects import targets
from pystan_models.fit import per_row
from pystan_models.spec.derivatives import SLOPES
from pystan_models.spec.expression import ELEMENTWISE


def quap(formula, data, draws=200, **options):
    return psm.Model(formula, data, **options).quap(draws=draws, seed=1)


def chance(fit, rows):
    return special.expit(linear_predictor(fit, rows))


def only(estimates):
    return estimates.draws().to_numpy().squeeze(axis=1)


@pytest.fixture
def logistic(d):
    return quap("hit ~ x * g + z + h", d, family="bernoulli")


def test_case_17_the_average_prediction_is_taken_within_each_draw():
    data = pd.DataFrame({"x": np.arange(-5, 6), "y": np.random.default_rng(1).normal(size=11)})
    fit = quap("y ~ x", data)
    average = fit.predictions(average_by=True)
    assert_allclose(only(average), fit.draws()["Intercept"], atol=1e-13)
    ends = ["lower", "upper"]
    assert_allclose(average.summary().loc[0, ends], fit.summary().loc["Intercept", ends])


@pytest.mark.parametrize("formula", ["y ~ x * g", "y ~ scale(x) * g", "y ~ C(g, Sum) * x"])
def test_case_18_slopes_keep_their_labels(d, formula):
    d = d.sample(frac=1, random_state=1).assign(g=lambda f: pd.Categorical(f.g, ["c", "a", "b"]))
    fit = quap(formula, d)
    for found in (fit.slopes("x", average_by="g"), fit.slopes("x", "g")):
        table = found.summary()
        assert list(table["g"]) == ["c", "a", "b"]
        assert (np.abs(table["estimate"] - [0.5, 1, -2]) < LIMIT * table["sd"]).all()
    weights = d["g"].map({"a": 8, "b": 1, "c": 1}).astype(int)
    by_hand = fit.slopes("x", "g").draws()[["a", "b", "c"]] @ [0.8, 0.1, 0.1]
    assert by_hand.mean() == pytest.approx(0.65, abs=LIMIT * by_hand.std())
    for options in (
        {"average_weights": weights.sort_index()},
        {"average_weights": weights.tolist()},
        {"average_weights": "share", "newdata": d.assign(share=weights)},
        {"average_weights": [1, 8, 1], "conditional": "g"},
        {"average_weights": {"b": 1, "a": 8, "c": 1}, "conditional": "g"},
    ):
        assert_allclose(only(fit.slopes("x", average_by=True, **options)), by_hand)


@pytest.mark.parametrize("unit", [1, 1e-6, 1e6])
@pytest.mark.parametrize("eps", [None, 0.1])
def test_case_19_slopes_do_not_depend_on_units(d, unit, eps):
    fit = quap("y ~ x + I(x**2)", d.assign(x=d["x"].round().astype(int) * unit))
    b1, b2 = fit.draws()["x"], fit.draws()["I(x ** 2)"]
    found = fit.slopes({"x": 2 * unit}, average_by=True, eps=eps and eps * unit)
    assert_allclose(only(found), b1 + 4 * unit * b2, rtol=1e-8)


def test_case_19_a_grid_value_on_an_integer_column_stays_as_it_is(d):
    fit = quap("y ~ w", d)
    found = fit.predictions({"w": 0.5})
    assert found.summary()["w"].item() == 0.5
    assert_allclose(only(found), fit.draws()["Intercept"] + 0.5 * fit.draws()["w"])


@pytest.mark.parametrize(
    "term", ["bs(x, df=6)", "cr(x, df=4)", "poly(x, 3)", "bs(x, degree=1, df=3)"]
)
@pytest.mark.parametrize("origin", [0, 1e9])
def test_case_19_a_spline_has_a_slope_at_its_edges(d, term, origin):
    d = d.assign(x=d["x"] + origin, y=np.sin(d["x"]) + d["o"])
    fit = quap(f"y ~ {term}", d)
    for edge, step in ((d["x"].min(), 2**-14), (d["x"].max(), -(2**-14))):
        inside = linear_predictor(fit, pd.DataFrame({"x": edge + step * np.arange(3)}))
        expected = inside @ [-1.5, 2, -0.5] / step
        assert_allclose(only(fit.slopes({"x": edge}, {})), expected, atol=1e-6)


def test_case_20_a_0_1_column_has_two_levels(d):
    fit = quap("y ~ hit * x", d)
    for found in (fit.comparisons("hit", {"x": 2}), fit.slopes("hit", {"x": 2})):
        assert found.summary().loc[0, ["term", "contrast"]].tolist() == ["hit", "1 - 0"]
        assert_allclose(only(found), fit.draws()["hit"] + 2 * fit.draws()["hit:x"])
    commonest = d.assign(hit=d["hit"].mode()[0], x=2).head(1)
    assert_allclose(fit.predictions({"x": 2}).draws(), linear_predictor(fit, commonest))
    assert fit.predictions("hit").summary()["hit"].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("contrast", "names"),
    [
        ("x", ["+1"]),
        ({"x": -2.5}, ["-2.5"]),
        ({"x": [1, -2, 4]}, ["(-2) - 1", "4 - 1", "4 - (-2)"]),
        ({"x": [2013.731, 2016.512]}, ["2016.51 - 2013.73"]),
        ({"x": [1000.1, 1000.2]}, ["1000.2 - 1000.1"]),
        ("g", ["b - a", "c - a"]),
        ({"g": "c"}, ["c - a"]),
        ({"g": ["c", "b"]}, ["b - c"]),
        ({"g": "pairwise"}, ["b - a", "c - a", "c - b"]),
        ({"g": "sequential"}, ["b - a", "c - b"]),
        (["h", "z"], ["v - u", "+1"]),
    ],
)
def test_case_20_every_contrast_is_named(logistic, contrast, names):
    assert logistic.comparisons(contrast, average_by=True).summary()["contrast"].tolist() == names


@pytest.mark.parametrize(
    ("comparison", "by_hand"),
    [
        ("diff", lambda a, b: b - a),
        ("ratio", lambda a, b: b / a),
        ("lift", lambda a, b: b / a - 1),
        ("odds_ratio", lambda a, b: b / (1 - b) / (a / (1 - a))),
        (lambda reference, other: other - 2 * reference, lambda a, b: b - 2 * a),
    ],
)
def test_case_20_averages_are_compared_not_comparisons_averaged(d, logistic, comparison, by_hand):
    ends = [chance(logistic, d.assign(h=level)).mean(axis=1) for level in "uv"]
    found = logistic.comparisons("h", average_by=True, comparison=comparison)
    assert_allclose(only(found), by_hand(*ends))
    null = comparison in ("ratio", "odds_ratio")
    assert found.summary()["p_positive"].item() == (by_hand(*ends) > null).mean()


def test_case_20_a_grid_is_set_in_every_observed_row(d, logistic):
    found = logistic.predictions({"x": [7, 2], "g": ["c", "a"]}, others="observed")
    cells = [(7, "c"), (7, "a"), (2, "c"), (2, "a")]
    assert list(found.summary()[["x", "g"]].itertuples(index=False, name=None)) == cells
    by_hand = [chance(logistic, d.assign(x=x, g=g)).mean(axis=1) for x, g in cells]
    assert_allclose(found.draws().T, by_hand)


def test_case_21_prob_reaches_every_table(logistic):
    slopes = logistic.slopes("x", average_by="g")
    for found in (
        logistic.predictions("g"),
        logistic.comparisons("g"),
        slopes,
        slopes.contrast("g"),
        slopes.hypothesis("a - b"),
        logistic.bayes_r2(),
    ):
        table = found.summary(prob=0.5)
        assert table.attrs["prob"] == 0.5
        assert_allclose(table[["lower", "upper"]].T, found.draws().quantile([0.25, 0.75]))
        shortest = found.summary(prob=0.5, interval="hdi")
        inside = found.draws().ge(shortest["lower"].array) & found.draws().le(
            shortest["upper"].array
        )
        assert_allclose(inside.mean(), 0.5, atol=0.011)


@pytest.fixture(scope="module")
def small():
    rng = np.random.default_rng(3)
    columns = {"g": rng.choice(list("abc"), 40), "h": rng.choice(list("uv"), 40)}
    columns |= {"x": rng.integers(2, 6, 40), "w": rng.integers(1, 4, 40)}
    data = pd.DataFrame(columns | {"hit": rng.integers(0, 2, 40)}, index=[5] * 40)
    return data, quap("hit ~ x * g + h", data, 20, family="bernoulli", weights="w")


@settings(max_examples=60)
@given(
    grid=st.lists(st.sampled_from("xgh"), unique=True),
    by=st.lists(st.sampled_from("xgh"), unique=True),
    target=st.sampled_from(["mean", "link"]),
    block=st.integers(1, 50),
    chunk=st.integers(4, 30),
)
def test_any_average_equals_pandas_wherever_chunks_fall(small, grid, by, target, block, chunk):
    data, fit = small
    values = {name: {"x": [1, 3.5], "g": ["a", "b"], "h": ["u", "v"]}[name] for name in grid}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(targets, "_DESIGN_CELLS_AT_ONCE", 8 * block)
        patch.setattr(per_row, "_CELLS_AT_ONCE", 20 * chunk)
        found = fit.predictions(values, others="observed", average_by=by, target=target)
    for name in grid:
        data = data.drop(columns=name).merge(pd.DataFrame({name: values[name]}), how="cross")
    data = data.reset_index(drop=True).assign(everything=0)
    rows = pd.DataFrame((chance if target == "mean" else linear_predictor)(fit, data).T)
    keys = [data[name] for name in by or ["everything"]]
    sums = rows.mul(data["w"], axis=0).groupby(keys).sum()
    assert_allclose(found.draws().T, sums.div(data["w"].groupby(keys).sum(), axis=0), atol=1e-12)
    assert found.summary()[by].to_numpy().tolist() == sums.index.to_frame()[by].to_numpy().tolist()


@pytest.mark.parametrize(
    "right",
    [
        *(f"{function}(x / 11)" for function in ELEMENTWISE if SLOPES[function]),
        "x * z * g",
        "I(z / x) + I(-x) + I(2 ** x) + I(x ** (z / 9)) + I(1 - x ** -1)",
        "scale(log(x)) * center(x) + poly(x, 2, raw=True):z",
        "bs(sqrt(x), df=5):h + cc(x, df=3)",
        "z + offset(log(x))",
        "x + I((x > 5) * (x - 5)) + floor(x) + I(not x < 3 and z > 1)",
    ],
)
@pytest.mark.filterwarnings("ignore::pystan_models.DataWarning")
def test_the_chain_rule_equals_a_difference_of_predictions(d, right):
    d = d.assign(x=d["x"] * 0.9 + 0.5)
    fit = quap(f"hit ~ {right}", d, 20, family="bernoulli")
    ends = [fit.predictions(newdata=d.assign(x=d["x"] + h)).draws() for h in (-1e-6, 1e-6)]
    assert_allclose(fit.slopes("x").draws(), (ends[1] - ends[0]) / 2e-6, rtol=1e-5, atol=1e-7)


def test_a_step_is_no_spike_for_the_rows_that_sit_on_it(d):
    fit = quap("y ~ w + I(w > 2)", d)
    assert_allclose(only(fit.slopes("w", average_by=True)), fit.draws()["w"])
    with pytest.raises(psm.ArgumentError, match="only in steps"):
        quap("y ~ I(w > 2)", d).slopes("w")


@pytest.mark.parametrize("eps", [None, 1e-4])
def test_a_transform_comes_before_slopes_and_averages(d, eps):
    d = d.assign(y=np.exp(d["z"] / 3 + d["o"]))
    fit = quap("log(y) ~ z", d)
    median, b = np.exp(linear_predictor(fit, d)), fit.draws()["z"].to_numpy()
    shared = {"average_by": True, "transform": np.exp}
    assert_allclose(only(fit.predictions(**shared)), median.mean(axis=1))
    assert_allclose(only(fit.comparisons("z", comparison="ratio", **shared)), np.exp(b))
    for slope, expected in (
        ("dydx", b * median.mean(axis=1)),
        ("eydx", b),
        ("eyex", b * d["z"].mean()),
        ("dyex", b * (median * d["z"].to_numpy()).mean(axis=1)),
    ):
        assert_allclose(only(fit.slopes("z", slope=slope, eps=eps, **shared)), expected, rtol=1e-7)


def test_weighted_rows_give_the_effects_of_repeated_rows(d):
    weighted = quap("hit ~ x * g + z", d, family="bernoulli", weights="w")
    rows = d.loc[d.index.repeat(d["w"])]
    repeated = fit_with(psm.Model("hit ~ x * g + z", rows, family="bernoulli"), weighted.draws())
    for ask in (
        lambda fit: fit.predictions(["g", "x"]),
        lambda fit: fit.predictions({"x": 1}),
        lambda fit: fit.comparisons({"x": "sd", "z": "iqr"}, average_by="g"),
        lambda fit: fit.slopes("x", newdata=fit.model.data, average_by=True),
        lambda fit: fit.bayes_r2(),
        lambda fit: fit.bayes_r2("observed"),
    ):
        assert_allclose(ask(weighted).draws(), ask(repeated).draws())


def test_each_occurrence_of_a_row_has_its_own_noise(d):
    fit = quap("y ~ x", d, 2000, weights="w")
    sigma, count = fit.draws()["sigma"].to_numpy(), d["w"].sum()
    for options, n in (({"average_by": True}, count), ({"conditional": {}}, 1)):
        new = only(fit.predictions(target="predictive", **options))
        noise = (new - only(fit.predictions(**options))) / sigma * np.sqrt(n)
        assert noise.std() == pytest.approx(1, abs=LIMIT / np.sqrt(2 * 2000))
        assert (new == only(fit.predictions(target="predictive", **options))).all()
        assert (new != only(fit.predictions(target="predictive", seed=9, **options))).all()


def test_other_parameters_and_offsets(d):
    fit = quap("y ~ x + offset(o)", d)
    assert_allclose(only(fit.predictions({"x": 1}, target="sigma")), fit.draws()["sigma"])
    assert not only(fit.slopes("x", {}, target="sigma")).any()
    assert_allclose(only(fit.comparisons({"o": [0, 2]}, {})), 2)
    assert_allclose(fit.predictions().draws(), linear_predictor(fit, d) + d["o"].to_numpy())


@pytest.mark.parametrize(
    ("formula", "options", "names"),
    [
        ("y ~ g", {"reference": {"g": "b"}}, ["a - b", "c - b"]),
        ("y ~ C(g, Treatment('c'))", {}, ["a - c", "b - c"]),
        ("y ~ C(g, levels=['c', 'b', 'a'])", {}, ["b - c", "a - c"]),
        ("y ~ C(g, Sum)", {}, ["b - a", "c - a"]),
        ("y ~ 0 + index(g)", {}, ["b - a", "c - a"]),
        ("y ~ I(g == 'b')", {}, ["b - a", "c - a"]),
    ],
)
def test_levels_are_compared_with_the_models_reference(d, formula, options, names):
    fit = quap(formula, d, **options)
    found, means = fit.slopes("g", average_by=True), fit.predictions("g")
    assert found.summary()["contrast"].tolist() == names
    assert_allclose(found.draws(), means.hypothesis(names).draws(), atol=1e-12)


def test_numbers_under_c_and_booleans_are_levels(d):
    fit = quap("y ~ C(w) + flag", d.assign(w=d["w"] / 4, flag=d["x"] > 5))
    chosen = fit.slopes({"w": [0.25, 1], "flag": None}, average_by=True)
    assert chosen.summary()["contrast"].tolist() == ["1 - 0.25", "True - False"]
    assert_allclose(chosen.draws(), fit.draws()[["w[T.1.0]", "flag[T.True]"]])
    with pytest.raises(psm.DataError, match="no level 0.6"):
        fit.predictions({"w": 0.6})


@pytest.mark.filterwarnings("error")
def test_grids_of_many_predictors():
    data = pd.DataFrame(np.random.default_rng(1).normal(size=(400, 121))).add_prefix("x")
    fit = quap("x120 ~ " + " + ".join(data.columns[:120]), data)
    means = data.iloc[:, :120].mean()
    expected = linear_predictor(fit, means.to_frame().T)
    for conditional, others in (({}, "typical"), (means.to_dict(), "observed")):
        assert_allclose(fit.predictions(conditional, others=others).draws(), expected)


def test_default_grids(d):
    table = quap("y ~ x + z + g + w", d).predictions(["x", "z", "g"]).summary()
    assert list(table) == ["x", "z", "g", "estimate", "sd", "lower", "upper", "p_positive"]
    assert_allclose(table["x"].unique(), np.linspace(d["x"].min(), d["x"].max(), 50))
    assert_allclose(table["z"].unique(), np.sort(d["z"])[[11, 59, 107]])
    mostly_zero = quap("y ~ x + z", d.assign(z=np.where(d.index < 112, 0, d.index - 110)))
    assert mostly_zero.predictions(["x", "z"]).summary()["z"].unique().tolist() == [0, 5, 9]


def test_several_focal_values_and_variables(d, logistic):
    found = logistic.slopes({"x": [1, 3]}, average_by=["h", "x"])
    table = found.summary()
    assert table[["x", "h"]].to_numpy().tolist() == [[1, "u"], [1, "v"], [3, "u"], [3, "v"]]
    at_three = logistic.slopes("x", newdata=d.assign(x=3), average_by="h")
    assert_allclose(found.draws().iloc[:, 2:], at_three.draws())
    mixed = logistic.slopes({"x": [1, 3], "z": None, "h": None}, average_by=True).summary()
    assert mixed["contrast"].tolist() == ["dydx at 1", "dydx at 3", "dydx", "v - u"]


def test_new_rows_need_only_what_is_not_set(d, logistic, tmp_path):
    few = d.iloc[[8, 3]]
    few.drop(columns=["g", "x"]).to_csv(tmp_path / "new.csv", index=False)
    by_hand = chance(logistic, few.assign(x=2, g="b")) - chance(logistic, few.assign(x=2, g="a"))
    for new in (few, pl.from_pandas(few), tmp_path / "new.csv"):
        found = logistic.comparisons({"g": "b"}, {"x": 2}, newdata=new, others="observed")
        assert_allclose(only(found), by_hand.mean(axis=1))
    assert logistic.predictions(newdata=few).summary().index.tolist() == [8, 3]


def test_contrasts_chain_to_a_three_way_interaction(d):
    fit = quap("y ~ x * g * h", d)
    found = fit.slopes("x", average_by=["g", "h"]).contrast("g").contrast("h")
    table, b = found.summary(), fit.draws()
    assert table["g"].tolist() == ["b - a", "c - a", "c - b"]
    assert set(table["h"]) == {"v - u"}
    second, third = b["x:g[T.b]:h[T.v]"], b["x:g[T.c]:h[T.v]"]
    assert_allclose(found.draws().T, [second, third, third - second], atol=1e-12)


def test_ratios_are_contrasted_by_dividing(d):
    fit = quap("hit ~ h * k", d, family="bernoulli")
    found = fit.comparisons("h", {"k": ["p", "r"]}, comparison="odds_ratio").contrast("k")
    b = fit.draws()["h[T.v]:k[T.r]"]
    assert_allclose(only(found), np.exp(b))
    assert found.summary().loc[0, ["k", "p_positive"]].tolist() == ["r / p", (b > 0).mean()]


def test_a_contrast_keeps_level_order_when_a_subgroup_is_empty(d):
    fit = quap("y ~ x * g + h", d[(d["g"] != "a") | (d["h"] != "u")])
    table = fit.slopes("x", average_by=["h", "g"]).contrast("g").summary()
    assert (table["h"].astype(str) + ": " + table["g"]).tolist() == [
        "v: b - a", "v: c - a", "u: c - b", "v: c - b",
    ]  # fmt: skip


def test_predictors_named_like_our_columns(d):
    fit = quap("y ~ sd * term", d.rename(columns={"x": "sd", "g": "term"}))
    found = fit.slopes({"sd": 2}, "term")
    assert list(found.summary())[:6] == ["term_", "contrast", "term", "sd_", "estimate", "sd"]
    assert found.contrast("term").summary()["term"].tolist() == ["b - a", "c - a", "c - b"]


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_wide_priors_do_not_break_odds_or_elasticities(d, link):
    priors = {"Intercept": "normal(12, 1)" if link == "probit" else "normal(50, 1)"}
    model = psm.Model("hit ~ z", d, family="bernoulli", link=link, priors=priors)
    fit = model.sample(prior_only=True, seed=1)
    eta = linear_predictor(fit, pd.DataFrame({"z": [0, 1]}))
    log_cdf = special.log_expit if link == "logit" else special.log_ndtr
    found = only(fit.comparisons({"z": [0, 1]}, {}, comparison="odds_ratio"))
    assert_allclose(np.log(found), (log_cdf(eta) - log_cdf(-eta)) @ [-1, 1], atol=1e-9)
    ends = log_cdf(linear_predictor(fit, pd.DataFrame({"z": [-500 - 1e-4, -500 + 1e-4]})))
    found = only(fit.slopes({"z": -500}, {}, slope="eydx"))
    assert_allclose(found, ends @ [-1, 1] / 2e-4, rtol=1e-5, atol=1e-9)


def test_a_contrast_that_the_model_fixes_is_exact(d):
    additive = quap("y ~ x + g", d).comparisons("x", average_by="g").contrast("g")
    assert not additive.draws().any(axis=None)
    assert "0.000" not in repr(additive)
    fit = quap("hit ~ x + g", d, family="bernoulli")
    ratios = fit.comparisons("x", "g", comparison="odds_ratio").contrast("g")
    assert (ratios.draws() == 1).all(axis=None)
    assert fit.comparisons("x", "g").contrast("g").draws().all(axis=None)
    assert "e+00" not in repr(quap("y ~ x + offset(z)", d).comparisons("z", average_by=True))


def test_results_name_the_event_and_the_scale(d):
    fit = quap("hit ~ x", d, family="bernoulli", success=0, weights="w")
    for target, title in (
        ("mean", "P(hit = 0)"),
        ("link", "logit P(hit = 0)"),
        ("predictive", "hit = 0"),
    ):
        text = repr(fit.predictions(average_by=True, target=target))
        assert text.splitlines()[0] == title
        assert "120 weighted rows" in text
    assert repr(quap("log(x) ~ z", d).predictions({}, transform=np.exp)).startswith("median x\n")


def test_dividing_by_a_negative_prediction_warns(d):
    fit = quap("y ~ x * g", d)
    for ask in (
        lambda at: fit.comparisons("x", at, comparison="lift"),
        lambda at: fit.slopes("x", at, slope="eydx"),
    ):
        ask({"g": "a"})
        with pytest.warns(psm.DataWarning, match="negative in some draws"):
            ask({"g": "b"})


def test_dropna_reaches_newdata(d):
    gappy = d.assign(x=d["x"].mask(d.index < 2))
    with pytest.raises(psm.DataError, match="edit the data"):
        quap("y ~ x", d).predictions(newdata=gappy)
    with pytest.warns(psm.DataWarning):
        fit = quap("y ~ x", gappy, dropna=True)
    with pytest.warns(psm.DataWarning, match="2 rows of newdata"):
        found = fit.predictions(newdata=gappy, average_by="g")
    assert_allclose(found.draws(), fit.predictions(newdata=d[2:], average_by="g").draws())


def test_large_results_are_never_held():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"x": rng.normal(size=6000), "hit": rng.integers(0, 2, 6000)})
    fit = quap("hit ~ x", data, 4000, family="bernoulli")
    tracemalloc.start()
    average, rows = fit.slopes("x", average_by=True), fit.comparisons("x", target="predictive")
    first = rows.summary()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6000 * 4000 * 8 / 10
    assert len(average) == 1
    pd.testing.assert_frame_equal(first, pickle.loads(pickle.dumps(rows)).summary())


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda f: f.slopes("xx"), "Did you mean 'x'"),
        (lambda f: f.slopes([]), "at least one"),
        (lambda f: f.slopes("g", slope="eyex"), "no elasticity"),
        (lambda f: f.slopes("x", slope="dxdy"), "'dyex'"),
        (lambda f: f.slopes("x", eps=0), "above zero"),
        (lambda f: f.slopes("x", target="predictive"), "Noise has no slope"),
        (lambda f: f.slopes({"x": 1}, "x"), "Take it out of conditional"),
        (lambda f: f.predictions("hit"), "not a predictor"),
        (lambda f: f.predictions({"g": "d"}), "no level 'd'"),
        (lambda f: f.predictions({"x": "high"}), "finite numbers"),
        (lambda f: f.predictions({"x": [1, np.nan]}), "finite numbers"),
        (lambda f: f.predictions({"x": []}), "a flat list"),
        (lambda f: f.predictions({"x": range(10**12)}), "at most"),
        (lambda f: f.predictions({"x": range(2000), "z": range(2000)}), "4,000,000 cells"),
        (lambda f: f.predictions(f.model.data), "newdata="),
        (lambda f: f.predictions(newdata=f.model.data.assign(x=np.nan)), "No row is complete"),
        (lambda f: f.predictions(newdata=f.model.data.drop(columns="z")), "no column 'z'"),
        (lambda f: f.predictions(average_by="k"), "pass your data as newdata="),
        (lambda f: f.predictions("x", average_by="g"), "others='observed'"),
        (lambda f: f.predictions(average_weights="z"), "needs an average"),
        (lambda f: f.predictions(average_by=True, average_weights="z"), "negative"),
        (lambda f: f.predictions(average_by=True, average_weights=[1, 2]), "each of 120 rows"),
        (lambda f: f.predictions(average_by="g", average_weights=[1, 1, 0] * 40), "zero for.*'c'"),
        (lambda f: f.predictions(target="sigma"), "'predictive'"),
        (lambda f: f.predictions(others="mean"), "'typical' or 'observed'"),
        (lambda f: f.predictions(transform="exp"), "must be a function"),
        (lambda f: f.predictions(transform=lambda v: v / v.max()), "whatever the others are"),
        (lambda f: f.comparisons("x", comparison=lambda a, b: b.mean() - a), "whatever the others"),
        (lambda f: f.predictions(transform=np.mean), "one number for each"),
        (lambda f: f.predictions(target="link", transform=np.log), "undefined in some draws"),
        (lambda f: f.comparisons({"x": [1, 1]}), "two different values"),
        (lambda f: f.comparisons({"g": "a"}), "two different values"),
        (lambda f: f.comparisons({"x": "pairwise"}), "'minmax'"),
        (lambda f: f.comparisons({"x": range(1000)}), "499,500 pairs"),
        (lambda f: f.comparisons("x", target="link", comparison="odds_ratio"), "between 0 and 1"),
        (lambda f: f.slopes("x").contrast("g"), "average_by='g'"),
        (lambda f: f.slopes("x", "g").contrast("h"), "no column 'h'"),
        (lambda f: f.slopes("x", {"g": "a"}).contrast("g"), "nothing to contrast"),
        (lambda f: f.slopes("x", "g").hypothesis("a - e"), "no estimate 'e'"),
    ],
)
def test_mistakes(logistic, ask, message):
    with pytest.raises(psm.Error, match=message):
        ask(logistic)
