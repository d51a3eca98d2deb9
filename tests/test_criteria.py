"""WAIC, LOO, refits, K-fold, compare, R² and power-scaling."""

import tracemalloc
from itertools import permutations

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import special, stats
from support import LIMIT, fit_with, linear_predictor, scipy_prior

import pystan_models as psm
from pystan_models.criteria import folds
from pystan_models.criteria.comparison import _stack

KNOWN_SIGMA = {"Intercept": "normal(0, 2)", "*": "normal(0, 2)", "sigma": "constant(1)"}


def quap(formula, data, **options):
    return psm.Model(formula, data, **options).quap(seed=1)


@pytest.fixture
def line():
    """A straight line, and one row far out along it that is also far off it."""
    rng = np.random.default_rng(2)
    x = np.append(rng.normal(size=29), 9)
    y = x + rng.normal(size=30) + np.where(x == 9, 8, 0)
    spare = {"w": rng.integers(1, 4, 30), "site": np.repeat(list("abcde"), 6)}
    return pd.DataFrame({"x": x, "y": y} | spare, index=[f"r{n}" for n in range(30)])


def assert_held_out(found, model, held, weights=1, precisions=(0.25, 0.25)):
    """Against the closed form for a known sigma. `held` is how much of each row is left out."""
    x, y = model.design_matrix().to_numpy(), model.data["y"].to_numpy()
    kept = (weights - held)[:, None] * x
    covariance = np.linalg.inv(kept.T @ x + np.diag(precisions))
    mean, spread = x @ covariance @ kept.T @ y, np.einsum("ij,jk,ik->i", x, covariance, x)
    exact = stats.norm.logpdf(y, mean, np.sqrt(1 + spread))
    log_square = stats.norm.logpdf(y, mean, np.sqrt(0.5 + spread)) - np.log(2 * np.sqrt(np.pi))
    error = np.sqrt(np.expm1(log_square - 2 * exact) / 2000)  # of the log of a mean of 4,000 draws
    assert (np.abs(found - exact) < LIMIT * error)[held > 0].all()


@pytest.mark.parametrize("method", ["sample", "quap"])
@pytest.mark.parametrize("weights", [None, "w"])
def test_refits_give_the_exact_leave_one_out_density(line, method, weights):
    line.loc["r29", "w"] = 1
    model = psm.Model("y ~ x", line, priors=KNOWN_SIGMA, weights=weights)
    fit = getattr(model, method)(seed=1)
    with pytest.warns(psm.DiagnosticsWarning, match=r"1 of 30 rows \('r29'\).*refit=True"):
        rough = fit.loo()
    exact = fit.loo(refit=True).pointwise
    assert exact.index[exact["refitted"]].tolist() == ["r29"]
    assert exact["elpd"][:29].equals(rough.pointwise["elpd"][:29])
    counts = line[weights].to_numpy() if weights else 1
    for held in np.eye(30):
        assert_held_out(exact["elpd"].to_numpy(), model, held, counts)


def test_kfold_keeps_the_originals_scaling_and_gives_the_exact_density(line):
    priors = KNOWN_SIGMA | {"*": "normal(0, 0.3)"}  # tight, so that another scaling would show
    model = psm.Model("y ~ scale(x)", line, priors=priors)
    found = model.sample(seed=1).kfold(3).pointwise
    assert found["fold"].value_counts().tolist() == [10, 10, 10]
    for fold in range(3):
        held = (found["fold"] == fold).to_numpy(dtype=float)
        assert_held_out(found["elpd"].to_numpy(), model, held, precisions=(0.25, 0.3**-2))


def test_a_level_that_is_held_out_whole_is_predicted_from_its_prior(line):
    model = psm.Model(
        "y ~ 0 + site", line[:24], priors={"*": "normal(0, 2)", "sigma": "constant(1)"}
    )
    found = model.quap(seed=1).kfold(group="site").pointwise
    assert found.groupby(line["site"])["fold"].nunique().tolist() == [1] * 4
    for fold in range(4):
        held = (found["fold"] == fold).to_numpy(dtype=float)
        assert_held_out(found["elpd"].to_numpy(), model, held, precisions=[0.25] * 4)


