"""Comparisons within Monte Carlo error, and densities written with SciPy alone."""

import re

import numpy as np
from arviz_stats.base import array_stats
from cmdstanpy import CmdStanModel
from scipy import special, stats

import pystan_models as psm
from pystan_models.posterior.convergence import diagnose
from pystan_models.posterior.draws import Draws, Run
from pystan_models.stan_backend.executables import executable_for
from pystan_models.stan_backend.toolchain import ensure_toolchain

# Standard errors. One false alarm in 150,000 comparisons, of which the suite makes about 1,000.
LIMIT = 4.5
STRUCTURES = [
    ("gaussian", "identity"),
    ("student", "identity"),
    ("bernoulli", "logit"),
    ("bernoulli", "probit"),
]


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


def scipy_log_lik(family, link, y, eta, sigma=None, nu=None):
    if family == "gaussian":
        return stats.norm.logpdf(y, eta, sigma)
    if family == "student":
        return stats.t.logpdf(y, nu, eta, sigma)
    latent = stats.logistic if link == "logit" else stats.norm
    return np.where(y == 1, latent.logcdf(eta), latent.logsf(eta))


def cmdstanpy_model(code, *, tuned):
    return CmdStanModel(exe_file=executable_for(code, ensure_toolchain(), tuned=tuned))


def fit_with(model, draws):
    """A fit whose draws are given: a frame with a column for each parameter."""
    spec, values = model.spec, draws[list(model.priors)].to_numpy(dtype=float)
    coefficients = values[:, : len(spec.design.names)]
    centred = np.linalg.solve(spec.centring.to_reported, coefficients.T).T
    run = Run("quap", prior_only=False, seed=1)
    made = Draws(tuple(model.priors), values[None], centred[None], frozenset(), {}, run)
    return psm.Fit(model, made, diagnose(made))


def linear_predictor(fit, rows):
    """Draws x rows, from the reported coefficients. It leaves out any offset."""
    matrix = fit.model.design_matrix(rows)
    return fit.draws()[matrix.columns].to_numpy() @ matrix.to_numpy().T
