"""Computing a per-row quantity in every draw, and averaging it as the rows go by."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..arrays import Flags, Floats
from ..fit import per_row
from .layout import Layout

_DESIGN_CELLS_AT_ONCE = 500_000


@dataclass(frozen=True)
class Reading:
    """`finish` applied to each of the rows' designs times `coefficients`.

    With no `finish` the quantity is linear in one design, so the rows are averaged first and
    their number does not multiply the draws'.
    """

    designs: Callable[[pd.DataFrame], list[Floats]]
    coefficients: Floats
    finish: Callable[..., Floats] | None


def averages(layout: Layout, reading: Reading) -> Iterator[Floats]:
    """Blocks of results x draws, in order."""
    coefficients, finish = reading.coefficients, reading.finish
    add_up = _RunningSums()
    for frame, shares, closes in layout.blocks(_DESIGN_CELLS_AT_ONCE // len(coefficients)):
        designs = reading.designs(frame)
        if finish is None:
            means = add_up(designs[0], shares, closes)
            for part in per_row.slices(len(means), coefficients.shape[1]):
                yield means[part] @ coefficients
            continue
        for part in per_row.slices(len(frame), coefficients.shape[1]):
            with np.errstate(all="ignore"):  # the verbs refuse a result that is not finite
                values = finish(*(design[part] @ coefficients for design in designs))
                means = add_up(values, shares[part], closes[part])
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
