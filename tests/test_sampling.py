"""The sampler's answers against closed forms, grids and the plain path."""

import numpy as np
import orjson
import pandas as pd
import pytest
from scipy import special, stats
from support import (
    STRUCTURES,
    assert_moments,
    assert_same_distribution,
    assert_same_fit,
    assert_share,
    chains_of,
    grid_moments,
    options_for,
    with_outcome,
)

import pystan_models as psm
from pystan_models.stan_backend import chains as chains_module
from pystan_models.stan_backend import tuning

structures = pytest.mark.parametrize(("family", "link"), STRUCTURES)
both_paths = pytest.mark.parametrize("fast", [True, False])


def outcome_for(d, family):
    is_real = family in ("gaussian", "student")
    return with_outcome(d, family).assign(x=d.x, **{"y": d.z + 0.3 * d.x} if is_real else {})


@structures
def test_the_fast_path_draws_what_the_plain_one_does(d, family, link):
    model = psm.Model("y ~ x * h + offset(o)", outcome_for(d, family), **options_for(family, link))
    fast, plain = model.sample(seed=1), model.sample(seed=2, fast=False)
    assert (fast.run.path, plain.run.path) == ("preconditioned", "plain")
    assert (plain.run.warmup, plain.run.target_accept) == (1000, 0.8)
    assert_same_fit(fast, plain)


@structures
@both_paths
def test_case_14_weights_are_repeated_rows(d, family, link, fast):
    data = outcome_for(d, family).head(30)
    formula, options = "y ~ scale(x) + h + offset(o)", options_for(family, link)
    weighted = psm.Model(formula, data, weights="w", **options)
    repeated = psm.Model(formula, data.loc[data.index.repeat(data.w)], **options)
    assert list(weighted.priors)[:3] == ["Intercept", "scale(x)", "h[T.v]"]
    assert_same_fit(weighted.sample(seed=1, fast=fast), repeated.sample(seed=2, fast=False))


@pytest.mark.parametrize("right", ["scale(x) * g", "poly(x, 3)", "bs(x, df=6)", "cr(x, df=4)"])
def test_case_14_transforms_and_defaults_learn_from_the_weights(d, right):
    d["w"] = (d.w - 1) * (d.g != "a")  # zero weights remove rows, and here a whole level
    weighted = psm.Model(f"y ~ {right}", d, weights="w")
    repeated = psm.Model(f"y ~ {right}", d.loc[d.index.repeat(d.w)])
    found, expected = (model.quap(seed=1).summary() for model in (weighted, repeated))
    pd.testing.assert_frame_equal(found[["mean", "sd"]], expected[["mean", "sd"]], rtol=1e-5)


@both_paths
@pytest.mark.parametrize("family", ["gaussian", "student", "bernoulli"])
def test_case_15_units_do_not_matter(d, family, fast):
    data = outcome_for(d, family)
    model = psm.Model("y ~ x * h", data, family=family)
    expected = model.sample(seed=1)
    changes = [(1e9, 1, 0, 1), (0, 1e-9, 0, 1), (0, 1e9, 0, 1)]
    if family != "bernoulli":
        changes += [(0, 1, 1e9, 1), (0, 1, 0, 1e-9), (1e9, 1, 1e9, 1)]
    for x_origin, x_unit, y_origin, y_unit in changes:
        moved = data.assign(x=x_origin + x_unit * data.x, y=y_origin + y_unit * data.y)
        fit = model.with_data(moved).sample(seed=2, fast=fast)
        assert fit.run.fallback_reason is None
        slope = chains_of(fit, "x")
        intercept = chains_of(fit, "Intercept") + x_origin * slope - y_origin
        assert_same_distribution(slope * x_unit / y_unit, chains_of(expected, "x"))
        assert_same_distribution(intercept / y_unit, chains_of(expected, "Intercept"))
        if family != "bernoulli":
            assert_same_distribution(chains_of(fit, "sigma") / y_unit, chains_of(expected, "sigma"))


