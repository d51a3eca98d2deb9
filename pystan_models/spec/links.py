"""From the linear predictor to the outcome's mean."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from ..arrays import Floats

type Function = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Link:
    """Functions of the linear predictor. Each keeps its digits where the mean rounds to 0 or 1."""

    mean: Function
    slope: Function  # of the mean
    log_mean: Function  # NaN where a positive mean cannot come from the linear predictor
    relative_slope: Function  # of the log mean
    relative_bend: Function  # its second derivative
    complement: Function  # one less the mean
    of_mean: Function  # the linear predictor that gives a mean


# SciPy's expit and log_expit are not vectorised, and take three times as long as these.
def expit(eta: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-eta))


def log_expit(eta: Floats) -> Floats:
    return np.minimum(eta, 0) - np.log1p(np.exp(-np.abs(eta)))


def normal_hazard(eta: Floats) -> Floats:
    """The normal density over the probability below."""
    return np.sqrt(2 / np.pi) / special.erfcx(-eta / np.sqrt(2))


def _logistic_density(eta: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return 0.5 / (1 + np.cosh(eta))


def _probit_bend(eta: Floats) -> Floats:
    hazard = normal_hazard(eta)
    return -hazard * (eta + hazard)


def rate(eta: Floats) -> Floats:
    """exp, within the range where the complementary log-log's functions stay finite."""
    return np.exp(np.clip(eta, -700, 700))


def _cloglog_slope(eta: Floats) -> Floats:
    return 1 / special.exprel(rate(eta))


LINKS = {
    "identity": Link(
        lambda eta: eta,
        np.ones_like,
        np.log,
        np.reciprocal,
        lambda eta: -(eta**-2.0),
        lambda eta: 1 - eta,
        lambda mean: mean,
    ),
    "log": Link(
        np.exp,
        np.exp,
        lambda eta: eta,
        np.ones_like,
        np.zeros_like,
        lambda eta: -np.expm1(eta),
        np.log,
    ),
    "sqrt": Link(
        np.square,
        lambda eta: 2 * eta,
        lambda eta: 2 * np.log(eta),
        lambda eta: 2 / eta,
        lambda eta: -2 * eta**-2.0,
        lambda eta: 1 - eta**2,
        np.sqrt,
    ),
    "inverse": Link(
        lambda eta: np.where(eta > 0, 1 / eta, np.nan),
        lambda eta: np.where(eta > 0, -(eta**-2.0), np.nan),
        lambda eta: -np.log(eta),
        lambda eta: np.where(eta > 0, -1 / eta, np.nan),
        lambda eta: eta**-2.0,
        lambda eta: 1 - 1 / eta,
        np.reciprocal,
    ),
    "logit": Link(
        expit,
        _logistic_density,
        log_expit,
        lambda eta: expit(-eta),
        lambda eta: -_logistic_density(eta),
        lambda eta: expit(-eta),
        special.logit,
    ),
    "probit": Link(
        special.ndtr,
        lambda eta: np.exp(-0.5 * eta * eta) / np.sqrt(2 * np.pi),
        special.log_ndtr,
        normal_hazard,
        _probit_bend,
        lambda eta: special.ndtr(-eta),
        special.ndtri,
    ),
    "cloglog": Link(
        lambda eta: -np.expm1(-rate(eta)),
        lambda eta: np.exp(eta - rate(eta)),
        lambda eta: np.log(-np.expm1(-rate(eta))),
        _cloglog_slope,
        lambda eta: _cloglog_slope(eta) * (1 - rate(eta) - _cloglog_slope(eta)),
        lambda eta: np.exp(-rate(eta)),
        lambda mean: np.log(-np.log1p(-mean)),
    ),
}
