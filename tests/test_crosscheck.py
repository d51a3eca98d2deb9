"""`to_pymc` and `crosscheck`: right models pass, and each kind of wrong one fails."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support import STRUCTURES, options_for, with_outcome
from test_families import EVERY_LINK, WITH_SECOND, simulated
from test_group_sampling import model_of, unbalanced

import pystan_models as psm
from pystan_models.validation import moments
from pystan_models.validation.names import matched

KINDS = [
    "normal(0.5, 2)",
    "student_t(4, 0.5, 2)",
    "cauchy(0.5, 2)",
    "double_exponential(0.5, 2)",
    "exponential(2)",
    "gamma(3, 2)",
    "lognormal(-1, 0.7)",
    "uniform(-1, 3)",
    "constant(0.7)",
]
GROUP_TERMS = [
    ("gaussian", "(1 | g)", {}),
    ("gaussian", "(x || g)", {}),
    ("gaussian", "(x | g)", {}),
    ("gaussian", "(x | g)", {"sd(*)": None, "cor(*)": None}),
    ("gaussian", "(x | g)", {"cor(*)": "constant(0.3)", "sd(x|g)": "constant(0.4)"}),
    ("gaussian", "(x + z | g)", {}),
    ("gaussian", "(x + z | g) + (0 + h | k)", {"sd(*)": None, "cor(*)": None}),
    ("gaussian", "(1 | g/h)", {}),
    ("binomial", "(1 | g) + (1 | k)", {}),
]
EXACT = {"density": "passed", "draws": "inconclusive", "rows": "passed", "elpd": "skipped"}
PRIORS = {"Intercept": "normal(0, 2.5)", "*": "normal(0, 2.5)", "sigma": "exponential(1)"}


def assert_passes(fit, against=None, **options):
    check = psm.crosscheck(fit, against, **options)
    assert check.passed, check
    assert (check.table[["ess", "ess_against"]] >= 1500).all(axis=None)
    return check


def assert_same_density(fit, against=None, **options):
    check = psm.crosscheck(fit, against, max_draws=0, **options)
    assert check.parts == EXACT | ({"rows": "skipped"} if fit.run.prior_only else {}), check


def with_every_prior(kind):
    names = ["x", "sigma", "sd(Intercept|g)"]
    return model_of("y ~ x + z + (1 | g)", priors=dict.fromkeys(names, kind) | {"*": None})


@pytest.fixture(scope="module")
def line():
    rng = np.random.default_rng(4)
    x, o = rng.normal(2, 1, 60), rng.normal(0, 0.3, 60)
    data = pd.DataFrame({"x": x, "o": o, "y": rng.normal(1 + 0.5 * x + o, 0.8)})
    return psm.Model("y ~ x", data, priors=PRIORS).sample(seed=1)


def by_hand(data, slope_sd=2.5, log_sigma=False):
    with pm.Model() as model:
        a, b = pm.Normal("a", 0, 2.5), pm.Normal("b", 0, slope_sd)
        if log_sigma:
            free = pm.Flat("log_sigma")
            pm.Potential("prior", free - pm.math.exp(free))
            sigma = pm.Deterministic("sigma", pm.math.exp(free))
        else:
            sigma = pm.Exponential("sigma", 1)
        pm.Normal("y", a + b * data["x"].to_numpy(), sigma, observed=data["y"].to_numpy())
    return model


@pytest.mark.parametrize(("family", "link"), STRUCTURES)
def test_densities_agree_for_each_family(d, family, link):
    data, priors = with_outcome(d, family), {"Intercept": "cauchy(0, 2)", "x:g": "normal(0, 1)"}
    options = options_for(family, link) | {"weights": "w", "priors": priors}
    model = psm.Model("y ~ x * g + offset(o)", data.assign(w=d.w / 2), **options)
    assert_same_density(model.sample(seed=1))


@pytest.mark.parametrize("kind", KINDS)
def test_densities_agree_for_each_kind_of_prior(kind):
    assert_same_density(with_every_prior(kind).sample(seed=1))


@pytest.mark.parametrize(("family", "terms", "priors"), GROUP_TERMS)
def test_densities_agree_for_each_kind_of_group_term(family, terms, priors):
    fit = model_of(f"y ~ x + {terms}", family, priors=priors).sample(seed=1)
    assert_same_density(fit)
    assert_same_density(fit, fit.model.to_pymc())  # as a stranger's, by solving for its variables


@pytest.mark.parametrize(
    ("formula", "change"),
    [
        (["y ~ x", "sigma ~ g + offset(o)"], {}),
        ("y ~ 0 + index(g) + index(h) + bs(x, df=4)", {}),
        ("y ~ 0 + offset(x)", {}),
        ("y ~ x * z", {"x": lambda d: d.x + 1e9, "z": lambda d: d.z * 1e-9}),
        ("y ~ x * g", {"y": lambda d: d.y + 1e9}),
        (
            "`a/b` ~ b + (1 | coef)",
            {"a/b": lambda d: d.y, "b": lambda d: d.x, "coef": lambda d: d.k},
        ),
        (
            "b ~ sigma + (1 | obs)",
            {"b": lambda d: d.y, "sigma": lambda d: d.x, "obs": lambda d: d.k},
        ),
    ],
)
def test_densities_agree_for_awkward_formulas_units_and_names(d, formula, change):
    assert_same_density(psm.Model(formula, d.assign(**change)).sample(seed=1))


def test_to_pymc_has_the_variables_of_idata_and_scipys_density(line):
    model, data = line.model.to_pymc(), line.model.data
    assert [rv.name for rv in model.free_RVs] == ["b", "sigma"]
    assert model.coords["coef"] == ("Intercept", "x")
    found = model.compile_logp(jacobian=False, mode="FAST_COMPILE")(
        {"b": [1, 0.4], "sigma_log__": 0}
    )
    priors = stats.norm(0, 2.5).logpdf([1, 0.4]).sum() + stats.expon.logpdf(1)
    assert found == pytest.approx(priors + stats.norm(1 + 0.4 * data.x).logpdf(data.y).sum())
    assert not line.model.to_pymc(prior_only=True).observed_RVs


def test_a_whole_check_with_a_given_intercept_far_from_the_data(d):
    priors = {"Intercept": "normal(0, 1000)"}
    fit = psm.Model("y ~ year * g", d.assign(year=2015 + d.x), priors=priors).sample(seed=1)
    check = assert_passes(fit)
    assert set(check.parts.values()) == {"passed"} and not check.reasons
    assert list(check.table.index) == list(fit.draws())
    assert len(check.plot().axes[0].get_yticks()) == 7
    assert "passed" in repr(check) and "<table" in check._repr_html_()


def test_priors_alone_pass_and_fail_when_they_should():
    model = model_of("y ~ x + (x + z | g)", priors={"x": "cauchy(0, 1)", "sigma": "normal(1, 2)"})
    fit = model.sample(prior_only=True, seed=1)
    assert assert_passes(fit).parts["density"] == "passed"
    check = psm.crosscheck(fit, model.with_priors({"Intercept": "normal(0, 4)"}).to_pymc())
    assert (check.parts["density"], check.parts["draws"]) == ("failed", "failed")
    assert list(check.table.index[~check.table["ok"]]) == ["Intercept"]


def test_a_doubled_prior_scale_is_seen_by_the_density_alone(line):
    check = psm.crosscheck(line, by_hand(line.model.data, 5), names={"Intercept": "a", "x": "b"})
    assert check.parts == {
        "density": "failed",
        "draws": "passed",
        "rows": "passed",
        "elpd": "passed",
    }
    assert "in the prior of x" in check.reasons[0] and not check


def test_a_doubled_prior_scale_is_seen_under_many_rows():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=100_000), "y": rng.normal(size=100_000)})
    model = psm.Model("y ~ x", data, priors=PRIORS)
    other = model.with_priors({"x": "normal(0, 5)"}).to_pymc()
    assert "prior of x" in psm.crosscheck(model.sample(seed=1), other, max_draws=0).reasons[0]


def wrong_models(d):
    data, binary = unbalanced(), {"family": "bernoulli", "priors": {"*": "normal(0, 1)"}}
    hits = d.assign(hit=d.z + d.hit > 3.5)
    groups = model_of("y ~ x + (1 | g)")
    return {
        "flipped outcome": (
            psm.Model("hit ~ z", hits, **binary),
            psm.Model("hit ~ z", hits, success=False, **binary),
            "z",
        ),
        "dropped offset": (model_of("y ~ x + offset(z)"), model_of("y ~ x"), "sigma"),
        "swapped labels": (
            groups,
            groups.with_data(data.assign(g=data.g.replace({6: 7, 7: 6}))),
            "Intercept|g[7]",
        ),
    }


@pytest.mark.parametrize("fault", ["flipped outcome", "dropped offset", "swapped labels"])
@pytest.mark.parametrize("max_draws", [0, pytest.param(10_000, marks=pytest.mark.slow)])
def test_a_wrong_model_fails(d, fault, max_draws):
    right, wrong, parameter = wrong_models(d)[fault]
    fit = right.sample(seed=1)
    check = psm.crosscheck(fit, wrong.to_pymc(), max_draws=max_draws)
    assert (check.verdict, check.parts["density"], check.parts["rows"]) == ("failed",) * 3
    if not max_draws:  # and by its draws alone, as a saved result
        check = psm.crosscheck(fit, wrong.sample(seed=2, draws=2000).to_arviz())
    assert check.parts["draws"] == "failed" and not check.table.loc[parameter, "ok"]


def exact_draws(data, seed, size=1000):
    """Of y ~ x with sigma fixed at 1, which is normal."""
    x = np.column_stack([np.ones(len(data)), data.x])
    covariance = np.linalg.inv(x.T @ x + np.eye(2) / 2.5**2)
    mean, rng = covariance @ x.T @ data.y, np.random.default_rng(seed)
    a, b = np.moveaxis(rng.multivariate_normal(mean, covariance, (4, size)), -1, 0)
    log_lik = stats.norm(a[..., None] + b[..., None] * data.x.to_numpy()).logpdf(data.y)
    sample = ("chain", "draw")
    groups = {
        "posterior": xr.Dataset({"Intercept": (sample, a), "x": (sample, b)}),
        "log_likelihood": xr.Dataset({"y": ((*sample, "row"), log_lik)}),
    }
    return xr.DataTree.from_dict(groups)


@pytest.fixture(scope="module")
def known_sigma(line):
    return line.model.with_priors({"sigma": "constant(1)"})


def test_at_most_one_of_50_seeds_fails_and_a_quarter_sd_always_does(known_sigma):
    passes = 0
    for seed in range(50):
        fit, exact = known_sigma.sample(seed=seed), exact_draws(known_sigma.data, seed)
        passes += psm.crosscheck(fit, exact).passed
        exact["posterior/x"] = exact["posterior/x"] + 0.25 * exact["posterior/x"].std()
        check = psm.crosscheck(fit, exact)
        assert check.verdict == "failed" and check.reasons[0].startswith("The mean of x is")
        assert 0.15 < float(check.reasons[0].split("a gap of ")[1].split()[0]) < 0.35
    assert passes >= 49


def test_each_statistic_can_fail_alone_and_the_z_scores_are_standard():
    rng = np.random.default_rng(1)
    one, other = rng.normal(size=(2, 400, 4, 500))
    for step in range(1, 500):  # an autocorrelated chain of the same distribution
        one[..., step] = 0.6 * one[..., step - 1] + 0.8 * one[..., step]
    scores = moments.scores_in(moments.table(range(400), one, other))
    assert (scores.std() - 1).abs().max() < 4.5 / np.sqrt(2 * 400)

    one, other = rng.normal(size=(2, 2, 4, 5000))
    other[0] *= 1.15
    other[1] = rng.choice([-1, 1], other[1].shape) * 0.95 + 0.312 * other[1]
    table = moments.table(["wider", "two humps"], one, other)
    assert (moments.scores_in(table).abs() > table.attrs["threshold"]).to_numpy().tolist() == [
        [False, True, True, True],
        [False, False, True, True],
    ]


def test_a_saved_result_by_path_and_its_log_likelihood(known_sigma, tmp_path):
    fit, exact = known_sigma.sample(seed=1), exact_draws(known_sigma.data, 1)
    exact.to_netcdf(tmp_path / "saved.nc")
    check = assert_passes(fit, tmp_path / "saved.nc")
    assert check.parts == {
        "density": "skipped",
        "draws": "passed",
        "rows": "passed",
        "elpd": "passed",
    }
    exact["log_likelihood/y"][..., 7] -= 0.5
    check = psm.crosscheck(fit, exact)
    assert (check.parts["draws"], check.parts["elpd"]) == ("passed", "failed")
    assert "1 of 60 rows. In row 7" in check.reasons[0]


@pytest.mark.filterwarnings("ignore::pystan_models.errors.DiagnosticsWarning")
def test_short_chains_are_lengthened_and_otherwise_inconclusive(known_sigma):
    short, exact = known_sigma.sample(seed=1, draws=100), exact_draws(known_sigma.data, 1)
    assert_passes(short, exact)
    assert short.draws().shape[0] == 400
    assert psm.crosscheck(short, exact, max_draws=200).verdict == "inconclusive"
    check = psm.crosscheck(known_sigma.sample(seed=1), exact_draws(known_sigma.data, 1, size=250))
    assert check.verdict == "inconclusive" and "fall short of an ESS of 1,500" in check.reasons[0]


@pytest.mark.parametrize("fault", ["apart", "stuck", "diverging", "missing", "one draw"])
def test_chains_that_have_not_converged_never_pass(known_sigma, fault):
    exact = exact_draws(known_sigma.data, 1)
    slope = exact["posterior/x"].to_numpy()
    if fault == "apart":  # with the same pooled draws, so only R-hat can tell
        slope[:] = np.sort(slope, axis=None).reshape(4, -1)
    elif fault == "stuck":
        slope[:] = slope.mean()
    elif fault == "missing":
        slope[0, 0] = np.nan
    elif fault == "one draw":
        exact = exact.isel(draw=[0])
    else:
        exact["sample_stats"] = xr.Dataset({"diverging": exact["posterior/x"] > np.median(slope)})
    check = psm.crosscheck(known_sigma.sample(seed=1), exact)
    assert not check.passed and check.reasons and repr(check)


@pytest.mark.filterwarnings("ignore::pystan_models.errors.DiagnosticsWarning")
def test_a_fit_that_has_not_converged_never_passes(line):
    for options in ({"warmup": 0, "draws": 30}, {"warmup": 0}, {"draws": 3}):
        fit = line.model.sample(seed=1, fast=False, **options)
        assert not fit.diagnostics.ok
        assert psm.crosscheck(fit, line).verdict == "inconclusive"


def test_no_parameter_in_common_never_passes(known_sigma):
    exact = exact_draws(known_sigma.data, 1)
    exact["posterior"] = exact["posterior"].to_dataset().rename(Intercept="a", x="b")
    exact["posterior/sigma"] = xr.ones_like(exact["posterior/a"])
    fit = known_sigma.sample(seed=1)
    check = psm.crosscheck(fit, exact)
    assert check.verdict == "inconclusive" and "No parameter is in common" in check.reasons[0]
    check = psm.crosscheck(fit, exact, names={"Intercept": "a"})
    assert check.verdict == "inconclusive" and "Nothing matched 'x'" in check.reasons[0]
    assert_passes(fit, exact, names={"Intercept": "a", "x": None})
    assert not psm.crosscheck(fit, exact, names={"Intercept": "b", "x": "a"}).passed


def test_a_users_model_in_another_form(line):
    names = {"Intercept": "a", "x": "b"}
    assert_same_density(line, by_hand(line.model.data, log_sigma=True), names=names)
    other = by_hand(line.model.data, 5, log_sigma=True)
    assert psm.crosscheck(line, other, names=names, max_draws=0).verdict == "failed"
    check = psm.crosscheck(line, other, names={"x": "b"}, max_draws=0)
    assert check.parts["density"] == "skipped" and "nothing to match 'Intercept'" in repr(check)


def test_a_model_with_a_further_parameter_never_passes(line):
    with by_hand(line.model.data) as model:
        pm.Gamma("nu", 2, 0.1)
    check = psm.crosscheck(line, model, names={"Intercept": "a", "x": "b"}, max_draws=0)
    assert check.parts["density"] == "inconclusive" and "in 'nu'" in check.reasons[0]


def test_a_users_centred_groups_and_lkj_cholesky_cov():
    data = unbalanced()
    fit = model_of("y ~ x + (x | g)").sample(seed=1)
    with pm.Model() as model:
        a, b = pm.Normal("Intercept", 0, 2), pm.Normal("x", 0, 1)
        chol, cor, _ = pm.LKJCholeskyCov("cov", n=2, eta=1.5, sd_dist=pm.Gamma.dist(3, 4, shape=2))
        pm.Deterministic("rho", cor[0, 1])
        u = pm.MvNormal("u", np.zeros(2), chol=chol, shape=(8, 2))
        pm.Deterministic("u_a", u[:, 0]), pm.Deterministic("u_b", u[:, 1])
        mean = a + u[data.g, 0] + (b + u[data.g, 1]) * data.x.to_numpy()
        pm.Normal("y", mean, pm.Gamma("sigma", 4, 4), observed=data.y)
    names = {"sd_g": "cov_stds", "cor_g": "rho", "Intercept|g": "u_a", "x|g": "u_b"}
    assert_same_density(fit, model, names=names)


@pytest.mark.parametrize(
    ("ours", "theirs", "names", "expected"),
    [
        (["b[1]", "b[2]"], ["b[0]", "b[1]"], {}, {0: 0, 1: 1}),
        (["b[1]", "b[2]"], ["b[0]", "b[1]", "b[2]"], {}, {}),
        (["g[u]", "g[v]"], ["g[v]", "g[u]"], {}, {0: 1, 1: 0}),
        (["g[T.v]", "g[T.w]"], ["g[w]", "g[v]"], {}, {0: 1, 1: 0}),
        (["x|g[3]", "x|g[7]"], ["s[7]", "s[3]"], {"x|g": "s"}, {0: 1, 1: 0}),
        (["g[u]:x", "g[v]:x"], ["s[0]", "s[1]"], {"x:g": "s"}, {0: 0, 1: 1}),
        (["a", "b"], ["b", "c"], {"a": "b"}, {0: 0}),
    ],
)
def test_names_are_matched_by_label_and_otherwise_by_order(ours, theirs, names, expected):
    assert matched(ours, ours, theirs, names)[0] == expected


@given(st.lists(st.text("abT .:,", min_size=1), min_size=1, max_size=6, unique=True), st.randoms())
def test_labels_find_their_own_in_any_order(labels, random):
    ours = [f"g[{label}]" for label in labels]
    theirs = random.sample(ours, len(ours))
    pairs, _ = matched(ours, ours, theirs, {})
    assert [theirs[pairs[place]] for place in range(len(ours))] == ours


def test_mistakes_name_their_cure(line, tmp_path):
    (tmp_path / "text.nc").write_text("not netCDF")
    prior = line.model.sample(prior_only=True, seed=1)
    for fit, against, options, message in [
        (line.model, None, {}, "what sample\\(\\) returns"),
        (line.model.quap(), None, {}, "approximation"),
        (line, line.draws(), {}, "must be a pymc.Model"),
        (line, tmp_path / "none.nc", {}, "no such file"),
        (line, tmp_path / "text.nc", {}, "as netCDF"),
        (line, prior, {}, "priors alone"),
        (line, prior.idata, {}, "no posterior group"),
        (prior, line.idata, {}, "no prior group"),
        (line, line.idata, {"names": {"sigm": "sigma"}}, "Did you mean 'sigma'"),
        (line, line.idata, {"names": {"x": "b"}}, "Pair their elements"),
        (line, line.idata, {"names": {"log_lik": "y"}}, "no observed variable"),
    ]:
        with pytest.raises(psm.ArgumentError, match=message):
            psm.crosscheck(fit, against, **options)


def test_without_pymc_the_error_says_how_to_get_it():
    script = """