def test_folds(d):
    d = d.assign(w=d["w"] * 50 + 0.5)
    spec = psm.Model("y ~ x + g", d, weights="w").spec
    for strata in ("g", d["g"].sample(frac=1, random_state=1), d["g"].tolist()):
        assert (pd.crosstab(d["g"], folds.deal(spec, 4, strata, None, 1).of_row) == 10).all(
            axis=None
        )
    held = np.array(list(folds.deal(spec, 4, None, None, 1).held_out()))
    assert_allclose(held.sum(axis=0), d["w"])
    assert (
        np.abs(held - d["w"].to_numpy() / 4) < LIMIT * np.sqrt(3 / 16 * d["w"].to_numpy())
    ).all()
    whole = np.array(list(folds.deal(spec, None, None, d["k"], 1).held_out()))
    assert len(whole) == 3
    assert_allclose(whole.max(axis=0), d["w"])


@pytest.mark.parametrize("kind", [int, float, bool, str, "category"])
def test_any_kind_of_column_stratifies_or_groups(d, kind):
    column = d["hit"].astype(kind)
    spec = psm.Model("y ~ hit", d.assign(hit=column)).spec
    for values in ("hit", column, column.to_numpy()):
        counts = pd.crosstab(d["hit"], folds.deal(spec, 5, values, None, 1).of_row)
        assert (np.ptp(counts.to_numpy(), axis=1) <= 1).all()
        assert (pd.crosstab(d["hit"], folds.deal(spec, 2, None, values, 1).of_row) > 0).sum(
            axis=None
        ) == 2


def test_kfold_of_a_table_of_counts_is_near_its_loo():
    table = pd.DataFrame({"g": list("aabb"), "hit": [0, 1, 0, 1], "n": [300, 100, 150, 250]})
    fit = quap("hit ~ g", table, family="bernoulli", weights="n")
    assert fit.loo().p == pytest.approx(2, abs=0.1)
    assert fit.kfold().elpd == pytest.approx(fit.loo().elpd, abs=LIMIT * np.sqrt(2 * 2 / 9))


def test_loo_equals_arviz_and_waic_its_definition(d):
    fit = psm.Model("y ~ x * g", d, family="student").sample(seed=1)
    tree = fit.to_arviz()
    theirs, ours = az.loo(tree, pointwise=True, reff=0.8), fit.loo(r_eff=0.8)
    assert_allclose(ours.pointwise["elpd"], theirs.elpd_i)
    assert_allclose(ours.pareto_k, theirs.pareto_k)
    log_lik = tree["log_likelihood"]["y"].to_numpy().reshape(4000, -1)
    lppd, penalty = special.logsumexp(log_lik, axis=0, b=1 / 4000), log_lik.var(axis=0, ddof=1)
    with pytest.warns(psm.DiagnosticsWarning, match=f"in {(penalty > 0.4).sum()} of 120 rows"):
        waic = fit.waic()
    assert_allclose([waic.lppd, waic.penalty], [lppd.sum(), penalty.sum()])
    assert waic.deviance == pytest.approx(-2 * (lppd - penalty).sum())
    assert waic.pareto_k is None


def test_weighted_rows_score_as_repeated_rows(d):
    fits = {}
    for formula in ("hit ~ x", "hit ~ z + h"):
        weighted = quap(formula, d, family="bernoulli", weights="w")
        model = psm.Model(formula, d.loc[d.index.repeat(d["w"])], family="bernoulli")
        fits[formula] = weighted, fit_with(model, weighted.draws())
    for ic in ("loo", "waic"):
        tables = [psm.compare({k: v[i] for k, v in fits.items()}, ic=ic) for i in (0, 1)]
        pd.testing.assert_frame_equal(*tables, atol=1e-6)


def test_case_12_criteria_refuse_priors_only_draws(d):
    prior = psm.Model("y ~ x", d).sample(prior_only=True, seed=1)
    for ask in (prior.waic, prior.loo, prior.kfold, prior.prior_sensitivity):
        with pytest.raises(psm.ArgumentError, match="priors alone"):
            ask()
    with pytest.raises(psm.ArgumentError, match="priors alone"):
        psm.compare({"prior": prior})
    assert 0 < prior.bayes_r2().summary()["estimate"].item() < 1


