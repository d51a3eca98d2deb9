"""`StanProgram` and its fits."""

import json
import pickle
import subprocess
import sys

import arviz as az
import numpy as np
import pandas as pd
import polars as pl
import pymc as pm
import pytest
from scipy import stats
from support import assert_moments, assert_same_distribution, chains_of, cmdstanpy_model
from test_cache import builds  # noqa: F401
from test_saving import assert_same_results, reloaded

import pystan_models as psm

# One program with everything, since each takes a compile. `twist` picks how it misbehaves.
PROGRAM = """\
functions {
  #include "lib/centre.stan"
}
data {
  int<lower=0> N;
  vector[N] height;
  array[N] int<lower=1, upper=2> arm;
  tuple(real, real) prior;
  int twist;
  int prior_only;
}
parameters {
  vector[2] a;
}
transformed parameters {
  matrix[2, 3] grid = a * [1, 2, 0];
}
model {
  if (twist == 1) reject("no such twist");
  a ~ normal(prior.1, prior.2);
  if (!prior_only) {
    if (twist == 2) height ~ normal(abs(a[arm]), 1);
    else height ~ normal(a[arm], 1);
  }
}
generated quantities {
  real gap = centre(a[2] - a[1]);
  int is_higher = gap > 0;
  complex z = to_complex(a[1], a[2]);
  vector[N] log_lik;
  for (n in 1 + (twist == 3) : N) {
    log_lik[n] = normal_lpdf(height[n] | a[arm[n]], twist == 4 ? 2 : 1);
  }
  array[N] real y_rep = normal_rng(a[arm], twist == 5 ? 2 : 1);
}
"""
LABELS = {"coords": {"arm": ["placebo", "drug"]}, "dims": {"a": "arm"}}
SETTINGS = {"prior": (0.0, 10.0), "twist": 0}


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("my, programs")
    (folder / "lib").mkdir()
    (folder / "lib" / "centre.stan").write_text("real centre(real x) { return x; }\n")
    (folder / "two arms.stan").write_text(PROGRAM, encoding="utf-8-sig", newline="\r\n")
    return folder / "two arms.stan"


@pytest.fixture(scope="module")
def program(file):
    return psm.StanProgram(file)


@pytest.fixture(scope="module")
def rows():
    rng, arm = np.random.default_rng(2), np.tile([1, 2], 15)
    return pd.DataFrame({"height": rng.normal(3 + arm), "arm": arm}, [f"p{n}" for n in range(30)])


@pytest.fixture(scope="module")
def fit(program, rows):
    return program.sample([rows, SETTINGS], seed=1, **LABELS)


def as_formula(rows, left="height"):
    priors = {"*": "normal(0, 10)", "sigma": "constant(1)"}
    return psm.Model(f"{left} ~ 0 + C(arm)", rows, priors=priors).sample(seed=1)


@pytest.mark.parametrize(("fast", "path"), [(True, "preconditioned"), (False, "plain")])
def test_the_posterior_is_the_closed_form(program, rows, fast, path):
    fit = program.sample([rows, SETTINGS], seed=1, fast=fast)
    assert fit.run.path == path and fit.diagnostics.ok
    for arm, heights in rows.groupby("arm").height:
        assert_moments(chains_of(fit, f"a[{arm}]"), heights.sum() / 15.01, 15.01**-0.5)


def test_elements_keep_their_places_and_labels(fit):
    draws = fit.draws()
    assert list(draws)[:5] == ["a[placebo]", "a[drug]", "grid[1,1]", "grid[1,2]", "grid[1,3]"]
    assert list(draws)[8:] == ["gap", "is_higher", "z.real", "z.imag"]
    np.testing.assert_allclose(draws["grid[2,2]"], 2 * draws["a[drug]"])
    np.testing.assert_allclose(draws["z.imag"], draws["a[drug]"])
    assert list(fit.summary().index) == list(draws) and "two arms.stan" in repr(fit)
    found = fit.hypothesis("a[drug] > `a[placebo]`").summary()["probability"].item()
    assert found == draws["is_higher"].mean()
    posterior = fit.idata.posterior
    assert np.array_equal(posterior["a"].sel(arm="drug").values.ravel(), draws["a[drug]"])
    assert np.array_equal(posterior["grid"].values[..., 0, 1].ravel(), draws["grid[1,2]"])