import sys, pystan_models as psm
sys.modules["pymc"] = None
fit = psm.Model("y ~ x", psm.datasets.load("simpson")).sample(seed=1)
print(psm.crosscheck(fit, fit.model.sample(seed=2).idata).verdict)
for needs in (fit.model.to_pymc, lambda: psm.crosscheck(fit)):
    try: needs()
    except psm.Error as error: print(error)
"""
    lines = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert (
        lines[0] == "passed" and ["pip install 'pymc" in line for line in lines[1:]] == [True] * 2
    )


@pytest.mark.slow
@pytest.mark.parametrize(("family", "link"), EVERY_LINK)
def test_every_family_and_link_passes(family, link):
    data, _ = simulated(family, link, size=600)  # enough to keep a cut-off link off its edge
    check = assert_passes(psm.Model("y ~ x * h", data, **options_for(family, link)).sample(seed=1))
    assert set(check.parts.values()) == {"passed"}


@pytest.mark.slow
@pytest.mark.parametrize("family", WITH_SECOND)
def test_every_second_formula_passes(family):
    data, _ = simulated(family, size=200, second=0.3)
    second = psm.Model("y ~ x", data, family=family).spec.family.second
    assert_passes(psm.Model(["y ~ x * h", f"{second} ~ x"], data, family=family).sample(seed=1))


@pytest.mark.slow
@pytest.mark.parametrize("prior_only", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_prior_passes(line, kind, prior_only):
    model = line.model.with_priors({"x": kind, "sigma": kind})
    assert_passes(model.sample(seed=1, prior_only=prior_only))


@pytest.mark.slow
@pytest.mark.parametrize(("family", "terms", "priors"), GROUP_TERMS)
def test_every_kind_of_group_term_passes(family, terms, priors):
    check = assert_passes(model_of(f"y ~ x + {terms}", family, priors=priors).sample(seed=1))
    assert set(check.parts.values()) == {"passed"}


@pytest.mark.slow
def test_at_most_one_of_50_seeds_fails_against_pymc(line):
    assert sum(psm.crosscheck(line.model.sample(seed=seed)).passed for seed in range(50)) >= 49
