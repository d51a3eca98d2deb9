"""A cross-check against a saved result, which has draws and no density."""

from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ..arrays import Floats, Places
from ..atomic import PathLike
from ..errors import ArgumentError
from ..spec.layout import element_names
from . import densities
from .comparison import Comparison
from .names import Names
from .sides import Batch, Side
from .stan_sides import StanSide


def against_saved(
    ours: StanSide, result: xr.DataTree | PathLike, names: Names, rng: np.random.Generator
) -> Comparison:
    check = Comparison(ours, _side_of(result, prior_only=ours.draws.run.prior_only), names, rng)
    check.findings["density"] = densities.skipped("a saved result has none")
    return check


def _side_of(result: xr.DataTree | PathLike, *, prior_only: bool) -> Side:
    tree = result if isinstance(result, xr.DataTree) else _opened(result)
    kind = "prior" if prior_only else "posterior"
    if prior_only and kind not in tree.children and not tree.get("observed_data"):
        kind = "posterior"  # of a model with no likelihood
    if kind not in tree.children or not {"chain", "draw"} <= set(tree[kind].dims):
        raise ArgumentError(
            f"The fit's draws are from the {kind}, and the other result has no {kind} group with "
            "chains and draws. Give a whole result of the same kind, and not one of its groups."
        )
    names, blocks = list[str](), []
    for name, array in _arrays(tree[kind]).items():
        names += element_names(name, (array[dim].to_numpy() for dim in array.dims[2:]))
        blocks.append(array.to_numpy().reshape(*array.shape[:2], -1))
    statistics = _arrays(tree.get("sample_stats" + "_prior" * (kind == "prior")))
    divergences = int(statistics["diverging"].sum()) if "diverging" in statistics else 0
    terms = {} if prior_only else _arrays(tree.get("log_likelihood"))

    def log_lik(variable: str, rows: Places, places: Places) -> Floats:
        array = terms[variable].to_numpy()
        return array.reshape(array.shape[0] * array.shape[1], -1)[np.ix_(places, rows)].T

    batch = Batch(np.concatenate(blocks, axis=-1, dtype=float), divergences) if blocks else None
    sizes = {name: array[0, 0].size for name, array in terms.items()}
    return Side("the other result", names, batch, None, sizes, log_lik)


def _arrays(group: Any) -> dict[str, xr.DataArray]:
    return {
        str(name): array.transpose("chain", "draw", ...)
        for name, array in ({} if group is None else group.data_vars).items()
        if {"chain", "draw"} <= set(array.dims) and array.dtype.kind in "biuf"
    }


def _opened(path: PathLike) -> xr.DataTree:
    try:
        return xr.load_datatree(Path(path).expanduser(), engine="h5netcdf")
    except (OSError, ValueError) as error:
        cause = "there is no such file" if isinstance(error, FileNotFoundError) else error
        raise ArgumentError(
            f"Cannot read {path} as netCDF: {cause}. Save the result with its .to_netcdf(path)."
        ) from error