def test_the_plain_path_is_cmdstanpys_own_run(program, rows):
    data = {"N": 30, "height": rows.height, "arm": rows.arm, "prior_only": 0} | SETTINGS
    theirs = cmdstanpy_model(program.code, tuned=False).sample(
        data, seed=3, sig_figs=17, show_progress=False
    )
    ours = program.sample(data, seed=3, fast=False).to_arviz()
    np.testing.assert_allclose(ours.posterior["grid"].values.reshape(-1, 2, 3), theirs.grid)
    np.testing.assert_allclose(ours.log_likelihood["height"].values.reshape(-1, 30), theirs.log_lik)


def test_criteria_are_arvizs_and_compare_with_a_formulas(fit, rows, tmp_path):
    tree = fit.to_arviz()
    truth = stats.norm(fit.draws().iloc[:, rows.arm - 1]).logpdf(rows.height)
    np.testing.assert_allclose(tree.log_likelihood["height"].values.reshape(-1, 30), truth)
    assert list(tree.observed_data["obs"]) == list(fit.loo().pointwise.index) == list(rows.index)
    assert fit.loo(r_eff=1).elpd == pytest.approx(az.loo(tree, reff=1).elpd)
    assert fit.waic().p == pytest.approx(truth.var(axis=0, ddof=1).sum())
    tree.to_netcdf(tmp_path / "fit.nc")

    table = psm.compare([fit, as_formula(rows.iloc[::-1])])
    assert table["diff"].abs().max() < 0.3 and table["dse"].max() < 0.1
    with pytest.raises(psm.DataError, match="different outcomes"):
        psm.compare([fit, as_formula(rows, "log(height)")])


def test_power_scaling_is_the_formulas(program, rows):
    data, priors = [rows, SETTINGS | {"prior": (0, 0.5)}], {"*": "normal(0, 0.5)"}
    found = program.sample(data, seed=1).prior_sensitivity().iloc[:2]
    expected = as_formula(rows).model.with_priors(priors).sample(seed=1).prior_sensitivity()
    assert list(found["diagnosis"]) == list(expected["diagnosis"]) == ["prior-data conflict"] * 2
    np.testing.assert_allclose(found["prior"], expected["prior"], rtol=0.2)


def test_priors_alone_however_they_are_asked_for(program, rows):
    asked = program.sample([rows, SETTINGS, {"prior_only": 0}], prior_only=True, seed=1)
    assert_moments(chains_of(asked, "a[1]"), 0, 10)
    in_data = program.sample([rows, SETTINGS, {"prior_only": 1}], seed=1)
    assert in_data.run.prior_only and in_data.draws().equals(asked.draws())
    assert not program.sample(
        [rows, SETTINGS, {"prior_only": 1}], prior_only=False, seed=1
    ).run.prior_only
    groups = {"prior", "sample_stats_prior", "prior_predictive", "observed_data"}
    assert set(asked.to_arviz().children) == groups
    with pytest.raises(psm.ArgumentError, match="needs a posterior"):
        asked.loo()


@pytest.mark.parametrize("prior_only", [False, True])
def test_a_saved_fit_is_the_same_fit(program, rows, tmp_path, prior_only):
    rows = rows.set_axis([f"person {n}" for n in range(len(rows))])
    how = {"seed": 1, "prior_only": prior_only, "inits": {"a": [0.0, 1.0]}}
    fit = program.sample([rows, SETTINGS], **how, **LABELS)
    again = reloaded(fit, tmp_path / "fit.nc")
    assert_same_results(fit, again)
    assert (again.program.code, again.program.inputs) == (program.code, program.inputs)
    assert again._priors_alone().draws().equals(fit._priors_alone().draws())
    assert_same_results(fit, reloaded(again, tmp_path / "fit.nc"))


