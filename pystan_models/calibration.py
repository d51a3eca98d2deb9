"""Checking that fits to simulated data recover the parameters behind them."""

from collections.abc import Iterable
from concurrent.futures import Executor
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from . import arguments, fitting, parallel
from .errors import ArgumentError, ProgramError, counted, listing
from .fit.display import MOST_ROWS_SHOWN, Displayed, Page
from .model import Model
from .program import StanProgram
from .spec.specification import Specification
from .stan_backend.hand_written import Job
from .stan_backend.sampling import Request
from .validation import ranks
from .validation.ranks import LEVEL, N_RANKED, Trial
from .validation.simulation import row_by_row

if TYPE_CHECKING:
    from .plots import Figure

MAX_SIMULATIONS = 100_000
_FEWEST_SIMULATIONS = 20
_MOST_PLOTTED = 12


class Calibration(Displayed):
    """The rank of each true value among 99 draws of its posterior. Right fits make them uniform."""

    def __init__(self, trials: list[Trial], seed: int, *, simulated: bool) -> None:
        self._simulated = simulated  # whether the predictors are a look-alike too
        self._ranks = pd.DataFrame([trial.ranks for trial in trials]).rename_axis("simulation")
        self._symptoms, self.seed = [t.symptoms for t in trials if t.symptoms], seed

    @property
    def ranks(self) -> pd.DataFrame:
        """A row for each simulation, and a column for each quantity, from 0 to 99."""
        return self._ranks.copy()

    @property
    def table(self) -> pd.DataFrame:
        """For each quantity: its mean rank, how often a 90% interval held it, and its p-value."""
        values = self._ranks.to_numpy()
        p_value = ranks.p_values(values)
        columns = {
            "mean_rank": values.mean(axis=0),
            "coverage": ((values >= 5) & (values <= N_RANKED - 5)).mean(axis=0),
            "p_value": p_value,
            "ok": p_value >= LEVEL / len(p_value),
        }
        return pd.DataFrame(columns, self._ranks.columns.rename("quantity"))

    @property
    def passed(self) -> bool:
        """Whether all the ranks could be uniform, at a family-wise level of 0.001."""
        return bool(self.table["ok"].all())

    def __bool__(self) -> bool:
        return self.passed

    @property
    def bad_fits(self) -> int:
        """How many fits had bad diagnostics. Their ranks count like any other's."""
        return len(self._symptoms)

    def plot(self, names: Any = None, *, ax: Any = None) -> "Figure":
        """How far the ranks' CDF is from uniform: by default for the first or the worst 12."""
        from .plots.validation import plot_ranks

        table = self.table
        if names is None:
            chosen = table.index[table.index.isin(table.nsmallest(_MOST_PLOTTED, "p_value").index)]
        else:
            known = table.index.tolist()
            chosen = pd.Index(
                [arguments.one_of("names", n, known) for n in arguments.names("names", names)]
            )
        return plot_ranks(self._ranks[chosen], LEVEL / len(table), self._simulated, ax)

    def _page(self) -> Page:
        table = self.table
        source = " of simulated predictors" * self._simulated
        heading = f"Calibration over {len(self._ranks):,} simulations{source}, seed {self.seed}: "
        notes = ["Uniform ranks have a mean of 49.5, and 90% intervals then cover 0.90."]
        if uneven := table.index[~table["ok"]].tolist():
            notes.append(f"The ranks are not uniform for {listing(uneven, 8)}.")
        if self._symptoms:
            notes.append(
                f"{counted(self.bad_fits, 'fit')} had bad diagnostics, such as {self._symptoms[0]}."
            )
        if len(table) > MOST_ROWS_SHOWN:
            notes.append(f"These are the smallest p-values, of {len(table):,} in .table.")
            table = table.nsmallest(MOST_ROWS_SHOWN, "p_value")
        patterns = {"mean_rank": "{:.1f}", "coverage": "{:.2f}", "p_value": "{:.2g}"}
        shown = pd.DataFrame({name: table[name].map(p.format) for name, p in patterns.items()})
        return Page([heading + ("failed" if uneven else "passed")], shown, notes)


def calibrate(
    model: Model | StanProgram,
    simulations: int = 200,
    *,
    data: Any = None,
    generator: Model | None = None,
    seed: int | None = None,
    executor: Executor | None = None,
    **options: Any,
) -> Calibration:
    """Draw parameters from the priors and outcomes from those, fit, and rank the true values.

    Args:
        model: its predictors are kept. A program needs `prior_only` and `y_rep`.
        simulations: how many data sets to fit.
        data: a program's, as for its `sample`.
        generator: a model to simulate from instead, with the same parameters and predictors.
        seed: gives the same ranks again, on any executor.
        executor: runs the fits, for instance on a Dask cluster.
        options: `chains`, `draws`, `warmup`, `target_accept`, `fast` or `cores`, as for `sample`.
    """
    count = arguments.whole_number("simulations", simulations, _FEWEST_SIMULATIONS, MAX_SIMULATIONS)
    request = fitting.request_for(executor, options, seed)
    if request.schedule.chains * request.schedule.draws < N_RANKED:
        raise ArgumentError(f"Ranking needs at least {N_RANKED} draws from each fit.")
    if isinstance(model, Model) and data is None:
        spec, seed = row_by_row(model.spec), request.schedule.seed
        source = spec if generator is None else _generator(generator, spec)
        simulated = spec.data.is_simulated
        work: Any = partial(ranks.of_model, spec, source, request)
        jobs: Iterable[Any] = ((seed, number) for number in range(count))
    elif isinstance(model, StanProgram) and generator is None:
        job, outcome = _program_job(model, data, request)
        simulated = job.data.is_simulated
        work, jobs = partial(ranks.of_program, job, outcome), ranks.program_truths(job, count)
    else:
        raise ArgumentError(
            "calibrate takes a Model, perhaps with a generator, or a StanProgram with its data."
        )
    trials = parallel.each(work, jobs, count, executor, "Calibrating")
    return Calibration(list(trials), request.schedule.seed, simulated=simulated)


def _generator(generator: Any, spec: Specification) -> Specification:
    if not isinstance(generator, Model):
        raise ArgumentError(f"generator must be a Model, not a {type(generator).__name__}.")
    other = row_by_row(generator.spec)
    if not _is_alike(other, spec):
        raise ArgumentError(
            "The generator must have the model's family, parameters and predictors. Its priors, "
            "link and offset may differ."
        )
    return other


def _is_alike(one: Specification, other: Specification) -> bool:
    return (
        (one.family, one.parameters.names) == (other.family, other.parameters.names)
        and all(
            np.array_equal(getattr(one.rows, name), getattr(other.rows, name))
            for name in ("trials", "levels")
        )
        and one.rows.x.shape == other.rows.x.shape
        and np.allclose(one.rows.x, other.rows.x)
    )


def _program_job(program: StanProgram, data: Any, request: Request) -> tuple[Job, str]:
    source = program._source
    source.require_prior_switch()
    if "y_rep" not in source.generated or program._outcome is None:
        raise ProgramError(
            f"To be calibrated, {source.name} must generate y_rep, and its outcome must be known, "
            "as in StanProgram(path, outcome='y')."
        )
    return program._job(data, request, prior_only=False), program._outcome
