"""Traces and densities of parameters, drawn by ArviZ."""

from typing import Any

import arviz_plots
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ..arrays import Floats
from ..errors import ArgumentError
from ..fit.quantities import Quantities
from ..posterior.draws import Draws
from .canvas import PALETTE, Legend, canvas, colors
from .on_axes import collection, dataset

_MOST_WIDTHS = 8  # of the posterior, that a prior may span and still be shown whole
_PRIOR_TAIL = 0.005  # left out at each end, or a heavy tail would flatten the picture


def plot_trace(chosen: Quantities, draws: Draws, ax: Any) -> Figure:
    titles, (chains, length, _) = chosen.names(), draws.values.shape
    surface = canvas(ax, len(titles), n_columns=min(len(titles), 2), size=(3.8, 1.4), sharex=True)
    values = chosen.values.whole().reshape(-1, chains, length)
    data = dataset(values, ("parameter", "chain", "draw"))
    groups = {"posterior": data}
    diverging = draws.statistics.get("diverging", np.zeros((chains, length))).astype(bool)
    groups["sample_stats"] = dataset(diverging, ("chain", "draw")).rename(value="diverging")
    aes = {"color": ["chain"], "overlay": ["chain"]}
    palette = [to_hex(color) for color in colors(chains)]
    arviz_plots.plot_trace(
        xr.DataTree.from_dict(groups),
        sample_dims=["chain", "draw"],
        plot_collection=collection(surface, data, "parameter", aes=aes, color=palette),
        visuals={"trace": {"width": 0.5, "alpha": 0.7}, "title": False, "xlabel": False},
    )
    for place, title in enumerate(titles):
        surface.label(place, x="prior draw" if draws.run.prior_only else "draw", title=title)
    legend: Legend = [
        (Line2D([], [], color=color), f"chain {n}") for n, color in enumerate(palette, 1)
    ]
    legend = legend if 1 < chains <= len(PALETTE) else []
    if diverging.any():
        legend.append((Line2D([], [], color="black", marker="|", linestyle=""), "divergence"))
    return surface.finish(legend, simulated=chosen.origin.simulated)


def plot_densities(sets: list[Quantities], ax: Any) -> Figure:
    """The same parameters from one fit, or from its priors and then itself."""
    titles = sets[-1].names()
    surface = canvas(ax, len(titles), size=None if len(titles) == 1 else (2.4, 1.8))
    legend: Legend = []
    for one in sets:
        values = one.values.whole()
        if values.shape[1] < 10:
            raise ArgumentError("A density needs at least 10 draws.")
        is_prior = one.origin.prior_only
        if is_prior:
            cut = int(_PRIOR_TAIL * values.shape[1])
            values = np.sort(values)[:, cut : values.shape[1] - cut]
        moving = np.flatnonzero(np.ptp(values, axis=1))
        look: dict[str, Any] = {"color": PALETTE[is_prior], "linestyle": "--" if is_prior else "-"}
        data = dataset(values, ("parameter", "draw"))
        for place in set(range(len(titles))) - set(moving):  # a constant has no density
            surface.axes[place].axvline(values[place, 0], **look)
        if len(moving):
            off = ("credible_interval", "point_estimate", "point_estimate_text", "title")
            arviz_plots.plot_dist(
                data.isel(parameter=moving),
                sample_dims=["draw"],
                kind="kde",
                plot_collection=collection(surface, data, "parameter"),
                visuals=dict.fromkeys((*off, "remove_axis"), False) | {"dist": dict(look)},
            )
        legend.append((Line2D([], [], **look), "prior" if is_prior else "posterior"))
    for place, title in enumerate(titles):
        surface.label(place, y="density", title=title)
        surface.axes[place].set_ylim(bottom=0)
        surface.axes[place].set_yticks([])
        if len(sets) > 1:
            _zoom(surface.axes[place], *(one.values.whole()[place] for one in sets))
    return surface.finish(legend, simulated=sets[-1].origin.simulated)


def _zoom(ax: Axes, prior: Floats, posterior: Floats) -> None:
    """Inside a wide prior the posterior would be a needle. A conflict stays in full view."""
    low, high = np.quantile(prior, [_PRIOR_TAIL, 1 - _PRIOR_TAIL])
    centre, width = posterior.mean(), np.ptp(posterior)
    if width and low < centre < high and high - low > _MOST_WIDTHS * width:
        ax.set_xlim(
            max(centre - 1.5 * width, min(low, posterior.min())),
            min(centre + 1.5 * width, max(high, posterior.max())),
        )
