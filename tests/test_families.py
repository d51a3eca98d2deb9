"""Every family and link, and formulas for the second parameter."""

import subprocess
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from support import (
    assert_differ_by_a_constant,
    assert_drawn_from,
    assert_moments,
    assert_same_distribution,
    assert_same_fit,
    chains_of,
    cmdstanpy_model,
    options_for,
    random_points,
    scipy_log_lik,
    scipy_outcome,
    stan_log_density,
    with_outcome,
)

import pystan_models as psm
from pystan_models.posterior.density import Density
from pystan_models.posterior.target import target_of
from pystan_models.spec.families import FAMILIES
from pystan_models.stan_backend.program import Structure, render

EVERY_LINK = [(name, link) for name, family in FAMILIES.items() for link in family.links]
WITH_SECOND = [name for name, family in FAMILIES.items() if family.second]
# With support.STRUCTURES, these run every branch of the templates.
OTHER_LINKS = [
    ("bernoulli", "cloglog"),
    ("binomial", "probit"),
    ("poisson", "sqrt"),
    ("negative_binomial", "identity"),
    ("gamma", "inverse"),
    ("beta", "cloglog"),
]
TRUTH = {"sigma": 0.6, "nu": 4.0, "shape": 3.0, "phi": 12.0}
every_link = pytest.mark.parametrize(("family", "link"), EVERY_LINK)
every_family = pytest.mark.parametrize("family", FAMILIES)


def extras_of(family):
    return {name: TRUTH[name] for name in FAMILIES[family].extras}


def simulated(family, link=None, size=2000, second=0.0):
    """The linear predictor is a + 0.5 x - 0.3 [h = v], and `second` is its slope in x."""
    rng, link = np.random.default_rng(3), link or next(iter(FAMILIES[family].links))
    x, h, n = rng.uniform(-1, 1, size), rng.choice(["u", "v"], size), rng.integers(1, 9, size)
    level = 0.2 if link in ("logit", "probit", "cloglog") else 1.5
    others = extras_of(family) | ({"trials": n} if family == "binomial" else {})
    if name := FAMILIES[family].second:
        others[name] = others[name] * np.exp(second * x)
    y = scipy_outcome(family, link, level + 0.5 * x - 0.3 * (h == "v"), **others).rvs(
        size, random_state=rng
    )
    truth = {"Intercept": level, "h[T.v]": -0.3, "x": 0.5} | extras_of(family)
    return pd.DataFrame({"y": y, "x": x, "h": h, "n": n}), truth


def assert_recovers(fit, truth):
    table = fit.summary()
    assert set(table.index) == set(truth)
    for name, value in truth.items():
        assert abs(table.loc[name, "mean"] - value) < 4 * table.loc[name, "sd"], name
        assert table.loc[name, "sd"] < 0.35 * abs(value), name


@every_link
def test_numpys_density_derivatives_and_generator(family, link):
    rng, likelihood = np.random.default_rng(1), FAMILIES[family].links[link]
    eta = rng.uniform(0.2, 1.2, 4000)
    others = extras_of(family) or (
        {"trials": rng.integers(1, 9, 4000)} if family == "binomial" else {}
    )
    outcome = scipy_outcome(family, link, eta, **others)
    y = likelihood.simulate(rng, eta, *others.values()).astype(float)
    assert_drawn_from(outcome, y)

    coded, point = np.log(y) if family == "lognormal" else y, [eta, *others.values()]
    truth = scipy_log_lik(family, link, y, eta, **others)
    np.testing.assert_allclose(likelihood.log_density(coded, *point), truth, rtol=1e-9, atol=1e-11)
    first, second = likelihood.derivatives(coded, *point)
    for a, slope in enumerate(first):
        above, below = ([*point[:a], point[a] + h, *point[a + 1 :]] for h in (1e-6, -1e-6))
        rise = likelihood.log_density(coded, *above) - likelihood.log_density(coded, *below)
        np.testing.assert_allclose(slope, rise / 2e-6, rtol=1e-5, atol=1e-6)
        for b, bend in enumerate(second[a]):
            ends = [likelihood.derivatives(coded, *end)[0][b] for end in (above, below)]
            np.testing.assert_allclose(bend, (ends[0] - ends[1]) / 2e-6, rtol=1e-5, atol=1e-6)