def test_plots(fit):
    assert [ax.get_title() for ax in fit.plot_trace().axes] == ["a[placebo]", "a[drug]"]
    assert len(fit.plot_forest(["a", "gap"]).axes[0].get_yticks()) == 3
    assert len(fit.plot_prior_posterior("a[drug]").axes[0].lines) == 2
    assert fit.plot_predictive().axes[0].get_xlabel() == "height"
    with pytest.raises(psm.ArgumentError, match="Did you mean 'grid'"):
        fit.plot_forest("grd")


def test_a_binary_programs_check_is_the_formulas():
    wells = psm.datasets.load("wells").head(300)
    data = [wells, {"y": wells["switch"], "coef_sd": 2.5}]
    fit = psm.StanProgram("wells_additive").sample(data, seed=1)
    priors = {"Intercept": "normal(0, 2.5)", "*": "normal(0, 2.5)"}
    model = psm.Model(
        "switch ~ dist100 + arsenic + educ4", wells, family="bernoulli", priors=priors
    )
    other = model.sample(seed=1)
    ours, theirs = (one.plot_predictive().axes[0].lines[-1].get_xdata() for one in (fit, other))
    np.testing.assert_allclose(ours, theirs, atol=0.01)
    names = {"a": "Intercept", "b[1]": "dist100", "b[2]": "arsenic", "b[3]": "educ4"}
    assert set(psm.crosscheck(fit, other, names=names).parts.values()) == {"passed"}
    wider = model.with_priors({"arsenic": "normal(0, 5)"}).sample(seed=1)
    assert "in the prior of b[2]" in psm.crosscheck(fit, wider, names=names).reasons[0]
    back = {theirs: ours for ours, theirs in names.items()}
    assert "in the prior of arsenic" in psm.crosscheck(wider, fit, names=back).reasons[0]
    assert psm.compare({"program": fit, "formula": other})["diff"].abs().max() < 0.5


def test_one_seed_gives_one_fit_from_any_source_on_any_cores(program, rows, fit, tmp_path):
    rows.assign(unused=["NA", *["in doubt"] * (len(rows) - 1)]).to_csv(tmp_path / "rows.csv")
    values = {"N": 30, **rows.astype(float).to_dict("list"), **SETTINGS}
    assert "simulated" in repr(program.sample([values, {"simulated": 1}], seed=1))
    values["prior"] = {"1": 0, "2": 10}
    (tmp_path / "all.json").write_text(json.dumps(values), encoding="utf-16")
    for data in ([pl.from_pandas(rows), SETTINGS], tmp_path / "all.json"):
        again = pickle.loads(pickle.dumps(program)).sample(data, seed=1, cores=1, **LABELS)
        assert pickle.loads(pickle.dumps(again)).draws().equals(fit.draws())


@pytest.mark.parametrize("level", [1e9, 1e12])
def test_a_large_outcome_keeps_its_digits(program, rows, level):
    data = [rows.assign(height=rows.height + level), SETTINGS | {"prior": (level, 10)}]
    fit = program.sample(data, seed=1, inits={"a": [level, level]})
    assert fit.draws()["a[1]"].nunique() > 1000
    expected = rows.height[rows.arm == 1].sum() / 15.01
    assert_moments(chains_of(fit, "a[1]") - level, expected, 15.01**-0.5)


def test_a_second_mode_is_not_hidden_by_the_short_warm_up(program, rows):
    for seed in range(5):
        with pytest.warns(psm.DiagnosticsWarning, match="R-hat"):
            fit = program.sample([rows, SETTINGS | {"twist": 2}], seed=seed)
        assert fit.run.path == "plain"