def test_case_15_no_digits_are_lost_with_many_rows_or_wide_given_priors():
    rng = np.random.default_rng(1)
    x, noise = rng.normal(size=(2, 50_000))
    priors = {"Intercept": "normal(0, 1e12)", "x": "normal(0, 100)", "sigma": "exponential(1)"}
    data = pd.DataFrame({"x": 1e9 + x, "y": 1e9 + 2 * x + noise})
    fit = psm.Model("y ~ x", data, priors=priors).sample(seed=1)
    line = stats.linregress(x, 2 * x + noise)
    sigma = line.stderr * x.std() * np.sqrt(50_000)
    assert fit.run.path == "preconditioned"
    assert_moments(chains_of(fit, "x"), line.slope, line.stderr)
    assert_moments(chains_of(fit, "sigma"), sigma, sigma / np.sqrt(100_000))
    at_middle = chains_of(fit, "Intercept") + 1e9 * (chains_of(fit, "x") - 1)
    assert_moments(at_middle, line.intercept, line.intercept_stderr)


def test_case_15_log_likelihood_keeps_its_digits_under_products_of_large_numbers(d):
    near, far = (psm.Model("y ~ x * z", d.assign(x=d.x + c, z=d.z + c)) for c in (0, 1e9))
    found, expected = (m.quap(seed=1, draws=50).to_arviz().log_likelihood["y"] for m in (far, near))
    np.testing.assert_allclose(found.mean("draw"), expected.mean("draw"), atol=0.02)


def sigma_integrated(data, x, scale, sigmas):
    """log p(y, sigma) for coefficients ~ normal(0, scale) and sigma ~ exponential(1)."""
    values, vectors = np.linalg.eigh(scale**2 * x @ x.T)
    variances = values.clip(min=0) + sigmas[:, None] ** 2
    return (
        stats.norm.logpdf(data.y.to_numpy() @ vectors, 0, np.sqrt(variances)).sum(axis=1) - sigmas
    )


@pytest.mark.filterwarnings("ignore::pystan_models.DiagnosticsWarning")
def test_case_15_three_rows():
    data = pd.DataFrame({"x": [-1.0, 0, 1], "y": [0.2, 1.9, 1.4]})
    priors = {"Intercept": "normal(0, 1)", "x": "normal(0, 1)", "sigma": "exponential(1)"}
    model = psm.Model("y ~ x", data, priors=priors)
    fit = model.sample(seed=1)
    assert fit.diagnostics.ok
    assert_same_fit(fit, model.sample(seed=2, fast=False, target_accept=0.99))
    sigmas = np.linspace(0.001, 20, 20_000)
    density = sigma_integrated(data, model.design_matrix().to_numpy(), 1, sigmas)
    assert_moments(chains_of(fit, "sigma"), *grid_moments(sigmas, density))


def fighting_model(n, mean):
    y = np.random.default_rng(1).normal(size=n)
    data = pd.DataFrame({"y": mean + (y - y.mean()) / y.std(ddof=1)})
    return psm.Model("y ~ 1", data, priors={"Intercept": "normal(0, 1)", "sigma": "exponential(1)"})


def intercept_on_a_grid(model):
    y = model.data.y.to_numpy()
    a, sigma = np.linspace(-5, y.max(), 3000)[:, None], np.linspace(0.3, 40, 3000)
    squares = np.square(y - a).sum(axis=1, keepdims=True)
    joint = -len(y) * np.log(sigma) - squares / (2 * sigma**2) - a**2 / 2 - sigma
    return a[:, 0], special.logsumexp(joint, axis=1)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_case_15_priors_that_fight_the_data_give_both_modes(seed):
    model = fighting_model(20, 10)
    grid, density = intercept_on_a_grid(model)
    share = special.softmax(density)[grid > 7.5].sum()
    assert share == pytest.approx(0.31, abs=0.01)
    fit = model.sample(seed=seed)
    assert fit.run.fallback_reason == "the posterior has several modes"
    assert_share(chains_of(fit, "Intercept") > 7.5, share)
    assert_moments(chains_of(fit, "Intercept"), *grid_moments(grid, density))


