"""Figures whose panels the caller fills, by passing them as `ax` or by drawing on them."""

from typing import Any

from matplotlib.figure import Figure
from matplotlib.text import Text

from .canvas import GREY, REFERENCE_LINE, canvas, colors

__all__ = ["GREY", "REFERENCE_LINE", "Figure", "colors", "one_legend", "say_simulated", "sheet"]


def sheet(
    rows: int, columns: int, size: tuple[float, float] = (3.6, 3.1), **sharing: Any
) -> tuple[Figure, list[Any]]:
    """A figure and its axes, row by row. `size` is one panel's, in inches."""
    surface = canvas(None, rows * columns, n_columns=columns, size=size, **sharing)
    return surface.finish([], simulated=False), surface.axes


def one_legend(figure: Figure, columns: int = 4, *, notes: bool = True) -> None:
    """Gather the panels' legends below them. `notes` keeps what they say is held fixed."""
    entries, titles = dict[str, Any](), dict[str, None]()
    for legend in filter(None, [ax.get_legend() for ax in figure.axes]):
        texts = [text.get_text() for text in legend.get_texts()]
        entries |= dict(zip(texts, legend.legend_handles, strict=True))
        titles[legend.get_title().get_text()] = None
        legend.remove()
    figure.legend(
        list(entries.values()),
        list(entries),
        title="\n".join(titles) if notes else None,
        loc="outside lower center",
        ncols=columns,
        frameon=False,
        fontsize="small",
        title_fontsize="small",
    )


def say_simulated(figure: Figure) -> None:
    """Unless its legend does."""
    if not any(text.get_text() == "simulated data" for text in figure.findobj(Text)):
        figure.suptitle("simulated data", fontsize="small")
