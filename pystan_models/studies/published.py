"""What the fits are held against. No other result is typed into the studies.

The numbers are from McElreath's *Statistical Rethinking* (2nd edition, chapter 8) and the Stan runs
published for it. Exact posteriors come from numerical integration of the same models, or for the
wells from importance sampling.
"""

from dataclasses import dataclass
from math import inf


@dataclass(frozen=True)
class Moments:
    """Each parameter's mean and sd, in the order of its recipe's `names`."""

    values: list[tuple[float, float]]
    rounding: float = 5e-5
    ess: float = inf  # of the draws that they came from


# fmt: off
EXACT = {
    "m8.1": Moments([(1.0000, .0106), (.0020, .0556), (.1383, .0076)]),
    "m8.2": Moments([(.8805, .0162), (1.0491, .0104), (-.0464, .0465), (.1142, .0063)]),
    "m8.3": Moments(
        [(.8867, .0160), (1.0506, .0101), (.1323, .0756), (-.1424, .0558), (.1116, .0062)]
    ),
    "m8.4": Moments([(.3593, .0341), (.2038, .0415), (-.1119, .0415), (.1767, .0272)]),
    "m8.5": Moments(
        [(.3584, .0276), (.2058, .0338), (-.1129, .0337), (-.1422, .0411), (.1428, .0225)]
    ),
    "interaction": Moments(
        [(.095, .121), (-1.317, .175), (.398, .062), (-.100, .079), (.329, .106), (.077, .043)],
        rounding=5e-4,
    ),
}

# The optimiser behind these stops a little short of the mode, so their last digit is loose.
QUADRATIC = {
    "m8.2": Moments([(.8804, .0159), (1.0492, .0102), (-.0465, .0457), (.1124, .0061)], 2e-4),
    "m8.3": Moments(
        [(.8865, .0157), (1.0506, .0099), (.1326, .0742), (-.1427, .0548), (.1095, .0059)], 2e-4
    ),
    "m8.5": Moments(
        [(.3580, .0239), (.2067, .0292), (-.1135, .0292), (-.1432, .0357), (.1248, .0169)], 2e-4
    ),
}

# With the intercept's prior centred on 0. Their ESS is our assumption, and a low one.
STAN_RUNS = {
    "m8.4": Moments([(.3504, .0350), (.2036, .0409), (-.1119, .0418), (.1767, .0273)], ess=2000),
    "m8.5": Moments(
        [(.3523, .0278), (.2061, .0337), (-.1122, .0347), (-.1423, .0424), (.1434, .0232)], ess=2000
    ),
}
# fmt: on

EXTREME_SLOPES = 0.55  # the share of the vague prior's slopes that exceed 0.6 in size
CONTINENT_GAP = (-0.199, -0.138)  # in m8.2, the 89% interval of Africa's intercept less the other
OUTSIDE_THE_RANGE = {1.0: 0.617, 0.25: 0.046}  # of tulip intercepts, by their prior's sd

# The published scores came from 1,000 draws. This is how far that can move each column.
SCORE_SLACK = {"score": 1, "se": 0.5, "diff": 1, "dse": 0.5, "p": 0.5, "weight": 0.015}
SCORES: dict[str, dict[str, tuple[float, ...]]] = {
    "waic": {"m8.2": (-252.3, 15.3, 0, 0, 4.3, 1), "m8.1": (-188.8, 13.3, 63.5, 15.1, 2.7, 0)},
    "loo": {
        "m8.3": (-259.1, 15.2, 0, 0, 5.2, 0.97),
        "m8.2": (-252.1, 15.4, 7.1, 6.7, 4.3, 0.03),
        "m8.1": (-188.6, 13.4, 70.5, 15.5, 2.8, 0),
    },
}
ROBUST_SCORE = {"score": -221.8, "se": 18.2, "p": 5.8}
HIGH_PARETO_K = 0.5  # which no country reaches in m8.3r

# The slope of arsenic, averaged over the households: its mean, 89% interval and rounding.
WELLS_SLOPES = {
    "dydx": (0.1111, 0.0970, 0.1254, 5e-5),
    "eyex": (0.289, 0.253, 0.326, 5e-4),
    "eydx": (0.206, 0.177, 0.236, 5e-4),
    "dyex": (0.167, 0.148, 0.187, 5e-4),
}

LEAST_SQUARES = (0.237, 0.060)  # the pooled slope in the Simpson data, and its standard error
TRUE_SLOPE = -0.5  # within each group
