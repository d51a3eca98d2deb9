"""Choosing how Stan explores a target: the preconditioned path, its fallback, or the plain path."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..arrays import Floats
from ..posterior.convergence import Diagnostics, diagnose
from ..posterior.density import Density
from ..posterior.draws import Draws, Run
from ..posterior.guides import effects
from ..posterior.modes import change_in_curvature, mass_shares
from ..posterior.newton import where_finite
from ..posterior.starts import refuse_exact_fit, starting_points
from ..posterior.survey import Survey, non_centred, survey
from ..posterior.target import Affine, Target
from ..posterior.whitening import in_basis, whitening
from .chains import Schedule, run_chains, statistics_in
from .program import Structure, executables_of, point_columns, stan_inputs, stan_point
from .toolchain import ensure_toolchain
from .tuning import Tuning, fixed_metric, for_guided_effects, full_adaptation


@dataclass(frozen=True)
class Request:
    schedule: Schedule
    warmup: int | None
    target_accept: float | None
    fast: bool

    def with_schedule(self, **changes: Any) -> Self:
        return replace(self, schedule=replace(self.schedule, **changes))


def draw(target: Target, request: Request) -> tuple[Draws, Diagnostics]:
    density = Density(target, rounding=1.0)
    refuse_exact_fit(density)
    chosen = request.warmup, request.target_accept
    if not request.fast:
        sampler = _Sampler(density, Survey([], non_centred(target)), request)
        return sampler.run("plain", Tuning().overridden(*chosen))

    found = survey(density)
    sampler, modes = _Sampler(density, found, request), found.modes
    if len(modes) == 1:
        if sampler.n_noise:
            tuning = for_guided_effects(target, sampler.modes[0], density.bounds)
        else:
            change, must_adapt = change_in_curvature(density, modes[0]), bool(request.target_accept)
            tuning = fixed_metric(
                target, sampler.modes[0], density.bounds, change, must_adapt=must_adapt
            )
        draws, diagnostics = sampler.run("preconditioned", tuning.overridden(*chosen))
        if not (reason := rerun_reason(diagnostics, request.schedule)):
            return draws, diagnostics
    else:
        reason = "the posterior has several modes" if modes else "no mode was found"
    return sampler.run(
        "adapted", full_adaptation(target, sampler.modes, sampler.n_noise, *chosen), reason
    )


def rerun_reason(diagnostics: Diagnostics, schedule: Schedule) -> str | None:
    """What was wrong, unless the fault is a request for too few draws to judge by."""
    n_draws = schedule.chains * schedule.draws
    is_judgeable = n_draws >= 2000 and schedule.draws >= 500
    is_sticky = schedule.draws >= 100 and diagnostics.min_ess < n_draws / 10
    if diagnostics.ok or not (is_judgeable or is_sticky or diagnostics.divergences):
        return None
    return f"a short warm-up gave {diagnostics.symptoms}"


class _Sampler:
    """Stan, in coordinates whitened at the largest mode. `modes` are in those coordinates."""

    def __init__(self, density: Density, found: Survey, request: Request) -> None:
        self.density, self.request, target = density, request, density.target
        modes, self.guides = found
        self.basis = whitening(target, modes[0]) if modes else Affine.identity(target.n_theta)
        self.modes = [in_basis(mode, self.basis) for mode in modes]
        self.n_noise = 0 if request.fast and target.spec.is_integrable else target.spec.n_effects
        self.inputs = stan_inputs(
            target, self.basis, self.guides, fast=request.fast, emit_b=False, emit_rows=False
        )
        (self.executable,) = executables_of(Structure.of(target.spec, fast=request.fast))

    def run(
        self, path: str, tuning: Tuning, reason: str | None = None
    ) -> tuple[Draws, Diagnostics]:
        target = self.density.target
        reads_rows = not target.spec.is_normal or bool(target.spec.groupings)
        schedule = replace(self.request.schedule, isolates_chains=self.request.fast and reads_rows)
        starts = [stan_point(target, point) for point in self._starts()]
        output = run_chains(self.executable, self.inputs.data, schedule, tuning, starts)
        run = Run(
            path=path,
            prior_only=target.prior_only,
            seed=schedule.seed,
            warmup=tuning.warmup,
            thin=tuning.thin,
            target_accept=tuning.target_accept,
            fallback_reason=reason,
            n_modes=len(self.modes),
            stan_code=self.inputs.code,
            cmdstan_version=ensure_toolchain().version_text,
        )
        columns = point_columns(target, len(target.names) + self.n_noise)
        values = np.stack([output[column] for column in columns], axis=-1)
        points, noise = np.split(values, [len(target.names)], axis=-1)
        points[..., : target.n_theta] = self.basis(points[..., : target.n_theta])
        draws = Draws.at(target, points, statistics_in(output), run, self._effects(points, noise))
        return draws, diagnose(draws)

    def _effects(self, points: Floats, noise: Floats) -> Floats | None:
        """From the noise that Stan sampled, or from new noise where Stan integrated them out."""
        target, points = self.density.target, points.reshape(-1, points.shape[-1])
        if not self.guides:
            return None
        shape, sigma = (len(points), target.spec.n_effects), np.ones(len(points))
        if not self.n_noise:
            noise = np.random.default_rng([self.request.schedule.seed, 5]).standard_normal(shape)
            (sigma,) = target.extras(points)
        roots = target.spec.roots(target.spreads(points))
        return effects(self.guides, points[:, : target.n_theta], roots, noise.reshape(shape), sigma)

    def _starts(self) -> list[Floats]:
        """Scattered about each mode that matters, or else as widely as Stan's own starts."""
        schedule, bounds, modes = self.request.schedule, self.density.bounds, self.modes
        rng = np.random.default_rng(schedule.seed)
        shape = schedule.chains, len(bounds.lower)
        if modes:
            major = [mode for mode, s in zip(modes, mass_shares(modes), strict=True) if s > 0.01]
            chosen = [major[chain % len(major)] for chain in range(schedule.chains)]
            centres = np.array([mode.position for mode in chosen])
            pairs = zip(chosen, rng.standard_normal(shape), strict=True)
            steps = np.array([1.5 * mode.root @ noise for mode, noise in pairs])
            # A flat mode on a log or logit scale must not throw a start onto the bound itself.
            steps = np.where(np.isfinite(bounds.lower), steps.clip(-2, 2), steps)
        else:
            centres = np.tile(bounds.unconstrain(starting_points(self.density)[0]), (shape[0], 1))
            steps = rng.uniform(-2, 2, shape)
        noise = rng.standard_normal((schedule.chains, self.n_noise))
        if self.density.target.spec.has_restricted_link:  # Stan gives up on a start that is outside
            steps, noise = self._within_domain(centres, steps), 0 * noise
        return list(np.hstack([[bounds.constrain(z) for z in centres + steps], noise]))

    def _within_domain(self, centres: Floats, steps: Floats) -> Floats:
        density, k = self.density, self.density.target.n_theta
        for centre, step in zip(centres, steps, strict=True):
            for _ in range(20):
                point = density.bounds.constrain(centre + step)
                if where_finite(density)(np.append(self.basis(point[:k]), point[k:])):
                    break
                step /= 2
        return steps
