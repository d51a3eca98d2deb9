"""What the figures hold, read back from their artists, and the tables shown in a notebook."""

import io
import subprocess
import sys

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import LineCollection, PathCollection, PolyCollection
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats
from support import LIMIT

import pystan_models as psm

HOSTILE = ["$\\bad{x$", "<script>", "_=1+1"]


@pytest.fixture
def fit(d):
    return psm.Model("y ~ x * g + z + w", d).quap(draws=400, seed=1)


def collections(ax, kind):
    return [c for c in ax.collections if isinstance(c, kind)]


def points(ax):
    return np.vstack(
        [c.get_offsets() for c in collections(ax, PathCollection)] or [np.empty((0, 2))]
    )


def curves(ax):
    return [line for line in ax.lines if len(line.get_xdata()) > 2]


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def drawn_text(figure):
    """As it is rendered, which SVG can keep as text."""
    picture = io.StringIO()
    with mpl.rc_context({"svg.fonttype": "none"}):
        figure.savefig(picture, format="svg")
    return picture.getvalue()


def every_plot(fit, x, by, ax=None):
    """With `ax`, a function that gives so many axes."""
    ax = ax or (lambda count: None)
    yield fit.predictions([x, by]).plot(ax=ax(1))
    yield fit.predictions(by).plot(ax=ax(1))
    yield fit.slopes(x, average_by=by).contrast(by).plot(ax=ax(1))
    yield fit.comparisons(by).plot(ax=ax(1))
    yield fit.plot_interaction(x, by, lines=5, ax=ax(3))
    yield fit.plot_interaction(by, x, panels=2, ax=ax(2))
    yield fit.plot_interaction(by, x, show="slopes", ax=ax(1))
    yield fit.plot_forest(ax=ax(1))
    yield fit.plot_trace(by if by == "g" else f"`{by}`", ax=ax(2))
    yield fit.plot_prior_posterior("Intercept", ax=ax(1))
    yield fit.plot_predictive(draws=5, ax=ax(1))
    if not fit.run.prior_only:
        yield fit.loo().plot(ax=ax(1))
        yield fit.loo().plot("elpd", ax=ax(1))
        yield psm.plot_compare(psm.compare({x: fit, by: fit}), ax=ax(1))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["posterior", "prior", "quap"])
@pytest.mark.parametrize("formula", ["z ~ x + g", "hit ~ x + g"])
def test_every_plot_takes_any_fit_and_the_users_axes(d, kind, formula):
    from matplotlib import pyplot

    family = "bernoulli" if "hit" in formula else "gaussian"
    model = psm.Model(formula, d, family=family, weights="w")
    fit = model.quap(seed=1) if kind == "quap" else model.sample(seed=1, prior_only=kind == "prior")
    made, before = [], dict.copy(mpl.rcParams)

    def axes(count):
        made.append(Figure())
        return made[-1].subplots(1, count)

    for figure in every_plot(fit, "x", "g", axes):
        assert figure is made[-1]
        assert all(ax.has_data() for ax in figure.axes)
    assert dict.copy(mpl.rcParams) == before
    assert not pyplot.get_fignums()


def test_users_text_stays_text_and_simulated_data_say_so(d):
    x, by, y = "$\\x$", "$\\g$", "$\\y$"
    data = pd.DataFrame(
        {x: d["x"], by: d["g"].map(dict(zip("abc", HOSTILE, strict=True))), y: d["z"]}
    )
    data.index = [f"$\\r{n}$" for n in range(120)]
    data.attrs["simulated"] = True
    fit = psm.Model(f"`{y}` ~ `{x}` + `{by}`", data).quap(seed=1)
    texts = [drawn_text(figure) for figure in every_plot(fit, x, by)]
    assert all("simulated data" in text and "\\$" not in text for text in texts)
    for word in (x, y, f"{by} = $\\bad{{x$", "&lt;script&gt;", "_=1+1"):
        assert word in texts[0]
    for shown in (fit.model, fit, fit.predictions(by), fit.loo()):
        html = shown._repr_html_()
        assert "<script>" not in html
        assert all(word in html for word in (y, "simulated data", "mathjax_ignore"))
    assert "&lt;script&gt;" in fit.predictions(by)._repr_html_()


