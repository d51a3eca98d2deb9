"""Computing a per-row quantity in every draw, and averaging it as the rows go by."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from ..arrays import Flags, Floats
from ..fit import per_row
from ..fit.per_row import Linear
from .layout import Layout


@dataclass(frozen=True)
class Reading:
    """How a block of rows gives its rows x draws values.

    Rows whose values are `Linear` are averaged first, so their number does not multiply the draws'.
    """

    prepare: Callable[[pd.DataFrame], Linear | Callable[[slice], Floats]]
    n_draws: int
    rows_at_once: int


def averages(layout: Layout, reading: Reading) -> Iterator[Floats]:
    """Blocks of results x draws, in order."""
    add_up = _RunningSums()
    for frame, shares, closes in layout.blocks(reading.rows_at_once):
        values = reading.prepare(frame)
        if isinstance(values, Linear):
            if not closes.all():
                edges = np.flatnonzero(np.concatenate([[True], closes[:-1], [True]]))
                sums = sparse.csr_array((shares, np.arange(len(shares)), edges))
                values = Linear([(sums @ design, weights) for design, weights in values.terms])
                shares, closes = np.ones(len(edges) - 1), closes[edges[1:] - 1]
            values = values.__getitem__
        for part in per_row.slices(len(shares), reading.n_draws):
            with np.errstate(all="ignore"):  # the verbs refuse a result that is not finite
                means = add_up(values(part), shares[part], closes[part])
            if len(means):
                yield means


class _RunningSums:
    """Gives the results that some rows finish, and keeps the sum of the one that they begin."""

    def __init__(self) -> None:
        self.begun: Floats | None = None

    def __call__(self, values: Floats, shares: Floats, closes: Flags) -> Floats:
        if self.begun is None and closes.all():
            return values
        starts = np.flatnonzero(np.append(True, closes[:-1]))
        if len(starts) == 1:
            sums = (shares @ values)[None]
        else:
            sums = np.add.reduceat(values * shares[:, None], starts)
        if self.begun is not None:
            sums[0] += self.begun
        self.begun = None if closes[-1] else sums[-1]
        return sums if closes[-1] else sums[:-1]
