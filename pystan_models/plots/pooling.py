"""The same data under a pooled, an unpooled and a partially pooled model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..arrays import Floats
from ..effects import verbs
from ..effects.population import Where
from ..effects.predictors import Predictor
from ..effects.targets import Target
from ..fit.quantities import Origin
from ..posterior.draws import Draws
from ..spec.codings import level_codes
from ..spec.describe import mean_name
from ..spec.specification import Specification
from ..table.dates import as_numbers
from .canvas import GREY, PALETTE, canvas, colors, date_ticks, plain
from .marks import Pen, Shown, key, style_of

_TITLES = {"pooled": "pooled", "unpooled": "unpooled", "partial": "partially pooled"}
_POINTS_IN_A_LINE = 20


def plot_pooling(
    fits: Mapping[str, tuple[Specification, Draws]], x: str, group: str, prob: float, ax: Any
) -> Figure:
    spec, draws = fits["partial"]
    style, origin, frame = style_of(prob), Origin.of(spec, draws), spec.data.frame
    predictor, (member, groups) = Predictor(spec, x), pd.factorize(frame[group], sort=True)
    levels, palette = predictor.levels, colors(len(groups))
    at = predictor.numbers if levels is None else level_codes(frame[x], levels, x).astype(float)
    surface = canvas(ax, len(fits), size=(3, 3), sharex=True, sharey=True)
    legend: dict[str, Artist] = {}
    for place, (kind, fit) in enumerate(fits.items()):
        panel = surface.axes[place]
        _draw_data(panel, spec, at, member, palette, as_means=levels is not None)
        for number in [-1] if kind == "pooled" else range(len(groups)):
            own = at if number < 0 else at[member == number]
            line = np.unique(
                own if levels else np.linspace(own.min(), own.max(), _POINTS_IN_A_LINE)
            )
            if predictor.is_date:
                line = np.unique(as_numbers(pd.Index(predictor.at(line))))
            grid = {x: [levels[int(code)] for code in line] if levels else predictor.at(line)}
            where = Where(grid if number < 0 else grid | {group: groups[number]})
            shown = Shown.of(verbs.predictions(Target(*fit, "mean", None, None), where), style)
            if number >= 0 and len(groups) > len(PALETTE):  # so many bands would hide each other
                shown = Shown(shown.mean, shown.bands[:, :0], shown.draws)
            pen = Pen(panel, "black" if number < 0 else palette[number], 0, False)
            handle = pen.curve(line, shown)
            if number >= 0 and len(groups) <= len(PALETTE):
                legend[f"{group} = {groups[number]}"] = handle
        if levels:
            panel.set_xticks([0, 1], list(map(plain, levels)))
            panel.set_xlim(-0.3, 1.3)
        if predictor.is_date:
            date_ticks(panel)
        surface.label(place, x=x, y=mean_name(spec), title=_TITLES[kind])
    entries = [(handle, text) for text, handle in legend.items()]
    return surface.finish(
        entries + key(style, origin, GREY, is_curve=True), simulated=origin.simulated
    )


def _draw_data(
    ax: Axes,
    spec: Specification,
    at: Floats,
    member: np.ndarray,
    palette: list[Any],
    *,
    as_means: bool,
) -> None:
    counts = spec.rows.counts
    y = spec.observed * spec.rows.weights / counts
    if as_means:  # single rows would hide each other
        cell = 2 * member + at.astype(int)
        totals, sums = np.bincount(cell, counts), np.bincount(cell, counts * y)
        seen = np.flatnonzero(totals)
        member, at, y, counts = (
            seen // 2,
            (seen % 2).astype(float),
            sums[seen] / totals[seen],
            totals[seen],
        )
    sizes = (counts / counts.mean()).clip(0.2, 20) * (3 if as_means else 1)
    for number, color in enumerate(palette):
        rows = member == number
        Pen(ax, color, 0, False).points(at[rows], y[rows], sizes[rows], len(y), 0.6)
