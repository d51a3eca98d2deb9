"""Sampling a hand-written program."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from .. import arguments
from ..arrays import Floats, Places
from ..errors import SamplingError
from ..posterior.convergence import Diagnostics, diagnose
from ..posterior.draws import Draws, Run
from ..spec.layout import Layout
from .chains import sample_in, statistics_in
from .columns import Labels, declared_name, variables_in
from .declared_data import ProgramData, refusal_in, refuse_misaligned
from .evaluation import ModeSearch, log_densities
from .executables import executable_for
from .files import workspace
from .sampling import Request, rerun_reason
from .source import Source
from .toolchain import ensure_toolchain
from .tuning import SHORT_WARMUP, Tuning

PER_ROW = ("log_lik", "y_rep")
_MOST_FOR_A_DENSE_METRIC = 200  # parameters
_DIGITS = 10  # writing and reading text is most of the cost of log_lik and y_rep
_FINE_ENOUGH = 1e4  # a value over its column's range; rounding is then under 1e-5 of that range

type Starts = Sequence[Mapping[str, Any]]


class PerRow(NamedTuple):
    dims: list[str]
    values: np.ndarray  # the variable's own shape x chains x draws


@dataclass(frozen=True)
class Output:
    draws: Draws
    diagnostics: Diagnostics
    layout: Layout
    per_row: dict[str, PerRow]
    sampled: dict[str, int]  # Stan's columns for its parameters block, and their places in draws

    @property
    def parameter_places(self) -> list[int]:
        return sorted(self.sampled.values())


@dataclass(frozen=True)
class Job:
    source: Source
    data: ProgramData
    request: Request
    coords: dict[str, Any]
    dims: dict[str, Any]
    starts: Starts | None

    def with_values(self, **changes: Any) -> Self:
        return replace(self, data=replace(self.data, values=self.data.values | changes))


def draw(job: Job) -> Output:
    source, data, request, schedule = job.source, job.data, job.request, job.request.schedule
    labels = Labels(source, job.coords, job.dims)
    for name, index in data.labels.items():
        if (dim := labels.dims.get(name, ["obs"])[0]) in labels.coords:
            refuse_misaligned({name: index, f"coords[{dim}]": pd.Index(labels.coords[dim])})
    executable = _executable(source)
    with _explained(source), workspace(data.values) as folder:

        def run(path: str, tuning: Tuning, starts: Starts | None, reason: str | None) -> Output:
            tuning = tuning.overridden(request.warmup, request.target_accept)
            record = Run(
                path,
                data.prior_only,
                schedule.seed,
                tuning.warmup,
                tuning.thin,
                tuning.target_accept,
                fallback_reason=reason,
                stan_code=source.code,
                cmdstan_version=ensure_toolchain().version_text,
            )
            brief = replace(tuning, digits=_DIGITS)
            names, table = sample_in(folder, executable, schedule, brief, starts)
            if _needs_every_digit(source, names, table):  # the same draws, written in full
                names, table = sample_in(folder, executable, schedule, tuning, starts)
            return _output(source, names, table, record, labels)

        is_simple = all(declared.kind == "real" for declared in source.parameters.values())
        is_wanted = request.fast and is_simple and job.starts is None
        search = ModeSearch(executable, folder, schedule.seed, is_wanted=is_wanted)
        arguments.refuse_too_many_values(schedule.chains * schedule.draws, len(search.columns))
        variables = variables_in(search.columns)
        for name, places in variables.items():  # wrong labels are refused before any sampling
            _dimensions(labels, name, places)
        own = {name: variables[name] for name in source.parameters if name in variables}
        size, reason = sum(places.size for places in own.values()), None
        if 0 < size <= _MOST_FOR_A_DENSE_METRIC and (normal := search.curvature(size)):
            points = normal.points.T[np.arange(schedule.chains) % normal.points.shape[1]]
            near = [{name: point[places] for name, places in own.items()} for point in points]
            tuning = Tuning(
                SHORT_WARMUP, 0.8, normal.covariance, adapts_metric=False, step_size=0.8
            )
            output = run("preconditioned", tuning, near, None)
            if not (reason := rerun_reason(output.diagnostics, schedule)):
                return output
        return run("adapted" if reason else "plain", Tuning(), job.starts, reason)


def densities_at(job: Job, output: Output, points: Floats, *, prior_only: bool) -> Floats:
    """On the parameters' own scale, up to a constant. Their columns are in the draws' order."""
    points = points[:, np.argsort(np.argsort(list(output.sampled.values())))]
    source, values = job.source, job.data.values | {"prior_only": int(prior_only)}
    with _explained(source):
        return log_densities(_executable(source), values, list(output.sampled), points)


def _needs_every_digit(source: Source, names: list[str], table: Floats) -> bool:
    """Whether rounding shows. A constant may be hiding its spread, if it is large or sampled."""
    first = sum(name.endswith("__") for name in names)
    with np.errstate(invalid="ignore"):
        sizes, ranges = np.abs(table[first:, 0, 0]), np.ptp(table[first:, :, :100], axis=(1, 2))
    for place in np.flatnonzero(sizes > _FINE_ENOUGH * ranges):
        is_sampled = declared_name(names[first + place]) in source.parameters
        if ranges[place] or sizes[place] > _FINE_ENOUGH or (is_sampled and sizes[place] != 1):
            return True
    return False


def _executable(source: Source) -> Path:
    return executable_for(source.code, ensure_toolchain(), tuned=False)


@contextmanager
def _explained(source: Source) -> Iterator[None]:
    try:
        yield
    except SamplingError as error:
        once = "\n".join(dict.fromkeys(str(error).splitlines()))
        raise refusal_in(once, source) or SamplingError(source.located(once)) from None


def _dimensions(labels: Labels, name: str, places: Places) -> list[str]:
    """Rows run along `obs`, and count from 0 as a frame's do."""
    is_rows = name in PER_ROW and places.ndim == 1 and name not in labels.dims
    if is_rows and name == "y_rep":  # which may be of other rows than log_lik's
        is_rows = len(labels.coords.get("obs", places)) == len(places)
    if is_rows:
        labels.coords.setdefault("obs", np.arange(len(places)))
    return labels.of(name, places.shape, ["obs"] * is_rows)


