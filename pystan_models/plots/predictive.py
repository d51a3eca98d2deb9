"""Simulated data sets beside the observed one."""

from typing import Any

import arviz_plots
import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from scipy.optimize import isotonic_regression

from .. import arguments
from ..arrays import Floats
from ..fit.display import interval_name
from ..fit.quantities import Origin
from ..posterior.draws import Draws
from ..spec.specification import Specification
from ..validation.replicates import Replicated, from_formula
from .canvas import PALETTE, REFERENCE_LINE, Canvas, Legend, canvas
from .on_axes import collection, dataset

HUGE = 1e100
_FEW_PREDICTIONS = 12
_MOST_BINS = 40
_LOG_AXIS_RATIO = 100
_TAIL = 0.005  # of the replicates, left out of view at each end


def plot_predictive(
    spec: Specification, draws: Draws, count: int | None, prob: float, ax: Any
) -> Figure:
    return plot_replicated(from_formula(spec, draws, count), prob, ax)


def plot_replicated(shown: Replicated, prob: float, ax: Any) -> Figure:
    name, event, chance, replicates, observed, predicted, support, origin = shown
    prob, surface = arguments.probability("prob", prob), canvas(ax, 1)
    # A vague prior gives outcomes that overflow, and NaN where such a one meets a zero.
    replicates = np.nan_to_num(replicates.astype(float), nan=HUGE).clip(-HUGE, HUGE)
    if shown.kind == "densities":
        tail = _TAIL
        if support == "positive" and _spans_magnitudes(replicates):
            name, replicates = f"log10({name})", np.log10(replicates.clip(min=1 / HUGE))
            observed, tail = None if observed is None else np.log10(observed), 5 * _TAIL
        legend = _densities(surface, replicates, observed, origin, tail)
        surface.label(0, x=name, y="density")
    elif shown.kind == "frequencies":
        legend = _frequencies(surface, replicates[0], observed, prob, origin)
        surface.label(0, x=name, y="share of rows")
    elif shown.kind == "shares":
        legend = _shares(surface, replicates, observed, origin)
        surface.label(0, x=f"share of rows with {event}", y="data sets")
    else:
        assert predicted is not None and observed is not None
        legend = _calibration(
            surface, predicted, np.vstack([observed, replicates[0]]), prob, origin
        )
        surface.label(0, x=f"predicted {chance}", y="observed share")
    return surface.finish(legend, simulated=origin.simulated)