@every_family
def test_every_structure_is_valid_stan_and_keeps_whole_vectors(family, toolchain, tmp_path):
    record, source = FAMILIES[family], tmp_path / "model.stan"
    seconds = {False, bool(record.second)}
    for link, second, fast, has_groups in product(record.links, seconds, (True, False), (0, 1)):
        groups = ("guided" if fast else "non-centred") if has_groups else None
        source.write_text(render(Structure(family, link, fast, second, groups)))
        options = ["--O1", "--debug-mem-patterns"] * fast
        command = [toolchain.cmdstan / "bin" / "stanc", *options, source]
        result = subprocess.run(command, capture_output=True, text=True, check=True)
        assert ("theta: SoA" in result.stdout) == fast


@every_family
def test_known_parameters_are_recovered(family):
    data, truth = simulated(family)
    model = psm.Model("y ~ x + h", data, **options_for(family))
    fit = model.sample(seed=1)
    assert fit.run.path == "preconditioned"
    assert_recovers(fit, truth)
    assert model.sample(seed=1, prior_only=True).diagnostics.ok


@every_link
def test_quap_is_at_scipys_mode(family, link):
    data, truth = simulated(family, link)
    priors = dict.fromkeys(truth, "normal(0, 30)")
    fit = psm.Model("y ~ x + h", data, priors=priors, **options_for(family, link)).quap(seed=1)
    assert_recovers(fit, truth)
    table, matrix = fit.summary(), fit.model.design_matrix().to_numpy()

    def cost(z):
        p = table["mean"].to_numpy() + z * table["sd"].to_numpy()
        others = dict(zip(extras_of(family), p[3:], strict=True))
        others |= {"trials": data.n} if family == "binomial" else {}
        return p @ p / 1800 - scipy_log_lik(family, link, data.y, matrix @ p[:3], **others).sum()

    assert np.abs(optimize.minimize(cost, np.full(len(table), 0.3)).x).max() < 0.01