def test_case_24_compare_refuses_other_outcomes(d):
    d = d.assign(size=np.exp(d["o"]))
    binary, by_outcome = {"family": "bernoulli"}, d.sort_values("hit", ignore_index=True)
    alike = pd.concat([by_outcome[:40], by_outcome[-40:]]).assign(part=[0, 1] * 40)
    halves = [half for _, half in alike.groupby("part")]
    counts = d.groupby(["g", "hit"]).size().rename("n").reset_index()
    for first, second, message in [
        (quap("z ~ x", d[:60]), quap("z ~ x", d[60:].reset_index()), "not the same ones"),
        (quap("z ~ x", d[:60]), quap("z ~ x", d), "60 and 120 rows"),
        (quap("size ~ x", d), quap("log(size) ~ x", d), r"size and log\(size\)"),
        (quap("hit ~ x", d, **binary), quap("hit ~ x", d), "a probability and the other a density"),
        (quap("z ~ x", d), quap("z ~ x", d, weights="w"), "weight their rows differently"),
        (quap("hit ~ g", counts, weights="n", **binary), quap("hit ~ g", d, **binary), "6 and 120"),
        (
            quap("hit ~ x", halves[0], **binary),
            quap("hit ~ z", halves[1], **binary),
            "not the same",
        ),
        (*(quap("hit ~ x", h.reset_index(), **binary) for h in halves), "values of 'x' differ"),
        (quap("z ~ x", d), quap("z ~ x", d.assign(z=d["z"] / 2)), "values of z differ"),
    ]:
        with pytest.raises(psm.DataError, match=message):
            psm.compare({"a": first, "b": second})


def test_case_24_compare_accepts_the_same_outcomes_in_any_form(d):
    binary, shuffled = {"family": "bernoulli"}, d.sample(frac=1, random_state=1)
    for first, second in [
        (quap("w ~ x", d), quap("w ~ x", d.astype({"w": float}))),
        (quap("z ~ x", d), quap("z ~ x", d.astype({"z": "float32"}))),
        (quap("z ~ x", d), quap("z ~ x", shuffled)),
        (quap("z ~ x", shuffled), quap("z ~ x", shuffled.reset_index())),
        (quap("hit ~ x", d, **binary), quap("hit ~ x", d.assign(x=d["x"] * 3 + 1), **binary)),
    ]:
        table = psm.compare({"a": first, "b": second})
        assert table[["diff", "dse"]].abs().max(axis=None) < 1e-3
    flipped = {"a": quap("hit ~ x", d, **binary), "b": quap("hit ~ x", d, success=0, **binary)}
    assert psm.compare(flipped)["diff"].min() > -0.1


def test_case_24_the_order_of_the_input_changes_nothing(d):
    fits = {f: quap(f"z ~ {f}", d) for f in ("x", "g", "o")}
    fits["same"] = fits["x"]
    tables = [
        psm.compare({n: fits[n].loo() for n in order}) for order in [*permutations(fits)][::5]
    ]
    for table in tables:
        pd.testing.assert_frame_equal(table, tables[0], check_exact=True)
    assert list(table) == ["score", "se", "p", "diff", "dse", "weight", "warning"]
    assert table["score"].is_monotonic_decreasing
    assert table.loc["x", "weight"] == pytest.approx(table.loc["same", "weight"])


def test_case_25_a_constant_row_does_not_break_loo(d):
    d = d.assign(z=np.where(d.index < 2, [0, 1e-300] * 60, d["z"]))
    found = quap("hit ~ 0 + z", d, family="bernoulli").loo()
    assert_allclose(found.pointwise[["elpd", "p", "pareto_k"]][:2], [[np.log(0.5), 0, 0]] * 2)
    assert np.isfinite([found.elpd, found.se, found.p]).all()


def test_weights_too_extreme_for_a_tail_are_flagged(line):
    model = psm.Model("y ~ x", line.assign(y=np.where(line["x"] == 9, 1e4, line["y"])))
    rng = np.random.default_rng(1)
    draws = pd.DataFrame({"Intercept": rng.normal(0, 0.2, 1000), "x": 1, "sigma": 1})
    with pytest.warns(psm.DiagnosticsWarning, match="'r29'"):
        found = fit_with(model, draws).loo()
    assert found.pareto_k["r29"] == np.inf
    assert np.isfinite(found.elpd)


@pytest.mark.parametrize("seed", range(20))
def test_stacking_finds_the_optimum(seed):
    rng = np.random.default_rng(seed)
    terms = rng.normal(size=(rng.integers(1, 9), 200)) * 10 ** rng.uniform(-2, 2) - 2000
    weights = rng.integers(1, 5, 200).astype(float)
    mix, densities = _stack(terms, weights), special.softmax(terms, axis=0)
    gains = densities @ (weights / (mix @ densities)) / weights.sum()
    assert mix.min() >= 0
    assert mix.sum() == pytest.approx(1)
    assert gains.max() < 1 + 1e-6  # no model would gain from more weight


def test_compare_takes_lists_results_and_kfold(d, line):
    fits = [quap("z ~ x", d), quap("z ~ g", d)]
    table = psm.compare(fits, ic="kfold")
    assert table.loc["z ~ g", "score"] == pytest.approx(fits[1].kfold().elpd)
    with pytest.warns(psm.DiagnosticsWarning, match="'far': Pareto k"):
        assert psm.compare({"far": quap("y ~ x", line, priors=KNOWN_SIGMA)})["warning"].item()