def test_crosscheck_and_a_wrong_log_lik(program, rows, fit):
    with pm.Model(coords={"arm": ["drug", "placebo"]}) as model:
        mean = pm.Normal("mean", 0, 10, dims="arm")
        pm.Normal("y", mean[2 - rows.arm.to_numpy()], 1, observed=rows.height)
    check = psm.crosscheck(fit, model, names={"a": "mean"})
    assert set(check.parts.values()) == {"passed"}
    assert list(check.table["against"]) == ["mean[placebo]", "mean[drug]"]
    for change, parts in [
        ({"twist": 4}, ["passed", "failed"]),
        ({"prior": (0, 20)}, ["failed", "passed"]),
    ]:
        wrong = program.sample([rows, SETTINGS | change], seed=1, **LABELS)
        check = psm.crosscheck(wrong, model, names={"a": "mean"}, max_draws=0)
        assert [check.parts["density"], check.parts["rows"]] == parts
    with pytest.raises(psm.ArgumentError, match="no PyMC model of its own"):
        psm.crosscheck(fit)


@pytest.mark.parametrize(("twist", "passes"), [(0, True), (5, False)])
def test_calibration(program, rows, twist, passes):
    data = [rows, SETTINGS | {"twist": twist}]
    found = psm.calibrate(program, 80, data=data, seed=1, chains=1, draws=300)
    assert found.passed == passes and list(found.table.index) == ["a[1]", "a[2]"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"N": 29}, r"'height' has size 30, but is declared with size 29 .*vector\[N\] height"),
        ({"arm": [0] * 30}, r"arm\[1\] is 0, but must be greater than or equal to 1 .*arm;"),
        ({"arm": [1.5] * 30}, r"as int.*arm\[1\] is 1.5"),
        ({"twist": 2**31}, "whole numbers up to"),
        ({"arm": pd.Series(["a", "b"] * 15)}, "Code labels from 1"),
        ({"height": pd.date_range("2020", periods=30)}, "must be numbers"),
        ({"height": [[1], [2, 3]]}, "rows of equal length"),
        ({"height": np.ones((30, 1))}, r"1 dimension, but it is .* \(30, 1\)"),
        ({"height": pd.Series([1, None] * 15, dtype="Int64")}, r"15 missing values.*height\[2\]"),
        ({"height": np.ma.masked_equal([1, 2] * 15, 2)}, "15 missing values"),
        ({"twist": [0]}, "a single number"),
    ],
)
def test_data_are_checked_against_the_declarations(program, rows, change, message):
    with pytest.raises(psm.DataError, match=message):
        program.sample([rows, SETTINGS, change])


def test_other_mistakes_name_their_cause(program, rows, fit, tmp_path):
    (tmp_path / "cut.json").write_text('{"N": ')
    data = [rows, SETTINGS]
    for given, options, message in [
        (rows.rename(columns={"height": "Height"}), {}, "'prior', 'twist'.*Is 'Height' meant"),
        (tmp_path / "cut.json", {}, "as JSON"),
        (np.ones(3), {}, "must be a dict"),
        (data, {"dims": {"aa": "arm"}}, "Did you mean 'a'"),
        (data, {"dims": {"grid": ["arm"]}}, "2 dimensions"),
        (data, {"dims": {"a": "gap"}}, "cannot be called"),
        (data, {"dims": {"a": "arm"}, "coords": {"arm": "xyz"}}, "a list of labels"),
        (data, {"dims": {"a": "arm"}, "coords": {"arm": list("xyz")}}, "has 3 labels"),
        (data, {"dims": {"a": "arm"}, "coords": {"arm": list("xx")}}, "repeat"),
        ([*data, {"arm": rows.arm[::-1]}], {}, "same labels in different orders"),
        (data, {"coords": {"obs": rows.index[::-1]}}, "same labels in different orders"),
        (data, {"inits": {"b": 1}}, "not a parameter"),
        (data, {"draws": 10**7}, "more than the limit"),
        ([*data, {"twist": 1}], {}, "no such twist .*two arms.stan.*reject"),
    ]:
        with pytest.raises(psm.Error, match=message):
            program.sample(given, **options)
    with pytest.raises(psm.ProgramError, match="log_lik is not finite.*element 1"):
        program.sample([*data, {"twist": 3}], seed=1).loo()
    for needs_a_formula in (
        lambda: fit.slopes("x"),
        lambda: fit.loo(refit=True),
        lambda: psm.compare([fit], ic="kfold"),
    ):
        with pytest.raises(psm.ArgumentError, match="needs a formula"):
            needs_a_formula()


