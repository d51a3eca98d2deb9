"""Fewer draws or rows, spread evenly, which stand for them all better than a random few would."""

import numpy as np

from ..arrays import Floats, Places
from ..posterior.draws import Draws


def spaced(draws: Draws, count: int) -> Places:
    return np.arange(count, dtype=np.intp) * len(draws.flat) // count


def thinned(draws: Draws, most: int) -> Draws:
    return draws if len(draws.flat) <= most else draws.take(spaced(draws, most))


def systematic_sample(order: Places, weights: Floats, size: int) -> Places:
    """Rows at equal steps of weight, going through them in this order."""
    ends = np.cumsum(weights[order])
    return order[np.searchsorted(ends, (np.arange(size) + 0.5) * ends[-1] / size)]