def _output(source: Source, names: list[str], table: Floats, run: Run, labels: Labels) -> Output:
    statistics = statistics_in(dict(zip(names, table, strict=True)))
    first = sum(name.endswith("__") for name in names)
    names, table = names[first:], table[first:]
    layout, per_row, kept = Layout(coords=labels.coords), {}, list[int]()
    for name, places in variables_in(names).items():
        dims = _dimensions(labels, name, places)
        if name in PER_ROW:
            # Where a generator fails, Stan writes NaN even for an int, and a cast would hide it.
            own, kind = table[places], source.generated.get(name, ("real",))[0]
            is_int = kind == "int" and np.isfinite(own).all()
            per_row[name] = PerRow(dims, own.astype(int) if is_int else own)
        else:
            layout.add(name, dims, len(kept))
            kept += places.ravel().tolist()

    values, elements = np.ascontiguousarray(np.moveaxis(table[kept], 0, -1)), layout.element_list()
    owners = [declared_name(names[column]) for column in kept]
    is_sampled = np.array([owner in source.parameters for owner in owners], dtype=bool)
    with np.errstate(invalid="ignore"):
        is_fixed = np.ptp(values, axis=(0, 1)) <= 1e-14 * np.abs(values[0, 0])
    if is_sampled.any() and is_fixed[is_sampled].all():  # a stuck chain, not a constant
        is_fixed &= ~is_sampled
    constants = frozenset(name for name, fixed in zip(elements, is_fixed, strict=True) if fixed)
    draws = Draws(tuple(elements), values, values[..., :0], constants, statistics, run)
    order = sorted(np.flatnonzero(is_sampled).tolist(), key=kept.__getitem__)
    sampled = {names[kept[place]]: place for place in order}
    return Output(draws, diagnose(draws, is_sampled), layout, per_row, sampled)