def test_compile_errors_are_at_their_own_file_and_line(tmp_path, builds):  # noqa: F811
    main, included = tmp_path / "main.stan", tmp_path / "elsewhere" / "f.stan"
    main.write_text("parameters { real x; }\n\nmodel { x ~ normal(m, 1); }")
    with pytest.raises(psm.ProgramError, match=r"(?s)'main.stan', line 3.*\"m\" not in scope"):
        psm.StanProgram(main)
    included.parent.mkdir()
    included.write_text("\nreal f(real x) { return y; }")
    main.write_text("functions {\n#include f.stan\n}")
    with pytest.raises(psm.ProgramError, match="Could not find include file"):
        psm.StanProgram(main)
    with pytest.raises(psm.ProgramError, match=r"f.stan', line 2"):
        psm.StanProgram(main, include_paths=included.parent)
    included.write_text("real f(real x) { return 7 * x; }")
    assert "7 * x" in psm.StanProgram(main, include_paths=included.parent).code
    with pytest.raises(psm.ProgramError, match="Did you mean 'wells_additive'"):
        psm.StanProgram("wells_aditive")
    with pytest.raises(psm.ArgumentError, match="to a file first"):
        psm.StanProgram(main.read_text())
    assert not builds


@pytest.mark.parametrize("data", ["", "data { int prior_only; } // prior_only\n"])
def test_a_program_that_would_ignore_prior_only_is_refused(tmp_path, data):
    (tmp_path / "p.stan").write_text(data + "parameters { real x; } model { x ~ normal(0, 1); }")
    with pytest.raises(psm.ProgramError, match="cannot leave its likelihood out"):
        psm.StanProgram(tmp_path / "p.stan").sample(prior_only=True)


def test_a_simulation_has_no_parameters_and_a_score_of_unknown_data_is_not_compared(tmp_path, fit):
    (tmp_path / "p.stan").write_text(
        "data { vector[30] y; } transformed data { vector[30] log_y = log(y); }\n"
        "generated quantities { real x = normal_rng(2, 3); int gone = is_nan(y[1]);\n"
        "real some = log(x); array[30] int y_rep = poisson_rng(y);\n"
        "vector[30] log_lik; for (n in 1:30) log_lik[n] = normal_lpdf(log_y[n] | x, 99); }"
    )
    program = psm.StanProgram(tmp_path / "p.stan")
    drawn = program.sample({"y": fit.idata.observed_data["height"]}, seed=1)
    assert_moments(chains_of(drawn, "x"), 2, 3)
    assert drawn.diagnostics.ok
    with pytest.raises(psm.DataError, match="not evident which data"):
        psm.compare([fit, drawn])
    assert drawn.summary().loc["gone", "mean"] == 0 and drawn.summary().loc["some"].isna().all()
    failed = program.sample({"y": [np.nan] * 30}, draws=10)  # it calls is_nan
    assert len(failed.draws()) == 40
    assert drawn.to_arviz().posterior_predictive["y"].dtype.kind == "i"
    assert failed.to_arviz().posterior_predictive["y"].isnull().all()
    with pytest.raises(psm.ProgramError, match="y_rep is not finite"):
        failed.plot_predictive()


def test_the_command(file, rows, program, tmp_path):
    rows.round(3).to_csv(tmp_path / "rows.csv", sep=";")
    command = [sys.executable, "-m", "pystan_models", "run", file, "--data", tmp_path / "rows.csv"]

    def run(*options):
        return subprocess.run([*command, *options], capture_output=True, text=True)

    settings = ["--set", "twist=0", "--set", 'prior={"1": 0, "2": 10}', "--seed", "2"]
    for flags in ([], ["--prior-only"]):
        expected = program.sample([rows.round(3), SETTINGS], seed=2, prior_only=bool(flags))
        result = run(*settings, *flags)
        assert (result.returncode, result.stdout, result.stderr) == (0, f"{expected}\n", "")
    result = run()
    assert result.returncode == 1 and result.stderr.startswith("error: two arms.stan declares")
    assert "not 'twst'" in run(*settings, "--set", "twst=2").stderr
    assert run("--set", "twist").returncode == 2


