"""The draws and their diagnostics, which every kind of fit has."""

from dataclasses import asdict
from typing import Any

import numpy as np

from ..posterior.convergence import Diagnostics
from ..posterior.draws import Draws, Run
from ..spec.layout import Layout
from .container import Draft, Saved


def record(draws: Draws, diagnostics: Diagnostics, layout: Layout, draft: Draft) -> dict[str, Any]:
    """The draws themselves stay where ArviZ has them."""
    group = "prior" if draws.run.prior_only else "posterior"
    run = asdict(draws.run)
    return {
        "names": draft.pack(list(draws.names)),
        "variables": [
            [draft.refer(group, name), int(np.min(places))]
            for name, (_, places) in layout.variables.items()
            if np.size(places)
        ],
        "centred": draft.pack(draws.centred),
        "spreads": draft.pack(draws.spreads),
        "constants": sorted(draws.constants),
        "statistics": draft.pack(draws.statistics),
        "run": draft.pack(run | {"stan_code": run["stan_code"] is not None}),
        "diagnostics": draft.pack(asdict(diagnostics)),
    }


def restore(saved: Saved) -> tuple[Draws, Diagnostics]:
    record = saved.record
    shape = record["centred"].shape[:2]
    values = np.empty((*shape, len(record["names"])))
    for variable, start in record["variables"]:
        columns = variable.reshape(*shape, -1)
        values[..., start : start + columns.shape[-1]] = columns
    code = saved.attrs["stan_code"] if record["run"]["stan_code"] else None
    draws = Draws(
        names=tuple(record["names"]),
        values=values,
        centred=record["centred"],
        constants=frozenset(record["constants"]),
        statistics=record["statistics"],
        run=Run(**record["run"] | {"stan_code": code}),
        spreads=record["spreads"],
    )
    return draws, Diagnostics(**record["diagnostics"])