def test_bad_refits_are_reported(d):
    with pytest.warns(psm.DiagnosticsWarning):
        fit = psm.Model("z ~ x", d).sample(draws=30, chains=2, seed=1)
    with pytest.warns(psm.DiagnosticsWarning, match="2 of the refits had bad diagnostics"):
        fit.kfold(2)


def test_r2_of_heavy_tails_uses_the_observed_residuals(d):
    fit = quap(
        "y ~ x + g", d.assign(y=d["y"] + 1e9), family="student", priors={"nu": "constant(2)"}
    )
    mean = linear_predictor(fit, d) - 1e9
    explained, left = mean.var(axis=1), (d["y"].to_numpy() - mean).var(axis=1)
    assert_allclose(fit.bayes_r2().draws().iloc[:, 0], explained / (explained + left), rtol=1e-6)
    with pytest.raises(psm.ArgumentError, match="can be infinite"):
        fit.bayes_r2("model")


@pytest.mark.parametrize("family", ["gaussian", "student"])
def test_power_scaling_equals_arviz(line, family):
    priors = {"x": "double_exponential(0, 0.1)", "sigma": "gamma(2, 2)"}
    priors |= {"nu": "lognormal(1, 1)"} if family == "student" else {}
    model = psm.Model("y ~ x", line, priors=priors, weights="w", family=family)
    fit = model.sample(seed=1)
    b, tree = fit.draws(), fit.to_arviz()
    centred = b["Intercept"] + b["x"] * np.average(line["x"], weights=line["w"])
    log_prior = stats.norm.logpdf(centred, *model.spec.priors["Intercept"].arguments)
    for name, text in priors.items():
        log_prior += scipy_prior(text).logpdf(b[name])
    tree["log_prior"] = xr.Dataset({"all": (("chain", "draw"), log_prior.reshape(4, -1))})
    tree["log_likelihood"]["y"] = tree["log_likelihood"]["y"] * line["w"].to_numpy()
    theirs = az.psense_summary(tree, round_to=9)[["prior", "likelihood"]]
    assert_allclose(fit.prior_sensitivity()[["prior", "likelihood"]], theirs, atol=1e-6)


@pytest.mark.parametrize(
    ("prior", "diagnosis"),
    [
        ("normal(0, 10)", ""),
        ("uniform(-10, 10)", ""),
        ("normal(0, 0.1)", "prior-data conflict"),
        ("normal(1.78, 0.01)", "strong prior, weak likelihood"),
    ],
)
def test_power_scaling_diagnoses(line, prior, diagnosis):
    fit = psm.Model("y ~ 0 + x", line, priors={"x": prior, "sigma": "constant(1)"}).sample(seed=1)
    assert fit.prior_sensitivity()["diagnosis"].to_dict() == {"x": diagnosis}


def test_criteria_never_hold_rows_by_draws():
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.normal(size=(2000, 2)), columns=["x", "y"])
    fit = psm.Model("y ~ x", data).quap(seed=1)
    tracemalloc.start()
    fit.loo(), fit.waic(), fit.bayes_r2()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * 4000 * 8 / 10


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda f: f.loo(r_eff=0), "above zero"),
        (lambda f: f.loo(refit="yes"), "must be a number"),
        (lambda f: f.model.quap(draws=20).loo(), "at least 25 draws"),
        (lambda f: f.kfold(1), "from 2 to 120"),
        (lambda f: f.kfold(4, group="g"), "from 2 to 3"),
        (lambda f: f.kfold(group="k"), r"group=data\["),
        (lambda f: f.kfold(group=[1] * 120), "at least two groups"),
        (lambda f: f.kfold(group=pd.Series(range(120), range(1, 121))), "do not match"),
        (lambda f: f.kfold(group="g", stratify="g"), "not both"),
        (lambda f: psm.compare(f), "by name"),
        (lambda f: psm.compare([f, f]), "same formula"),
        (lambda f: psm.compare({"a": f.model}), "is a Model"),
        (lambda f: psm.compare({"a": f}, ic="aic"), "'waic'"),
        (lambda f: psm.compare({"a": f, "b": f.kfold(2)}), "one criterion"),
        (lambda f: psm.compare({"a": f.kfold(2), "b": f.kfold(2, seed=1)}), "different folds"),
    ],
)
def test_mistakes(d, ask, message):
    with pytest.raises(psm.Error, match=message):
        ask(quap("z ~ g", d))
