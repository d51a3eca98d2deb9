"""Each family's log density, its derivatives and its generator, in NumPy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from ..arrays import Floats
from ..errors import ArgumentError
from .links import LINKS, expit, log_expit, rate

# With respect to (eta, extra parameters...): the gradient, and the Hessian's lower triangle.
type Derivatives = tuple[list[Any], list[list[Any]]]

_LOG_ROOT_TWO_PI = 0.5 * np.log(2 * np.pi)
_LARGE_SHAPE = 1e6  # past it a gamma's constant cancels away, and Stirling's series is exact
_NOISELESS_COUNT = 1e18  # NumPy draws no larger one, and its noise would be a billionth of it


@dataclass(frozen=True)
class Likelihood:
    """A family under one link. `others` are the rows' trials, or the extra parameters."""

    log_density: Callable[..., Floats]  # (y, eta, *others)
    derivatives: Callable[..., Derivatives]  # (y, eta, *others)
    simulate: Callable[..., Any]  # (rng, eta, *others)


def _normal_log_density(y: Floats, eta: Floats, sigma: Floats) -> Floats:
    return -0.5 * np.square((y - eta) / sigma) - (np.log(sigma) + _LOG_ROOT_TWO_PI)


def _normal_derivatives(y: Floats, eta: Floats, sigma: float) -> Derivatives:
    z = (y - eta) / sigma
    precision = 1 / sigma**2
    return (
        [z / sigma, (z * z - 1) / sigma],
        [[np.full_like(z, -precision)], [-2 * precision * z, precision * (1 - 3 * z * z)]],
    )


def _student_log_density(y: Floats, eta: Floats, sigma: Floats, nu: Floats) -> Floats:
    constant = -special.betaln(nu / 2, 0.5) - 0.5 * np.log(nu) - np.log(sigma)
    return constant - (nu + 1) / 2 * np.log1p(np.square((y - eta) / sigma) / nu)


def _student_derivatives(y: Floats, eta: Floats, sigma: float, nu: float) -> Derivatives:
    z = (y - eta) / sigma
    z2 = z * z
    inverse = 1 / (nu + z2)
    pull, bend = (nu + 1) * inverse, (nu + 1) * inverse**2
    halves = np.array([(nu + 1) / 2, nu / 2])
    digamma, trigamma = (special.polygamma(order, halves) @ [1, -1] for order in (0, 1))
    by_nu = (z2 - 1) * inverse**2
    return (
        [
            pull * z / sigma,
            (pull * z2 - 1) / sigma,
            (digamma - np.log1p(z2 / nu) + (z2 - 1) * inverse) / 2,
        ],
        [
            [bend * (z2 - nu) / sigma**2],
            [-2 * nu * bend * z / sigma**2, (1 - pull * z2 - 2 * nu * bend * z2) / sigma**2],
            [by_nu * z / sigma, by_nu * z2 / sigma, trigamma / 4 + (z2 * inverse / nu - by_nu) / 2],
        ],
    )


NORMAL = Likelihood(
    _normal_log_density,
    _normal_derivatives,
    lambda rng, eta, sigma: eta + sigma * rng.standard_normal(eta.shape),
)
# Its y is the log of the outcome.
LOGNORMAL = Likelihood(
    lambda y, eta, sigma: _normal_log_density(y, eta, sigma) - y,
    _normal_derivatives,
    lambda rng, eta, sigma: np.exp(NORMAL.simulate(rng, eta, sigma)),
)
STUDENT = Likelihood(
    _student_log_density,
    _student_derivatives,
    lambda rng, eta, sigma, nu: eta + sigma * rng.standard_t(nu, eta.shape),
)


def _logit_derivatives(y: Floats, eta: Floats) -> Derivatives:
    sign = 2 * y - 1
    miss = expit(-sign * eta)
    return [sign * miss], [[miss * (miss - 1)]]


def _probit_derivatives(y: Floats, eta: Floats) -> Derivatives:
    sign, link = 2 * y - 1, LINKS["probit"]
    return [sign * link.relative_slope(sign * eta)], [[link.relative_bend(sign * eta)]]


