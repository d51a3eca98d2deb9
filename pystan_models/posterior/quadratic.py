"""The textbook's quadratic approximation: a normal at the mode, on the natural scale."""

import numpy as np

from ..arrays import Floats
from ..errors import SamplingError, listing
from .density import Density
from .modes import find_modes, mass_shares
from .newton import Peak, inverse_root
from .starts import refuse_exact_fit
from .target import Target

_SHARP = 1e-4  # rounding of a prior's corner, too small to move a mode that is not on it
_USE_SAMPLE = "so a quadratic approximation would mislead. Use sample() instead."


def approximate(target: Target, n_draws: int, rng: np.random.Generator) -> Floats:
    """Draws from the normal that the mode and its curvature define."""
    if target.spec.groupings:
        raise SamplingError(f"With group terms the mode is not typical of the draws, {_USE_SAMPLE}")
    density = Density(target, rounding=_SHARP)
    refuse_exact_fit(density)
    modes = find_modes(density, jacobian=False)
    if not modes:
        raise SamplingError(
            f"The posterior has no peak, or has it on the boundary of a parameter, {_USE_SAMPLE}"
        )
    peak = _on_natural_scale(density, modes[0])
    if mass_shares(modes)[0] < 0.99:
        raise SamplingError(
            f"The priors and the data disagree and the posterior has several modes, {_USE_SAMPLE}"
        )
    return _draw(density, peak, n_draws, rng)


def _on_natural_scale(density: Density, mode: Peak) -> Peak:
    target = density.target
    point = density.bounds.constrain(mode.position)
    natural = density(point)
    root, is_concave = inverse_root(natural.hessian)

    # The transform flattens the approach to a bound, so the natural gradient has to vanish too.
    lower, upper = target.bounds
    is_sloping = np.abs(natural.gradient) * np.linalg.norm(root, axis=1) > 0.05
    is_edge = np.minimum(point - lower, upper - point) < 1e-3 * np.linalg.norm(root, axis=1)
    on_boundary = np.isfinite(lower) & (is_sloping | is_edge)
    if on_boundary.any() or not is_concave:
        names = [name for name, edge in zip(target.names, on_boundary, strict=True) if edge]
        raise SamplingError(
            f"The mode is on the boundary of {listing(names) or 'a parameter'}, {_USE_SAMPLE}"
        )
    quantities = density.prior_shift + density.prior_map @ point
    for name, prior, quantity in zip(target.names, target.priors, quantities, strict=True):
        if prior.has_corner and abs(quantity - prior.centre) < 30 * _SHARP * prior.spread:
            raise SamplingError(f"The mode is on the corner of {name!r}'s prior, {_USE_SAMPLE}")
    return Peak(point, natural.value, root)


def _draw(density: Density, peak: Peak, n_draws: int, rng: np.random.Generator) -> Floats:
    size = len(peak.position)
    noise = rng.standard_normal((n_draws, size))
    if n_draws > 2 * size:  # match the first two moments exactly, so that summaries have no noise
        noise -= noise.mean(axis=0)
        root = np.linalg.cholesky(noise.T @ noise / (n_draws - 1))
        noise = np.linalg.solve(root, noise.T).T
    points = peak.position + noise @ peak.root.T
    for _ in range(1000):
        outside = ~density.bounds.contain(points)
        if not outside.any():
            return points
        points[outside] = peak.position + rng.standard_normal((outside.sum(), size)) @ peak.root.T
    raise SamplingError(f"Most of the normal at the mode is out of bounds, {_USE_SAMPLE}")
