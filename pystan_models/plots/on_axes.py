"""Having ArviZ draw on our axes, instead of on a figure of pyplot's."""

from typing import Any

import numpy as np
import xarray as xr
from arviz_plots import PlotCollection

from .canvas import Canvas


def collection(surface: Canvas, data: xr.Dataset, along: str | None, **aes: Any) -> PlotCollection:
    """A panel for each value of the dimension `along`, or just one."""
    axes = np.array(surface.axes, dtype=object)
    plots = xr.DataArray(axes[0]) if along is None else xr.DataArray(axes, {along: data[along]})
    figure = np.array(surface.axes[0].figure, dtype=object)
    layout = xr.DataTree(xr.Dataset({"figure": figure, "plot": plots}))
    return PlotCollection(data, layout, backend="matplotlib", **aes)


def dataset(values: np.ndarray, dims: tuple[str, ...]) -> xr.Dataset:
    """Under a name and coordinates of ours, so that users' text cannot upset ArviZ."""
    coords = {dim: np.arange(size) for dim, size in zip(dims, values.shape, strict=True)}
    return xr.Dataset({"value": (dims, values)}, coords)
