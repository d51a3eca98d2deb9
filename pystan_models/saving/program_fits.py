"""The fit of a hand-written program, with what stanc said of it, so that stanc is not needed."""

from typing import Any

import numpy as np

from .. import fitting
from ..fit.to_arviz import predictive_group
from ..program import StanProgram
from ..program_fit import ProgramFit
from ..spec.layout import Layout, Variable
from ..stan_backend.declared_data import ProgramData
from ..stan_backend.hand_written import Job, Output, PerRow
from ..stan_backend.source import Declaration, Source
from . import samples
from .container import Draft, Saved

_BLOCKS = ("inputs", "parameters", "derived", "generated")


def record(fit: ProgramFit, draft: Draft) -> dict[str, Any]:
    job, output = fit._job, fit._output
    source, request, layout = job.source, job.request, output.layout
    groups = {"y_rep": predictive_group(output.draws), "log_lik": "log_likelihood"}

    def by_chain(name: str, values: np.ndarray) -> Any:
        if name == "log_lik" and not fit._has_log_lik:  # ArviZ has none for priors
            return draft.pack(np.moveaxis(values, (-2, -1), (0, 1)))
        return draft.refer(groups[name], fit._outcome_name)

    sampling = {name: getattr(request.schedule, name) for name in ("chains", "draws", "seed")}
    sampling |= {name: getattr(request, name) for name in ("warmup", "target_accept", "fast")}
    fields = {
        "program": source.name,
        "has_includes": source.has_includes,
        "blocks": [getattr(source, block) for block in _BLOCKS],
        "outcome": fit.program._outcome,
        "data": vars(job.data),
        "sampling": sampling,
        "coords": {dim: layout.coords[dim] for dim in job.coords},
        "dims": job.dims,
        "starts": job.starts,
        "all_coords": layout.coords,
        "layout": layout.variables,
        "sampled": output.sampled,
    }
    per_row = [
        [name, dims, by_chain(name, values)] for name, (dims, values) in output.per_row.items()
    ]
    return (
        {name: draft.pack(value) for name, value in fields.items()}
        | {"per_row": per_row}
        | samples.record(output.draws, output.diagnostics, layout, draft)
    )


def restore(saved: Saved) -> ProgramFit:
    record = saved.record
    blocks = ({name: Declaration(*it) for name, it in block.items()} for block in record["blocks"])
    source = Source(record["program"], saved.attrs["stan_code"], record["has_includes"], *blocks)
    request = fitting.request_of(**record["sampling"])
    data = ProgramData(**record["data"])
    job = Job(source, data, request, record["coords"], record["dims"], record["starts"])

    variables = {name: Variable(*variable) for name, variable in record["layout"].items()}
    per_row = {
        name: PerRow(dims, np.ascontiguousarray(np.moveaxis(values, (0, 1), (-2, -1))))
        for name, dims, values in record["per_row"]
    }
    layout = Layout(variables, record["all_coords"])
    output = Output(*samples.restore(saved), layout, per_row, record["sampled"])
    return ProgramFit(StanProgram._of(source, record["outcome"]), job, output)
