"""Choosing how Stan explores a target: the preconditioned path, its fallback, or the plain path."""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats
from ..posterior.convergence import Diagnostics, diagnose
from ..posterior.density import Density
from ..posterior.draws import Draws, Run
from ..posterior.modes import find_modes, mass_shares, refuse_exact_fit, starting_points
from ..posterior.newton import Peak
from ..posterior.target import Target
from .chains import MAX_TREE_DEPTH, STATISTICS, Schedule, Tuning, run_chains
from .executables import executable_for
from .program import point_columns, stan_inputs, stan_point
from .toolchain import ensure_toolchain

SHORT_WARMUP = 120
_MOST_FOR_DENSE_ADAPTATION = 50  # parameters; past this, warm-up is too short to learn the metric


@dataclass(frozen=True)
class Request:
    schedule: Schedule
    warmup: int | None
    target_accept: float | None
    fast: bool


def draw(target: Target, request: Request) -> tuple[Draws, Diagnostics]:
    density = Density(target, rounding=1.0)
    refuse_exact_fit(density)
    sampler = _Sampler(density, request)
    if not request.fast:
        return sampler.run("plain", _with_choices(Tuning(), request), [])

    modes = find_modes(density, jacobian=True)
    if len(modes) == 1:
        tuning = _with_choices(_fixed_metric(target, modes[0]), request)
        draws, diagnostics = sampler.run("preconditioned", tuning, modes)
        if not _deserves_rerun(diagnostics, request.schedule):
            return draws, diagnostics
        reason = f"a short warm-up gave {diagnostics.symptoms}"
    else:
        reason = "the posterior has several modes" if modes else "no mode was found"
    return sampler.run("adapted", _full_adaptation(target, modes, request), modes, reason)


def _with_choices(tuning: Tuning, request: Request) -> Tuning:
    chosen = {"warmup": request.warmup, "target_accept": request.target_accept}
    return replace(tuning, **{name: v for name, v in chosen.items() if v is not None})  # type: ignore[arg-type]


def _fixed_metric(target: Target, mode: Peak) -> Tuning:
    return Tuning(
        SHORT_WARMUP,
        target.spec.family.target_accept,
        metric="dense_e",
        inverse_metric=mode.covariance,
        adapts_metric=False,
        step_size=0.8,
    )


def _full_adaptation(target: Target, modes: list[Peak], request: Request) -> Tuning:
    is_dense = len(target.names) <= _MOST_FOR_DENSE_ADAPTATION
    start = modes[0].covariance if modes else None
    return Tuning(
        warmup=max(request.warmup or 0, 1000),
        target_accept=max(request.target_accept or 0, 0.99),
        metric="dense_e" if is_dense else "diag_e",
        inverse_metric=start if is_dense or start is None else np.diag(start),
        # Hard posteriors mix slowly, and few rows make the extra iterations cheap.
        thin=5 if len(target.fewest_rows) * len(target.names) <= 2_000 else 1,
    )


def _deserves_rerun(diagnostics: Diagnostics, schedule: Schedule) -> bool:
    """Whether the sampler is at fault, rather than a request for too few draws to judge by."""
    n_draws = schedule.chains * schedule.draws
    is_judgeable = n_draws >= 2000 and schedule.draws >= 500
    is_sticky = schedule.draws >= 100 and diagnostics.min_ess < n_draws / 10
    return not diagnostics.ok and (is_judgeable or is_sticky or diagnostics.divergences > 0)


class _Sampler:
    def __init__(self, density: Density, request: Request) -> None:
        self.density, self.request = density, request
        self.inputs = stan_inputs(density.target, fast=request.fast, emit_b=False, emit_rows=False)
        self.toolchain = ensure_toolchain()
        self.executable = executable_for(self.inputs.code, self.toolchain, tuned=request.fast)

    def run(
        self, path: str, tuning: Tuning, modes: list[Peak], reason: str | None = None
    ) -> tuple[Draws, Diagnostics]:
        target, schedule = self.density.target, self.request.schedule
        starts = [stan_point(target, point) for point in self._starts(modes)]
        output = run_chains(self.executable, self.inputs.data, schedule, tuning, starts)
        run = Run(
            path=path,
            prior_only=target.prior_only,
            seed=schedule.seed,
            warmup=tuning.warmup,
            thin=tuning.thin,
            target_accept=tuning.target_accept,
            fallback_reason=reason,
            n_modes=len(modes),
            stan_code=self.inputs.code,
            cmdstan_version=self.toolchain.version_text,
        )
        statistics: dict[str, np.ndarray] = {name: output[key] for name, key in STATISTICS.items()}
        statistics["reached_max_treedepth"] = statistics["tree_depth"] >= MAX_TREE_DEPTH
        points = np.stack([output[column] for column in point_columns(target)], axis=-1)
        draws = Draws.at(target, points, statistics, run)
        return draws, diagnose(draws)

    def _starts(self, modes: list[Peak]) -> list[Floats]:
        """Scattered about each mode that matters, or else as widely as Stan's own starts."""
        schedule, bounds = self.request.schedule, self.density.bounds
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
