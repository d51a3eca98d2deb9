"""Choosing how Stan explores a target: the preconditioned path, its fallback, or the plain path."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..posterior.convergence import Diagnostics, diagnose
from ..posterior.density import Density
from ..posterior.draws import Draws, Run
from ..posterior.modes import (
    change_in_curvature,
    find_modes,
    mass_shares,
    refuse_exact_fit,
    starting_points,
)
from ..posterior.newton import Peak
from ..posterior.target import Affine, Target
from ..posterior.whitening import in_basis, whitening
from .chains import MAX_TREE_DEPTH, STATISTICS, Schedule, run_chains
from .executables import executable_for
from .program import point_columns, stan_inputs, stan_point
from .toolchain import ensure_toolchain
from .tuning import Tuning, fixed_metric, full_adaptation


@dataclass(frozen=True)
class Request:
    schedule: Schedule
    warmup: int | None
    target_accept: float | None
    fast: bool


def draw(target: Target, request: Request) -> tuple[Draws, Diagnostics]:
    density = Density(target, rounding=1.0)
    refuse_exact_fit(density)
    chosen = request.warmup, request.target_accept
    if not request.fast:
        return _Sampler(density, [], request).run("plain", Tuning().overridden(*chosen))

    modes = find_modes(density, jacobian=True)
    sampler = _Sampler(density, modes, request)
    if len(modes) == 1:
        change = change_in_curvature(density, modes[0])
        tuning = fixed_metric(
            sampler.modes[0], density.bounds, change, must_adapt=bool(request.target_accept)
        )
        draws, diagnostics = sampler.run("preconditioned", tuning.overridden(*chosen))
        if not _deserves_rerun(diagnostics, request.schedule):
            return draws, diagnostics
        reason = f"a short warm-up gave {diagnostics.symptoms}"
    else:
        reason = "the posterior has several modes" if modes else "no mode was found"
    return sampler.run("adapted", full_adaptation(target, sampler.modes, *chosen), reason)


def _deserves_rerun(diagnostics: Diagnostics, schedule: Schedule) -> bool:
    """Whether the sampler is at fault, rather than a request for too few draws to judge by."""
    n_draws = schedule.chains * schedule.draws
    is_judgeable = n_draws >= 2000 and schedule.draws >= 500
    is_sticky = schedule.draws >= 100 and diagnostics.min_ess < n_draws / 10
    return not diagnostics.ok and (is_judgeable or is_sticky or diagnostics.divergences > 0)


class _Sampler:
    """Stan, in coordinates whitened at the largest mode. `modes` are in those coordinates."""

    def __init__(self, density: Density, modes: list[Peak], request: Request) -> None:
        self.density, self.request, target = density, request, density.target
        self.basis = whitening(target, modes[0]) if modes else Affine.identity(target.n_theta)
        self.modes = [in_basis(mode, self.basis) for mode in modes]
        self.inputs = stan_inputs(
            target, self.basis, fast=request.fast, emit_b=False, emit_rows=False
        )
        self.toolchain = ensure_toolchain()
        self.executable = executable_for(self.inputs.code, self.toolchain, tuned=request.fast)

    def run(
        self, path: str, tuning: Tuning, reason: str | None = None
    ) -> tuple[Draws, Diagnostics]:
        target, schedule = self.density.target, self.request.schedule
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
            cmdstan_version=self.toolchain.version_text,
        )
        statistics: dict[str, np.ndarray] = {name: output[key] for name, key in STATISTICS.items()}
        statistics["reached_max_treedepth"] = statistics["tree_depth"] >= MAX_TREE_DEPTH
        points = np.stack([output[column] for column in point_columns(target)], axis=-1)
        points[..., : target.n_theta] = self.basis(points[..., : target.n_theta])
        draws = Draws.at(target, points, statistics, run)
        return draws, diagnose(draws)

    def _starts(self) -> list[Floats]:
        """Scattered about each mode that matters, or else as widely as Stan's own starts."""
        schedule, bounds, modes = self.request.schedule, self.density.bounds, self.modes
        rng = np.random.default_rng(schedule.seed)
        shape = schedule.chains, len(bounds.lower)
        if not modes:
            centre = bounds.unconstrain(starting_points(self.density)[0])
            return [bounds.constrain(centre + step) for step in rng.uniform(-2, 2, shape)]
        major = [mode for mode, s in zip(modes, mass_shares(modes), strict=True) if s > 0.01]
        starts = []
        for chain, noise in enumerate(rng.standard_normal(shape)):
            mode = major[chain % len(major)]
            step = 1.5 * mode.root @ noise
            # A flat mode on a log or logit scale must not throw a start onto the bound itself.
            step = np.where(np.isfinite(bounds.lower), step.clip(-2, 2), step)
            starts.append(bounds.constrain(mode.position + step))
        return starts
