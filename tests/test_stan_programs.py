"""The rendered programs, run by plain cmdstanpy and held against each other and against SciPy."""

import numpy as np
import pandas as pd
import pytest
from support import (
    EXTRAS,
    STRUCTURES,
    assert_differ_by_a_constant,
    assert_drawn_from,
    assert_same_distribution,
    chains_of,
    cmdstanpy_model,
    options_for,
    random_points,
    scipy_log_lik,
    scipy_outcome,
    scipy_prior,
    stan_log_density,
    with_outcome,
)

import pystan_models as psm
from pystan_models.posterior.density import Density
from pystan_models.posterior.modes import find_modes
from pystan_models.posterior.target import target_of
from pystan_models.posterior.whitening import whitening
from pystan_models.stan_backend.program import stan_inputs, stan_point

KINDS = [
    None,
    "normal(0.5, 2)",
    "student_t(4, 0.5, 2)",
    "cauchy(0.5, 2)",
    "double_exponential(0.5, 2)",
    "exponential(2)",
    "gamma(3, 2)",
    "lognormal(-1, 0.7)",
    "uniform(0.1, 3)",
    "constant(0.7)",
]
structures = pytest.mark.parametrize(("family", "link"), STRUCTURES)


def repeated_rows(d, family):
    """Data in which some rows repeat, so that the fast path merges them."""
    data = with_outcome(d, family).assign(w=d.w / 2)
    return pd.concat([data, data.head(40)], ignore_index=True)


def others_in(values, model, data):
    """SciPy's arguments beyond the linear predictor, from a mapping of draws."""
    others = {name: np.asarray(values[name])[..., None] for name in EXTRAS if name in values}
    return others | ({"trials": data.n.to_numpy()} if model.family == "binomial" else {})


def scipy_log_density(model, data, parameters, given, weights, offset):
    values = dict(zip(model.priors, parameters, strict=True))
    matrix = model.design_matrix()
    eta = matrix.to_numpy() @ [values[name] for name in matrix] + offset
    log_lik = scipy_log_lik(model.family, model.link, data.y, eta, **others_in(values, model, data))
    priors = (scipy_prior(given[n]).logpdf(values[n]) for n in given if "constant" not in given[n])
    return np.sum(weights * log_lik) + sum(priors)


@pytest.mark.parametrize(
    ("family", "link", "kind"),
    [(*structure, kind) for structure in STRUCTURES[:4] for kind in KINDS]
    + [(*structure, kind) for structure in STRUCTURES[4:] for kind in KINDS[:2]],
)
def test_fast_density_is_the_plain_one_and_scipys(d, family, link, kind):
    data = repeated_rows(d, family)
    for weighted, has_offset in np.ndindex(2, 2):
        formula = "y ~ x * h + z" + " + offset(o)" * has_offset
        model = psm.Model(
            formula, data, weights="w" if weighted else None, **options_for(family, link)
        )
        given = {}
        if kind:
            given = dict.fromkeys(model.priors, kind) | {"z": "normal(0, 1)"}
            model = model.with_priors(given)
        target = target_of(model.spec, prior_only=False)
        points = random_points(target, 4)
        fast, plain = (stan_log_density(model, target, points, fast=f) for f in (True, False))
        assert_differ_by_a_constant(fast[:, 0], plain[:, 0])
        # Stan's own gradient of the normal's log CDF is an approximation.
        tolerance = (1e-3 if link == "probit" else 1e-7) * np.abs(plain[:, 1:]).max()
        np.testing.assert_allclose(fast[:, 1:], plain[:, 1:], atol=tolerance, rtol=0)
        if kind:
            arguments = given, data.w if weighted else 1, data.o * has_offset
            truth = [
                scipy_log_density(model, data, p, *arguments) for p in target.parameters(points)
            ]
            assert_differ_by_a_constant(fast[:, 0], np.array(truth))


@structures
@pytest.mark.parametrize("prior_only", [False, True])
def test_the_mode_search_sees_stans_density(d, family, link, prior_only):
    """With default and given priors mixed, on the unconstrained scale."""
    priors = {"Intercept": "cauchy(0, 2)", "x": "uniform(-1, 3)", "x:g[T.b]": "constant(0.3)"}
    priors |= {"g[T.b]": "lognormal(0, 1)", "g[T.c]": "double_exponential(0, 1)"}
    data = repeated_rows(d, family)
    model = psm.Model(
        "y ~ x * g + offset(o)", data, weights="w", priors=priors, **options_for(family, link)
    )
    target = target_of(model.spec, prior_only=prior_only)
    points = random_points(target, 4)
    stan = stan_log_density(model, target, points, fast=True, jacobian=True)
    density = Density(target, rounding=1e-9)

    def expand(z):
        return density.unconstrained(z, jacobian=True)

    ours = [expand(density.bounds.unconstrain(point)) for point in points]
    assert_differ_by_a_constant(np.array([each.value for each in ours]), stan[:, 0])
    np.testing.assert_allclose([each.gradient for each in ours], stan[:, 1:], rtol=1e-6, atol=1e-7)
    z = density.bounds.unconstrain(points[0])
    steps = 1e-5 * np.eye(len(z))
    slopes = [(expand(z + step).gradient - expand(z - step).gradient) / 2e-5 for step in steps]
    np.testing.assert_allclose(ours[0].hessian, slopes, rtol=1e-5, atol=1e-5)


