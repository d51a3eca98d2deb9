"""Holding results against published values, within Monte Carlo error and rounding."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
from arviz_stats.base.array import array_stats
from scipy.stats import norm

from .published import Moments

CHAINS = 4
# Standard errors. A normal error exceeds it once in 1.7 million, and a run has a few hundred.
LIMIT = 5
TAILS = (0.055, 0.945)


class Check(NamedTuple):
    what: str
    ok: bool
    detail: str


@dataclass
class Ledger:
    """One study's checks. Simulated data have no published values, so those checks are skipped."""

    simulated: bool = False
    checks: list[Check] = field(default_factory=list)

    @property
    def failures(self) -> list[Check]:
        return [check for check in self.checks if not check.ok]

    def record(self, what: str, ok: bool, detail: str) -> None:
        self.checks.append(Check(what, bool(ok), detail))

    def finding(self, what: str, ok: bool, detail: str) -> None:
        """A published statement, and whether it is true of our fit."""
        if not self.simulated:
            self.record(what, ok, detail)

    def number(self, what: str, found: float, expected: float, allowed: float) -> None:
        detail = f"found {found:.5g}, expected {expected:g} ± {allowed:.2g}"
        self.finding(what, abs(found - expected) <= allowed, detail)

    def mean(self, what: str, draws: pd.Series, expected: float, rounding: float) -> None:
        self.number(what, draws.mean(), expected, LIMIT * _error(draws, "mean") + rounding)

    def interval(
        self, what: str, draws: pd.Series, ends: tuple[float, float], rounding: float
    ) -> None:
        for side, share, end in zip(("lower", "upper"), TAILS, ends, strict=True):
            allowed = LIMIT * _quantile_error(draws, share) + rounding
            self.number(f"{what}, {side} end", float(draws.quantile(share)), end, allowed)

    def moments(
        self, what: str, draws: pd.DataFrame, expected: Moments, *, is_sampled: bool = True
    ) -> None:
        """Each column's mean and sd. A quadratic approximation's have no Monte Carlo error."""
        for (name, column), (mean, sd) in zip(draws.items(), expected.values, strict=True):
            theirs = sd / np.sqrt(expected.ess)
            for moment, value in (("mean", mean), ("sd", sd)):
                error = np.hypot(_error(column, moment), theirs) if is_sampled else 0
                found = column.mean() if moment == "mean" else column.std()
                allowed = LIMIT * error + expected.rounding
                self.number(f"{what}: {moment} of {name}", found, value, allowed)


def _chains(draws: pd.Series) -> np.ndarray:
    return draws.to_numpy(dtype=float).reshape(CHAINS, -1)


def _error(draws: pd.Series, moment: str) -> float:
    return float(array_stats.mcse(_chains(draws), method=moment))


def _quantile_error(draws: pd.Series, share: float) -> float:
    """For nearly normal draws. ArviZ's general one is so noisy that it would raise false alarms."""
    ess = array_stats.ess(_chains(draws), method="quantile", prob=share)
    return float(draws.std() * np.sqrt(share * (1 - share) / ess) / norm.pdf(norm.ppf(share)))
