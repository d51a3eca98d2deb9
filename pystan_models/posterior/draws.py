"""Draws of a model's parameters, with the record of how they were made."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..arrays import Floats, Places
from .target import Target


@dataclass(frozen=True)
class Run:
    path: str  # "preconditioned", "adapted", "plain" or "quap"
    prior_only: bool
    seed: int
    warmup: int | None = None
    thin: int | None = None
    target_accept: float | None = None
    fallback_reason: str | None = None  # why the path is "adapted"
    n_modes: int | None = None
    stan_code: str | None = None
    cmdstan_version: str | None = None


@dataclass(frozen=True)
class Draws:
    names: tuple[str, ...]
    values: Floats  # chains x draws x parameters
    centred: Floats  # the centred columns' coefficients, from which predictions lose no digits
    constants: frozenset[str]
    statistics: dict[str, np.ndarray]  # the sampler's, each chains x draws
    run: Run

    @classmethod
    def at(
        cls, target: Target, points: Floats, statistics: dict[str, np.ndarray], run: Run
    ) -> Self:
        names = (*target.spec.design.names, *target.spec.family.extras)
        centred = target.centred(points[..., : target.n_theta])
        constants = frozenset(names) - set(target.names)
        return cls(names, target.parameters(points), centred, constants, statistics, run)

    @property
    def flat(self) -> Floats:
        """A row per draw, chain by chain."""
        return self.values.reshape(-1, len(self.names))

    def take(self, places: Places) -> Self:
        """Some of the draws, as one chain."""
        centred = self.centred.reshape(len(self.flat), -1)[None, places]
        return replace(self, values=self.flat[None, places], centred=centred, statistics={})