def _densities(
    surface: Canvas, replicates: Floats, observed: Floats | None, origin: Origin, tail: float
) -> Legend:
    count, ax = replicates.shape[1], surface.axes[0]
    seen = [] if observed is None else [observed.min(), observed.max()]
    ends = [*np.quantile(replicates, [tail, 1 - tail]), *seen]
    low, high = min(ends), max(ends)
    # A density's grid spans its values, so one from a heavy tail would spoil a whole curve.
    is_far = np.abs(replicates - (low + high) / 2) > 1.5 * (high - low)
    has_curve = observed is not None and np.ptp(observed) > 0
    simulated = dataset(np.where(is_far, np.nan, replicates), ("chain", "draw", "obs"))
    tree = xr.DataTree.from_dict({"posterior_predictive": simulated})
    if observed is not None and has_curve:
        tree["observed_data"] = dataset(observed, ("obs",))
    samples = simulated.stack(sample=("chain", "draw"))
    arviz_plots.plot_ppc_dist(
        tree,
        kind="kde",
        # ArviZ would reflect each density at its extremes, doubling a heap at a scale's end.
        stats={name: {"bound_correction": False} for name in ("predictive_dist", "observed_dist")},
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
    legend: Legend = [
        (Line2D([], [], color=PALETTE[0]), f"{count} data sets from the {origin.source}")
    ]
    return legend if observed is None else [*legend, (Line2D([], [], color="black"), "observed")]


def _spans_magnitudes(values: Floats) -> bool:
    low, high = np.quantile(values, [0.05, 0.95], method="nearest")
    return bool(high > _LOG_AXIS_RATIO * low)


def _frequencies(
    surface: Canvas, replicates: Floats, observed: Floats | None, prob: float, origin: Origin
) -> Legend:
    """Bars for the data, and intervals for the replicates. The last bin takes all that is above."""
    seen = replicates if observed is None else observed
    low, high = np.quantile(seen, [0, 0.9 if observed is None else 0.99], method="higher")
    low = low if low > high / 2 else 0
    width = max(1, np.ceil((high - low) / _MOST_BINS))
    n_bins = int((high - low) // width) + 1 + bool(max(replicates.max(), seen.max()) > high)

    def shares(values: Floats) -> Floats:
        bins = ((values - low) // width).clip(0, n_bins - 1).astype(int)
        return np.bincount(bins, minlength=n_bins) / len(values)

    ax, x = surface.axes[0], low + width * np.arange(n_bins) + (width - 1) / 2
    levels = [(1 - prob) / 2, 0.5, (1 + prob) / 2]
    below, middle, above = np.quantile(list(map(shares, replicates)), levels, axis=0)
    ax.vlines(x, below, above, color=PALETTE[0])
    (dots,) = ax.plot(x, middle, "o", color=PALETTE[0], markersize=3.5)
    legend: Legend = [(dots, f"median and {interval_name(prob, 'eti', origin)}")]
    if observed is not None:
        ax.bar(x, shares(observed), 0.9 * width, color="0.8", zorder=0)
        legend.append(
            (Patch(color="0.8"), "observed" + f", in bins of {width:,.0f}" * bool(width > 1))
        )
    ax.locator_params(axis="x", integer=True)
    if max(replicates.max(), seen.max()) >= low + width * n_bins:
        text = f"\N{GREATER-THAN OR EQUAL TO}{low + width * (n_bins - 1):,.0f}"
        ax.annotate(
            text, (x[-1], above[-1]), (0, 3), textcoords="offset points", ha="center", size=8
        )
    ax.set_ylim(bottom=0)
    return legend


def _shares(surface: Canvas, replicates: Floats, observed: Floats | None, origin: Origin) -> Legend:
    ax, shares = surface.axes[0], replicates[0].mean(axis=1)
    ax.hist(shares, bins=25, range=(0, 1), color=PALETTE[0], alpha=0.6)
    legend: Legend = [
        (Patch(color=PALETTE[0], alpha=0.6), f"{len(shares):,} data sets from the {origin.source}")
    ]
    if observed is not None:
        legend.append((ax.axvline(observed.mean(), color="black"), "observed"))
    return legend


def _calibration(
    surface: Canvas, predicted: Floats, outcomes: Floats, prob: float, origin: Origin
) -> Legend:
    """The monotone curve of the observed outcomes, which come first, and a band of the others'.

    ArviZ's takes the predictions from simulated outcomes and does not pool ties, which turns a
    model with a few distinct predictions into a curve of noise.
    """
    x, place, counts = np.unique(predicted.round(10), return_inverse=True, return_counts=True)
    shares = (np.bincount(place, one) / counts for one in outcomes)
    observed, *others = (isotonic_regression(one, weights=counts).x for one in shares)
    band, ax = np.quantile(others, [(1 - prob) / 2, (1 + prob) / 2], axis=0), surface.axes[0]
    look: dict[str, Any] = {"color": PALETTE[0], "alpha": 0.25}
    if is_sparse := len(x) <= _FEW_PREDICTIONS:
        ax.vlines(x, *band, linewidth=8, **look)
    else:
        ax.fill_between(x, *band, linewidth=0, **look)
    ax.axline((x.mean(), x.mean()), slope=1, **REFERENCE_LINE)
    (curve,) = ax.plot(x, observed, "o" if is_sparse else "-", color="black")
    name = f"{interval_name(prob, 'eti', origin)} if the model is right"
    return [(curve, "observed"), (Patch(linewidth=0, **look), name)]
