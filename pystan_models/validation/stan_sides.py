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
from ..spec.layout import Layout, layout_of
from ..spec.specification import Specification
from ..stan_backend import hand_written
from ..stan_backend.source import Source
from .densities import Densities
from .points import ModelPoints
from .sides import Batch, Side


class Points(NamedTuple):
    values: Floats  # points x the fit's columns
    densities: Callable[[], Densities]  # of the `coordinates`


@dataclass(kw_only=True)
class StanSide(Side):
    draws: Draws
    diagnostics: Diagnostics
    aliases: list[str]  # the columns' names in ArviZ
    row_labels: pd.Index
    coordinates: list[int]  # the columns that its density is a density of
    dependent: set[int]  # those of them that the others fix, as the last of a simplex
    essential: set[int]  # the columns that a pass has to compare: not a formula's group effects
    points_at: Callable[[Places], Points]
    densities_of: Callable[[Floats], Densities] | None = None  # any points x coordinates

    def some_draws(self, count: int, rng: np.random.Generator) -> Places:
        return rng.permutation(len(self.draws.flat))[:count]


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
        return Points(points.draws.flat, lambda: points.stan(points.log_jacobian_to_reported()))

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
        dependent=set(),
        essential=set(range(len(spec.priors))),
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

    coordinates = output.parameter_places

    def densities_of(values: Floats) -> Densities:
        at = partial(hand_written.densities_at, job, output, values)
        prior = at(prior_only=True) if job.source.has_prior_switch else None
        return Densities(at(prior_only=draws.run.prior_only), prior)

    def points_at(places: Places) -> Points:
        values = draws.flat[places]
        return Points(values, partial(densities_of, values[:, coordinates]))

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
        coordinates=coordinates,
        dependent=(dependent := _dependent(job.source, output.layout)),
        essential=set(coordinates) - dependent,
        points_at=points_at,
        densities_of=densities_of,
    )


def _dependent(source: Source, layout: Layout) -> set[int]:
    places: set[int] = set()
    for name in source.parameters.keys() & layout.variables.keys():
        own, kind = layout.variables[name].places, source.constraint(name)
        if kind in ("simplex", "sum_to_zero_vector"):
            places.update(own[..., -1].ravel().tolist())
        elif kind in ("cholesky_factor_corr", "corr_matrix", "cov_matrix"):
            places.update(
                own[..., *np.triu_indices(own.shape[-1], kind == "cov_matrix")].ravel().tolist()
            )
    return places
