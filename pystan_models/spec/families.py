"""Outcome distributions. A family is one record here and one fragment in templates/families."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from ..arrays import Floats
from ..errors import ArgumentError, choices
from . import likelihoods
from .distributions import Prior
from .likelihoods import Likelihood, with_link

type Support = Literal["real", "positive", "proportion", "binary", "successes", "count"]
DISCRETE = ("binary", "successes", "count")


@dataclass(frozen=True)
class Family:
    name: str
    support: Support
    links: Mapping[str, Likelihood]  # the first is the default
    notation: str
    # From the mean and the likelihood's other arguments, to a PyMC distribution's name and its own.
    in_pymc: Callable[..., tuple[str, dict[str, Any]]]
    mean_symbol: str = "mu"
    # Each extra parameter is positive. Its default prior is a function of the outcome's spread.
    extras: Mapping[str, Callable[[float], Prior]] = field(default_factory=dict)
    has_sufficient_statistics: bool = False
    is_logged: bool = False  # the rows hold the outcome's log, whose mean is the linear predictor
    variance: Callable[..., Floats] | None = None  # (mean, *extras); None if it can be infinite

    @property
    def second(self) -> str | None:
        """The parameter that can have a formula of its own."""
        return next(iter(self.extras), None)

    @property
    def is_location_scale(self) -> bool:
        """Whether the rows' y is the linear predictor plus noise of scale `sigma`."""
        return self.second == "sigma"

    @property
    def is_discrete(self) -> bool:
        return self.support in DISCRETE

    @property
    def has_mean_below_one(self) -> bool:
        return self.support in ("binary", "successes", "proportion")

    def __reduce__(self) -> tuple[Any, ...]:
        return find_family, (self.name,)


def _default_sigma(spread: float) -> Prior:
    return Prior("exponential", (1 / spread,))


def _around(typical: float) -> Callable[[float], Prior]:
    """Wide on the log scale, for a parameter that has no units."""
    return lambda _: Prior("lognormal", (math.log(typical), 2.0))


def _links(likelihood: Likelihood, *names: str) -> dict[str, Likelihood]:
    return {name: with_link(name, likelihood) for name in names}


FAMILIES = {
    family.name: family
    for family in (
        Family(
            "gaussian",
            support="real",
            links={"identity": likelihoods.NORMAL},
            notation="normal(mu, sigma)",
            in_pymc=lambda mu, sigma: ("Normal", {"mu": mu, "sigma": sigma}),
            extras={"sigma": _default_sigma},
            has_sufficient_statistics=True,
            variance=lambda _, sigma: sigma**2,
        ),
        Family(
            "student",
            support="real",
            links={"identity": likelihoods.STUDENT},
            notation="student_t(nu, mu, sigma)",
            in_pymc=lambda mu, sigma, nu: ("StudentT", {"nu": nu, "mu": mu, "sigma": sigma}),
            extras={"sigma": _default_sigma, "nu": lambda _: Prior("gamma", (2.0, 0.1))},
        ),
        Family(
            "bernoulli",
            support="binary",
            links=likelihoods.BERNOULLI,
            notation="bernoulli(p)",
            in_pymc=lambda p: ("Bernoulli", {"p": p}),
            mean_symbol="p",
            variance=lambda p: p * (1 - p),
        ),
        Family(
            "binomial",
            support="successes",
            links={name: likelihoods.binomial(name) for name in likelihoods.BERNOULLI},
            notation="binomial({trials}, p)",
            in_pymc=lambda p, trials: ("Binomial", {"n": trials, "p": p}),
            mean_symbol="p",
            variance=lambda p: p * (1 - p),  # of one trial
        ),
        Family(
            "poisson",
            support="count",
            links=_links(likelihoods.POISSON, "log", "identity", "sqrt"),
            notation="poisson(mu)",
            in_pymc=lambda mu: ("Poisson", {"mu": mu}),
            variance=lambda mean: mean,
        ),
        Family(
            "negative_binomial",
            support="count",
            links=_links(likelihoods.NEGATIVE_BINOMIAL, "log", "identity", "sqrt"),
            notation="neg_binomial_2(mu, shape)",
            in_pymc=lambda mu, shape: ("NegativeBinomial", {"mu": mu, "alpha": shape}),
            extras={"shape": _around(3)},
            variance=lambda mean, shape: mean + mean**2 / shape,
        ),
        Family(
            "gamma",
            support="positive",
            links=_links(likelihoods.GAMMA, "log", "identity", "inverse"),
            notation="gamma(shape, shape / mu)",
            in_pymc=lambda mu, shape: ("Gamma", {"alpha": shape, "beta": shape / mu}),
            extras={"shape": _around(3)},
            variance=lambda mean, shape: mean**2 / shape,
        ),
        Family(
            "lognormal",
            support="positive",
            links={"identity": likelihoods.LOGNORMAL},
            notation="lognormal(mu, sigma)",
            in_pymc=lambda mu, sigma: ("LogNormal", {"mu": mu, "sigma": sigma}),
            extras={"sigma": _default_sigma},
            has_sufficient_statistics=True,
            is_logged=True,
            variance=lambda mean, sigma: mean**2 * np.expm1(sigma**2),
        ),
        Family(
            "beta",
            support="proportion",
            links={name: likelihoods.beta(name) for name in likelihoods.BERNOULLI},
            notation="beta(mu * phi, (1 - mu) * phi)",
            in_pymc=lambda mu, phi: ("Beta", {"mu": mu, "nu": phi}),
            extras={"phi": _around(10)},
            variance=lambda mean, phi: mean * (1 - mean) / (1 + phi),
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
