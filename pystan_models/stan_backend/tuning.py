"""How long the sampler warms up, and what it learns meanwhile."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import block_diag

from ..arrays import Floats
from ..posterior.density import Bounds
from ..posterior.newton import Peak
from ..posterior.target import Target
from ..posterior.whitening import is_nearly_diagonal

SHORT_WARMUP, FUNNEL_WARMUP = 120, 300
_SKEWED, _LOOSE_SD = 0.15, 0.25  # sds of a spread, on its log or logit scale
BURN_IN = 25
_NEARLY_NORMAL, _APT_TO_DIVERGE = 0.5, 0.8  # changes in curvature
_CHEAP_CELLS = 2_000  # rows x parameters
_MOST_FOR_DENSE_ADAPTATION = 50  # parameters; past this, warm-up is too short to learn the metric
# By the most parameters that each suits. NUTS crosses a standard normal in 3 or 7 steps of these
# sizes. At the sizes between, where adaptation often lands, it overshoots and wastes steps.
_STEPS_FOR_A_NORMAL = {12: 1.2, 16: 1.1, 80: 0.67, 256: 0.5}


@dataclass(frozen=True)
class Tuning:
    """The sampler's settings default to Stan's."""

    warmup: int = 1000
    target_accept: float | None = 0.8  # None adapts nothing
    inverse_metric: Floats | None = None  # a matrix, or its diagonal
    adapts_metric: bool = True
    step_size: float = 1.0
    thin: int = 1
    digits: int = 17  # in Stan's output; 17 are exact, where its default of 8 can lose everything

    def overridden(self, warmup: int | None, target_accept: float | None) -> Self:
        """With whatever the user chose."""
        return replace(
            self,
            warmup=self.warmup if warmup is None else warmup,
            target_accept=target_accept or self.target_accept,
        )


def fixed_metric(
    target: Target, mode: Peak, bounds: Bounds, change_in_curvature: float, *, must_adapt: bool
) -> Tuning:
    covariance = _with_tails(target, mode)
    tuning = Tuning(SHORT_WARMUP, inverse_metric=covariance, adapts_metric=False, step_size=0.8)
    is_diagonal = is_nearly_diagonal(mode)
    if is_diagonal:
        tuning = replace(tuning, inverse_metric=np.diag(covariance))
    if change_in_curvature >= _APT_TO_DIVERGE:
        if _has_few_levels(target, mode):
            return replace(tuning, warmup=FUNNEL_WARMUP, target_accept=0.95)
        return replace(tuning, target_accept=0.9)
    if change_in_curvature >= _NEARLY_NORMAL:
        return tuning
    if is_diagonal:
        tuning = replace(tuning, digits=_enough_digits(mode, bounds))
    steps = [step for most, step in _STEPS_FOR_A_NORMAL.items() if len(mode.position) <= most]
    if must_adapt or not steps:
        return tuning
    return replace(tuning, warmup=BURN_IN, target_accept=None, step_size=steps[0])


def for_guided_effects(target: Target, mode: Peak, bounds: Bounds) -> Tuning:
    """The noise behind the effects is nearly standard normal, so only the step size is learnt."""
    variances = np.append(np.diag(_with_tails(target, mode)), np.ones(target.spec.n_effects))
    is_funnel = _has_few_levels(target, mode)
    return Tuning(
        warmup=FUNNEL_WARMUP if is_funnel else SHORT_WARMUP,
        target_accept=0.95 if is_funnel else 0.8,
        inverse_metric=variances,
        adapts_metric=False,
        step_size=0.3,
        digits=_enough_digits(mode, bounds),
    )


def _with_tails(target: Target, mode: Peak) -> Floats:
    """An uncertain spread has a long tail, towards an sd of zero, that the curvature misses."""
    variances, first = np.diag(mode.covariance), target.n_theta + len(target.free_extras)
    has_tail = (np.arange(len(variances)) >= first) & (variances > _SKEWED**2)
    return mode.covariance + np.diag(1.5 * variances * has_tail)


def _has_few_levels(target: Target, mode: Peak) -> bool:
    """Whether some sd is so uncertain that the coefficients' own spread changes with it."""
    sds = {name for grouping in target.spec.groupings for name in grouping.sds}
    is_sd = [name in sds for name in target.names]
    return not target.prior_only and bool((np.diag(mode.covariance)[is_sd] > _LOOSE_SD**2).any())


def _enough_digits(mode: Peak, bounds: Bounds) -> int:
    """To write each parameter to a millionth of its sd. Writing is much of a small fit's cost."""
    centre = bounds.constrain(mode.position)
    sd = bounds.constrain(mode.position + np.linalg.norm(mode.root, axis=1)) - centre
    with np.errstate(all="ignore"):
        in_sds = np.append(np.abs(centre) / sd, [abs(mode.height) / 1000, 10]).max()
    return int(np.fmin(17, 7 + np.ceil(np.log10(in_sds))))


def full_adaptation(
    target: Target, modes: list[Peak], n_noise: int, warmup: int | None, target_accept: float | None
) -> Tuning:
    size = len(target.names) + n_noise
    start = modes[0].covariance if modes else np.eye(len(target.names))
    if size <= _MOST_FOR_DENSE_ADAPTATION:
        start = block_diag(start, np.eye(n_noise))
    else:
        start = np.append(np.diag(start), np.ones(n_noise))
    # Hard posteriors need short steps and mix slowly, and few rows make the extra work cheap.
    accept, thin = (0.998, 20) if len(modes) > 1 else (0.99, 5)
    if len(target.fewest_rows) * size > _CHEAP_CELLS:
        accept, thin = 0.95, 1
    return Tuning(
        warmup=max(warmup or 0, 1000),
        target_accept=max(target_accept or 0, accept),
        inverse_metric=start,
        thin=thin,
    )