def _cloglog_derivatives(y: Floats, eta: Floats) -> Derivatives:
    link, of_failure = LINKS["cloglog"], -rate(eta)
    slope = np.where(y, link.relative_slope(eta), of_failure)
    return [slope], [[np.where(y, link.relative_bend(eta), of_failure)]]


BERNOULLI = {
    "logit": Likelihood(
        lambda y, eta: log_expit((2 * y - 1) * eta),
        _logit_derivatives,
        lambda rng, eta: rng.random(eta.shape) < expit(eta),
    ),
    "probit": Likelihood(
        lambda y, eta: special.log_ndtr((2 * y - 1) * eta),
        _probit_derivatives,
        lambda rng, eta: rng.standard_normal(eta.shape) < eta,
    ),
    "cloglog": Likelihood(
        lambda y, eta: np.where(y, LINKS["cloglog"].log_mean(eta), -rate(eta)),
        _cloglog_derivatives,
        lambda rng, eta: rng.standard_exponential(eta.shape) < rate(eta),
    ),
}


def binomial(link: str) -> Likelihood:
    one = BERNOULLI[link]

    def log_density(y: Floats, eta: Floats, trials: Floats) -> Floats:
        ways = -np.log1p(trials) - special.betaln(y + 1, trials - y + 1)
        return ways + y * one.log_density(1, eta) + (trials - y) * one.log_density(0, eta)

    def derivatives(y: Floats, eta: Floats, trials: Floats) -> Derivatives:
        ((up,), ((bend_up,),)), ((down,), ((bend_down,),)) = (
            one.derivatives(k, eta) for k in (1, 0)
        )
        return [y * up + (trials - y) * down], [[y * bend_up + (trials - y) * bend_down]]

    def simulate(rng: np.random.Generator, eta: Floats, trials: Floats) -> Any:
        return rng.binomial(trials.astype(int), LINKS[link].mean(eta))

    return Likelihood(log_density, derivatives, simulate)


def with_link(name: str, of_log_mean: Likelihood) -> Likelihood:
    """A likelihood that is written for the log link, under any link."""
    link = LINKS[name]
    if name == "log":
        return of_log_mean

    def log_mean(eta: Floats) -> Floats:
        if (eta <= 0).any():
            raise NoMeanError(
                f"Under the {name} link the linear predictor must be positive, and in some draws "
                "it is not. Use the log link, narrower priors, or values nearer to the data."
            )
        return link.log_mean(eta)

    def derivatives(y: Floats, eta: Floats, *others: Any) -> Derivatives:
        first, second = of_log_mean.derivatives(y, log_mean(eta), *others)
        return _chained((first, second), link.relative_slope(eta), link.relative_bend(eta))

    return Likelihood(
        lambda y, eta, *others: of_log_mean.log_density(y, log_mean(eta), *others),
        derivatives,
        lambda rng, eta, *others: of_log_mean.simulate(rng, log_mean(eta), *others),
    )


class NoMeanError(ArgumentError, ValueError):
    """The linear predictor is outside its link's domain."""


def _chained(outer: Derivatives, slope: Floats, bend: Floats) -> Derivatives:
    """The chain rule, where the first argument has this slope and bend in eta."""
    (by_mean, *by_extras), ((twice,), *with_extras) = outer
    mixed = [[row[0] * slope, *row[1:]] for row in with_extras]
    return [by_mean * slope, *by_extras], [[twice * slope**2 + by_mean * bend], *mixed]


def _trigamma(x: Floats) -> Floats:
    return special.zeta(2, x)


def _counts(rng: np.random.Generator, mean: Floats) -> Floats:
    return np.where(mean < _NOISELESS_COUNT, rng.poisson(np.fmin(mean, _NOISELESS_COUNT)), mean)


def _gammas(rng: np.random.Generator, eta: Floats, shape: Floats) -> Floats:
    return np.exp(eta) / shape * rng.standard_gamma(shape, eta.shape)


