"""The comparison table, and each row's part in a criterion."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from .. import arguments
from ..criteria.scores import LARGE_PENALTY, NAMES, Scores
from ..errors import ArgumentError
from .canvas import GREY, PALETTE, REFERENCE_LINE, Legend, canvas, wrapped
from .point_labels import annotate, texts_by_row

_AXIS_NAMES = {"pareto_k": "Pareto k", "p": "penalty of the row", "elpd": "elpd of the row"}
_USUALLY_NAMED, _MOST_NAMED = 3, 15


def plot_table(table: Any, ax: Any) -> Figure:
    needed = {"score", "se", "diff", "dse", "warning"}
    if not (isinstance(table, pd.DataFrame) and needed <= set(table) and "ic" in table.attrs):
        raise ArgumentError("plot_compare takes the table that psm.compare returns.")
    names = [wrapped(str(name), 3) for name in table.index]
    margin = 0.075 * max(len(line) for name in names for line in name.splitlines())
    surface = canvas(ax, 1, size=(4.2 + margin, 0.9 + 0.5 * len(table)))
    (ax,), places = surface.axes, np.arange(len(table))
    score, behind = table["score"].to_numpy(), table["dse"].to_numpy() > 0
    ax.axvline((score - table["diff"]).iloc[0], **REFERENCE_LINE)
    legend: Legend = []
    for rows, shift, error, color, marker, text in (
        (places, 0, "se", PALETTE[0], "o", "score ± 1 SE"),
        (places[behind], 0.25, "dse", GREY, "^", "± 1 SE of the difference"),
    ):
        if len(rows):
            errors = table[error].to_numpy()[rows]
            ax.errorbar(score[rows], rows + shift, xerr=errors, fmt=marker, color=color)
            legend.append((Line2D([], [], color=color, marker=marker), text))
    if (doubtful := table["warning"].to_numpy()).any():
        (ring,) = ax.plot(score[doubtful], places[doubtful], "o", ms=12, mfc="none", c=PALETTE[1])
        legend.append((ring, "unreliable"))
    ax.set_yticks(places, names)
    ax.set_ylim(len(table) - 0.4, -0.5)
    scale = "elpd (higher" if table.attrs["scale"] == "log" else "deviance (lower"
    surface.label(0, x=f"{NAMES[table.attrs['ic']]} {scale} is better)")
    return surface.finish(legend, simulated=table.attrs["simulated"])


def plot_rows(scores: Scores, rows: pd.DataFrame, y: str | None, labels: Any, ax: Any) -> Figure:
    has_k = "pareto_k" in rows
    known = [name for name in _AXIS_NAMES if name in rows]
    y = known[0] if y is None else arguments.one_of("y", y, known)
    is_against_k = has_k and y != "pareto_k"
    shown = rows.copy()
    if has_k:  # an infinite k is drawn just past the others
        k = rows["pareto_k"].to_numpy()
        shown["pareto_k"] = np.minimum(k, k[np.isfinite(k)].max(initial=1) + 0.2)
    points = np.column_stack([shown["pareto_k"] if is_against_k else range(len(rows)), shown[y]])

    surface = canvas(ax, 1)
    (ax,) = surface.axes
    legend: Legend = []
    refitted = scores.details.get("refitted", np.zeros(len(rows), dtype=bool))
    is_infinite = np.isinf(rows["pareto_k"].to_numpy()) if has_k else refitted
    small = {"s": 16 if len(rows) < 500 else 5, "linewidths": 0, "rasterized": len(rows) > 2_000}
    ax.scatter(*points[~scores.doubtful & ~refitted].T, color=PALETTE[0], alpha=0.6, **small)
    for chosen, color, marker, text in (
        (scores.doubtful & ~is_infinite, PALETTE[1], "D", "unreliable"),
        (scores.doubtful & is_infinite, PALETTE[1], "^", "k is infinite"),
        (refitted, PALETTE[2], "s", "refitted"),
    ):
        if chosen.any():
            legend.append((ax.scatter(*points[chosen].T, 22, color, marker=marker), text))
    if has_k:
        line = (ax.axvline if is_against_k else ax.axhline)(scores.good_k, **REFERENCE_LINE)
        legend.append((line, f"k = {scores.good_k:.2g}"))
    elif (scores.kind, y) == ("waic", "p"):
        legend.append((ax.axhline(LARGE_PENALTY, **REFERENCE_LINE), f"p = {LARGE_PENALTY}"))
    surface.label(0, x="Pareto k" if is_against_k else "row", y=_AXIS_NAMES[y])
    if labels is not False:
        annotate(
            ax, points, _names(scores, shown[y].to_numpy() * (-1 if y == "elpd" else 1), labels)
        )
    return surface.finish(legend, simulated=scores.outcomes.simulated)


def _names(scores: Scores, badness: np.ndarray, labels: Any) -> Any:
    """Names for the worst rows. If `labels` picks out only some rows, those instead."""
    texts = texts_by_row(True if labels is None else labels, scores.outcomes.labels)
    if labels is True or not texts.all():
        return texts
    flagged = scores.doubtful | scores.details.get("refitted", False)
    worst = np.lexsort((badness, flagged))[-(min(flagged.sum(), _MOST_NAMED) or _USUALLY_NAMED) :]
    return np.where(np.isin(np.arange(len(texts)), worst), texts, "")
