"""Predictive checks, drawn by ArviZ."""

from typing import Any

import arviz_plots
import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from .. import arguments
from ..arrays import Floats, Places, one_blas_thread
from ..errors import DataError
from ..fit import per_row
from ..fit.display import interval_name
from ..fit.quantities import Origin
from ..posterior.draws import Draws
from ..spec.describe import mean_name
from ..spec.specification import Specification
from .canvas import PALETTE, Canvas, canvas
from .marks import MAX_LINES
from .on_axes import collection, dataset

MOST_OUTCOMES = 10_000  # past this, a sample of the rows draws the same picture
_TAIL = 0.005  # of the replicates, left out of view at each end

type Legend = list[tuple[Artist, str]]


def plot_predictive(
    spec: Specification, draws: Draws, count: int | None, prob: float, ax: Any
) -> Figure:
    is_binary, origin = spec.family.support == "binary", Origin.of(spec, draws)
    prob = arguments.probability("prob", prob)
    default = MAX_LINES if is_binary else 50
    count = default if count is None else arguments.whole_number("draws", count, 2, MAX_LINES)
    rng = np.random.default_rng([draws.run.seed, 4])
    rows = spec.rows.take(_occurrences(spec.rows.weights, rng))
    if len(rows) < 2:
        raise DataError("A predictive check needs more than one row.")
    some = draws.take(rng.permutation(len(draws.flat))[:count])
    with one_blas_thread():
        replicates = per_row.by_chain(per_row.replicates(spec, rows, some, rng), len(rows), some)
    observed = None if spec.data.missing_outcome else rows.y

    surface = canvas(ax, 1)
    if not is_binary:
        legend = _densities(surface, replicates, observed, origin)
        surface.label(0, x=spec.outcome, y="density")
    elif origin.prior_only or observed is None:
        legend = _shares(surface, replicates, observed)
        surface.label(0, x=f"share of rows with {mean_name(spec)[2:-1]}", y="data sets")
    else:
        legend = _calibration(surface, replicates, observed, prob, origin)
        surface.label(0, x=f"predicted {mean_name(spec)}", y="observed share")
    return surface.finish(legend, simulated=origin.simulated)


def _occurrences(weights: Floats, rng: np.random.Generator) -> Places:
    """Each row as often as it occurred, or a random sample of that if there are many."""
    if weights.sum() <= MOST_OUTCOMES and (weights == weights.round()).all():
        return np.repeat(np.arange(len(weights)), weights.astype(int))
    size = int(min(max(weights.sum(), len(weights)), MOST_OUTCOMES))
    order = rng.permutation(len(weights))
    ends = np.cumsum(weights[order])
    return order[np.searchsorted(ends, (np.arange(size) + 0.5) * ends[-1] / size)]


def _tree(replicates: Floats, observed: Floats | None) -> xr.DataTree:
    groups = {"posterior_predictive": dataset(replicates, ("chain", "draw", "obs"))}
    if observed is not None:
        groups["observed_data"] = dataset(observed, ("obs",))
    return xr.DataTree.from_dict(groups)


def _densities(
    surface: Canvas, replicates: Floats, observed: Floats | None, origin: Origin
) -> Legend:
    count, ax = replicates.shape[1], surface.axes[0]
    seen = [] if observed is None else [observed.min(), observed.max()]
    ends = [*np.quantile(replicates, [_TAIL, 1 - _TAIL]), *seen]
    low, high = min(ends), max(ends)
    # A density's grid spans its values, so one from a heavy tail would spoil a whole curve.
    is_far = np.abs(replicates - (low + high) / 2) > 1.5 * (high - low)
    has_curve = observed is not None and np.ptp(observed) > 0
    tree = _tree(np.where(is_far, np.nan, replicates), observed if has_curve else None)
    samples = tree["posterior_predictive"].to_dataset().stack(sample=("chain", "draw"))
    arviz_plots.plot_ppc_dist(
        tree,
        kind="kde",
        num_samples=count,
        sample_dims=["chain", "draw"],
        plot_collection=collection(surface, samples, None, aes={"overlay_ppc": ["sample"]}),
        visuals={
            "predictive_dist": {"color": PALETTE[0], "width": 0.7},
            "observed_dist": {"color": "black", "width": 1.8} if has_curve else False,
            "title": False,
            "remove_axis": False,
        },
    )
    if observed is not None and not has_curve:
        ax.axvline(observed[0], color="black")
    ax.set(xlim=(low - 0.03 * (high - low), high + 0.03 * (high - low)), ylim=(0, None), yticks=[])
    source = "prior" if origin.prior_only else "posterior"
    legend: Legend = [(Line2D([], [], color=PALETTE[0]), f"{count} data sets from the {source}")]
    return legend if observed is None else [*legend, (Line2D([], [], color="black"), "observed")]


def _shares(surface: Canvas, replicates: Floats, observed: Floats | None) -> Legend:
    ax, shares = surface.axes[0], replicates[0].mean(axis=1)
    ax.hist(shares, bins=25, range=(0, 1), color=PALETTE[0], alpha=0.6)
    legend: Legend = [
        (Patch(color=PALETTE[0], alpha=0.6), f"{len(shares):,} data sets from the prior")
    ]
    if observed is not None:
        legend.append((ax.axvline(observed.mean(), color="black"), "observed"))
    return legend


def _calibration(
    surface: Canvas, replicates: Floats, observed: Floats, prob: float, origin: Origin
) -> Legend:
    tree = _tree(replicates, observed)
    arviz_plots.plot_ppc_pava(
        tree,
        ci_prob=prob,
        plot_collection=collection(surface, tree["observed_data"].to_dataset(), None),
        visuals=dict.fromkeys(("title", "xlabel", "ylabel"), False)
        | {"lines": {"color": "black"}, "credible_interval": {"color": PALETTE[0]}},
    )
    band = f"{interval_name(prob, 'eti', origin)} if the model is right"
    return [
        (Line2D([], [], color="black"), "observed"),
        (Patch(color=PALETTE[0], alpha=0.25, linewidth=0), band),
    ]
