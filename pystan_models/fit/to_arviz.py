"""A fit as the DataTree that ArviZ works on."""

from collections.abc import Container
from dataclasses import asdict
from math import prod
from typing import Any

import numpy as np
import xarray as xr

from ..arrays import Floats, one_blas_thread
from ..posterior.draws import Draws
from ..spec.groupings import Grouping
from ..spec.specification import Specification
from . import per_row
from .labels import unused_name

_SAMPLE = ("chain", "draw")
_STATISTIC_TYPES = {"diverging": bool, "tree_depth": int, "n_steps": int}


def data_tree(
    spec: Specification, draws: Draws, *, log_likelihood: bool, predictive: bool
) -> xr.DataTree:
    run, n_coefficients = draws.run, len(spec.locations)
    coords = {
        "chain": np.arange(draws.values.shape[0]),
        "draw": np.arange(draws.values.shape[1]),
        "coef": spec.parameters.coefficients,
        "obs": _row_labels(spec),
    }
    kind, rows = "prior" if run.prior_only else "posterior", spec.rows

    parameters: dict[str, Any] = {
        "b": ((*_SAMPLE, "coef"), draws.values[..., :n_coefficients].copy())
    }
    for name in spec.parameters.extras:
        parameters[name] = _SAMPLE, draws.values[..., draws.names.index(name)].copy()
    for grouping in spec.groupings:
        _add_grouping(grouping, draws, parameters, coords)
    outcome = _variable_name(spec.outcome, taken=coords)
    groups = {kind: parameters}
    if draws.statistics:
        groups["sample_stats_prior" if run.prior_only else "sample_stats"] = {
            name: (_SAMPLE, values.astype(_STATISTIC_TYPES.get(name, values.dtype)))
            for name, values in draws.statistics.items()
        }
    if not spec.data.missing_outcome:
        groups["observed_data"] = {outcome: ("obs", _as_outcomes(spec, spec.observed.copy()))}
    if spec.options.weights:
        groups["constant_data"] = {"weights": ("obs", rows.weights.copy())}
    if rows.trials is not None:
        groups.setdefault("constant_data", {})["trials"] = "obs", rows.trials.astype(int)
    with one_blas_thread():
        if log_likelihood and not run.prior_only:
            values = per_row.by_chain(per_row.log_likelihoods(spec, rows, draws), len(rows), draws)
            groups["log_likelihood"] = {outcome: ((*_SAMPLE, "obs"), values)}
        if predictive:
            rng = np.random.default_rng([run.seed, 1])  # apart from the stream that made the draws
            chunks = per_row.replicates(spec, rows, draws, rng)
            values = _as_outcomes(spec, per_row.by_chain(chunks, len(rows), draws))
            groups[f"{kind}_predictive"] = {outcome: ((*_SAMPLE, "obs"), values)}

    datasets = {"/": xr.Dataset(attrs=_attributes(spec, draws))}
    for group, variables in groups.items():
        dataset = xr.Dataset(variables)
        datasets[group] = dataset.assign_coords({dim: coords[str(dim)] for dim in dataset.dims})
    return xr.DataTree.from_dict(datasets)


def _add_grouping(
    grouping: Grouping, draws: Draws, variables: dict[str, Any], coords: dict[str, Any]
) -> None:
    def dimension(suffix: str, labels: Any) -> str:
        name = _variable_name(grouping.name + suffix, {*coords, *variables})
        coords[name] = labels
        return name

    def add(prefix: str, first: str, *dimensions: str) -> None:
        shape, start = [len(coords[name]) for name in dimensions], draws.names.index(first)
        values = draws.values[..., start : start + prod(shape)].reshape(
            *draws.values.shape[:2], *shape
        )
        name = _variable_name(f"{prefix}_{grouping.name}", {*coords, *variables})
        variables[name] = (*_SAMPLE, *dimensions), values.copy()

    coef = dimension("_coef", grouping.columns)
    add("sd", grouping.sds[0], coef)
    if grouping.pairs:
        pairs = [
            f"{grouping.columns[a]},{grouping.columns[b]}" for a, b, _ in grouping.pairs.values()
        ]
        add("cor", next(iter(grouping.pairs)), dimension("_pair", pairs))
    add("u", grouping.effects[0], coef, dimension("", grouping.level_names))


def _as_outcomes(spec: Specification, values: Floats) -> np.ndarray:
    """Counts are integers, unless a wide prior has made some too large for that."""
    return values.astype(int) if spec.family.is_discrete and values.max() < 2**63 else values


def _row_labels(spec: Specification) -> np.ndarray:
    index = spec.data.frame.index
    return index.to_numpy() if index.is_unique and index.nlevels == 1 else np.arange(len(index))


def _variable_name(label: str, taken: Container[str]) -> str:
    """A DataTree reads / as a path, and a variable cannot share a dimension's name."""
    return unused_name(label.replace("/", "\N{DIVISION SLASH}"), taken)


def _attributes(spec: Specification, draws: Draws) -> dict[str, Any]:
    facts = asdict(draws.run) | {
        "inference_library": "pystan_models",
        "formula": spec.options.formula.full_text,
        "family": spec.family.name,
        "link": spec.options.link,
        "event": None if spec.event is None else str(spec.event),
        "simulated": spec.data.is_simulated,
    }
    # netCDF has neither booleans nor None.
    return {k: int(v) if isinstance(v, bool) else v for k, v in facts.items() if v is not None}
