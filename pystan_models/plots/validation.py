"""A cross-check's gaps, and calibration's ranks."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from scipy import stats

from ..validation.moments import STATISTICS, scores_in
from ..validation.ranks import CUTS, N_RANKED
from .canvas import PALETTE, REFERENCE_LINE, Legend, canvas, wrapped

_MOST_PARAMETERS = 30
_BAND: dict[str, Any] = {"color": "0.9", "linewidth": 0, "zorder": 0}
_FARTHEST = 4  # limits; a larger gap is drawn at the edge


def plot_gaps(table: pd.DataFrame, other: str, verdict: str, ax: Any) -> Figure:
    scores, limit, note = scores_in(table), table.attrs["threshold"], ""
    if len(scores) > _MOST_PARAMETERS:
        note = f"the {_MOST_PARAMETERS} largest gaps, of {len(scores):,} parameters"
        scores = scores[
            scores.index.isin(scores.abs().max(axis=1).nlargest(_MOST_PARAMETERS).index)
        ]
    names = [wrapped(str(name), 3) for name in scores.index]
    margin = 0.075 * max(len(line) for name in names for line in name.splitlines())
    surface = canvas(ax, 1, size=(4.4 + margin, 1.0 + 0.3 * len(scores)))
    (ax,), places, edge = surface.axes, np.arange(len(scores)), _FARTHEST * limit
    ax.axvspan(-limit, limit, **_BAND)
    ax.axvline(0, **REFERENCE_LINE)
    legend: Legend = []
    for number, (name, marker) in enumerate(zip(STATISTICS, "os<>", strict=True)):
        rows, values = places + 0.16 * (number - 1.5), scores[name].clip(-edge, edge)
        (dots,) = ax.plot(values, rows, marker, color=PALETTE[number], markersize=4)
        legend.append((dots, STATISTICS[name]))
    if (scores.abs() > edge).any(axis=None):
        note = "; ".join(filter(None, [note, f"gaps past ±{edge:.0f} are drawn there"]))
    ax.set_yticks(places, names)
    reach = 1.1 * max(limit, min(edge, scores.abs().to_numpy().max()))
    ax.set(xlim=(-reach, reach), ylim=(len(scores) - 0.5, -0.5))
    surface.label(0, x="gap, in Monte Carlo errors", title=f"The fit less {other}: {verdict}")
    legend.append((Patch(**_BAND), "within chance"))
    return surface.finish(legend, simulated=table.attrs["simulated"], note=note)


def plot_ranks(ranks: pd.DataFrame, level: float, simulated: bool, ax: Any) -> Figure:
    """The band is the test's own: a curve leaves it just if its quantity fails."""
    size = None if ranks.shape[1] == 1 else (2.4, 1.9)
    surface = canvas(ax, ranks.shape[1], size=size, sharex=True, sharey=True)
    n, shares, tail = len(ranks), CUTS / (N_RANKED + 1), level / (2 * len(CUTS))
    low, high = (end(tail, n, shares) / n - shares for end in (stats.binom.ppf, stats.binom.isf))
    x = np.r_[0, shares, 1]
    for place, (name, column) in enumerate(ranks.items()):
        excess = (column.to_numpy()[:, None] < CUTS).mean(axis=0) - shares
        surface.axes[place].fill_between(x, np.pad(low, 1), np.pad(high, 1), **_BAND)
        surface.axes[place].axhline(0, **REFERENCE_LINE)
        surface.axes[place].plot(x, np.pad(excess, 1), color=PALETTE[0])
        surface.label(place, x="rank, as a share", y="CDF less uniform", title=str(name))
    legend: Legend = [
        (Line2D([], [], color=PALETTE[0]), f"ranks of {n:,} true values"),
        (Patch(**_BAND), "within chance"),
    ]
    return surface.finish(legend, simulated=simulated)
