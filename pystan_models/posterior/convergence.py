"""Whether draws can be trusted, and what to do if they cannot."""

from dataclasses import dataclass, field

import numpy as np

from ..arrays import Flags, Floats
from ..errors import counted
from .draws import Draws
from .mixing import mixing

MAX_R_HAT = 1.01
MIN_ESS = 400


@dataclass(frozen=True, eq=False)
class Diagnostics:
    divergences: int
    min_ess: float
    max_r_hat: float
    max_depth_hits: int
    problems: tuple[str, ...]
    advice: tuple[str, ...]
    by_parameter: Floats = field(repr=False)  # rows of bulk ESS, tail ESS and R-hat

    @property
    def ok(self) -> bool:
        return not self.problems

    @property
    def symptoms(self) -> str:
        return "; ".join(self.problems)

    def relative_ess(self, n_draws: int) -> float:
        """The mean bulk ESS per draw. Anticorrelation does nothing for tails, so at most 1."""
        known = self.by_parameter[0][np.isfinite(self.by_parameter[0])]
        return min(float(known.mean()) / n_draws, 1.0) if len(known) else 1.0

    def __str__(self) -> str:
        if not self.ok:
            return " ".join([f"Do not rely on this fit yet: {self.symptoms}.", *self.advice])
        if np.isnan(self.max_r_hat):
            return "The draws are independent, so there are no chains to check."
        return (
            f"No divergences; smallest ESS {self.min_ess:,.0f}; largest R-hat {self.max_r_hat:.3f}."
        )

    __repr__ = __str__


def diagnose(draws: Draws, is_sampled: Flags | None = None) -> Diagnostics:
    """`is_sampled` picks the columns to judge by, where others are only computed from them."""
    free = np.array([name not in draws.constants for name in draws.names], dtype=bool)
    judged = free if is_sampled is None else free & is_sampled
    names = np.array(draws.names, dtype=object)[judged]
    free = free & np.isfinite(draws.flat).all(axis=0)  # a generated quantity may not be
    table = np.full((3, len(free)), np.nan)
    if draws.run.path == "quap" or not judged.any():
        table[:2, free] = len(draws.flat)
        return Diagnostics(0, len(draws.flat), np.nan, 0, (), (), table)

    table[:, free] = mixing(draws.values[..., free])
    # NaN means a stuck parameter or too few draws, and must count as the worst case.
    ess = np.nan_to_num(table[:2, judged].min(axis=0), nan=0.0)
    r_hat = np.nan_to_num(table[2, judged], nan=np.inf, posinf=np.inf)
    divergences = int(draws.statistics["diverging"].sum())
    depth_hits = int(draws.statistics["reached_max_treedepth"].sum())

    problems, advice = [], []
    if divergences:
        problems.append(counted(divergences, "divergent transition"))
        is_raisable = (draws.run.target_accept or 0) < 0.99
        advice.append(
            "Divergences mean that part of the posterior was missed: "
            + ("try target_accept=0.99, or " if is_raisable else "")
            + "use more informative priors or fewer terms."
        )
    if r_hat.max() > MAX_R_HAT:
        problems.append(f"R-hat {r_hat.max():.3f} for {names[r_hat.argmax()]} (above {MAX_R_HAT})")
    if ess.min() < MIN_ESS:
        problems.append(f"ESS {ess.min():.0f} for {names[ess.argmin()]} (below {MIN_ESS})")
    if r_hat.max() > MAX_R_HAT or ess.min() < MIN_ESS:
        advice.append("The chains have not mixed well enough: ask for more draws.")
    if problems and (draws.run.n_modes or 0) > 1:
        advice.append("The priors and the data disagree, giving several modes: review the priors.")
    if problems and depth_hits:
        advice.append(
            f"{counted(depth_hits, 'draw')} reached the largest tree depth, which suggests "
            "parameters that the data barely identify."
        )
    return Diagnostics(
        divergences,
        float(ess.min()),
        float(r_hat.max()),
        depth_hits,
        tuple(problems),
        tuple(advice),
        table,
    )
