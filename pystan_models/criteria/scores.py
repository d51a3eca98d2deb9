"""A criterion's value for each row, with what is needed to tell whether two are comparable."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from ..arrays import Flags, Floats, weighted_sample_sd
from ..errors import ArgumentError, listing
from ..posterior.draws import Draws
from ..spec.specification import Specification

NAMES = {"loo": "PSIS-LOO", "waic": "WAIC", "kfold": "K-fold"}
LARGE_PENALTY = 0.4  # for one row, past which WAIC is unreliable (Vehtari et al., 2017)


@dataclass(frozen=True)
class Outcomes:
    """What was predicted."""

    name: str
    values: Floats | None  # a hand-written program may not show what its log_lik is of
    weights: Floats
    trials: Floats | None
    is_discrete: bool
    is_binary: bool
    predictors: pd.DataFrame  # under the rows' labels
    simulated: bool
    can_refit: bool = True

    @classmethod
    def of(cls, spec: Specification) -> Self:
        predictors = spec.data.frame[spec.options.formula.predictor_columns]
        weights, trials = spec.rows.weights, spec.rows.trials
        return cls(
            spec.outcome,
            spec.observed,
            weights,
            trials,
            spec.family.is_discrete,
            spec.family.support == "binary",
            predictors,
            spec.data.is_simulated,
        )

    @property
    def labels(self) -> pd.Index:
        return self.predictors.index

    def total(self, terms: Floats) -> float:
        return float(self.weights @ terms)

    def error_of_total(self, terms: Floats) -> float:
        return float(np.sqrt(self.weights.sum()) * weighted_sample_sd(terms, self.weights))


@dataclass(frozen=True)
class Scores:
    """Each array has a value for one occurrence of each row."""

    kind: str
    outcomes: Outcomes
    n_draws: int
    elpd: Floats
    lppd: Floats
    details: dict[str, np.ndarray] = field(default_factory=dict)  # pareto_k, refitted or fold
    failed_refits: tuple[str, ...] = ()  # the symptoms of each

    @property
    def penalty(self) -> Floats:
        return self.lppd - self.elpd

    @property
    def good_k(self) -> float:
        """The largest Pareto k that this many draws can bear (Vehtari et al., 2024)."""
        return min(1 - 1 / float(np.log10(self.n_draws)), 0.7)

    @property
    def doubtful(self) -> Flags:
        if self.kind == "loo":
            return (self.details["pareto_k"] > self.good_k) & ~self.details["refitted"]
        return (self.penalty > LARGE_PENALTY) & (self.kind == "waic")

    @property
    def warning(self) -> str | None:
        messages = []
        if (doubtful := self.doubtful).any():
            rows = f"{doubtful.sum():,} of {len(doubtful):,} rows"
            rows += f" ({listing(self.outcomes.labels[doubtful].tolist(), 5)})"
            refits = "Use loo(refit=True) or kfold() (the command's --refit or --ic kfold), or try"
            refits = refits if self.outcomes.can_refit else "Try"
            messages.append(
                f"Pareto k is above {self.good_k:.2g} in {rows}, so PSIS-LOO is unreliable there. "
                f"{refits} a family with heavier tails."
                if self.kind == "loo"
                else f"The penalty is above {LARGE_PENALTY} in {rows}, so WAIC is unreliable "
                "there. Use loo()."
            )
        if self.failed_refits:
            messages.append(
                f"{len(self.failed_refits):,} of the refits had bad diagnostics, such as "
                f"{self.failed_refits[0]}. Fit the model with more draws or narrower priors."
            )
        return " ".join(messages) or None


def require_posterior(draws: Draws, name: str, fewest_draws: int = 2) -> None:
    if draws.run.prior_only:
        raise ArgumentError(
            f"{name} needs a posterior, and these draws are from the priors alone. "
            "Fit the model without prior_only=True."
        )
    if len(draws.flat) < fewest_draws:
        raise ArgumentError(
            f"{name} needs at least {fewest_draws} draws, and the fit has {len(draws.flat)}."
        )
