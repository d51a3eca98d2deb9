"""Rows x draws quantities, computed from the draws in chunks that stay in the processor's cache."""

from collections.abc import Iterator

import numpy as np

from ..arrays import Floats
from ..posterior.draws import Draws
from ..spec.rows import Rows
from ..spec.specification import Specification

# For each chunk of rows, its place and its rows x draws values.
type Chunks = Iterator[tuple[slice, Floats]]

_CELLS_AT_ONCE = 64_000


def slices(n_rows: int, n_draws: int) -> Iterator[slice]:
    step = max(4, _CELLS_AT_ONCE // n_draws)
    return (slice(start, start + step) for start in range(0, n_rows, step))


def coefficients(draws: Draws) -> Floats:
    """Centred columns x draws, and a last row of ones for the offset."""
    return np.vstack([draws.centred.reshape(len(draws.flat), -1).T, np.ones(len(draws.flat))])


def extras(spec: Specification, draws: Draws) -> list[Floats]:
    return [draws.flat[:, draws.names.index(name)].copy() for name in spec.family.extras]


def linear_predictors(rows: Rows, draws: Draws) -> Chunks:
    matrix = coefficients(draws)
    for part in slices(len(rows), len(draws.flat)):
        yield part, np.column_stack([rows.x[part], rows.offset[part]]) @ matrix


def log_likelihoods(spec: Specification, rows: Rows, draws: Draws) -> Chunks:
    """For one occurrence of each row."""
    others = extras(spec, draws)
    for part, eta in linear_predictors(rows, draws):
        yield part, spec.likelihood.log_density(rows.y[part, None], eta, *others)


def replicates(spec: Specification, rows: Rows, draws: Draws, rng: np.random.Generator) -> Chunks:
    others = extras(spec, draws)
    for part, eta in linear_predictors(rows, draws):
        yield part, spec.likelihood.simulate(rng, eta, *others)


def by_chain(chunks: Chunks, n_rows: int, draws: Draws, kind: type = float) -> Floats:
    """All the chunks, as chains x draws x rows."""
    result: Floats = np.empty((n_rows, len(draws.flat)), dtype=kind)
    for part, values in chunks:
        result[part] = values
    return np.moveaxis(result.reshape(-1, *draws.values.shape[:2]), 0, -1)