def assert_stan_is_scipy(model, data, eta_of, second_of=None):
    """In the density that is sampled, and in log_lik and y_rep."""
    code, stan_data = model.to_stan(per_row=True)
    options = {"chains": 1, "iter_warmup": 150, "iter_sampling": 30, "show_progress": False}
    run = cmdstanpy_model(code, tuned=True).sample(
        stan_data, seed=1, sig_figs=17, inits=0, **options
    )
    draws = run.stan_variables()
    others = {name: draws[name][:, None] for name in extras_of(model.family) if name in draws}
    others |= {"trials": data.n.to_numpy()} if model.family == "binomial" else {}
    others |= {FAMILIES[model.family].second: second_of(draws["b"])} if second_of else {}
    eta = eta_of(draws["b"])
    truth = scipy_log_lik(model.family, model.link, data.y.to_numpy(), eta, **others)
    np.testing.assert_allclose(draws["log_lik"], truth, rtol=1e-9, atol=1e-10)
    assert_drawn_from(scipy_outcome(model.family, model.link, eta, **others), draws["y_rep"])

    target = target_of(model.spec, prior_only=False)
    points = np.column_stack([draws["theta"], *(draws[name] for name in target.free_extras)])[:4]
    density = Density(target, 1)
    priors = np.array([density.prior(point).value for point in points])
    stan = stan_log_density(model, target, points, fast=True)
    assert_differ_by_a_constant(stan[:, 0] - priors, truth[:4] @ data.n.to_numpy())
    gradients = [
        density.unconstrained(density.bounds.unconstrain(p), jacobian=False)[1] for p in points
    ]
    np.testing.assert_allclose(stan[:, 1:], gradients, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(("family", "link"), OTHER_LINKS)
def test_other_links_in_stan(family, link):
    data, truth = simulated(family, link)
    model = psm.Model("y ~ x + h", data, **options_for(family, link))
    assert_recovers(model.sample(seed=1), truth)
    data = data.head(300)
    model = psm.Model("y ~ x + h", data, weights="n", **options_for(family, link))
    assert_stan_is_scipy(model, data, lambda b: b @ model.design_matrix().to_numpy().T)


@pytest.mark.parametrize("family", [name for name in WITH_SECOND if name != "lognormal"])
def test_a_second_formula_in_stan(family):
    (data, truth), name = simulated(family, second=0.7), FAMILIES[family].second
    truth |= {f"{name}~Intercept": np.log(truth.pop(name)), f"{name}~x": 0.7}
    model = psm.Model(["y ~ x + h", f"{name} ~ x"], data, family=family)
    assert_recovers(model.sample(seed=1), truth)

    data = data.head(300)
    model = psm.Model(
        ["y ~ x + h", f"{name} ~ x + offset(x / 3)"], data, family=family, weights="n"
    )
    x = model.design_matrix().to_numpy().T
    assert_stan_is_scipy(
        model, data, lambda b: b[:, :3] @ x[:3], lambda b: np.exp(b[:, 3:] @ x[3:] + x[4] / 3)
    )


@pytest.mark.parametrize("family", WITH_SECOND)
def test_the_mode_searchs_hessian_with_a_second_formula(d, family):
    formulas = ["y ~ x + h", f"{FAMILIES[family].second} ~ g + x"]
    model = psm.Model(formulas, with_outcome(d, family), family=family, weights="w")
    target = target_of(model.spec, prior_only=False)
    density, (point,) = Density(target, 1), random_points(target, 1)
    steps = 1e-6 * np.eye(len(point))
    slopes = [(density(point + step)[1] - density(point - step)[1]) / 2e-6 for step in steps]
    np.testing.assert_allclose(density(point).hessian, slopes, rtol=1e-5, atol=1e-4)


def test_sigma_by_group_has_its_closed_form(d):
    """With flat priors on a mean and a log sd, each group's variance is inverse gamma."""
    data = d.assign(y=d.z * d.g.map({"a": 1, "b": 5, "c": 0.1})).head(45)
    priors = {"*": "normal(0, 1000)", "sigma ~ *": "normal(0, 100)"}
    model = psm.Model(["y ~ 0 + g", "sigma ~ 0 + g"], data, priors=priors)
    fit = model.sample(seed=1)
    assert_same_fit(fit, model.sample(seed=2, fast=False))
    sigmas = fit.predictions("g", target="sigma").draws()
    for level, y in data.groupby("g").y:
        exact = stats.invgamma((len(y) - 1) / 2, scale=(len(y) - 1) * y.var() / 2)
        assert_moments(sigmas[level].to_numpy().reshape(4, -1) ** 2, exact.mean(), exact.std())
        np.testing.assert_allclose(sigmas[level], np.exp(fit.draws()[f"sigma~g[{level}]"]))
    assert model.formula == ["y ~ 0 + g", "sigma ~ 0 + g"]
    assert (
        "y ~ 0 + g; sigma ~ 0 + g"
        in psm.compare([fit, psm.Model("y ~ g", data).quap(seed=1)], ic="kfold").index
    )
    assert "log(sigma) = b[sigma~g[a]] * g[a]" in str(model)
    assert model.with_priors(model.priors).priors == model.priors


def test_keys_reach_the_second_formula_alone(d):
    priors = {"*": "normal(0, 1)", "sigma~*": "normal(0, 2)", "sigma~g": "normal(0, 3)"}
    found = psm.Model(["y ~ x + g", "sigma ~ x + g"], d, priors=priors).priors
    expected = {"x": "normal(0, 1)", "sigma~x": "normal(0, 2)", "sigma~g[T.b]": "normal(0, 3)"}
    assert (
        expected.items() | {("sigma~Intercept", None), ("g[T.b]", "normal(0, 1)")} <= found.items()
    )


@pytest.mark.parametrize(
    ("formulas", "family", "message"),
    [
        (["y ~ x", "sigma ~ g"], "poisson", "no second parameter"),
        (["y ~ x", "sigma ~ g"], "gamma", "'shape ~ predictors'"),
        (["sigma ~ g", "y ~ x"], "gaussian", "outcome's formula first"),
        (["y ~ x", "sigma ~ (1 | g)"], "gaussian", "Only the outcome's formula"),
        (["y ~ x", "sigma ~ log(y)"], "gaussian", "cannot also be a predictor"),
        (["y ~ x", "sigma ~ gg"], "gaussian", "no column 'gg'"),
        ("y ~ x; sigma ~ g", "gaussian", "as a list"),
        ("y | trials(w) ~ x", "bernoulli", "trials="),
        ("w ~ x", "binomial", "needs trials="),
    ],
)
def test_mistakes_in_a_familys_formulas(d, formulas, family, message):
    with pytest.raises(psm.Error, match=message):
        psm.Model(formulas, d, family=family)


@pytest.mark.parametrize(
    ("family", "value"),
    [
        *product(["poisson", "negative_binomial", "binomial"], [-1, 0.5, 3e9]),
        ("binomial", 99),
        *product(["gamma", "lognormal"], [0, -2]),
        *product(["beta"], [0, 1, 35]),
    ],
)
def test_an_outcome_outside_the_support_is_named_by_row(d, family, value):
    data = with_outcome(d, family).astype({"y": float}).rename(index="r{}".format)
    data.loc[["r7", "r30"], "y"] = value
    with pytest.raises(psm.DataError, match="rows 'r7', 'r30'"):
        psm.Model("y ~ x", data, **options_for(family))


def test_a_predictor_may_be_called_trials(d):
    data = d.rename(columns={"x": "trials"})
    model = psm.Model("I((z > 4) | (z < 1)) ~ trials", data, family="bernoulli")
    assert list(model.priors) == ["Intercept", "trials"]


def test_unusable_trials_are_named_and_empty_rows_left_out(d):
    data = with_outcome(d, "binomial").astype({"n": float})
    data.loc[5, ["y", "n"]] = 0
    assert "1 left out for zero trials" in str(psm.Model("y ~ x", data, **options_for("binomial")))
    data.loc[5, "n"] = 2.5
    with pytest.raises(psm.DataError, match="'n' is not in row 5"):
        psm.Model("y ~ x", data, **options_for("binomial"))


@pytest.mark.parametrize("family", ["poisson", "negative_binomial", "binomial"])
def test_case_4_a_level_of_zeros_is_separation(d, family):
    data = with_outcome(d, family)
    with pytest.warns(psm.DataWarning, match=r"separation: 'g\[T.b\]'"):
        psm.Model("y ~ g", data.assign(y=data.y * (d.g != "b")), **options_for(family))
    with pytest.warns(psm.DataWarning, match="never happens"):
        model = psm.Model("y ~ x", data.assign(y=0), **options_for(family))
    assert model.sample(seed=1).predictions(average_by=True).draws().median().item() < 0.1


@every_link
def test_means_and_slopes_are_scipys(family, link):
    data, _ = simulated(family, link, size=200, second=0.4)
    name = FAMILIES[family].second
    formulas = ["y ~ x + h", f"{name} ~ x"][: 1 + bool(name)]
    priors = {"nu": "constant(4)"} if family == "student" else {}
    fit = psm.Model(formulas, data, priors=priors, **options_for(family, link)).quap(
        draws=50, seed=1
    )
    draws, rows = fit.draws(), data.head(8).assign(x=lambda rows: rows.x / 2)

    def mean_at(x):
        b = {key: column.to_numpy()[:, None] for key, column in draws.items()}
        eta = b["Intercept"] + b["x"] * x + b["h[T.v]"] * (rows.h == "v").to_numpy()
        others = {name: np.exp(b[f"{name}~Intercept"] + b[f"{name}~x"] * x)} if name else {}
        return scipy_outcome(family, link, eta, **{"nu": 4, "trials": 1} | others).mean()

    x = rows.x.to_numpy()
    slope = (mean_at(x + 1e-6) - mean_at(x - 1e-6)) / 2e-6
    np.testing.assert_allclose(fit.predictions(newdata=rows).draws(), mean_at(x), rtol=1e-9)
    for options, expected in [
        ({}, slope),
        ({"eps": 1e-4}, slope),
        ({"slope": "eyex"}, slope * x / mean_at(x)),
    ]:
        found = fit.slopes("x", newdata=rows, **options).draws()
        np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-8)
    if name:
        own = fit.predictions(newdata=rows, target=name).draws()
        found = fit.slopes("x", newdata=rows, target=name).draws()
        np.testing.assert_allclose(found, own.mul(draws[f"{name}~x"], axis=0))


