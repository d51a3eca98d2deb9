"""Rows x draws quantities, computed from the draws in chunks that stay in the processor's cache."""

from collections.abc import Iterator

import numpy as np

from ..arrays import Floats
from ..posterior.draws import Draws
from ..spec.specification import Specification

_ROWS_AT_ONCE = 24


def linear_predictors(x: Floats, offset: Floats, draws: Draws) -> Iterator[tuple[slice, Floats]]:
    """For each chunk of centred rows, its place and its rows x draws linear predictor."""
    coefficients = draws.centred.reshape(len(draws.flat), -1).T.copy()
    for start in range(0, len(x), _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        yield part, x[part] @ coefficients + offset[part, None]


def log_likelihood(spec: Specification, draws: Draws) -> Floats:
    """Chains x draws x rows, for one occurrence of each row."""
    rows, extras = spec.rows, _extras(spec, draws)
    result = np.empty((len(rows), len(draws.flat)))
    for part, eta in linear_predictors(rows.x, rows.offset, draws):
        result[part] = spec.likelihood.log_density(rows.y[part, None], eta, *extras)
    return _by_chain(result, draws)


def replicates(spec: Specification, draws: Draws, rng: np.random.Generator) -> Floats:
    """Chains x draws x rows of new outcomes."""
    rows, extras = spec.rows, _extras(spec, draws)
    kind = int if spec.family.support == "binary" else float
    result = np.empty((len(rows), len(draws.flat)), dtype=kind)
    for part, eta in linear_predictors(rows.x, rows.offset, draws):
        result[part] = spec.likelihood.simulate(rng, eta, *extras)
    return _by_chain(result, draws)


def _extras(spec: Specification, draws: Draws) -> list[Floats]:
    return [draws.flat[:, draws.names.index(name)].copy() for name in spec.family.extras]


def _by_chain(rows_by_draws: Floats, draws: Draws) -> Floats:
    return np.moveaxis(rows_by_draws.reshape(-1, *draws.values.shape[:2]), 0, -1)
