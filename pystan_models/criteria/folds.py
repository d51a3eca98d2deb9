"""Dealing rows into folds."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .. import arguments
from ..arrays import Floats, Places
from ..errors import ArgumentError, DataError
from ..spec.specification import Specification
from ..table.columns import beside_rows

DEFAULT_FOLDS, MAX_FOLDS = 10, 1_000


@dataclass(frozen=True)
class Folds:
    count: int
    of_row: Places  # the fold of each row's first occurrence
    weights: Floats
    spare: Places  # its further whole occurrences, which fall into folds at random
    seed: int

    def held_out(self) -> Iterator[Floats]:
        """For each fold, how much of each row it holds."""
        rng, left = np.random.default_rng([self.seed, 1]), self.spare.copy()
        for fold in range(self.count):
            taken = rng.binomial(left, 1 / (self.count - fold))
            left -= taken
            yield (self.weights - self.spare) * (self.of_row == fold) + taken


def deal(spec: Specification, k: Any, stratify: Any, group: Any, seed: Any) -> Folds:
    if stratify is not None and group is not None:
        raise ArgumentError("Give stratify or group, not both.")
    seed = arguments.seed_or_random(seed)
    rng, weights = np.random.default_rng(seed), spec.rows.weights
    if group is None:
        unit, spare = np.arange(len(weights)), (np.floor(weights) - 1).clip(min=0).astype(np.intp)
    else:
        unit = pd.factorize(_values(spec, "group", group))[0]
        spare = np.zeros(len(weights), dtype=np.intp)
    n_units = int(unit.max()) + 1
    if n_units < 2:
        raise DataError(f"K-fold needs at least two {'rows' if group is None else 'groups'}.")
    most = min(n_units, MAX_FOLDS)
    count = min(DEFAULT_FOLDS, most) if k is None else arguments.whole_number("k", k, 2, most)

    # Shuffled, then sorted so that dealing in turn spreads each stratum, or size of group, evenly.
    order = rng.permutation(n_units)
    if stratify is not None:
        strata = pd.factorize(_values(spec, "stratify", stratify), sort=True)[0]
        order = order[np.argsort(strata[order], stable=True)]
    elif group is not None:
        order = order[np.argsort(-np.bincount(unit, weights)[order], stable=True)]
    fold = np.empty(n_units, dtype=np.intp)
    fold[order] = np.arange(n_units) % count
    return Folds(count, fold[unit], weights, spare, seed)


def _values(spec: Specification, name: str, argument: Any) -> pd.Series:
    if isinstance(argument, str):
        return spec.data.column(argument, cure=f"pass its values, as in {name}=data[...]")
    return beside_rows(name, argument, spec.data.frame.index)
