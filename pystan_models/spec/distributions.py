"""Prior distributions, in Stan's spelling."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Floats
from ..errors import PriorError, choices, quoted

# Log density up to a constant, with its first and second derivatives.
type Derivatives = tuple[float, float, float]


def _normal(x: float, location: float, scale: float) -> Derivatives:
    z = (x - location) / scale
    return -z * z / 2, -z / scale, -1 / scale**2


def _student_t(x: float, nu: float, location: float, scale: float) -> Derivatives:
    z = (x - location) / scale
    spread = nu + z * z
    return (
        -(nu + 1) / 2 * np.log1p(z * z / nu),
        -(nu + 1) * z / spread / scale,
        -(nu + 1) / spread * (2 * nu / spread - 1) / scale**2,
    )


def _double_exponential(x: float, location: float, scale: float, rounding: float) -> Derivatives:
    """With its corner rounded over `rounding` scales, since the corner has no curvature."""
    z = (x - location) / scale
    size = np.hypot(z, rounding)
    return -size, -z / size / scale, -(rounding**2) / size**3 / scale**2


def _gamma(x: float, shape: float, rate: float) -> Derivatives:
    return (shape - 1) * np.log(x) - rate * x, (shape - 1) / x - rate, (1 - shape) / x**2


def _lognormal(x: float, location: float, scale: float) -> Derivatives:
    z = (np.log(x) - location) / scale
    return -z * z / 2 - np.log(x), -(z / scale + 1) / x, (z / scale + 1 - 1 / scale**2) / x**2


def _lkj(x: float, eta: float) -> Derivatives:
    """Of the one correlation between two variables."""
    room = (1 - x) * (1 + x)
    return (eta - 1) * np.log(room), 2 * (1 - eta) * x / room, 2 * (1 - eta) * (1 + x * x) / room**2


@dataclass(frozen=True)
class Distribution:
    arguments: tuple[str, ...]
    stan_code: int  # its branch in templates/prior.stan.jinja; 0 adds nothing to the density
    typical: Callable[..., tuple[float, float]]  # a central value and a spread
    derivatives: Callable[..., Derivatives] = lambda *_: (0.0, 0.0, 0.0)
    support: Callable[..., tuple[float, float]] = lambda *_: (-math.inf, math.inf)


def _positive(*_: float) -> tuple[float, float]:
    return 0.0, math.inf


DISTRIBUTIONS = {
    "normal": Distribution(("location", "scale"), 1, lambda m, s: (m, s), _normal),
    "student_t": Distribution(("nu", "location", "scale"), 2, lambda _, m, s: (m, s), _student_t),
    "cauchy": Distribution(
        ("location", "scale"), 3, lambda m, s: (m, s), lambda x, m, s: _student_t(x, 1, m, s)
    ),
    "double_exponential": Distribution(
        ("location", "scale"), 4, lambda m, s: (m, s), _double_exponential
    ),
    "exponential": Distribution(
        ("rate",), 5, lambda r: (1 / r, 1 / r), lambda x, r: _gamma(x, 1, r), _positive
    ),
    "gamma": Distribution(
        ("shape", "rate"), 6, lambda a, r: (a / r, a**0.5 / r), _gamma, _positive
    ),
    "lognormal": Distribution(
        ("location", "scale"), 7, lambda m, s: (math.exp(m), s * math.exp(m)), _lognormal, _positive
    ),
    "uniform": Distribution(
        ("lower", "upper"), 0, lambda a, b: ((a + b) / 2, (b - a) / 4), support=lambda a, b: (a, b)
    ),
    "constant": Distribution(("value",), 0, lambda c: (c, 0.0), support=lambda c: (c, c)),
    "lkj": Distribution(("eta",), 8, lambda _: (0.0, 0.5), _lkj, lambda _: (-1.0, 1.0)),
}
_POSITIVE_ARGUMENTS = {"scale", "nu", "rate", "shape", "eta"}
_LARGEST = 1e100
MAX_PRIOR_LENGTH = 1_000
_CALL = re.compile(r"\s*(\w+)\s*\(([^()]*)\)\s*")


@dataclass(frozen=True)
class Prior:
    """A distribution with its arguments, cut off below `floor`."""

    name: str
    arguments: tuple[float, ...]
    floor: float = -math.inf

    @property
    def distribution(self) -> Distribution:
        return DISTRIBUTIONS[self.name]

    @property
    def is_constant(self) -> bool:
        return self.name == "constant"

    @property
    def bounds(self) -> tuple[float, float]:
        lower, upper = self.distribution.support(*self.arguments)
        return max(lower, self.floor), upper

    @property
    def is_truncated(self) -> bool:
        return self.distribution.support(*self.arguments)[0] < self.floor

    @property
    def centre(self) -> float:
        return self.distribution.typical(*self.arguments)[0]

    @property
    def spread(self) -> float:
        return self.distribution.typical(*self.arguments)[1]

    @property
    def has_corner(self) -> bool:
        return self.name == "double_exponential"

    def derivatives(self, x: Any, rounding: float) -> Derivatives:
        extra = (rounding,) if self.has_corner else ()
        return self.distribution.derivatives(x, *self.arguments, *extra)

    def log_density(self, values: Floats) -> Floats:
        """Up to a constant, for values inside the support."""
        with np.errstate(all="ignore"):  # a corner has no derivatives
            return np.broadcast_to(self.derivatives(values, rounding=0)[0], values.shape)

    def __str__(self) -> str:
        return f"{self.name}({', '.join(f'{value:.15g}' for value in self.arguments)})"


def parse_prior(text: object) -> Prior:
    if isinstance(text, str) and len(text) > MAX_PRIOR_LENGTH:
        raise PriorError(
            f"It has {len(text):,} characters; the limit is {MAX_PRIOR_LENGTH:,}. "
            "Give one distribution, such as 'normal(0, 1)'."
        )
    call = _CALL.fullmatch(text) if isinstance(text, str) else None
    if call is None:
        raise PriorError(
            f"A prior is text such as 'normal(0, 1)' or 'constant(2)', not {quoted(text)}."
        )
    name = call[1]
    if name not in DISTRIBUTIONS:
        raise PriorError(
            f"Unknown distribution {quoted(name)}. {choices(name, DISTRIBUTIONS, 'distributions')}"
        )
    expected = DISTRIBUTIONS[name].arguments
    try:
        values = dict(zip(expected, map(float, call[2].split(",")), strict=True))
    except ValueError:
        raise PriorError(
            f"Write {name}({', '.join(expected)}) with a number for each, not {quoted(text)}."
        ) from None
    for argument, value in values.items():
        largest = math.log(_LARGEST) if (name, argument) == ("lognormal", "location") else _LARGEST
        if not abs(value) <= largest:
            raise PriorError(
                f"In {quoted(text)}, {argument} must be finite, within ±{largest:.3g}."
            )
        if argument in _POSITIVE_ARGUMENTS and value < 1 / _LARGEST:
            raise PriorError(f"In {quoted(text)}, {argument} must be positive.")
    if name == "uniform" and values["lower"] >= values["upper"]:
        raise PriorError(f"In {quoted(text)}, lower must be less than upper.")
    prior = Prior(name, tuple(values.values()))
    if not prior.is_constant and not 1 / _LARGEST <= prior.spread <= _LARGEST:
        raise PriorError(
            f"{quoted(text)} has a spread of about {prior.spread:.0e}, which must be from "
            f"{1 / _LARGEST:g} to {_LARGEST:g}. Change the units, or use constant()."
        )
    return prior