@pytest.mark.parametrize("interval", ["eti", "hdi"])
def test_case_21_prob_reaches_every_band_and_label(fit, interval):
    kind = "highest-density interval" if interval == "hdi" else "interval"
    options, found = (
        {"prob": [0.5, 0.975], "interval": interval},
        fit.predictions({"x": None, "g": "b"}),
    )
    for figure in (found.plot(**options), fit.plot_interaction("x", {"g": "b"}, **options)):
        assert legend(figure)[:2] == [f"97.5% {kind}", f"50% {kind}"]
        for band, prob in zip(
            collections(figure.axes[0], PolyCollection), (0.975, 0.5), strict=True
        ):
            table = found.summary(prob, interval)
            assert_allclose(
                np.unique(band.get_paths()[0].vertices[:, 1]),
                np.sort(table[["lower", "upper"]], None),
            )
        assert "89" not in " ".join(legend(figure))
    forest = fit.plot_forest(prob=0.5, interval=interval)
    (bars,) = collections(forest.axes[0], LineCollection)
    assert_allclose(
        np.array(bars.get_segments())[..., 0], fit.summary(0.5, interval)[["lower", "upper"]]
    )
    assert [tick.get_text() for tick in forest.axes[0].get_yticklabels()] == list(fit.draws())
    assert legend(forest) == [f"50% {kind}"]


@pytest.mark.parametrize("prob", [0.5, 0.9])
def test_case_21_calibration_pools_equal_predictions_and_takes_prob(prob):
    counts = pd.DataFrame({"g": list("aabb"), "hit": [0, 1, 0, 1], "n": [3000, 1000, 1000, 3000]})
    fit = psm.Model("hit ~ g", counts, family="bernoulli", weights="n").quap(seed=1)
    figure = fit.plot_predictive(prob=prob)
    x, y = figure.axes[0].lines[-1].get_data()
    assert_allclose([x, y], [fit.predictions("g").summary()["estimate"], [0.25, 0.75]])
    # A new share varies by the binomial's variance, and as much again for the parameter's.
    sd, z = np.sqrt(2 * 0.25 * 0.75 / 4000), stats.norm.ppf((1 + prob) / 2)
    error = np.sqrt(prob * (1 - prob) / 400) / stats.norm.pdf(z)
    widths = np.ptp(np.array(figure.axes[0].collections[0].get_segments())[..., 1], axis=1)
    assert_allclose(widths / sd, 2 * z, atol=LIMIT * error)
    assert legend(figure)[1].startswith(f"{prob:.0%} interval")


def test_a_pooled_fit_has_a_row_of_the_same_line(d, fit):
    fits = {"pooled": psm.Model("y ~ x", d).quap(seed=1), "by group": fit}
    figure = psm.plot_interaction(fits, "x", "g")
    line = fits["pooled"].predictions("x").summary()[["x", "estimate"]]
    for ax, level in zip(figure.axes, "abc", strict=False):
        assert_allclose(curves(ax)[0].get_xydata(), line)
        assert_allclose(points(ax), d.loc[d["g"] == level, ["x", "y"]])
    held = f"At z = {d['z'].mean():.3}, w = {d['w'].mean():.3}"
    assert figure.legends[0].get_title().get_text() == held
    elsewhere = fits | {"pooled": psm.Model("y ~ x", d[:60]).quap(seed=1)}
    assert not len(points(psm.plot_interaction(elsewhere, "x", "g").axes[0]))
    flat = psm.plot_interaction(fits, "x", "z", show="slopes").axes[0]
    assert_allclose(curves(flat)[0].get_ydata(), fits["pooled"].draws()["x"].mean())


def test_keys_become_axis_colour_and_panel_unless_overridden(fit):
    found = fit.predictions({"x": [9, 1, 5], "g": ["c", "a"], "z": [0, 1, 2, 3]})
    table = found.summary().set_index(["x", "g", "z"])["estimate"].sort_index()
    figure = found.plot()
    assert [ax.get_title() for ax in figure.axes] == ["z = 0", "z = 1", "z = 2", "z = 3"]
    assert legend(figure)[:2] == ["g = c", "g = a"]
    assert (figure.axes[0].get_xlabel(), figure.axes[0].get_ylabel()) == ("x", "y")
    assert_allclose(curves(figure.axes[2])[0].get_xydata().T, [[1, 5, 9], table[:, "c", 2]])
    figure = found.plot("z", panel="g")
    assert [ax.get_title() for ax in figure.axes] == ["g = c", "g = a"]
    assert_allclose(curves(figure.axes[1])[0].get_ydata(), table[9, "a"])


