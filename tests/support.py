"""Comparisons within Monte Carlo error, and densities written with SciPy alone."""

import re

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from cmdstanpy import CmdStanModel
from scipy import special, stats

import pystan_models as psm
from pystan_models.posterior.convergence import diagnose
from pystan_models.posterior.density import Density
from pystan_models.posterior.draws import Draws, Run
from pystan_models.stan_backend.executables import executable_for
from pystan_models.stan_backend.program import Structure, executables_of, stan_point
from pystan_models.stan_backend.toolchain import ensure_toolchain

# Standard errors. One false alarm in 150,000 comparisons, and the suite makes a few thousand.
LIMIT = 4.5
EXTRAS = ("sigma", "nu", "shape", "phi")
# Each program takes a compile, so these have every family and every link, but not every pair.
STRUCTURES = [
    ("gaussian", "identity"),
    ("student", "identity"),
    ("bernoulli", "logit"),
    ("bernoulli", "probit"),
    ("binomial", "logit"),
    ("poisson", "log"),
    ("negative_binomial", "log"),
    ("gamma", "log"),
    ("lognormal", "identity"),
    ("beta", "logit"),
]
MEANS = {
    "identity": lambda eta: eta,
    "log": np.exp,
    "sqrt": np.square,
    "inverse": np.reciprocal,
    "logit": stats.logistic.cdf,
    "probit": stats.norm.cdf,
    "cloglog": stats.gumbel_l.cdf,
}


def chains_of(fit, name):
    n_chains = fit.idata["prior" if fit.run.prior_only else "posterior"].sizes["chain"]
    return fit.draws()[name].to_numpy().reshape(n_chains, -1)


def moments(chains):
    """The mean and sd, and the Monte Carlo error of each."""
    mean, sd = chains.mean(), (chains - chains[0, 0]).std(ddof=1)
    standard = (chains - mean) / sd
    errors = [sd * float(array_stats.mcse(standard, method=method)) for method in ("mean", "sd")]
    return np.array([mean, sd]), np.array(errors)


def assert_moments(chains, mean, sd, rounding=0.0):
    found, errors = moments(chains)
    assert (np.abs(found - [mean, sd]) <= LIMIT * errors + rounding).all(), (found, mean, sd)


def assert_same_distribution(first, second):
    (one, one_error), (other, other_error) = moments(first), moments(second)
    assert (np.abs(one - other) <= LIMIT * np.hypot(one_error, other_error)).all(), (one, other)


def assert_same_fit(first, second):
    assert list(first.draws()) == list(second.draws())
    for name in first.draws():
        assert_same_distribution(chains_of(first, name), chains_of(second, name))


def assert_share(is_in, expected):
    error = float(array_stats.mcse(is_in.astype(float), method="mean"))
    assert abs(is_in.mean() - expected) <= LIMIT * error, (is_in.mean(), expected)


def grid_moments(values, log_density):
    """The mean and sd of `values` under a density given on an even grid."""
    weights = special.softmax(log_density)
    mean = np.sum(weights * values)
    return mean, np.sqrt(np.sum(weights * (values - mean) ** 2))


def scipy_prior(text):
    name, inside = re.fullmatch(r"(\w+)\((.*)\)", text).groups()
    return {
        "normal": stats.norm,
        "student_t": stats.t,
        "cauchy": stats.cauchy,
        "double_exponential": stats.laplace,
        "exponential": lambda rate: stats.expon(scale=1 / rate),
        "gamma": lambda shape, rate: stats.gamma(shape, scale=1 / rate),
        "lognormal": lambda location, scale: stats.lognorm(scale, scale=np.exp(location)),
        "uniform": lambda lower, upper: stats.uniform(lower, upper - lower),
    }[name](*map(float, inside.split(",")))


