"""What is drawn for one colour in one panel: bands, intervals, draws or points."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from .. import arguments
from ..arrays import Floats, Places
from ..errors import ArgumentError, counted
from ..fit.display import interval_name
from ..fit.quantities import Origin, Quantities
from .canvas import Legend

MAX_LINES = 1_000
_MARKERS = "osD^vPX"  # so that colours can be told apart in black and white
_DASHES = ("-", (0, (5, 1.5)), (0, (1.2, 1.2)), (0, (5, 1.2, 1.2, 1.2)))
_BAND_ALPHA = 0.2
_MANY = 2_000  # marks, past which a vector file gets them as pixels


@dataclass(frozen=True)
class Style:
    probs: list[float]  # widest first
    interval: str
    lines: int
    bold: bool
    points: bool | None
    labels: Any
    hlines: list[float] | None


def style_of(
    prob: Any = 0.89,
    interval: str = "eti",
    lines: int = 0,
    bold: bool = False,
    points: bool | None = None,
    labels: Any = None,
    hline: Any = None,
) -> Style:
    probs = sorted({arguments.probability("prob", p) for p in _listed(prob)}, reverse=True)
    lines = arguments.whole_number("lines", lines, 0, MAX_LINES)
    if bold and not lines:
        raise ArgumentError("bold picks out one of the draws' lines. Pass lines=20 too.")
    hlines = None if hline is None else [arguments.finite("hline", y) for y in _listed(hline)]
    labels = None if labels is False else labels
    return Style(probs, interval, lines, bool(bold), points, labels, hlines)


def _listed(argument: Any) -> list[Any]:
    return list(argument) if pd.api.types.is_list_like(argument) else [argument]


@dataclass(frozen=True)
class Shown:
    """The numbers that a style shows of each quantity."""

    mean: Floats
    bands: Floats  # quantities x bands x ends
    draws: Floats  # quantities x lines

    @classmethod
    def of(cls, quantities: Quantities, style: Style) -> "Shown":
        count, n_draws = quantities.values.shape
        if not style.lines:
            tables = [quantities.statistics(p, style.interval) for p in style.probs or [0.5]]
            bands = np.stack([table[["lower", "upper"]] for table in tables], axis=1)
            mean = tables[0]["estimate"].to_numpy()
            return cls(mean, bands[:, : len(style.probs)], np.empty((count, 0)))
        if style.lines > n_draws:
            raise ArgumentError(f"lines cannot be more than the fit's {n_draws:,} draws.")
        chosen = np.random.default_rng(0).permutation(n_draws)[: style.lines]
        draws = np.vstack([block[:, chosen] for block in quantities.values.blocks()])
        return cls(np.empty(count), np.empty((count, 0, 2)), draws)

    def take(self, places: Places) -> "Shown":
        return Shown(self.mean[places], self.bands[places], self.draws[places])


@dataclass(frozen=True)
class Pen:
    """One colour on one panel. If `is_sideways`, positions run down and values across."""

    ax: Axes
    color: Any
    number: int
    is_sideways: bool

    def xy(self, positions: Any, values: Any) -> tuple[Any, Any]:
        return (values, positions) if self.is_sideways else (positions, values)

    @property
    def marker(self) -> str:
        return _MARKERS[self.number % len(_MARKERS)]

    def curve(self, x: Floats, shown: Shown) -> Artist:
        for band in np.moveaxis(shown.bands, 1, 0):
            self.ax.fill_between(x, *band.T, color=self.color, alpha=_BAND_ALPHA, linewidth=0)
        dashes = _DASHES[self.number % len(_DASHES)]
        return self.ax.plot(x, shown.mean, color=self.color, linestyle=dashes, zorder=3)[0]

    def intervals(self, positions: Floats, shown: Shown) -> Artist:
        is_crowd = len(positions) > 200
        shared: dict[str, Any] = {"color": self.color, "rasterized": len(positions) > _MANY}
        for place, band in enumerate(np.moveaxis(shown.bands, 1, 0)):
            draw = self.ax.hlines if self.is_sideways else self.ax.vlines
            width, alpha = (0.5, 0.15) if is_crowd else (_bar_width(place), 1)
            draw(positions, *band.T, linewidth=width, alpha=alpha, zorder=3, **shared)
        dot: dict[str, Any] = {
            "marker": self.marker,
            "linestyle": "",
            "markersize": 2 if is_crowd else 6,
        }
        dot |= {"markeredgecolor": "black", "markeredgewidth": 0 if is_crowd else 0.6}
        self.ax.plot(*self.xy(positions, shown.mean), zorder=4, **shared, **dot)
        return Line2D([], [], color=self.color, marker=self.marker, linestyle="")

    def draws(self, positions: Floats, shown: Shown, *, bold: bool) -> Artist:
        alpha = float(np.clip(1.6 / np.sqrt(shown.draws.shape[1]), 0.05, 0.7))
        thin: dict[str, Any] = {
            "linewidth": 0.9,
            "alpha": alpha,
            "marker": "." if len(positions) == 1 else "",
        }
        first = self.ax.plot(*self.xy(positions, shown.draws), color=self.color, **thin)[0]
        if bold:
            first.set(linewidth=2.6, alpha=1, zorder=3)
        return Line2D([], [], color=self.color)

    def points(
        self, positions: Floats, values: Floats, sizes: Floats, total: int, most: float
    ) -> None:
        """`sizes` are relative, `total` counts all panels' points, and `most` is an opacity."""
        self.ax.scatter(
            *self.xy(positions, values),
            s=(16 if total < 500 else 6) * sizes,
            marker=self.marker,
            color=self.color,
            alpha=float(np.clip(8 / np.sqrt(total), 0.05, most)),
            linewidths=0,
            rasterized=total > _MANY,
            zorder=2,
        )


def _bar_width(place: int) -> float:
    return 1.4 + 1.8 * place


def key(style: Style, origin: Origin, color: Any, *, is_curve: bool) -> Legend:
    """The legend's entries for the bands or the draws."""
    if style.lines:
        kind = "prior draw" if origin.prior_only else "posterior draw"
        return [(Line2D([], [], color=color, linewidth=0.9), counted(style.lines, kind))]
    return [
        (
            Patch(color=color, alpha=1 - (1 - _BAND_ALPHA) ** (place + 1), linewidth=0)
            if is_curve
            else Line2D([], [], color=color, linewidth=_bar_width(place)),
            interval_name(prob, style.interval, origin),
        )
        for place, prob in enumerate(style.probs)
    ]


def points_key(color: Any) -> tuple[Artist, str]:
    dot = Line2D([], [], color=color, marker="o", markersize=4, linestyle="", alpha=0.6)
    return dot, "observed"
