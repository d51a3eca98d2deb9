"""Figures, panels, colours and text, made without touching pyplot or its settings."""

import io
import math
import re
import textwrap
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from matplotlib import colormaps, dates
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ..errors import ArgumentError, counted

MAX_PANELS = 100
# Okabe and Ito's colour-blind safe palette, less its yellow, which is faint on white.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#555555"
REFERENCE_LINE: dict[str, Any] = {"color": GREY, "linestyle": "--", "linewidth": 0.9, "zorder": 1}
_MOST_IN_A_ROW = 4
_CHARACTERS_PER_INCH = 12

type Legend = list[tuple[Artist, str]]


class Standalone(Figure):
    """A figure that pyplot does not keep, so that it is freed with its last reference."""

    def show(self, warn: bool = True) -> None:
        from matplotlib import pyplot

        pyplot.figure(self)
        pyplot.show()

    def _repr_png_(self) -> bytes:
        """A notebook only shows matplotlib's own figures once pyplot has been used."""
        picture = io.BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()


@dataclass(frozen=True)
class Canvas:
    axes: list[Axes]
    n_columns: int
    is_ours: bool

    def label(self, place: int, *, x: str = "", y: str = "", title: str = "") -> None:
        """In our own figure, only the panels at the edges get axis labels."""
        ax = self.axes[place]
        width, height = inches(ax)
        if self.is_ours:  # the layout has yet to make room for the tick labels
            width = min(1.15 * width, 4)
        if title:
            ax.set_title(wrapped(title, width), fontsize="medium")
        if x and (not self.is_ours or place + self.n_columns >= len(self.axes)):
            ax.xaxis.set_tick_params(labelbottom=True)
            if (
                not self.is_ours
                or place // self.n_columns == (len(self.axes) - 1) // self.n_columns
            ):
                ax.set_xlabel(wrapped(x, width))
        if y and (not self.is_ours or place % self.n_columns == 0):
            ax.set_ylabel(wrapped(y, height))

    def finish(self, legend: Legend, *, simulated: bool, note: str = "") -> Figure:
        figure = self.axes[0].get_figure(root=True)
        assert figure is not None
        if simulated:
            legend = [*legend, (Line2D([], [], linestyle=""), "simulated data")]
        handles, texts = [handle for handle, _ in legend], [plain(text) for _, text in legend]
        if self.is_ours:
            for ax in self.axes:
                ax.spines[["top", "right"]].set_visible(False)
            figure.set_figheight(figure.get_figheight() + 0.17 * self._extra_lines())
        note = wrapped(note, figure.get_figwidth() if self.is_ours else inches(self.axes[0])[0])
        options: dict[str, Any] = {"title": note, "title_fontsize": "small", "fontsize": "small"}
        if legend and self.is_ours:
            widest = 0.55 + 0.065 * max(map(len, texts))
            n_lines = math.ceil(len(legend) / max(1, int(figure.get_figwidth() / widest)))
            options |= {"ncols": math.ceil(len(legend) / n_lines), "frameon": False}
            figure.legend(handles, texts, loc="outside lower center", **options)
            figure.set_figheight(figure.get_figheight() + 0.2 * (n_lines + len(note.splitlines())))
        elif legend:
            self.axes[0].legend(handles, texts, edgecolor="none", **options)
        return figure

    def _extra_lines(self) -> int:
        """Of wrapped titles and labels, which would otherwise squash the panels."""
        lines = [(ax.get_title() + ax.get_xlabel()).count("\n") for ax in self.axes]
        starts = range(0, len(lines), self.n_columns)
        return sum(max(lines[start : start + self.n_columns]) for start in starts)


def canvas(
    ax: Any,
    count: int,
    *,
    n_columns: int | None = None,
    size: tuple[float, float] | None = None,
    sharex: bool = False,
    sharey: bool | Literal["row"] = False,
) -> Canvas:
    """The user's axes, or a new figure. `size` is one panel's, in inches."""
    if count > MAX_PANELS:
        raise ArgumentError(
            f"That would be {count:,} panels; the limit is {MAX_PANELS}. Choose fewer to show."
        )
    n_columns = n_columns or math.ceil(count / math.ceil(count / _MOST_IN_A_ROW))
    if ax is not None:
        given = list(np.ravel(np.asarray(ax, dtype=object)))
        if len(given) != count or not all(isinstance(one, Axes) for one in given):
            raise ArgumentError(
                f"This plot has {counted(count, 'panel')}, so ax must be that many matplotlib "
                f"Axes, as from plt.subplots(1, {count})."
            )
        return Canvas(given, n_columns, is_ours=False)
    n_rows = math.ceil(count / n_columns)
    width, height = size or ((4.8, 3.3) if count == 1 else (2.7, 2.6))
    figure = Standalone((n_columns * width + 0.5, n_rows * height + 0.3), 130, layout="constrained")
    grid = figure.subplots(n_rows, n_columns, sharex=sharex, sharey=sharey, squeeze=False)
    for one in grid.flat:
        one.locator_params(axis="x", nbins=6 if width > 3 else 4)
    for unused in grid.flat[count:]:
        unused.remove()
    return Canvas(list(grid.flat[:count]), n_columns, is_ours=True)


def date_ticks(ax: Axes) -> None:
    """For an x in days since 1970."""
    locator = dates.AutoDateLocator(minticks=2, maxticks=5)
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))


def inches(ax: Axes) -> tuple[float, float]:
    return ax.bbox.width / ax.figure.dpi, ax.bbox.height / ax.figure.dpi


def plain(text: object) -> str:
    """matplotlib would read text between dollar signs as maths."""
    return str(text).replace("$", r"\$")


def wrapped(text: str, room: float) -> str:
    """To fit so many inches."""
    width = max(int(room * _CHARACTERS_PER_INCH), 20)
    # A long name is better broken at its punctuation.
    text = re.sub(
        rf"\S{{{width + 1},}}", lambda word: re.sub(r"(?<=[|,:])(?=.)", " ", word[0]), text
    )
    return plain("\n".join(textwrap.fill(line, width) for line in text.splitlines()))


def colors(count: int, *, ordered: bool = False) -> list[Any]:
    if count <= (1 if ordered else len(PALETTE)):
        return list(PALETTE[:count])
    return [tuple(color) for color in colormaps["viridis"](np.linspace(0.05, 0.7, count))]
