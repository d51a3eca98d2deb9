"""The mean, sd and interval of draws."""

import numpy as np

from ..arguments import one_of, probability
from ..arrays import Floats


def describe_draws(draws: Floats, prob: float, interval: str) -> dict[str, Floats]:
    """For each column of draws x quantities."""
    prob = probability("prob", prob)
    if one_of("interval", interval, ("eti", "hdi")) == "eti":
        lower, upper = _quantiles(draws, np.array([(1 - prob) / 2, (1 + prob) / 2]))
    else:
        from arviz_stats.base.array import array_stats  # slow to import

        lower, upper = array_stats.hdi(draws.T, prob).T
    deviations = draws - draws[0]  # a large mean costs no digits, and a constant is exact
    sd = deviations.std(axis=0, ddof=1) if len(draws) > 1 else np.full(draws.shape[1], np.nan)
    return {"mean": draws[0] + deviations.mean(axis=0), "sd": sd, "lower": lower, "upper": upper}


def _quantiles(draws: Floats, probabilities: Floats) -> Floats:
    """As np.quantile, whose selection takes several times as long as a vectorised sort."""
    ordered = np.sort(draws, axis=0)
    fraction, place = np.modf(probabilities * (len(draws) - 1))
    below = ordered[place.astype(int)]
    above = ordered[np.minimum(place.astype(int) + 1, len(draws) - 1)]
    return below + fraction[:, None] * (above - below)