@structures
def test_whitening_leaves_the_density_as_it_was(d, family, link):
    priors = {"Intercept": "cauchy(0, 2)", "x": "uniform(-9, 9)", "g[T.b]": "normal(0.3, 1)"}
    options = options_for(family, link) | {"weights": "w", "priors": priors}
    model = psm.Model("y ~ x * g + offset(o)", repeated_rows(d, family), **options)
    target = target_of(model.spec, prior_only=False)
    basis = whitening(target, find_modes(Density(target, 1), jacobian=True)[0])
    code, data = stan_inputs(target, basis, fast=True, emit_b=False, emit_rows=False)
    program, points = cmdstanpy_model(code, tuned=True), random_points(target, 4)
    whitened = [
        program.log_prob(stan_point(target, point), data, jacobian=False, sig_figs=17).iloc[0, 0]
        for point in points
    ]
    points[:, : target.n_theta] = basis(points[:, : target.n_theta])
    plain = stan_log_density(model, target, points, fast=False)[:, 0]
    assert_differ_by_a_constant(np.array(whitened), plain)


@pytest.mark.parametrize(("link", "sizes"), [("logit", [1, 30, 3000]), ("probit", [1, 15, 300])])
def test_binary_density_stays_exact_far_in_the_tails(d, link, sizes):
    data, given = d.assign(y=d.hit), {"Intercept": "normal(0, 100)", "x": "normal(0, 100)"}
    model = psm.Model("y ~ x", data, family="bernoulli", link=link, weights="w", priors=given)
    target = target_of(model.spec, prior_only=False)
    points = np.outer(sizes, [0.2, 1])
    found = stan_log_density(model, target, points, fast=True)
    truth = [scipy_log_density(model, data, p, given, data.w, 0) for p in target.parameters(points)]
    assert_differ_by_a_constant(found[:, 0], np.array(truth))
    assert np.isfinite(found).all()


@structures
@pytest.mark.parametrize("fast", [True, False])
def test_generated_quantities(d, family, link, fast):
    data = repeated_rows(d, family)
    model = psm.Model("y ~ x * g + offset(o)", data, weights="w", **options_for(family, link))
    code, stan_data = model.to_stan(fast=fast, per_row=True)
    program = cmdstanpy_model(code, tuned=fast)
    options = {"chains": 1, "iter_warmup": 150, "iter_sampling": 50, "show_progress": False}
    draws = program.sample(stan_data, seed=1, sig_figs=17, **options).stan_variables()

    eta = draws["b"] @ model.design_matrix().to_numpy().T + data.o.to_numpy()
    extras = others_in(draws, model, data)
    truth = scipy_log_lik(family, link, data.y.to_numpy(), eta, **extras)
    np.testing.assert_allclose(draws["log_lik"], truth, rtol=1e-9, atol=1e-11)
    assert_drawn_from(scipy_outcome(family, link, eta, **extras), draws["y_rep"])

    narrow = model.with_priors({"Intercept": "normal(0, 1)", "*": "normal(0, 0.5)"})
    narrow = narrow.with_priors({n: "gamma(9, 3)" for n in ("shape", "phi") if n in draws})
    prior_data = narrow.to_stan(fast=fast, per_row=True, prior_only=True).data
    assert program.sample(prior_data, seed=1, **options).y_rep.shape == (50, len(data))


@structures
def test_per_row_groups_from_the_draws(d, family, link):
    data = repeated_rows(d, family)
    model = psm.Model("y ~ x * g + offset(o)", data, weights="w", **options_for(family, link))
    tree = model.sample(seed=1).to_arviz().isel(chain=2, draw=slice(50), missing_dims="ignore")
    eta = tree.posterior["b"].to_numpy() @ model.design_matrix().to_numpy().T + data.o.to_numpy()
    extras = others_in(tree.posterior, model, data)
    truth = scipy_log_lik(family, link, data.y.to_numpy(), eta, **extras)
    np.testing.assert_allclose(tree.log_likelihood["y"], truth, rtol=1e-9, atol=1e-11)
    replicates = tree.posterior_predictive["y"].to_numpy()
    assert_drawn_from(scipy_outcome(family, link, eta, **extras), replicates)
    assert np.array_equal(tree.observed_data["y"], data.y)


def test_stan_code_and_data_run_on_their_own_and_need_no_compiler(d, monkeypatch, tmp_path):
    with monkeypatch.context() as bare:
        bare.setenv("PYSTAN_MODELS_CACHE", str(tmp_path))
        bare.setenv("PYSTAN_MODELS_OFFLINE", "1")
        model = psm.Model("y ~ x * g", d)
        code, data = model.stan_code, model.stan_data
    assert not list(tmp_path.iterdir())
    assert data["N"] == 0
    b = cmdstanpy_model(code, tuned=True).sample(data, seed=1, show_progress=False).b
    assert_same_distribution(b[:, 1].reshape(4, -1), chains_of(model.sample(seed=1), "x"))


@structures
def test_the_source_holds_nothing_of_the_users(d, family, link):
    data, options = with_outcome(d, family), options_for(family, link)
    hostile = data.rename(columns={"x": "*/ x }", "y": "<y>", "k": "k;}"})
    for theirs, plain in [("", ""), ("+ (`*/ x }` | `k;}`)", "+ (1 | g)")]:
        one = psm.Model("`<y>` ~ `*/ x }` * g" + theirs, hostile, weights="w", **options)
        assert one.stan_code == psm.Model("y ~ 1" + plain, data, **options).stan_code
