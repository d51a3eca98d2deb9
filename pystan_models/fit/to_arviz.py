"""A fit as the DataTree that ArviZ works on."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import xarray as xr

from ..arguments import refuse_too_many_values
from ..arrays import Floats, one_blas_thread
from ..posterior.draws import Draws
from ..spec.layout import Layout, layout_of
from ..spec.specification import Specification
from . import per_row

SAMPLE = ("chain", "draw")
_STATISTIC_TYPES = {"diverging": bool, "tree_depth": int, "n_steps": int}


def data_tree(
    layout: Layout, draws: Draws, of_rows: Mapping[str, dict[str, Any]], facts: dict[str, Any]
) -> xr.DataTree:
    """`of_rows` holds the groups other than the parameters' and the sampler's."""
    is_prior = draws.run.prior_only
    parameters = {
        name: ((*SAMPLE, *dims), np.take(draws.values, places, axis=-1))
        for name, (dims, places) in layout.variables.items()
    }
    statistics = {
        name: (SAMPLE, values.astype(_STATISTIC_TYPES.get(name, values.dtype)))
        for name, values in draws.statistics.items()
    }
    groups: dict[str, Any] = {
        "prior" if is_prior else "posterior": parameters,
        "sample_stats_prior" if is_prior else "sample_stats": statistics,
        **of_rows,
    }
    facts = asdict(draws.run) | {"inference_library": "pystan_models"} | facts
    # netCDF has neither booleans nor None.
    attrs = {k: int(v) if isinstance(v, bool) else v for k, v in facts.items() if v is not None}
    coords = layout.coords | dict(zip(SAMPLE, map(np.arange, draws.values.shape), strict=False))
    datasets = {"/": xr.Dataset(attrs=attrs)}
    for group, variables in groups.items():
        if dataset := xr.Dataset(variables):
            datasets[group] = dataset.assign_coords({d: coords[str(d)] for d in dataset.dims})
    return xr.DataTree.from_dict(datasets)


def predictive_group(draws: Draws) -> str:
    return "prior_predictive" if draws.run.prior_only else "posterior_predictive"


def model_tree(
    spec: Specification, draws: Draws, *, log_likelihood: bool, predictive: bool
) -> xr.DataTree:
    rows, run = spec.rows, draws.run
    log_likelihood = log_likelihood and not run.prior_only
    if log_likelihood or predictive:
        cure = "Use idata, which has no value per row and draw; loo() and waic() need none."
        refuse_too_many_values(len(draws.flat), len(rows), "rows", cure)
    layout = layout_of(spec)
    outcome = layout.unused(spec.outcome)
    groups: dict[str, dict[str, Any]] = {"constant_data": {}}
    if not spec.data.missing_outcome:
        groups["observed_data"] = {outcome: ("obs", _as_outcomes(spec, spec.observed.copy()))}
    if spec.options.weights:
        groups["constant_data"]["weights"] = "obs", rows.weights.copy()
    if rows.trials is not None:
        groups["constant_data"]["trials"] = "obs", rows.trials.astype(int)
    with one_blas_thread():
        if log_likelihood:
            values = per_row.by_chain(per_row.log_likelihoods(spec, rows, draws), len(rows), draws)
            groups["log_likelihood"] = {outcome: ((*SAMPLE, "obs"), values)}
        if predictive:
            rng = np.random.default_rng([run.seed, 1])  # apart from the stream that made the draws
            chunks = per_row.replicates(spec, rows, draws, rng)
            values = _as_outcomes(spec, per_row.by_chain(chunks, len(rows), draws))
            groups[predictive_group(draws)] = {outcome: ((*SAMPLE, "obs"), values)}
    facts = {
        "formula": spec.options.formula.full_text,
        "family": spec.family.name,
        "link": spec.options.link,
        "event": None if spec.event is None else str(spec.event),
        "simulated": spec.data.is_simulated,
    }
    return data_tree(layout, draws, groups, facts)


def _as_outcomes(spec: Specification, values: Floats) -> np.ndarray:
    """Counts are integers, unless a wide prior has made some too large for that."""
    return values.astype(int) if spec.family.is_discrete and values.max() < 2**63 else values