@pytest.mark.parametrize(("n", "mean"), [(100, 18), (100, 30)])
def test_of_two_distant_modes_the_one_with_the_mass_is_sampled(n, mean):
    model = fighting_model(n, mean)
    expected = grid_moments(*intercept_on_a_grid(model))
    assert_moments(chains_of(model.sample(seed=1), "Intercept"), *expected)


@both_paths
def test_case_16_a_seed_gives_the_same_draws_on_any_cores(d, fast):
    model = psm.Model("y ~ x * g", d)
    first = model.sample(cores=1, fast=fast, seed=2**32 - 1)
    for cores in (2, 4):
        again = model.sample(cores=cores, fast=fast, seed=first.run.seed)
        pd.testing.assert_frame_equal(again.draws(), first.draws(), check_exact=True)
    assert len(set(chains_of(first, "x")[:, -1])) == 4
    assert not model.sample(seed=5, fast=fast).draws().equals(first.draws())


@pytest.mark.filterwarnings("ignore::pystan_models.DiagnosticsWarning")
def test_a_seed_that_was_not_given_is_recorded(d):
    model = psm.Model("y ~ x", d)
    first = model.sample()
    assert model.sample(seed=first.run.seed).draws().equals(first.draws())


@pytest.mark.parametrize(("priors", "dimensions"), [({}, 1), ({"x": "uniform(0, 5)"}, 2)])
@pytest.mark.parametrize("warmup", [None, 25, 400])
def test_the_metric_comes_back_unchanged(d, monkeypatch, warmup, priors, dimensions):
    read_output, seen = chains_module.read_output, []

    def spy(file):
        given = np.array(orjson.loads((file.parent / "metric.json").read_bytes())["inv_metric"])
        lines = file.read_text().split("inverse mass matrix:\n")[1].splitlines()
        rows = [line[1:] for line in lines[: len(np.atleast_2d(given))]]
        seen.append((given, np.loadtxt(rows, delimiter=",")))
        return read_output(file)

    monkeypatch.setattr(chains_module, "read_output", spy)
    psm.Model("y ~ x * g", d, priors=priors).sample(seed=1, warmup=warmup, target_accept=0.8)
    assert len(seen) == 4
    for given, used in seen:
        assert given.ndim == dimensions
        np.testing.assert_allclose(used, given, rtol=1e-5, atol=1e-9)


@pytest.mark.parametrize(
    ("rows", "columns", "target_accept"), [(2000, 3, None), (5000, 30, None), (8, 1, 0.9)]
)
def test_steps_suit_the_posteriors_shape(rows, columns, target_accept):
    """Each kind of step gives the normal model's closed form, in the tails too."""
    rng = np.random.default_rng(1)
    x = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1))
    data = pd.DataFrame(x).add_prefix("x").assign(y=x[:, 0] + rng.normal(size=rows))
    priors = {"*": "normal(0, 1e4)", "sigma": "lognormal(0, 1e3)"}  # flat, and 1 / sigma
    model = psm.Model("y ~ 0 + " + " + ".join(data.columns[:-1]), data, priors=priors)
    fit = model.sample(seed=1, draws=4000)
    assert (fit.run.path, fit.run.target_accept) == ("preconditioned", target_accept)

    estimate, (squares,), *_ = np.linalg.lstsq(x, data.y)
    free = rows - columns
    slope = stats.t(free, estimate[0], np.sqrt(squares / free * np.linalg.inv(x.T @ x)[0, 0]))
    for share in (0.01, 0.25, 0.99):
        assert_share(chains_of(fit, "x0") < slope.ppf(share), share)
        assert_share(squares / chains_of(fit, "sigma") ** 2 < stats.chi2.ppf(share, free), share)