def test_many_values_get_panels_instead_of_colours(fit):
    assert len(fit.predictions({"x": None, "z": range(8), "g": None}).plot().axes) == 8


def test_each_panel_has_its_own_points(d, fit):
    for ax, level in zip(fit.plot_interaction("x", "g").axes, "abc", strict=True):
        assert_allclose(points(ax), d.loc[d["g"] == level, ["x", "y"]])
    high, low = fit.plot_interaction("x", {"z": [5, 1]}).axes
    assert_allclose(points(low), d.loc[d["z"] < 3, ["x", "y"]])
    assert_allclose(points(high), d.loc[d["z"] > 3, ["x", "y"]])
    assert_allclose(
        points(fit.plot_interaction("x", {"w": [1, 4]}).axes[1]), d.loc[d["w"] == 4, ["x", "y"]]
    )
    one_level = fit.predictions({"x": None, "g": "b"}, transform=np.abs).plot().axes[0]
    assert_allclose(points(one_level), d.loc[d["g"] == "b", ["x", "y"]].abs())
    at_ticks = points(fit.predictions({"g": ["c", "a"]}).plot().axes[0])
    assert_allclose(at_ticks[at_ticks[:, 0] < 0.5, 1], d.loc[d["g"] == "c", "y"])
    assert not len(points(fit.plot_interaction("x", "g", points=False).axes[0]))
    assert not len(points(fit.predictions("x", newdata=d[:9]).plot().axes[0]))


def test_the_same_draws_are_in_every_panel_of_every_fit(d, fit):
    prior = fit.model.sample(prior_only=True, seed=1)
    figure = psm.plot_interaction({"after": fit, "before": prior}, "x", "g", lines=7, bold=True)
    assert figure.axes[4].get_title() == "before\ng = b"
    for one, axes in ((fit, figure.axes[:3]), (prior, figure.axes[3:])):
        slopes, chosen = one.slopes("x", "g").draws(), set()
        for ax, level in zip(axes, "abc", strict=True):
            drawn = np.array([np.polyfit(*line.get_data(), 1)[0] for line in curves(ax)])
            gaps = np.abs(drawn[:, None] - slopes[level].to_numpy())
            assert gaps.min(axis=1).max() < 1e-9
            chosen.add(tuple(gaps.argmin(axis=1)))
            assert [line.get_linewidth() > 2 for line in curves(ax)] == [True] + [False] * 6
        assert len(chosen) == 1
    assert not len(points(figure.axes[3]))


def test_point_labels(d, fit):
    names = "row " + d.index.astype(str).to_series(index=d.index)
    for labels, expected in (([3, 7], "7"), (d.index == 7, "7"), (names[[3, 7]], "row 7")):
        (text,) = fit.plot_interaction("x", "g", labels=labels).axes[1].texts
        assert (text.get_text(), *text.xy) == (expected, d["x"][7], d["y"][7])
    found = fit.model.with_data(d.assign(y=d["y"] + d["o"])).quap(seed=1).loo()
    named = {text.get_text() for text in found.plot(labels=names).axes[0].texts}
    assert named == set(names[found.pareto_k.nlargest(3).index])
    assert_allclose(points(found.plot().axes[0])[:, 1], found.pareto_k)


def test_reference_lines(fit):
    def heights(figure):
        return [line.get_ydata()[0] for line in figure.axes[0].lines if len(line.get_xdata()) == 2]

    assert heights(fit.predictions("x").plot()) == []
    assert heights(fit.predictions("x").plot(hline=[0.7, 1.3])) == [0.7, 1.3]
    assert heights(fit.slopes("x", "z").plot()) == [0]
    assert heights(fit.comparisons("z", {"x": [1, 2, 3], "g": "a"}, comparison="ratio").plot()) == [
        1
    ]


def test_terms_do_not_share_a_scale(fit):
    first, second = fit.slopes(["x", "z"], average_by="g").plot().axes
    assert (first.get_title(), second.get_title()) == ("x", "z")
    assert first.get_ylim() != second.get_ylim()


