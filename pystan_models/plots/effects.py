"""Estimates as curves, intervals or a forest, in panels, with a row of them for each fit."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..arrays import Floats
from ..effects.verbs import SLOPE_TITLES
from ..errors import ArgumentError
from ..fit.labels import settings_text
from ..fit.quantities import Observed, Quantities
from ..table.dates import as_numbers, is_dates
from .canvas import GREY, REFERENCE_LINE, Canvas, Legend, canvas, colors, date_ticks, plain, wrapped
from .mapping import Mapping, captions, place_observed
from .marks import Pen, Shown, Style, key, points_key
from .point_labels import annotate, texts_by_row

_MOST_UPRIGHT_CHARACTERS = 24  # of all the tick labels together, before they go down the side
_MOST_HELD_NAMED = 5
_MOST_IN_A_FOREST = 60
_TICK_ROOM = 3.6  # inches, for a label down the side
_JITTER_SEED = 7_340_911  # unusual, or jitter could repeat the noise in simulated data
_DODGE = 0.5  # the share of a tick's room over which colours are spread


def plot_estimates(
    rows: dict[str, Quantities], style: Style, ax: Any, *, x: Any, color: Any, panel: Any
) -> Figure:
    if x is None:
        rows = {name: _ranked_if_many(q) for name, q in rows.items()}
    plots = [_Plot(name, q, Mapping.of(q, x, color, panel), style) for name, q in rows.items()]
    first = plots[0]
    n_panels = len(first.mapping.panel)
    if any(plot.mapping.x.texts != first.mapping.x.texts for plot in plots):
        raise ArgumentError(
            f"The fits have different levels of {first.mapping.x.columns[0]!r}, so they cannot "
            "share an axis. Give those to show, as in {'g': ['a', 'b']}."
        )
    same_units = len({q.title for q in rows.values()}) == 1 and not first.has_panel_per_term
    n_columns = n_panels if len(plots) > 1 and n_panels > 1 else None
    sharey: Any = same_units
    if same_units and len({q.origin.prior_only for q in rows.values()}) > 1:
        sharey = "row" if n_columns else False  # a prior's spread would flatten a posterior
    surface = canvas(
        ax,
        n_panels * len(plots),
        n_columns=n_columns,
        size=first.panel_size(n_panels * len(plots)),
        sharex=same_units or not first.is_sideways,
        sharey=first.is_sideways or sharey,
    )
    legend: dict[str, Artist] = {}
    names = []
    for row, plot in enumerate(plots):
        axes = surface.axes[row * n_panels : (row + 1) * n_panels]
        legend |= {text: handle for handle, text in plot.draw(axes)}
        if data := plot.observed:
            names += plot.draw_points(axes, data)
            handle, text = points_key(plot.key_color)
            legend[text] = handle
        plot.label(surface, row * n_panels)
    for one, points, texts in names:
        annotate(one, points, texts)
    simulated = any(q.origin.simulated for q in rows.values())
    entries = [(handle, text) for text, handle in legend.items()]
    return surface.finish(entries, simulated=simulated, note=_note([*rows.values()]))


def _ranked_if_many(levels: Quantities) -> Quantities:
    """A forest too tall to read becomes intervals in order of size."""
    if not (levels.is_forest and len(levels.keys) == 1):
        return levels
    (name,), (term,), labels = levels.keys, levels.namers, levels.labels
    if labels[name].nunique() <= _MOST_IN_A_FOREST:
        return levels
    means = pd.Series(np.concatenate([block.mean(axis=1) for block in levels.values.blocks()]))
    rank = f"{name}, by rank"
    labels = labels[[term]].assign(**{rank: means.groupby(labels[term]).rank(method="first")})
    return replace(levels, labels=labels, keys=(rank,), numeric=frozenset([rank]))


def _note(rows: list[Quantities]) -> str:
    hidden = (q for q in rows if any(way != "observed" for _, way in q.group_effects))
    groups = dict.fromkeys(f"Group effects: {q.groups_text}" for q in hidden)
    return "\n".join(filter(None, [_held(rows), *groups, *rows[0].caveats]))


def _held(rows: list[Quantities]) -> str:
    """Without it, a line that is right for one kind of row looks like a poor fit to them all."""
    held = {name: value for one in rows for name, value in one.held.items()}
    is_shared = all(one.held.items() <= held.items() for one in rows)
    if len(held) > _MOST_HELD_NAMED or not is_shared:
        return "Other predictors at their mean or commonest level"
    return f"At {settings_text(held)}" if held else ""


@dataclass(frozen=True)
class _Plot:
    """One fit's estimates."""

    name: str
    quantities: Quantities
    mapping: Mapping
    style: Style

    @property
    def is_sideways(self) -> bool:
        x = self.mapping.x
        is_named = set(x.columns) <= set(self.quantities.namers)
        is_long = len(x) * max(map(len, x.texts)) > _MOST_UPRIGHT_CHARACTERS
        return self.mapping.numbers is None and (is_named or is_long or self.quantities.is_forest)

    @property
    def has_panel_per_term(self) -> bool:
        return any(name in self.mapping.panel.columns for name in self.quantities.namers[:1])

    @property
    def key_color(self) -> Any:
        return GREY if len(self.mapping.color) > 1 else colors(1)[0]

    @property
    def observed(self) -> Observed | None:
        quantities, style, mapping = self.quantities, self.style, self.mapping
        data, shown = quantities.observed, quantities.keys
        if quantities.is_per_row:
            shown = (*mapping.x.columns, *mapping.color.columns, *mapping.panel.columns)
        is_possible = data is not None and all(name in data.frame for name in shown)
        if not (style.points or style.labels is not None):
            is_grid = bool(set(quantities.keys) - quantities.from_data)
            is_usual = style.points is None and is_grid and not quantities.origin.prior_only
            is_apt = data is not None and data.is_subject and data.is_comparable
            return data if is_apt and is_possible and is_usual else None
        if not is_possible:
            raise ArgumentError(
                "Observed points can only be drawn with predictions of the outcome itself, against "
                "columns of the model. Leave out points= and labels=."
            )
        return data

    def panel_size(self, count: int) -> tuple[float, float] | None:
        if not self.is_sideways:
            return None
        labels = [wrapped(text, _TICK_ROOM).splitlines() for text in self.mapping.x.texts]
        margin = 0.08 * max((len(line) for label in labels for line in label), default=0)
        for_marks = 0.16 + 0.1 * min(len(self.mapping.color), 8) if len(labels) < 100 else 0
        per_tick = max(for_marks, 0.19 * max(map(len, labels)))
        width = 4.2 + margin if count == 1 else 2.9 + margin / min(count, 3)
        return width, 1 + len(labels) * per_tick

    def draw(self, axes: list[Axes]) -> Legend:
        quantities, mapping, style = self.quantities, self.mapping, self.style
        if style.lines and quantities.is_per_row:
            raise ArgumentError("Single rows do not make lines. Ask for a grid, with conditional=.")
        shown, legend = Shown.of(quantities, style), {}
        positions = mapping.numbers
        if positions is None:
            positions = self._at_ticks(mapping.x.codes, mapping.color.codes, quantities.is_per_row)
        is_curve = mapping.numbers is not None and not (
            quantities.is_per_row or quantities.is_forest
        )
        series = mapping.panel.codes * len(mapping.color) + mapping.color.codes
        for number in np.unique(series):
            places = np.flatnonzero(series == number)
            places = places[np.argsort(positions[places], stable=True)]
            panel, color = divmod(int(number), len(mapping.color))
            pen, at, part = self._pen(axes[panel], color), positions[places], shown.take(places)
            if style.lines:
                legend[color] = pen.draws(at, part, bold=style.bold)
            elif is_curve and len(places) > 1:
                legend[color] = pen.curve(at, part)
            else:
                legend[color] = pen.intervals(at, part)
        for ax in axes:
            self._draw_guides(ax)
        texts = mapping.color.texts
        entries = [(legend[color], texts[color]) for color in sorted(legend) if texts[color]]
        return entries + key(style, quantities.origin, self.key_color, is_curve=is_curve)

    def draw_points(self, axes: list[Axes], data: Observed) -> list[tuple[Axes, Floats, Any]]:
        """Returns the points to be named, which has to wait for every panel's limits."""
        mapping, labels = self.mapping, self.style.labels
        tick, color, panel = place_observed(self.quantities, data, mapping)
        if mapping.numbers is None:
            positions = self._at_ticks(tick, color, jitter=True)
        else:
            positions = as_numbers(data.frame[mapping.x.columns[0]])
        sizes = (data.weights / data.weights.mean()).clip(0.2, 20)
        texts = None if labels is None else texts_by_row(labels, data.frame.index)
        names, opacity = [], 0.25 if mapping.numbers is None else 0.6  # intervals sit on top
        for place, ax in enumerate(axes):
            here = (panel == place) & np.isfinite(data.outcome)
            for number in np.unique(color[here]):
                rows = here & (color == number)
                pen = self._pen(ax, number)
                pen.points(positions[rows], data.outcome[rows], sizes[rows], len(sizes), opacity)
            if texts is not None:
                points = self._pen(ax, 0).xy(positions[here], data.outcome[here])
                names.append((ax, np.column_stack(points), texts[here]))
        return names

    def label(self, surface: Canvas, start: int) -> None:
        quantities, mapping = self.quantities, self.mapping
        mapped = (*mapping.x.columns, *mapping.color.columns, *mapping.panel.columns)
        settled = set(quantities.labels) - {*quantities.varying, *mapped}
        first = quantities.labels.iloc[:1]
        fixed = [
            captions(quantities, name, first[name].tolist())[0]
            for name in quantities.keys
            if name in settled and not quantities.is_per_row
        ]
        value = quantities.title
        if named := [str(first[name].item()) for name in quantities.namers if name in settled]:
            has_term = quantities.namers[0] in settled
            value += (
                f": {named[0]}" if quantities.is_forest else _subtitle(named, has_term=has_term)
            )
        axis = ", ".join(name for name in mapping.x.columns if name not in quantities.namers)
        x, y = (value, axis) if self.is_sideways else (axis, value)
        for place, text in enumerate(mapping.panel.texts):
            title = "\n".join(filter(None, [self.name, ", ".join(filter(None, [text, *fixed]))]))
            surface.label(start + place, x=x, y=y, title=title)

    def _pen(self, ax: Axes, number: int) -> Pen:
        scale = self.mapping.color
        is_ordered = len(scale.columns) == 1 and scale.columns[0] in self.quantities.numeric
        return Pen(ax, colors(len(scale), ordered=is_ordered)[number], number, self.is_sideways)

    def _at_ticks(self, tick: np.ndarray, color: np.ndarray, jitter: bool) -> Floats:
        count = len(self.mapping.color)
        offset = color + (
            np.random.default_rng(_JITTER_SEED).uniform(0.2, 0.8, len(tick)) if jitter else 0.5
        )
        return tick + _DODGE * (offset / count - 0.5)

    def _draw_guides(self, ax: Axes) -> None:
        null, ticks = self.quantities.null, self.mapping.x
        lines = self.style.hlines
        for value in ([] if null is None else [null]) if lines is None else lines:
            (ax.axvline if self.is_sideways else ax.axhline)(value, **REFERENCE_LINE)
        if self.mapping.numbers is not None:
            if is_dates(self.quantities.labels[ticks.columns[0]]):
                date_ticks(ax)
            return
        if self.is_sideways:
            ax.set_yticks(range(len(ticks)), [wrapped(text, _TICK_ROOM) for text in ticks.texts])
            ax.set_ylim(len(ticks) - 0.5, -0.5)
        else:
            ax.set_xticks(range(len(ticks)), list(map(plain, ticks.texts)))
            ax.set_xlim(-0.5, len(ticks) - 0.5)


def _subtitle(named: list[str], *, has_term: bool) -> str:
    """From the term and the contrast, where they are the same throughout."""
    if not has_term:
        return ""
    if named[-1] in SLOPE_TITLES:
        return f"\nwith respect to {named[0]}"
    return f"\nby {named[0]}" if len(named) == 1 else f"\n{named[0]}: {named[1]}"