def test_the_short_warm_up_draws_what_stans_own_does():
    data = psm.datasets.load("simpson")
    given = [data[["x", "y"]], {"coef_sd": 5, "sd_shape": 2, "sd_rate": 2}]
    fast, plain = (psm.StanProgram("simpson_pooled").sample(given, seed=1, fast=f) for f in (1, 0))
    assert (fast.run.path, plain.run.path) == ("preconditioned", "plain")
    for name in fast.draws():
        assert_same_distribution(chains_of(fast, name), chains_of(plain, name))


@pytest.mark.parametrize(
    ("generated", "outcome"),
    [
        ("real log_lik = poisson_lpmf(k | 2); real other = normal_lpdf(y | 0, 1);", "k"),
        ("real one = poisson_lpmf(k | 2); real log_lik = one;", "k"),
        ("real log_lik = normal_lpdf(log(y) | 0, 1);", None),
        ("real log_lik = poisson_lpmf(k | 2) + normal_lpdf(y | 0, 1);", None),
        ("real log_lik = -square(y);", "y"),
        ("real log_lik = -square(k); // not y", None),
        ("real y_rep = normal_rng(0, 1);", "y"),
    ],
)
def test_the_outcome_is_taken_only_where_it_is_evident(tmp_path, generated, outcome):
    (tmp_path / "p.stan").write_text(
        f"data {{ int k; real y; }} generated quantities {{{generated}\n}}"
    )
    assert psm.StanProgram(tmp_path / "p.stan")._outcome == outcome


CONSTRAINED = """
data { int prior_only; }
parameters { simplex[3] share; ordered[2] cut; cholesky_factor_corr[3] L; vector<lower=0>[3] tau; }
model {
  share ~ dirichlet([2, 3, 4]);
  cut ~ normal(0, 2);
  L ~ lkj_corr_cholesky(2);
  tau ~ gamma(3, 2);
  if (!prior_only) [0.5, 1, -1] ~ multi_normal_cholesky(share, diag_pre_multiply(tau, L));
}
"""


def constrained_in_pymc(eta=2, observed=True):
    with pm.Model() as model:
        share = pm.Dirichlet("share", np.array([2.0, 3, 4]))
        pm.Normal(
            "cut", 0, 2, transform=pm.distributions.transforms.ordered, initval=[-1, 1], shape=2
        )
        if not observed:
            pm.LKJCorr("L", n=3, eta=eta), pm.Gamma("tau", 3, 2, shape=3)
            return model
        root, _, sds = pm.LKJCholeskyCov("cov", n=3, eta=eta, sd_dist=pm.Gamma.dist(3, 2, shape=3))
        pm.Deterministic("tau", sds), pm.Deterministic("L", root / sds[:, None])
        pm.MvNormal("y", share, chol=root, observed=[0.5, 1, -1])
    return model


@pytest.mark.slow
def test_simplexes_ordered_vectors_and_correlations_are_cross_checked(tmp_path):
    (tmp_path / "p.stan").write_text(CONSTRAINED)
    program, options = psm.StanProgram(tmp_path / "p.stan"), {"seed": 1, "target_accept": 0.99}
    fit, prior = program.sample(**options), program.sample(prior_only=True, **options)
    for eta, expected in [(2, "passed"), (2.3, "failed")]:
        assert (
            psm.crosscheck(fit, constrained_in_pymc(eta), max_draws=0).parts["density"] == expected
        )
    check = psm.crosscheck(prior, constrained_in_pymc(observed=False))
    assert check.passed and check.parts["density"] == "passed", check
    with pytest.raises(psm.ArgumentError, match="without its likelihood"):
        psm.crosscheck(prior, constrained_in_pymc())
