"""Predictive checks."""

from typing import Any, NamedTuple

import arviz_plots
import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from scipy.optimize import isotonic_regression

from .. import arguments
from ..arrays import Floats, Places, one_blas_thread
from ..criteria.scores import Outcomes
from ..errors import DataError
from ..fit import per_row
from ..fit.display import interval_name
from ..fit.quantities import Origin
from ..posterior.draws import Draws
from ..spec.describe import mean_name, outcome_name
from ..spec.families import DISCRETE
from ..spec.specification import Specification
from ..validation.thinning import systematic_sample
from .canvas import PALETTE, REFERENCE_LINE, Canvas, canvas
from .marks import MAX_LINES
from .on_axes import collection, dataset

MOST_OUTCOMES = 10_000  # past this, a sample of the rows draws the same picture
CURVES = 50
HUGE = 1e100
_FEW_PREDICTIONS = 12
_MOST_BINS = 40
_LOG_AXIS_RATIO = 100
_TAIL = 0.005  # of the replicates, left out of view at each end

type Legend = list[tuple[Artist, str]]


class Replicated(NamedTuple):
    """Some rows' outcomes, observed and simulated."""

    name: str
    event: str  # the outcome with its event, and the probability of that
    chance: str
    replicates: Floats  # 1 x data sets x rows
    observed: Floats | None
    predicted: Floats | None  # each row's probability of the event, after the data
    support: str
    origin: Origin

    @property
    def kind(self) -> str:
        """Of the picture that suits them."""
        if self.support != "binary":
            return "frequencies" if self.support in DISCRETE else "densities"
        return "shares" if self.predicted is None or self.observed is None else "calibration"


def plot_predictive(
    spec: Specification, draws: Draws, count: int | None, prob: float, ax: Any
) -> Figure:
    return plot_replicated(replicated(spec, draws, count), prob, ax)


def replicated(spec: Specification, draws: Draws, count: int | None) -> Replicated:
    support, origin = spec.family.support, Origin.of(spec, draws)
    places, chosen, rng = _rows_and_draws(spec.rows.weights, draws, count, support)
    rows, some, predicted = spec.rows.take(places), draws.take(chosen), None
    with one_blas_thread():
        replicates = per_row.by_chain(per_row.replicates(spec, rows, some, rng), len(rows), some)
    if support == "binary" and not origin.prior_only:
        chunks = per_row.arguments(spec, rows, draws)
        predicted = np.concatenate([spec.link.mean(eta).mean(axis=1) for _, eta, _ in chunks])
    observed = None if spec.data.missing_outcome else spec.observed[places]
    names = spec.outcome, outcome_name(spec), mean_name(spec)
    return Replicated(*names, replicates, observed, predicted, support, origin)


def written(
    y_rep: Floats, log_lik: Floats | None, outcomes: Outcomes, draws: Draws, count: int | None
) -> Replicated:
    """From the rows x draws that a program wrote."""
    is_count = y_rep.dtype.kind == "i" and y_rep.min() >= 0
    support = "count" if is_count else "positive" if y_rep.min() > 0 else "real"
    observed = outcomes.values if len(outcomes.weights) == len(y_rep) else None
    if is_count and y_rep.max() <= 1 and (observed is None or outcomes.is_binary):
        support = "binary"
    elif support == "positive" and observed is not None and observed.min() <= 0:
        support = "real"
    places, chosen, _ = _rows_and_draws(np.ones(len(y_rep)), draws, count, support)
    observed, predicted = None if observed is None else observed[places], None
    if support == "binary" and observed is not None and log_lik is not None:
        predicted = np.abs(1 - observed - [np.exp(log_lik[row]).mean() for row in places])
    name, replicates = outcomes.name, y_rep[np.ix_(places, chosen)].T[None]
    names = name, f"{name} = 1", f"P({name} = 1)"
    origin = Origin(draws.run.prior_only, outcomes.simulated)
    return Replicated(*names, replicates, observed, predicted, support, origin)


def _rows_and_draws(
    weights: Floats, draws: Draws, count: int | None, support: str
) -> tuple[Places, Places, np.random.Generator]:
    default = 400 if support in DISCRETE else CURVES
    count = default if count is None else arguments.whole_number("draws", count, 2, MAX_LINES)
    rng = np.random.default_rng([draws.run.seed, 4])
    if len(places := _occurrences(weights, rng)) < 2:
        raise DataError("A predictive check needs more than one row.")
    return places, rng.permutation(len(draws.flat))[:count], rng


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


def _occurrences(weights: Floats, rng: np.random.Generator) -> Places:
    """Each row as often as it occurred, or a random sample of that if there are many."""
    if weights.sum() <= MOST_OUTCOMES and (weights == weights.round()).all():
        return np.repeat(np.arange(len(weights)), weights.astype(int))
    size = int(min(max(weights.sum(), len(weights)), MOST_OUTCOMES))
    return systematic_sample(rng.permutation(len(weights)), weights, size)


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
