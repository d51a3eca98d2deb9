"""The draws on either side of a cross-check, and getting enough of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Places
from ..errors import counted
from ..posterior.convergence import MAX_R_HAT, MIN_ESS
from ..posterior.mixing import FEWEST_DRAWS, mixing

ENOUGH_ESS = 1_500
FIRST_DRAWS = 1_000
_HOPELESS_R_HAT = 1.1  # past this, more draws would hide the disagreement and not cure it
_RARE_DIVERGENCES = 0.001
_DRAWS_FOR_ROWS = 1_000


class Batch(NamedTuple):
    values: Floats  # chains x draws x columns
    divergences: int


@dataclass
class Side:
    label: str
    names: Sequence[str]
    batch: Batch | None  # its first draws; PyMC has none until it is asked
    more: Callable[[int, int], Batch] | None = None  # from a number per chain and a seed
    n_rows: dict[str, int] = field(default_factory=dict)  # of each variable with a log-likelihood
    # Rows x draws, from that variable, the rows' places, and those of draws in the first batch.
    log_lik: Callable[[str, Places, Places], Floats] | None = None


class Gathered(NamedTuple):
    values: Floats  # the compared columns x chains x draws
    ess: Floats
    fault: str | None  # why the chains cannot be trusted
    shortfall: str | None  # or why they are too short to pass


def gather(side: Side, columns: list[int], most: int, rng: np.random.Generator) -> Gathered:
    """Lengthen every chain with a new run's, up to `most` draws, until they are good enough."""

    def more(count: int) -> Batch:
        assert side.more is not None
        return side.more(count, int(rng.integers(2**31)))

    if side.batch is None:
        side.batch = more(min(FIRST_DRAWS, most))
    values, divergences = side.batch.values[..., columns], side.batch.divergences
    while True:
        chains, length, _ = values.shape
        bulk, tail, r_hat = mixing(values)
        is_constant = np.ptp(values, axis=(0, 1)) <= 1e-13 * np.abs(values[0, 0]) + 1e-300
        ess = np.where(is_constant, np.inf, np.nan_to_num(np.fmin(bulk, tail)))
        r_hat = np.where(is_constant, 1, np.nan_to_num(r_hat, nan=np.inf))
        has_diverged = divergences > _RARE_DIVERGENCES * chains * length
        is_done = ess.min() >= ENOUGH_ESS and r_hat.max() <= MAX_R_HAT
        needed = length * ENOUGH_ESS / max(ess.min(), 1)
        is_futile = has_diverged or r_hat.max() > _HOPELESS_R_HAT or max(needed, length + 1) > most
        if is_done or is_futile or side.more is None:
            break
        added = more(min(max(int(1.25 * needed) - length, FIRST_DRAWS), most - length))
        values = np.concatenate([values, added.values[..., columns]], axis=1)
        divergences += added.divergences

    fault = shortfall = None
    weakest = f"an ESS of {ess.min():,.0f} for {side.names[columns[ess.argmin()]]}"
    if has_diverged:
        fault = counted(divergences, "divergent transition")
    elif length < FEWEST_DRAWS:
        fault = f"only {counted(length, 'draw')} in each"
    elif r_hat.max() > MAX_R_HAT:
        fault = f"an R-hat of {r_hat.max():.3f} for {side.names[columns[r_hat.argmax()]]}"
    elif ess.min() < MIN_ESS:
        fault = weakest
    if ess.min() < ENOUGH_ESS:
        shortfall = weakest
    return Gathered(np.moveaxis(values, -1, 0), ess, fault, shortfall)


def by_chain(side: Side, variable: str, rows: Places) -> Floats:
    """Rows x chains x draws of log-likelihood, from evenly thinned draws."""
    assert side.batch is not None and side.log_lik is not None
    chains, length, _ = side.batch.values.shape
    step = max(1, min(chains * length // _DRAWS_FOR_ROWS, length // 100))
    places = np.arange(chains * length).reshape(chains, length)[:, ::step]
    return side.log_lik(variable, rows, places.ravel()).reshape(len(rows), *places.shape)
