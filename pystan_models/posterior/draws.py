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
    values: Floats  # chains x draws x parameters, and then the group effects
    centred: Floats  # the centred columns' coefficients and effects, which lose no digits
    constants: frozenset[str]
    statistics: dict[str, np.ndarray]  # the sampler's, each chains x draws
    run: Run
    spreads: tuple[Floats, ...] = ()  # each grouping's, as its priors see them; a row per draw

    @classmethod
    def at(
        cls,
        target: Target,
        points: Floats,
        statistics: dict[str, np.ndarray],
        run: Run,
        effects: Floats | None = None,
    ) -> Self:
        """`effects` are centred, and have a row per draw."""
        spec, shape = target.spec, points.shape[:2]
        names = spec.parameters.names
        constants = frozenset(names) - set(target.names)
        values, centred = (
            [target.parameters(points)],
            [target.centred(points[..., : target.n_theta])],
        )
        if effects is not None:
            ends = np.cumsum([grouping.size for grouping in spec.groupings])
            centred.append(effects.reshape(*shape, -1))
            for grouping, own in zip(spec.groupings, np.split(effects, ends[:-1], 1), strict=True):
                reported = grouping.to_reported @ own.reshape(-1, *grouping.shape)
                values.append(reported.reshape(*shape, -1))
                names += grouping.effects
        spreads = tuple(target.spreads(points.reshape(shape[0] * shape[1], -1)))
        arrays = np.concatenate(values, -1), np.concatenate(centred, -1)
        return cls(tuple(names), *arrays, constants, statistics, run, spreads)

    @property
    def flat(self) -> Floats:
        """A row per draw, chain by chain."""
        return self.values.reshape(self.values.shape[0] * self.values.shape[1], -1)

    def take(self, places: Places) -> Self:
        """Some of the draws, as one chain."""
        return replace(
            self,
            values=self.flat[None, places],
            centred=self.centred.reshape(len(self.flat), -1)[None, places],
            statistics={},
            spreads=tuple(spreads[places] for spreads in self.spreads),
        )