def _negative_binomial_log_density(y: Floats, eta: Floats, shape: Floats) -> Floats:
    odds = eta - np.log(shape)
    ways = special.gammaln(y + shape) - special.gammaln(shape) - special.gammaln(y + 1)
    return ways + y * odds + (y + shape) * log_expit(-odds)


def _negative_binomial_derivatives(y: Floats, eta: Floats, shape: Floats) -> Derivatives:
    odds, total = eta - np.log(shape), y + shape
    p, q = expit(odds), expit(-odds)
    by_eta = y * q - shape * p
    digammas = special.digamma(total) - special.digamma(shape)
    by_shape_twice = _trigamma(total) - _trigamma(shape) + (p + by_eta * q / shape) / shape
    return (
        [by_eta, digammas + log_expit(-odds) - by_eta / shape],
        [[-total * p * q], [by_eta * p / shape, by_shape_twice]],
    )


def _gamma_log_density(y: Floats, eta: Floats, shape: Floats) -> Floats:
    series = np.log(shape) / 2 - _LOG_ROOT_TWO_PI - 1 / (12 * shape)
    exact, log_ratio = shape * (np.log(shape) - 1) - special.gammaln(shape), np.log(y) - eta
    constant = np.where(shape > _LARGE_SHAPE, series, exact)
    return constant - np.log(y) + shape * (log_ratio - np.expm1(log_ratio))


def _gamma_derivatives(y: Floats, eta: Floats, shape: Floats) -> Derivatives:
    log_ratio, is_large = np.log(y) - eta, shape > _LARGE_SHAPE
    slope = np.where(is_large, 0.5 / shape, np.log(shape) - special.digamma(shape))
    bend = np.where(is_large, -0.5 / shape**2, 1 / shape - _trigamma(shape))
    excess = np.expm1(log_ratio)
    return (
        [shape * excess, slope + (log_ratio - excess)],
        [[-shape * (excess + 1)], [excess, np.full_like(excess, bend)]],
    )


POISSON = Likelihood(
    lambda y, eta: y * eta - np.exp(eta) - special.gammaln(y + 1),
    lambda y, eta: ([y - np.exp(eta)], [[-np.exp(eta)]]),
    lambda rng, eta: _counts(rng, np.exp(eta)),
)
NEGATIVE_BINOMIAL = Likelihood(
    _negative_binomial_log_density,
    _negative_binomial_derivatives,
    lambda rng, eta, shape: _counts(rng, _gammas(rng, eta, shape)),
)
GAMMA = Likelihood(_gamma_log_density, _gamma_derivatives, _gammas)


def beta(name: str) -> Likelihood:
    link = LINKS[name]

    def shapes(eta: Floats, phi: Floats) -> tuple[Floats, Floats]:
        tiny = np.finfo(float).tiny  # a wide prior gives means that underflow
        return (link.mean(eta) * phi).clip(min=tiny), (link.complement(eta) * phi).clip(min=tiny)

    def log_density(y: Floats, eta: Floats, phi: Floats) -> Floats:
        a, b = shapes(eta, phi)
        constant = special.gammaln(phi) - special.gammaln(a) - special.gammaln(b)
        return constant + (a - 1) * np.log(y) + (b - 1) * np.log1p(-y)

    def derivatives(y: Floats, eta: Floats, phi: Floats) -> Derivatives:
        a, b = shapes(eta, phi)
        by_a, by_b = np.log(y) - special.digamma(a), np.log1p(-y) - special.digamma(b)
        bend_a, bend_b = a * _trigamma(a), b * _trigamma(b)
        by_phi_twice = _trigamma(phi) - (a * bend_a + b * bend_b) / phi**2
        in_mean = (
            [phi * (by_a - by_b), special.digamma(phi) + (a * by_a + b * by_b) / phi],
            [
                [-(phi**2) * (bend_a / a + bend_b / b)],
                [by_a - by_b - bend_a + bend_b, by_phi_twice],
            ],
        )
        bend = link.mean(eta) * (link.relative_bend(eta) + link.relative_slope(eta) ** 2)
        return _chained(in_mean, link.slope(eta), bend)

    return Likelihood(log_density, derivatives, lambda rng, eta, phi: rng.beta(*shapes(eta, phi)))
