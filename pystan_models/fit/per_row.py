"""Rows x draws quantities, computed from the draws in chunks that stay in the processor's cache."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from .. import parallel
from ..arrays import Floats
from ..posterior.draws import Draws
from ..spec.groupings import effect_matrix
from ..spec.rows import Rows
from ..spec.specification import Specification

# For each chunk of rows, its place and its rows x draws values.
type Chunks = Iterator[tuple[slice, Floats]]
type _Chunk = Callable[[], tuple[slice, Floats, list[Floats]]]  # computes one of `arguments`

_CELLS_AT_ONCE = 64_000
_ROWS_AT_ONCE = 8_192


def slices(n_rows: int, n_draws: int) -> Iterator[slice]:
    # Once glibc has freed a block this large, it keeps the chunks' memory. Otherwise it may hand
    # that back after every chunk, and the page faults take five times as long as the arithmetic.
    np.empty(8 * _CELLS_AT_ONCE)
    step = max(4, _CELLS_AT_ONCE // n_draws)
    return (slice(start, start + step) for start in range(0, n_rows, step))


@dataclass(frozen=True)
class Linear:
    """Rows x draws, as a sum of products of a dense or sparse design with coefficients x draws."""

    terms: list[tuple[Any, Floats]]

    def __getitem__(self, part: slice) -> Floats:
        first, *others = (design[part] @ coefficients for design, coefficients in self.terms)
        for other in others:
            first += other
        return first


class Predictors:
    """A fit's linear predictors, for any coded rows."""

    def __init__(self, spec: Specification, draws: Draws) -> None:
        self.spec, n_draws, width = spec, len(draws.flat), len(spec.locations)
        centred = draws.centred.reshape(n_draws, -1)
        self._coefficients = np.vstack([centred[:, :width].T, np.ones(n_draws)])
        self._effects_by_draw = centred[:, width:]
        places = (draws.names.index(name) for name in spec.parameters.extras)
        self.extras = [draws.flat[:, place].copy() for place in places]

    @cached_property
    def _effects(self) -> Floats:
        return np.ascontiguousarray(self._effects_by_draw.T)

    def main(self, rows: Rows) -> Linear:
        terms = [(np.column_stack([rows.x, rows.offset]), self._coefficients)]
        if rows.levels is not None:
            terms.append(
                (effect_matrix([g.shape for g in self.spec.groupings], rows), self._effects)
            )
        return Linear(terms)

    def second(self, rows: Rows) -> Linear | None:
        """The second parameter's log, if it has a formula."""
        if rows.x2 is None or rows.offset2 is None:
            return None
        return Linear([(np.column_stack([rows.x2, rows.offset2]), self._coefficients)])

    def others(self, rows: Rows) -> Callable[[slice], list[Floats]]:
        """What a likelihood takes after the linear predictor, for a chunk of the rows."""
        if (trials := rows.trials) is not None:
            return lambda part: [trials[part, None]]
        if (second := self.second(rows)) is not None:
            return lambda part: [np.exp(second[part]), *self.extras]
        return lambda _: self.extras


def arguments(
    spec: Specification, rows: Rows, draws: Draws
) -> Iterator[tuple[slice, Floats, list[Floats]]]:
    """For each chunk, its place, its linear predictors and the likelihood's other arguments."""
    return (chunk() for chunk in _chunks(spec, rows, draws))


def _chunks(spec: Specification, rows: Rows, draws: Draws) -> Iterator[_Chunk]:
    predictors = Predictors(spec, draws)
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        block = rows.take(slice(start, start + _ROWS_AT_ONCE))
        eta, others = predictors.main(block), predictors.others(block)
        for part in slices(len(block), len(draws.flat)):
            place = slice(start + part.start, start + min(part.stop, len(block)))
            yield partial(_computed, place, part, eta, others)


def _computed(
    place: slice, part: slice, eta: Linear, others: Callable[[slice], list[Floats]]
) -> tuple[slice, Floats, list[Floats]]:
    return place, eta[part], others(part)


def means(spec: Specification, eta: Floats, others: list[Floats]) -> Floats:
    return np.exp(eta + others[0] ** 2 / 2) if spec.family.is_logged else spec.link.mean(eta)


def log_likelihoods(spec: Specification, rows: Rows, draws: Draws) -> Chunks:
    """For one occurrence of each row."""
    return reduced_log_likelihoods(lambda part, log_lik: (part, log_lik), spec, rows, draws, map)


def reduced_log_likelihoods[Result](
    reduce: Callable[[slice, Floats], Result],
    spec: Specification,
    rows: Rows,
    draws: Draws,
    each: Callable[..., Iterator[Result]] = parallel.in_threads,
) -> Iterator[Result]:
    """Chunk by chunk, in order. The chunks do not depend on the cores."""

    def work(chunk: _Chunk) -> Result:
        part, eta, others = chunk()
        return reduce(part, spec.likelihood.log_density(rows.y[part, None], eta, *others))

    return each(work, _chunks(spec, rows, draws))


def replicates(spec: Specification, rows: Rows, draws: Draws, rng: np.random.Generator) -> Chunks:
    for part, eta, others in arguments(spec, rows, draws):
        with np.errstate(over="ignore"):  # a wide prior can give outcomes that no number holds
            values = spec.likelihood.simulate(rng, eta, *others)
        yield part, values


def by_chain(chunks: Chunks, n_rows: int, draws: Draws) -> Floats:
    """All the chunks, as chains x draws x rows."""
    result = np.empty((n_rows, len(draws.flat)))
    for part, values in chunks:
        result[part] = values
    return np.moveaxis(result.reshape(-1, *draws.values.shape[:2]), 0, -1)