@pytest.mark.parametrize("count", [1, 1e9])
@pytest.mark.parametrize("priors", [{}, {"Intercept": "uniform(999999990, 1000000010)"}])
def test_case_15_stans_output_has_enough_digits(d, monkeypatch, count, priors):
    data = d.assign(y=1e9 + d.z, n=count)
    model = psm.Model("y ~ center(x)", data, weights="n", priors=priors)
    found = model.sample(seed=1).draws()
    monkeypatch.setattr(tuning, "_enough_digits", lambda *_: 17)
    exact = model.sample(seed=1).draws()
    allowed = 1e-5 * (exact - exact.iloc[0]).std() + np.spacing(exact.abs().max())
    assert ((found - exact).abs().max() <= allowed).all()


def test_a_bad_short_run_is_repeated_with_full_adaptation_and_says_so(d):
    fit = psm.Model("y ~ x * g", d).sample(seed=1, target_accept=0.11)
    assert (fit.run.path, fit.run.warmup) == ("adapted", 1000)
    assert "a short warm-up gave" in fit.idata.attrs["fallback_reason"]
    assert "full adaptation" in str(fit)
    assert fit.diagnostics.ok


def test_a_bad_fit_warns_and_says_what_to_do(d):
    model = psm.Model("y ~ x * g", d)
    with pytest.warns(psm.DiagnosticsWarning, match="divergent.*target_accept=0.99"):
        fit = model.sample(seed=1, fast=False, target_accept=0.11)
    assert fit.diagnostics.divergences == fit.idata.sample_stats["diverging"].sum() > 0
    for draws in (1, 20):
        with pytest.warns(psm.DiagnosticsWarning, match="more draws"):
            fit = model.sample(seed=1, draws=draws)
        assert not fit.diagnostics.ok
        assert (fit.run.path, len(fit.draws())) == ("preconditioned", 4 * draws)


@both_paths
def test_a_model_with_no_free_coefficient(d, fast):
    model = psm.Model("z ~ 0 + offset(x)", d, priors={"sigma": "exponential(1)"})
    sigmas = np.linspace(1, 10, 3000)
    density = stats.norm.logpdf((d.z - d.x).to_numpy(), 0, sigmas[:, None]).sum(axis=1) - sigmas
    fit = model.sample(seed=1, fast=fast)
    assert_moments(chains_of(fit, "sigma"), *grid_moments(sigmas, density))
    assert fit.to_arviz().log_likelihood["z"].shape == (4, 1000, 120)


def test_tuned_flags_are_safe_on_matrices_large_enough_for_eigens_heap(monkeypatch):
    """The prebuilt sampler and our model share Eigen's memory; glibc checks each free."""
    monkeypatch.setenv("MALLOC_PERTURB_", "165")
    rng = np.random.default_rng(1)
    x = rng.normal(size=(400, 150)) + rng.normal(size=(400, 1))
    data = pd.DataFrame(x).add_prefix("x").assign(y=x[:, 0] + rng.normal(size=400))
    priors = {"*": "normal(0, 1)", "sigma": "constant(1)"}
    fit = psm.Model("y ~ 0 + " + " + ".join(data.columns[:-1]), data, priors=priors).sample(seed=1)
    covariance = np.linalg.inv(x.T @ x + np.eye(150))
    mean = covariance @ x.T @ data.y
    for place in range(0, 150, 10):
        assert_moments(chains_of(fit, f"x{place}"), mean[place], covariance[place, place] ** 0.5)


@pytest.mark.parametrize(
    "options",
    [
        {"chains": 0},
        {"draws": 2.5},
        {"draws": 10**7, "chains": 1000},
        {"warmup": -1},
        {"cores": "all"},
        {"target_accept": 95},
        {"seed": -1},
    ],
)
def test_unusable_sampling_options(d, options):
    with pytest.raises(psm.ArgumentError, match=next(iter(options))):
        psm.Model("y ~ x", d).sample(**options)
