"""Outcome distributions. A family is one record here and one fragment in templates/families."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from scipy import special

from ..arrays import Floats
from ..errors import ArgumentError, choices
from .distributions import Prior
from .links import expit, log_expit, normal_hazard

# With respect to (eta, extra parameters...): the gradient, and the Hessian's lower triangle.
type Derivatives = tuple[list[Any], list[list[Any]]]

_LOG_ROOT_TWO_PI = 0.5 * np.log(2 * np.pi)


@dataclass(frozen=True)
class Likelihood:
    """A family under one link, as functions of the linear predictor and the extra parameters."""

    log_density: Callable[..., Floats]  # (y, eta, *extras)
    derivatives: Callable[..., Derivatives]  # (y, eta, *extras)
    simulate: Callable[..., Any]  # (rng, eta, *extras)


@dataclass(frozen=True)
class Family:
    name: str
    support: Literal["real", "binary"]
    links: Mapping[str, Likelihood]  # the first is the default
    notation: str
    mean_symbol: str
    # Each extra parameter is positive. Its default prior is a function of the outcome's spread.
    extras: Mapping[str, Callable[[float], Prior]] = field(default_factory=dict)
    has_sufficient_statistics: bool = False
    variance: Callable[..., Floats] | None = None  # (mean, *extras); None if it can be infinite

    @property
    def is_location_scale(self) -> bool:
        """Whether the outcome is the linear predictor plus noise of scale `sigma`."""
        return self.support == "real"

    def __reduce__(self) -> tuple[Any, ...]:
        return find_family, (self.name,)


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


def _logit_derivatives(y: Floats, eta: Floats) -> Derivatives:
    sign = 2 * y - 1
    miss = expit(-sign * eta)
    return [sign * miss], [[miss * (miss - 1)]]


def _probit_derivatives(y: Floats, eta: Floats) -> Derivatives:
    sign = 2 * y - 1
    margin = sign * eta
    hazard = normal_hazard(margin)
    return [sign * hazard], [[-hazard * (margin + hazard)]]


def _default_sigma(spread: float) -> Prior:
    return Prior("exponential", (1 / spread,))


FAMILIES = {
    family.name: family
    for family in (
        Family(
            "gaussian",
            support="real",
            links={
                "identity": Likelihood(
                    _normal_log_density,
                    _normal_derivatives,
                    lambda rng, eta, sigma: eta + sigma * rng.standard_normal(eta.shape),
                )
            },
            notation="normal(mu, sigma)",
            mean_symbol="mu",
            extras={"sigma": _default_sigma},
            has_sufficient_statistics=True,
            variance=lambda _, sigma: sigma**2,
        ),
        Family(
            "student",
            support="real",
            links={
                "identity": Likelihood(
                    _student_log_density,
                    _student_derivatives,
                    lambda rng, eta, sigma, nu: eta + sigma * rng.standard_t(nu, eta.shape),
                )
            },
            notation="student_t(nu, mu, sigma)",
            mean_symbol="mu",
            extras={"sigma": _default_sigma, "nu": lambda _: Prior("gamma", (2.0, 0.1))},
        ),
        Family(
            "bernoulli",
            support="binary",
            links={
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
            },
            notation="bernoulli(p)",
            mean_symbol="p",
            variance=lambda p: p * (1 - p),
        ),
    )
}


def find_family(name: object) -> Family:
    if not isinstance(name, str) or name not in FAMILIES:
        raise ArgumentError(f"Unknown family {name!r}. {choices(name, FAMILIES, 'families')}")
    return FAMILIES[name]


def find_link(family: Family, name: object) -> str:
    if name is None:
        return next(iter(family.links))
    if not isinstance(name, str) or name not in family.links:
        raise ArgumentError(
            f"The {family.name} family has no link {name!r}. {choices(name, family.links, 'links')}"
        )
    return name