def test_the_comparison_plot_shows_the_table(d):
    table = psm.compare([psm.Model(f"z ~ {x}", d).quap(seed=1) for x in "xg"], scale="deviance")
    ax = psm.plot_compare(table).axes[0]
    scores, differences = (np.array(c.get_segments())[..., 0] for c in ax.collections)
    assert_allclose(scores.T, [table["score"] - table["se"], table["score"] + table["se"]])
    assert_allclose(np.ptp(differences), 2 * table["dse"].iloc[1])
    assert "lower is better" in ax.get_xlabel()


def test_traces_and_densities_are_of_the_right_parameters(d):
    fit = psm.Model("y ~ x * g", d, priors={"x": "cauchy(0, 1)"}).sample(seed=1)
    for ax in fit.plot_trace(["x:g", "sigma"]).axes:
        assert_allclose(
            np.concatenate([line.get_ydata() for line in ax.lines]), fit.draws()[ax.get_title()]
        )
    prior, posterior = (line.get_data() for line in fit.plot_prior_posterior("x").axes[0].lines)
    assert prior[1].max() == pytest.approx(1 / np.pi, rel=0.25)
    assert np.average(posterior[0], weights=posterior[1]) == pytest.approx(
        fit.draws()["x"].mean(), abs=1e-3
    )


def test_a_figure_shows_in_a_notebook_and_effects_need_no_matplotlib(fit):
    assert fit.plot_forest()._repr_png_().startswith(b"\x89PNG")
    script = (
        "import sys, pystan_models as psm;"
        "fit = psm.Model('y ~ x', psm.datasets.load('simpson')).quap(seed=1);"
        "print(fit.slopes('x'), fit.waic(), fit.loo()); assert 'matplotlib' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_estimates_say_what_they_are(d, fit):
    text = repr(fit.slopes("x", ["z", "g"]))
    assert all(
        part in text for part in ("Slope of y", "and 140 more rows", f"w = {d['w'].mean():.3}")
    )
    assert "prior intervals" in repr(fit.model.sample(prior_only=True, seed=1).predictions("g"))


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda f: f.predictions("x").plot("z"), "no column 'z'"),
        (lambda f: f.predictions(["x", "g"]).plot(color=False, panel=False), "also differ in 'g'"),
        (lambda f: f.predictions(average_by=["g", "x"]).plot(color="x"), "120 values"),
        (lambda f: f.predictions({"g": None, "x": range(101)}).plot(panel="x"), "101 panels"),
        (lambda f: f.predictions("x").plot(prob=89), "between 0 and 1"),
        (lambda f: f.predictions("x").plot(bold=True), "lines=20"),
        (lambda f: f.predictions("x").plot(lines=500), "400 draws"),
        (lambda f: f.predictions("x").plot(labels=["Peru"]), "no row has that label"),
        (lambda f: f.predictions("x").plot(labels="country"), "a Series"),
        (lambda f: f.predictions().plot(lines=5), "Single rows"),
        (lambda f: f.slopes("x", "z").plot(points=True), "only be drawn with predictions"),
        (lambda f: f.plot_interaction("x", "g", ax=Figure().subplots()), "3 panels"),
        (lambda f: f.plot_interaction("x", "x"), "two predictors"),
        (lambda f: f.plot_interaction("x", ["g", "z"]), "one predictor"),
        (lambda f: f.plot_trace("sigm"), "Did you mean 'sigma'"),
        (lambda f: f.plot_prior_posterior(prior=f), "prior_only=True"),
        (lambda f: psm.plot_compare(f.summary()), "psm.compare"),
    ],
)
def test_mistakes(fit, ask, message):
    with pytest.raises(psm.Error, match=message):
        ask(fit)


@pytest.mark.parametrize("name", ["term", "contrast"])
def test_a_moderator_may_share_its_name_with_a_column_of_slopes(d, name):
    data = d.assign(**{name: d["z"]})
    fits = [psm.Model(f"y ~ {x}", data).quap(draws=100, seed=1) for x in ("x", f"x * {name}")]
    flat, tilted = psm.plot_interaction(fits, "x", name, show="slopes").axes
    (line,) = curves(flat)
    assert_allclose(line.get_xdata(), curves(tilted)[0].get_xdata())
    assert_allclose(line.get_ydata(), fits[0].draws()["x"].mean())
