"""Figures. Nothing outside this folder imports matplotlib."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # for the annotations of those who return a figure, or take axes
    from matplotlib.axes import Axes as Axes
    from matplotlib.figure import Figure as Figure
