"""Naming points, where the names cover one another least."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..arrays import Floats
from ..errors import ArgumentError, listing
from ..table.columns import beside_rows
from .canvas import plain

MAX_LABELS = 200
_SIZE = 7.5  # points


def texts_by_row(labels: Any, index: pd.Index) -> np.ndarray:
    """The text for each row, or "" for none, from any of the forms that `labels` takes."""
    own = np.array([str(label) for label in index], dtype=object)
    if labels is True:
        return own
    if isinstance(labels, Mapping):
        labels = pd.Series(labels)
    if not pd.api.types.is_list_like(labels):
        raise ArgumentError(
            "labels must be True, a list of row labels, or a Series of flags or text, such as "
            f"data['name'][data['x'] > 1], not {labels!r}."
        )
    if np.asarray(labels).dtype == bool:
        return np.where(beside_rows("labels", labels, index), own, "")
    if not isinstance(labels, pd.Series):
        if unknown := [label for label in labels if label not in index]:
            raise ArgumentError(f"labels names {listing(unknown, 5)}, but no row has that label.")
        return np.where(index.isin(list(labels)), own, "")
    if not labels.index.equals(index):
        if not labels.index.is_unique or (len(labels) and not index.isin(labels.index).any()):
            raise ArgumentError("The Series in labels must be indexed by the data's row labels.")
        labels = labels.reindex(index)
    return np.array(["" if pd.isna(text) else str(text) for text in labels], dtype=object)


def annotate(ax: Axes, points: Floats, texts: Sequence[str]) -> None:
    """Call it once the limits are final. `points` has a row of x and y for each text."""
    named = [place for place, text in enumerate(texts) if text]
    if len(named) > MAX_LABELS:
        raise ArgumentError(
            f"That would be {len(named):,} labels in one panel; the limit is {MAX_LABELS}. "
            "Choose some rows, with a list of their labels or a Series of flags."
        )
    ax.autoscale_view()  # limits are brought up to date lazily, and the transform reads them
    to_points = 72 / ax.figure.dpi
    spots, frame = ax.transData.transform(points) * to_points, ax.bbox.get_points() * to_points
    taken = np.empty((0, 2, 2))
    for place in named:
        half = np.array([0.3 * _SIZE * len(texts[place]), 0.6 * _SIZE])
        sides = np.array([(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1)])
        offsets = np.vstack([sides * (half + 4), sides[2:] * (half + np.array([4, 14]))])
        boxes = (spots[place] + offsets)[:, None] + np.array([-half, half])
        costs = [_cost(box, frame, taken, spots) for box in boxes]
        best = int(np.argmin(costs))
        taken = np.vstack([taken, boxes[best][None]])
        leader = {"arrowstyle": "-", "linewidth": 0.4, "shrinkA": 0, "shrinkB": 2}
        ax.annotate(
            plain(texts[place]),
            tuple(points[place]),
            tuple(offsets[best]),
            textcoords="offset points",
            arrowprops=leader if best >= len(sides) else None,
            fontsize=_SIZE,
            ha="center",
            va="center",
        )


def _cost(box: Floats, frame: Floats, taken: Floats, spots: Floats) -> float:
    is_outside = (box[0] < frame[0]).any() or (box[1] > frame[1]).any()
    clashes = ((box[0] < taken[:, 1]) & (box[1] > taken[:, 0])).all(axis=1).sum()
    covered = ((spots > box[0] - 2) & (spots < box[1] + 2)).all(axis=1).sum()
    return float(100 * is_outside + 30 * clashes + min(covered, 20))