@every_family
def test_criteria_and_checks_work(family):
    data, _ = simulated(family, size=300)
    priors = {"nu": "constant(4)"} if family == "student" else {}
    good, bad = (
        psm.Model(formula, data, priors=priors, **options_for(family)).quap(draws=1000, seed=1)
        for formula in ("y ~ x + h", "y ~ 1")
    )
    assert psm.compare({"bad": bad, "good": good}).index[0] == "good"
    loo = good.loo()
    assert abs(loo.elpd - good.kfold().elpd) < loo.se / 2
    assert 0.01 < good.bayes_r2().summary().estimate.item() < 0.7
    assert len(good.prior_sensitivity()) == len(good.summary()) - len(priors)
    for fit in (good, good.model.sample(seed=1, prior_only=True)):
        assert fit.plot_predictive().axes[0].has_data()
        assert fit.to_arviz()[f"{'prior' if fit.run.prior_only else 'posterior'}_predictive"].y.size


def test_case_14_a_poisson_mean_doubles_with_its_exposure(d):
    data = with_outcome(d, "poisson")
    fit = psm.Model("y ~ x + offset(log(w))", data, family="poisson").sample(seed=1)
    assert list(fit.draws()) == ["Intercept", "x"]
    np.testing.assert_allclose(fit.comparisons({"w": [3, 6]}, comparison="ratio").draws(), 2)
    rate = fit.predictions({"w": 1, "x": 0}).draws().squeeze()
    np.testing.assert_allclose(rate, np.exp(fit.draws().Intercept))


