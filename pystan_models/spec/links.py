"""From the linear predictor to the outcome's mean."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from ..arrays import Floats


@dataclass(frozen=True)
class Link:
    """Functions of the linear predictor. Each keeps its digits where the mean rounds to 0 or 1."""

    mean: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]  # of the mean
    relative_slope: Callable[[Floats], Floats]  # of its log
    complement: Callable[[Floats], Floats]  # one less the mean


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


LINKS = {
    "identity": Link(lambda eta: eta, np.ones_like, np.reciprocal, lambda eta: 1 - eta),
    "logit": Link(expit, _logistic_density, lambda eta: expit(-eta), lambda eta: expit(-eta)),
    "probit": Link(
        special.ndtr,
        lambda eta: np.exp(-0.5 * eta * eta) / np.sqrt(2 * np.pi),
        normal_hazard,
        lambda eta: special.ndtr(-eta),
    ),
}
