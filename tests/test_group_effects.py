"""Effects in multilevel models, held draw by draw against arithmetic on the reported draws."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats
from support import LIMIT, assert_drawn_from, assert_moments

import pystan_models as psm


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(2)
    g, k, x = rng.integers(8, size=400), rng.integers(6, size=400), rng.normal(2, 1, 400)
    eta = rng.normal(-1, 1.5, 8)[g] + rng.normal(0.5, 0.5, 8)[g] * x + rng.normal(0, 0.7, 6)[k]
    columns = {
        "x": x,
        "g": np.array(list("abcdefgh"))[g],
        "k": 100 + k,
        "h": rng.choice(["u", "v"], 400),
    }
    outcomes = {"y": rng.normal(eta), "hit": rng.random(400) < special.expit(eta)}
    return pd.DataFrame(columns | outcomes | {"count": rng.poisson(np.exp(eta / 3))})


@pytest.fixture(scope="module")
def crossed(data):
    return psm.Model("hit ~ scale(x) + (x | g) + (1 | k)", data, family="bernoulli").sample(seed=1)


@pytest.fixture(scope="module")
def normal(data):
    return psm.Model("y ~ x + (x | g)", data).sample(seed=1)


def typical(fit, rows):
    matrix = fit.model.design_matrix(rows)
    return fit.draws()[matrix.columns].to_numpy() @ matrix.to_numpy().T


def effect(fit, name, labels):
    return fit.draws()[[f"{name}[{label}]" for label in labels]].to_numpy()


def of_g(fit, rows):
    return effect(fit, "Intercept|g", rows.g) + effect(fit, "x|g", rows.g) * rows.x.to_numpy()


def sd_of_g(fit, x):
    names = ["sd(Intercept|g)", "sd(x|g)", "cor(Intercept,x|g)"]
    a, b, r = fit.draws()[names].to_numpy().T
    return np.sqrt(a**2 + 2 * r * a * b * x + (b * x) ** 2)


@pytest.mark.filterwarnings("ignore:The penalty is above")
def test_rows_have_their_own_groups_effects(crossed, data):
    p = special.expit(
        typical(crossed, data) + of_g(crossed, data) + effect(crossed, "Intercept|k", data.k)
    )
    np.testing.assert_allclose(crossed.predictions().draws(), p)
    by_k = pd.DataFrame(p.T).groupby(data.k).mean().T
    np.testing.assert_allclose(crossed.predictions(average_by="k").draws(), by_k)
    slope = crossed.draws()[["scale(x)"]].to_numpy() / data.x.std() + effect(crossed, "x|g", data.g)
    found = crossed.slopes("x", average_by=True).draws().squeeze()
    np.testing.assert_allclose(found, (slope * p * (1 - p)).mean(axis=1))
    log_lik = crossed.to_arviz(predictive=False).log_likelihood["hit"].to_numpy().reshape(p.shape)
    np.testing.assert_allclose(log_lik, stats.bernoulli.logpmf(data.hit, p), atol=1e-10)
    lppd = special.logsumexp(log_lik, axis=0, b=1 / 4000)
    np.testing.assert_allclose(crossed.waic().pointwise.elpd, lppd - log_lik.var(axis=0, ddof=1))


def test_case_1_new_rows_predict_as_they_do_in_the_data(crossed, data):
    everyone = crossed.predictions().draws().to_numpy()
    some = data[data.g.isin(["c", "f"])]
    reordered = some.assign(g=pd.Categorical(some.g, ["zz", "f", "c"]))
    for rows in (data.iloc[[7]], reordered, some.astype({"k": float}), some.astype({"k": str})):
        np.testing.assert_allclose(
            crossed.predictions(newdata=rows).draws(), everyone[:, rows.index]
        )


def test_case_23_a_grid_that_names_no_group_is_the_typical_one(crossed):
    rows = pd.DataFrame({"x": [0.0, 3.0]})
    for result in (crossed.predictions({"x": [0, 3]}), crossed.predictions(newdata=rows)):
        np.testing.assert_allclose(result.draws(), special.expit(typical(crossed, rows)))
        assert "a typical k, whose effects are zero; a typical g" in str(result)
    assert "a typical g" in crossed.predictions("x").plot().legends[
        0
    ].get_title().get_text().replace("\n", " ")
    named = crossed.predictions({"x": [0, 3], "g": "b"}, target="link")
    np.testing.assert_allclose(
        named.draws(), typical(crossed, rows) + of_g(crossed, rows.assign(g="b"))
    )
    assert "a typical k, whose effects are zero; each g's own" in str(named)


def test_case_23_unseen_groups(crossed):
    rows = pd.DataFrame({"x": 3.0, "g": ["n1", "n1", "n2", "a"]})
    with pytest.raises(psm.DataError, match="'g' has 'n1', 'n2'.*'a', 'b'.*group_effects='new'"):
        crossed.predictions(newdata=rows)
    options = {"target": "link", "group_effects": {"g": "new"}}
    found = crossed.predictions(newdata=rows, **options).draws().to_numpy() - typical(crossed, rows)
    assert np.array_equal(found[:, 0], found[:, 1])
    assert abs(stats.spearmanr(found[:, 0], found[:, 2])[0]) < LIMIT / np.sqrt(4000)
    assert_drawn_from(stats.norm(0, sd_of_g(crossed, 3)[:, None]), found[:, 1:3])
    np.testing.assert_allclose(found[:, 3:], of_g(crossed, rows.tail(1)))

    # A label is one group in every call, and on both sides of a comparison.
    alone = crossed.predictions({"x": [3, 4], "g": "n2"}, **options).draws().to_numpy()
    np.testing.assert_allclose(alone[:, 0], found[:, 2] + typical(crossed, rows)[:, 2])
    for verb in (crossed.comparisons, crossed.slopes):
        rise = verb("x", newdata=rows.iloc[[2]], **options).draws().squeeze()
        np.testing.assert_allclose(rise, alone[:, 1] - alone[:, 0], atol=1e-12)


def test_a_new_group_and_a_new_outcome(normal):
    mean, sigma = typical(normal, pd.DataFrame({"x": [4.0]}))[:, 0], normal.draws().sigma
    for way in ("new", "marginal"):
        found = normal.predictions({"x": 4}, target="predictive", group_effects=way).draws()
        assert_drawn_from(stats.norm(mean, np.hypot(sd_of_g(normal, 4), sigma)), found.squeeze())


def test_case_23_the_average_over_groups_is_the_integral(crossed):
    def by_quadrature(x):
        mean = typical(crossed, pd.DataFrame({"x": [x]}))[:, 0]
        sd = np.hypot(sd_of_g(crossed, x), crossed.draws()["sd(Intercept|k)"].to_numpy())
        return integrate.quad_vec(
            lambda t: special.expit(mean + sd * t) * stats.norm.pdf(t), -9, 9
        )[0]

    for x in (0.0, 2.0, 15.0):
        found = crossed.predictions({"x": x}, group_effects="marginal").draws().squeeze()
        np.testing.assert_allclose(found, by_quadrature(x), atol=1e-6)
    slope = crossed.slopes({"x": 3}, {}, group_effects="marginal").draws().squeeze()
    np.testing.assert_allclose(
        slope, (by_quadrature(3.001) - by_quadrature(2.999)) / 0.002, atol=1e-6
    )
    odds = [p / (1 - p) for p in map(by_quadrature, (1.0, 2.0))]
    ratio = crossed.comparisons(
        {"x": [1, 2]}, {}, comparison="odds_ratio", group_effects="marginal"
    )
    np.testing.assert_allclose(ratio.draws().squeeze(), odds[1] / odds[0], rtol=1e-5)


def test_the_average_over_groups_on_a_log_scale(normal, data):
    poisson = psm.Model("count ~ x + (x | g)", data, family="poisson").sample(seed=1)
    for fit, options in ((poisson, {}), (normal, {"transform": np.exp})):
        exact = np.exp(typical(fit, pd.DataFrame({"x": [1.0]}))[:, 0] + sd_of_g(fit, 1) ** 2 / 2)
        found = fit.predictions({"x": 1}, group_effects="marginal", **options)
        np.testing.assert_allclose(found.draws().squeeze(), exact, rtol=1e-6)


def test_linear_averages_and_comparisons_of_groups(normal, data):
    eta = typical(normal, data) + of_g(normal, data)
    by_g = pd.DataFrame(eta.T).groupby(data.g).mean().T
    np.testing.assert_allclose(normal.predictions(average_by="g").draws(), by_g)
    gap = of_g(normal, data.assign(g="c")) - of_g(normal, data.assign(g="a"))
    found = normal.comparisons({"g": ["a", "c"]}, average_by=True).draws().squeeze()
    np.testing.assert_allclose(found, gap.mean(axis=1))
    none = normal.slopes("x", average_by=True, group_effects="typical").draws().squeeze()
    np.testing.assert_allclose(none, normal.draws().x)


@pytest.mark.parametrize(
    ("way", "message"),
    [
        ("observed", "rows that name their 'g'"),
        ("mean", "'marginal'"),
        ({"gg": "new"}, "no grouping"),
    ],
)
def test_unusable_group_effects(normal, way, message):
    with pytest.raises(psm.ArgumentError, match=message):
        normal.predictions("x", group_effects=way)


def test_each_levels_total_coefficients(normal):
    totals, labels = normal.group_effects("g"), list("abcdefgh")
    own = np.hstack([effect(normal, "Intercept|g", labels), effect(normal, "x|g", labels)])
    shared = normal.draws()[["Intercept", "x"]].to_numpy().repeat(8, axis=1)
    np.testing.assert_allclose(totals.draws(), own + shared)
    np.testing.assert_allclose(normal.group_effects(total=False).draws(), own)
    assert totals.summary()[["term", "g"]].iloc[9].tolist() == ["x", "b"]
    panels = totals.plot().axes
    assert [ax.get_title() for ax in panels] == ["Intercept", "x"]
    assert [text.get_text() for text in panels[0].get_yticklabels()] == labels


def test_totals_take_in_parents_and_any_coding(data):
    fit = psm.Model("y ~ h + (0 + h | g) + (1 | g:k)", data).sample(seed=1)
    means = fit.predictions(["h", "g"]).draws()
    np.testing.assert_allclose(fit.group_effects("g").draws(), means)
    nested = psm.Model("y ~ (1 | g/k)", data).sample(seed=1)
    cells = nested.predictions(average_by=["g", "k"]).draws()
    np.testing.assert_allclose(nested.group_effects("g:k").draws(), cells)
    with pytest.raises(psm.ArgumentError, match="'g', 'g:k'"):
        nested.group_effects()


def test_tables_and_arviz(crossed):
    draws, posterior = crossed.draws(), crossed.idata.posterior
    assert list(crossed.summary().index) == list(crossed.model.priors)
    assert list(crossed.summary(groups=True).index) == list(draws)
    assert len(draws.columns) == len(crossed.summary()) + 6 + 16
    for name, values in {
        "x|g[c]": posterior["u_g"].sel(g_coef="x", g="c"),
        "Intercept|k[103]": posterior["u_k"].sel(k="103"),
        "sd(x|g)": posterior["sd_g"].sel(g_coef="x"),
        "cor(Intercept,x|g)": posterior["cor_g"].sel(g_pair="Intercept,x"),
    }.items():
        assert np.array_equal(values.to_numpy().ravel(), draws[name])
    found = crossed.hypothesis("`x|g[a]` - `x|g[b]`").draws().squeeze()
    np.testing.assert_allclose(found, draws["x|g[a]"] - draws["x|g[b]"])
    assert len(crossed.plot_forest("x|g").axes[0].get_yticks()) == 8
    assert list(crossed.prior_sensitivity().index) == list(crossed.model.priors)


def test_default_priors_describe_the_groups_at_the_mean(data):
    model = psm.Model("y ~ x + (x | g)", data.assign(x=data.x + 50))
    prior, scale = model.sample(seed=1, prior_only=True), data.y.std(ddof=0)
    assert_moments(sd_of_g(prior, 50 + data.x.mean()).reshape(4, -1), scale, scale)


def test_totals_take_in_a_slope_on_another_scale(data):
    fit = psm.Model("y ~ scale(x) + (center(x) || g)", data.assign(x=data.x + 1e6)).sample(seed=1)
    at_mean = fit.predictions({"x": data.x.mean() + 1e6, "g": None}).draws()
    slopes = fit.slopes("x", average_by="g").draws()
    np.testing.assert_allclose(fit.group_effects().draws(), np.hstack([at_mean, slopes]), atol=1e-7)


@pytest.mark.parametrize("terms", ["(1 | g/cell)", "(1 | g) + (1 | cell)"])
def test_a_named_group_brings_its_parent_and_its_own_predictors(data, terms):
    rows = data.assign(cell=data.g + data.k.astype(str), size=data.k % 3, arm=data.g > "c")
    fit = psm.Model(f"y ~ x + size + arm + {terms}", rows).sample(seed=1)
    expected = fit.predictions({"x": 2}, others="observed", average_by="cell").draws()
    grid = fit.predictions({"x": 2, "cell": None})
    np.testing.assert_allclose(grid.draws(), expected)
    assert "size = each group's own" in str(grid)
    orphans = rows.drop(columns="g")
    np.testing.assert_allclose(fit.predictions(newdata=orphans).draws(), fit.predictions().draws())
    one = rows.assign(cell="b101", g="b")
    found = fit.predictions({"cell": "b101"}, others="observed").draws()
    np.testing.assert_allclose(found, fit.predictions(newdata=one, average_by=True).draws())

    both = {"x": 2, "cell": ["a100", "zz"]}
    with pytest.raises(psm.DataError, match="cell' has '.*zz'"):
        fit.predictions(both)
    known, new = fit.predictions(both, group_effects="new").draws().to_numpy().T
    np.testing.assert_allclose(known, expected["a100"])
    sd = np.sqrt(fit.draws().filter(like="sd(").pow(2).sum(axis=1))
    assert_drawn_from(stats.norm(fit.predictions({"x": 2}).draws().squeeze(), sd), new)


def test_a_label_that_names_no_one_group_is_refused(data):
    fit = psm.Model("y ~ (1 | g/k)", data).sample(seed=1)
    for way in (None, "new"):
        with pytest.raises(psm.ArgumentError, match="'k' does not say which 'g:k'.*Give 'g' too"):
            fit.predictions("k", group_effects=way)


def test_what_is_said_of_groups(normal, data):
    assert "since none is new" in str(normal.slopes("x", average_by=True, group_effects="new"))
    assert "a new g" in str(normal.slopes("x", {}, group_effects="new"))
    assert re.search(r"cor\(Intercept,x\|g\) ~ lkj\(1\) +default, centred", str(normal.model))
    with pytest.raises(psm.FormulaError, match=r"sd\(x\|g\) in `backticks`"):
        normal.hypothesis("sd(x|g) > 1")
    many = psm.Model("y ~ x + (1 | pair)", data.assign(pair=data.index // 2)).sample(seed=1)
    (ax,) = many.group_effects().plot().axes
    rank, mean = ax.lines[0].get_data()
    assert ax.get_xlabel() == "pair, by rank"
    assert len(rank) == 200
    assert (np.diff(mean) > 0).all()