@pytest.mark.parametrize(
    ("family", "link"),
    [("gamma", "log"), ("gamma", "inverse"), ("lognormal", "identity"), ("poisson", "log")],
)
def test_case_15_units_do_not_matter(family, link):
    data = simulated(family, link, size=200)[0].assign(t=1.0)
    formula = "y ~ x * h" + " + offset(log(t))" * (family == "poisson")
    model = psm.Model(formula, data, family=family, link=link)
    expected = model.sample(seed=1).slopes("x", average_by=True).draws().to_numpy().reshape(4, -1)
    for origin, unit, scale in [(1e9, 1, 1e9), (0, 1e-9, 1e-9)]:
        moved, y_unit = data.assign(x=origin + unit * data.x, t=scale), 1
        if family != "poisson":
            moved["y"], y_unit = data.y * scale, scale
        found = model.with_data(moved).sample(seed=2).slopes("x", average_by=True).draws()
        assert_same_distribution(found.to_numpy().reshape(4, -1) * unit / y_unit, expected)


def test_case_15_a_second_formula_keeps_its_digits(d):
    model = psm.Model(["z ~ x", "sigma ~ x"], d)
    expected, found = model.sample(seed=1), model.with_data(d[["x", "z"]] + 1e9).sample(seed=2)
    for name in ("x", "sigma~x"):
        assert_same_distribution(chains_of(found, name), chains_of(expected, name))


def as_single_trials(data):
    rows = data.loc[data.index.repeat(data.n)]
    return rows.assign(y=(rows.groupby(level=0).cumcount() < rows.y).astype(int))


def test_case_22_binomial_rows_agree_with_their_trials(d):
    data = with_outcome(d, "binomial").assign(n=lambda rows: rows.n + 20 * (rows.x > 0.8))
    formula = "y ~ scale(x) * h + z"
    rows = psm.Model(formula, data, **options_for("binomial")).quap(seed=1)
    singles = psm.Model(formula, as_single_trials(data), family="bernoulli").quap(seed=1)
    for ask in [
        lambda fit: fit.predictions(average_by="h"),
        lambda fit: fit.predictions("x"),
        lambda fit: fit.predictions("h", others="observed"),
        lambda fit: fit.slopes("x", average_by=True),
        lambda fit: fit.comparisons({"z": "sd"}, average_by=True),
        lambda fit: fit.bayes_r2("observed"),
    ]:
        np.testing.assert_allclose(ask(rows).draws(), ask(singles).draws(), rtol=1e-4, atol=1e-7)
    shares = [
        fit.predictions(average_by=True, target="predictive").draws() for fit in (rows, singles)
    ]
    assert_same_distribution(*(share.to_numpy().T for share in shares))
    by_hand = rows.predictions(newdata=data, average_by=True).draws()
    np.testing.assert_allclose(by_hand, rows.predictions(average_by=True).draws())


