"""A fit as one side of a cross-check."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from .. import fitting
from ..arrays import Floats, Places
from ..fit import per_row
from ..posterior.convergence import Diagnostics
from ..posterior.draws import Draws
from ..spec.layout import layout_of
from ..spec.specification import Specification
from ..stan_backend import hand_written
from .points import ModelPoints
from .sides import Batch, Side


class Points(NamedTuple):
    values: Floats  # points x the fit's columns
    # Of the `coordinates`, with the likelihood left out or not. None if that cannot be had.
    density: Callable[[bool], Floats | None]


@dataclass(kw_only=True)
class StanSide(Side):
    draws: Draws
    diagnostics: Diagnostics
    aliases: list[str]  # the columns' names in ArviZ
    row_labels: pd.Index
    coordinates: list[int]  # the columns that its density is a density of
    points_at: Callable[[Places], Points]


def of_model(label: str, spec: Specification, draws: Draws, diagnostics: Diagnostics) -> StanSide:
    def more(count: int, seed: int) -> Batch:
        request = fitting.Method.of(draws).request.with_schedule(draws=count, seed=seed)
        new, judged = fitting.sample(spec, request, prior_only=draws.run.prior_only)
        return Batch(new.values, judged.divergences)

    def log_lik(_: str, rows: Places, places: Places) -> Floats:
        chunks = per_row.log_likelihoods(spec, spec.rows.take(rows), draws.take(places))
        return np.vstack([values for _, values in chunks])

    def points_at(places: Places) -> Points:
        points = ModelPoints(spec, draws, places)
        jacobian = points.log_jacobian_to_reported()
        return Points(points.draws.flat, lambda prior_only: points.stan(prior_only) - jacobian)

    return StanSide(
        label,
        draws.names,
        Batch(draws.values, diagnostics.divergences),
        more,
        {} if draws.run.prior_only else {"log_lik": len(spec.rows)},
        log_lik,
        draws=draws,
        diagnostics=diagnostics,
        aliases=layout_of(spec).element_list(),
        row_labels=spec.data.frame.index,
        coordinates=[n for n, name in enumerate(draws.names) if name not in draws.constants],
        points_at=points_at,
    )


def of_program(
    label: str, job: hand_written.Job, output: hand_written.Output, row_labels: pd.Index
) -> StanSide:
    """`row_labels` are empty if there is no log-likelihood."""
    draws = output.draws

    def more(count: int, seed: int) -> Batch:
        request = job.request.with_schedule(draws=count, seed=seed)
        new = hand_written.draw(replace(job, request=request))
        return Batch(new.draws.values, new.diagnostics.divergences)

    def log_lik(_: str, rows: Places, places: Places) -> Floats:
        return output.per_row["log_lik"].values.reshape(-1, len(draws.flat))[np.ix_(rows, places)]

    def density(places: Places, prior_only: bool) -> Floats | None:
        if prior_only and not job.source.has_prior_switch:
            return None
        return hand_written.densities_at(job, output, places, prior_only=prior_only)

    return StanSide(
        label,
        draws.names,
        Batch(draws.values, output.diagnostics.divergences),
        more,
        {"log_lik": len(row_labels)} if len(row_labels) else {},
        log_lik,
        draws=draws,
        diagnostics=output.diagnostics,
        aliases=list(draws.names),
        row_labels=row_labels,
        coordinates=sorted(output.sampled.values()),
        points_at=lambda places: Points(draws.flat[places], partial(density, places)),
    )