def scipy_outcome(family, link, eta, sigma=None, nu=None, shape=None, phi=None, trials=None):
    mean = MEANS[link](eta)
    return {
        "gaussian": lambda: stats.norm(eta, sigma),
        "student": lambda: stats.t(nu, eta, sigma),
        "bernoulli": lambda: stats.bernoulli(mean),
        "binomial": lambda: stats.binom(trials, mean),
        "poisson": lambda: stats.poisson(mean),
        "negative_binomial": lambda: stats.nbinom(shape, shape / (shape + mean)),
        "gamma": lambda: stats.gamma(shape, scale=mean / shape),
        "lognormal": lambda: stats.lognorm(sigma, scale=np.exp(eta)),
        "beta": lambda: stats.beta(mean * phi, (1 - mean) * phi),
    }[family]()


def scipy_log_lik(family, link, y, eta, **others):
    if family == "bernoulli":  # by way of a latent variable, which stays exact in the tails
        latent = {"logit": stats.logistic, "probit": stats.norm, "cloglog": stats.gumbel_l}[link]
        return np.where(y == 1, latent.logcdf(eta), latent.logsf(eta))
    outcome = scipy_outcome(family, link, eta, **others)
    return outcome.logpmf(y) if hasattr(outcome, "logpmf") else outcome.logpdf(y)


def assert_drawn_from(outcome, replicates):
    """A count's share is spread evenly over its step, which makes it uniform too."""
    shares = outcome.cdf(replicates)
    if hasattr(outcome, "pmf"):
        shares -= np.random.default_rng(0).random(shares.shape) * outcome.pmf(replicates)
    assert stats.kstest(shares.ravel(), "uniform").pvalue > 1e-4
    order = np.broadcast_to(outcome.median(), shares.shape).ravel().argsort(stable=True)
    assert abs(stats.pearsonr(shares.ravel()[order], np.arange(shares.size))[0]) < (
        LIMIT / np.sqrt(shares.size)
    )


def with_outcome(d, family):
    """`d` with x near 0 to 1, trials `n`, and a y that suits the family."""
    y = {
        "bernoulli": d.hit,
        "binomial": d.hit + d.w % 3,
        "poisson": (d.z**2 / 4).round(),
        "negative_binomial": (d.z**2 / 4).round(),
        "gamma": np.exp(d.y / 15),
        "lognormal": np.exp(d.y / 5),
        "beta": special.expit(d.y / 10),
    }
    return d.assign(x=d.x / 10, n=d.w + 2, y=y.get(family, d.y / 5))


def options_for(family, link=None):
    return {"family": family, "link": link, "trials": "n" if family == "binomial" else None}


def cmdstanpy_model(code, *, tuned):
    return CmdStanModel(exe_file=executable_for(code, ensure_toolchain(), tuned=tuned))


def fit_with(model, draws):
    """A fit whose draws are given: a frame with a column for each parameter."""
    spec, values = model.spec, draws[list(model.priors)].to_numpy(dtype=float)
    coefficients = values[:, : len(spec.design.names)]
    centred = np.linalg.solve(spec.parts[0].centring.to_reported, coefficients.T).T
    run = Run("quap", prior_only=False, seed=1)
    made = Draws(tuple(model.priors), values[None], centred[None], frozenset(), {}, run)
    return psm.Fit(model, made, diagnose(made))


def linear_predictor(fit, rows):
    """Draws x rows, from the reported coefficients. It leaves out any offset."""
    matrix = fit.model.design_matrix(rows)
    return fit.draws()[matrix.columns].to_numpy() @ matrix.to_numpy().T


def stan_log_density(model, target, points, *, fast, jacobian=False):
    data = model.to_stan(fast=fast, prior_only=target.prior_only).data
    program = CmdStanModel(exe_file=executables_of(Structure.of(model.spec, fast=fast))[0])
    rows = [
        program.log_prob(stan_point(target, point), data, jacobian=jacobian, sig_figs=17)
        for point in points
    ]
    return pd.concat(rows).to_numpy()  # the density, then its gradient


def random_points(target, count):
    rng = np.random.default_rng(2)
    bounds = Density(target, 1).bounds
    return np.array([bounds.constrain(z) for z in rng.normal(0, 0.6, (count, len(target.names)))])


def assert_differ_by_a_constant(first, second):
    difference = first - second
    assert np.ptp(second) > 0.1
    np.testing.assert_allclose(difference, difference[0], atol=1e-9 * np.abs(second).max(), rtol=0)
