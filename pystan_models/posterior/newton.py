"""Newton's method for a peak. Unlike SciPy's trust regions, it is blind to each axis's units."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..arrays import Floats

_MOST_STEPS = 200
_SETTLED = 1e-12  # squared length of the next step, in standard deviations
_CLOSE_ENOUGH = 1e-3  # the same, once rounding in the density stops all progress


class Expansion(NamedTuple):
    value: float
    gradient: Floats
    hessian: Floats

    def plus(self, other: "Expansion") -> "Expansion":
        return Expansion(self[0] + other[0], self[1] + other[1], self[2] + other[2])


class Peak(NamedTuple):
    position: Floats
    height: float
    root: Floats  # root @ root.T is the inverse of the negated Hessian

    @property
    def covariance(self) -> Floats:
        return self.root @ self.root.T

    @property
    def log_mass(self) -> float:
        return self.height + float(np.linalg.slogdet(self.root)[1])


def inverse_root(hessian: Floats) -> tuple[Floats, bool]:
    """A root of the negated Hessian's inverse, made positive if need be, and whether it was."""
    scale = np.sqrt(np.abs(np.diag(hessian)))
    scale[scale == 0] = 1
    values, vectors = np.linalg.eigh(-hessian / np.outer(scale, scale))
    return vectors / np.sqrt(np.abs(values).clip(min=1e-14)) / scale[:, None], bool(
        (values > 1e-14).all()
    )


def where_finite(expand: Callable[[Floats], Expansion]) -> Callable[[Floats], Expansion | None]:
    def guarded(z: Floats) -> Expansion | None:
        try:
            with np.errstate(all="ignore"):
                expansion = expand(z)
        except (ArithmeticError, ValueError):  # a step overshot to where the density is undefined
            return None
        return expansion if all(np.isfinite(part).all() for part in expansion) else None

    return guarded


def climb(
    expand: Callable[[Floats], Expansion | None], start: Floats, settled: float = _SETTLED
) -> Peak | None:
    """The peak uphill of `start`, or None. `expand` gives None where the density is not finite."""
    position, here = start, expand(start)
    for _ in range(_MOST_STEPS):
        if here is None:
            return None
        root, is_concave = inverse_root(here.hessian)
        whitened = here.gradient @ root
        distance = whitened @ whitened
        if distance < settled:
            break
        step = root @ whitened
        for length in 0.5 ** np.arange(4 if distance < 1e-6 else 60):
            there = expand(position + length * step)
            if there is not None and there.value > here.value + 0.1 * length * distance:
                position, here = position + length * step, there
                break
        else:
            break
    else:
        return None
    return Peak(position, here.value, root) if is_concave and distance < _CLOSE_ENOUGH else None