def test_new_binomial_outcomes_are_counts_out_of_the_rows_trials(d):
    fit = psm.Model("y ~ x", with_outcome(d, "binomial"), **options_for("binomial")).quap(seed=1)
    counts = fit.predictions({"x": 0.5, "n": 200}, target="predictive").draws()
    assert_drawn_from(stats.binom(200, fit.predictions({"x": 0.5}).draws()), counts.to_numpy())
    assert "n = 5" in str(fit.predictions("x", target="predictive"))
    with pytest.raises(psm.DataError, match="no column 'n'"):
        fit.predictions(newdata=d[["x"]], target="predictive")


def test_case_24_only_scores_on_one_scale_are_compared(d):
    data = with_outcome(d, "binomial").assign(y=lambda rows: rows.y.clip(lower=1), more=9)

    def fit(family, formula="y ~ x", rows=data, **options):
        return psm.Model(formula, rows, **options_for(family) | options).quap(draws=500, seed=1)

    for first, second, message in [
        (fit("poisson"), fit("gaussian"), "probability and the other a density"),
        (fit("binomial"), fit("bernoulli", rows=as_single_trials(data)), "single trials"),
        (fit("binomial"), fit("binomial", trials="more"), "different numbers of trials"),
        (fit("lognormal"), fit("gaussian", "log(y) ~ x"), "different outcomes"),
    ]:
        for pair in ({"a": first, "b": second}, {"b": first, "a": second}):
            with pytest.raises(psm.DataError, match=message):
                psm.compare(pair)
    floats = data.astype({"y": float})
    assert len(psm.compare({"a": fit("poisson"), "b": fit("binomial", rows=floats)})) == 2
    assert len(psm.compare({name: fit(name) for name in ("gaussian", "gamma", "lognormal")})) == 3


def test_a_link_that_needs_a_positive_predictor_says_so():
    fit = psm.Model("y ~ x", simulated("poisson", "identity")[0], family="poisson", link="identity")
    with pytest.raises(psm.Error, match="must be positive"):
        fit.quap(seed=1).predictions({"x": -100}, target="predictive")


def test_case_12_priors_need_no_outcome_unless_a_default_does(d):
    with pytest.raises(psm.DataError, match="takes its scale from it: 'Intercept'"):
        psm.Model("count ~ x", d, family="poisson")
    model = psm.Model("count ~ x", d, family="poisson", priors={"Intercept": "normal(1, 1)"})
    assert_moments(chains_of(model.sample(seed=1, prior_only=True), "Intercept"), 1, 1)


@pytest.mark.parametrize("family", ["gamma", "lognormal"])
def test_case_15_a_positive_outcome_with_mean_1e9_and_sd_1(d, family):
    """So far from zero, either family is the normal."""
    flat = {"Intercept": "normal(0, 1000)", "*": "normal(0, 1000)"}
    expected = psm.Model("z ~ x", d, priors=flat | {"sigma": "lognormal(0, 50)"}).sample(seed=1)
    priors = flat | {FAMILIES[family].second: "lognormal(0, 50)"}
    fit = psm.Model("z ~ x", d.assign(z=d.z + 1e9), family=family, priors=priors).sample(seed=2)
    assert_same_distribution(1e9 * chains_of(fit, "x"), chains_of(expected, "x"))
    noise = chains_of(fit, "shape") ** -0.5 if family == "gamma" else chains_of(fit, "sigma")
    assert_same_distribution(1e9 * noise, chains_of(expected, "sigma"))


@every_family
@pytest.mark.filterwarnings("ignore::pystan_models.errors.DiagnosticsWarning")
def test_case_16_every_bit_is_the_same_on_any_cores(family):
    for size in (37, 100, 203):
        model = psm.Model("y ~ x * h", simulated(family, size=size)[0], **options_for(family))
        first, *others = (model.sample(seed=1, cores=n, draws=50).draws() for n in (1, 2, 3, 4))
        assert all(first.equals(other) for other in others)
