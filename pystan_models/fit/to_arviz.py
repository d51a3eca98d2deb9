"""A fit as the DataTree that ArviZ works on."""

from dataclasses import asdict
from typing import Any

import numpy as np
import xarray as xr

from ..arrays import one_blas_thread
from ..posterior.draws import Draws
from ..spec.specification import Specification
from . import per_row

_SAMPLE = ("chain", "draw")
_STATISTIC_TYPES = {"diverging": bool, "tree_depth": int, "n_steps": int}


def data_tree(
    spec: Specification, draws: Draws, *, log_likelihood: bool, predictive: bool
) -> xr.DataTree:
    run, n_coefficients = draws.run, len(spec.design.columns)
    coords = {
        "chain": np.arange(draws.values.shape[0]),
        "draw": np.arange(draws.values.shape[1]),
        "coef": spec.design.names,
        "obs": _row_labels(spec),
    }
    outcome = _variable_name(spec.outcome, taken=coords)
    kind = "prior" if run.prior_only else "posterior"
    rows, outcome_type = spec.rows, int if spec.family.support == "binary" else float

    parameters: dict[str, Any] = {
        "b": ((*_SAMPLE, "coef"), draws.values[..., :n_coefficients].copy())
    }
    for name in spec.family.extras:
        parameters[name] = _SAMPLE, draws.values[..., draws.names.index(name)].copy()
    groups = {kind: parameters}
    if draws.statistics:
        groups["sample_stats_prior" if run.prior_only else "sample_stats"] = {
            name: (_SAMPLE, values.astype(_STATISTIC_TYPES.get(name, values.dtype)))
            for name, values in draws.statistics.items()
        }
    if not spec.data.missing_outcome:
        groups["observed_data"] = {outcome: ("obs", rows.y.astype(outcome_type))}
    if spec.options.weights:
        groups["constant_data"] = {"weights": ("obs", rows.weights.copy())}
    with one_blas_thread():
        if log_likelihood and not run.prior_only:
            values = per_row.by_chain(per_row.log_likelihoods(spec, rows, draws), len(rows), draws)
            groups["log_likelihood"] = {outcome: ((*_SAMPLE, "obs"), values)}
        if predictive:
            rng = np.random.default_rng([run.seed, 1])  # apart from the stream that made the draws
            chunks = per_row.replicates(spec, rows, draws, rng)
            values = per_row.by_chain(chunks, len(rows), draws, outcome_type)
            groups[f"{kind}_predictive"] = {outcome: ((*_SAMPLE, "obs"), values)}

    datasets = {"/": xr.Dataset(attrs=_attributes(spec, draws))}
    for group, variables in groups.items():
        dataset = xr.Dataset(variables)
        datasets[group] = dataset.assign_coords({dim: coords[str(dim)] for dim in dataset.dims})
    return xr.DataTree.from_dict(datasets)


def _row_labels(spec: Specification) -> np.ndarray:
    index = spec.data.frame.index
    return index.to_numpy() if index.is_unique and index.nlevels == 1 else np.arange(len(index))


def _variable_name(label: str, taken: dict[str, Any]) -> str:
    """A DataTree reads / as a path, and a variable cannot share a dimension's name."""
    name = label.replace("/", "\N{DIVISION SLASH}")
    return f"{name}_" if name in taken else name


def _attributes(spec: Specification, draws: Draws) -> dict[str, Any]:
    facts = asdict(draws.run) | {
        "inference_library": "pystan_models",
        "formula": spec.options.formula.text,
        "family": spec.family.name,
        "link": spec.options.link,
        "event": None if spec.event is None else str(spec.event),
        "simulated": spec.data.is_simulated,
    }
    # netCDF has neither booleans nor None.
    return {k: int(v) if isinstance(v, bool) else v for k, v in facts.items() if v is not None}
