"""Holding a fit against another implementation of its model."""

import os
import sys
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from . import arguments
from .arrays import one_blas_thread
from .base_fit import BaseFit
from .errors import ArgumentError
from .fit.display import MOST_ROWS_SHOWN, Displayed, Page, to_precision
from .program_fit import ProgramFit
from .pymc_backend import require_pymc
from .result import Fit
from .validation import moments
from .validation.comparison import Comparison, Results
from .validation.stan_sides import StanSide, of_model, of_program
from .validation.with_stan import against_fit

if TYPE_CHECKING:
    from .plots import Axes, Figure


class Crosscheck(Displayed):
    """Whether two implementations have the same model and the same posterior."""

    def __init__(self, results: Results, *, simulated: bool) -> None:
        self._results, self._simulated = results, simulated

    @property
    def verdict(self) -> str:
        """One of "passed", "failed" and "inconclusive"."""
        statuses = self.parts.values()
        return next((s for s in ("failed", "inconclusive") if s in statuses), "passed")

    @property
    def passed(self) -> bool:
        return self.verdict == "passed"

    def __bool__(self) -> bool:
        return self.passed

    @property
    def parts(self) -> dict[str, str]:
        """The verdict of "density", "draws", "rows" and "elpd". Any may have been "skipped"."""
        return {name: found.status for name, found in self._results.findings.items()}

    @property
    def reasons(self) -> list[str]:
        """What differs and by how much, or what stood in the way. Empty if it passed."""
        findings = self._results.findings.values()
        return [found.text for found in findings if found.status in ("failed", "inconclusive")]

    @property
    def table(self) -> pd.DataFrame:
        """Each parameter's mean, sd and tail quantiles on both sides, and their gaps as `z`."""
        table = self._results.table.copy()
        table.attrs["simulated"] = self._simulated
        return table

    def plot(self, *, ax: "Axes | None" = None) -> "Figure":
        """Each parameter's gaps in Monte Carlo errors, beside the limit."""
        from .plots.validation import plot_gaps

        if self._results.table.empty:
            raise ArgumentError(f"No draws were compared. {' '.join(self.reasons)}")
        return plot_gaps(self.table, self._results.other, self.verdict, ax)

    def _page(self) -> Page:
        results, table = self._results, self._results.table
        notes = list(dict.fromkeys(found.text for found in results.findings.values()))
        largest = moments.scores_in(table).abs().max(axis=1)
        if len(table) > MOST_ROWS_SHOWN:
            table = table.loc[largest.nlargest(MOST_ROWS_SHOWN).index]
            notes.insert(0, f"These are the largest gaps, of {len(largest):,} in .table.")
        shown = {
            name.replace("_against", " there"): list(map(to_precision, table[name], table["sd"]))
            for name in ("mean", "mean_against", "sd", "sd_against")
        }
        shown["largest z"] = [f"{z:.1f}" for z in largest[table.index]]
        source = ", on simulated data" * self._simulated
        heading = f"Cross-check against {results.other}{source}: {self.verdict}"
        return Page([heading], pd.DataFrame(shown, table.index), notes)


def crosscheck(
    fit: BaseFit,
    against: Any = None,
    *,
    names: Mapping[str, str | None] | None = None,
    max_draws: int = 10_000,
    seed: int | None = None,
) -> Crosscheck:
    """Compare log densities, draws and pointwise log-likelihoods with another implementation's.

    Args:
        fit: a sampled fit, of the posterior or of the priors alone.
        against: a `pymc.Model`, a result as a DataTree or a netCDF file, or another fit. By
            default it is `fit.model.to_pymc()`.
        names: the other side's name for an element or a whole variable of the fit's, where they
            differ, or None to leave it out. "log_lik" picks one of several observed variables.
        max_draws: how long a chain may be made, on the way to an ESS of 1,500. With 0, only the
            densities are compared.
        seed: of the points and of any new draws; by default the fit's.
    """
    ours = _side_of(fit, "fit", "the fit")
    given = arguments.mapping("names", names, "{'Intercept': 'a'}")
    most = arguments.whole_number("max_draws", max_draws, 0, arguments.MAX_ITERATIONS)
    seed = fit.run.seed if seed is None else arguments.seed_or_random(seed)
    with one_blas_thread(), warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", RuntimeWarning)  # a sampler's steps overflow on their way
        warnings.filterwarnings("ignore", category=UserWarning, module="pytensor")  # on its speed
        comparison = _comparison(fit, ours, against, given, np.random.default_rng([seed, 6]))
        return Crosscheck(comparison.finish(most), simulated=fit._origin.simulated)


def _comparison(
    fit: BaseFit, ours: StanSide, against: Any, names: dict[str, Any], rng: np.random.Generator
) -> Comparison:
    if against is None:
        if not isinstance(fit, Fit):
            raise ArgumentError(
                "A hand-written program has no PyMC model of its own. Pass one as against=, or a "
                "saved result, or the fit of a formula."
            )
        require_pymc()
        from .validation.with_pymc import against_translation

        return against_translation(ours, fit._spec, names, rng)
    if isinstance(against, BaseFit):
        if against.run.prior_only != fit.run.prior_only:
            raise ArgumentError("One fit is of the priors alone, and the other is not.")
        return against_fit(ours, _side_of(against, "against", "the other fit"), names, rng)
    if _is_instance(against, "pymc", "Model"):
        from .validation.with_pymc import against_model

        return against_model(ours, against, names, rng)
    if isinstance(against, str | os.PathLike) or _is_instance(against, "xarray", "DataTree"):
        from .validation.with_saved import against_saved

        return against_saved(ours, against, names, rng)
    raise ArgumentError(
        "against must be a pymc.Model, a DataTree, the path of a netCDF file or a fit, not "
        f"{type(against).__module__}.{type(against).__name__}. Bambi's is its .backend.model."
    )


def _side_of(fit: Any, argument: str, label: str) -> StanSide:
    if not isinstance(fit, Fit | ProgramFit):
        raise ArgumentError(f"{argument} is a {type(fit).__name__}. Give what sample() returns.")
    if fit.run.path == "quap":
        raise ArgumentError("quap() is an approximation, and would fail. Check a sample() instead.")
    if isinstance(fit, Fit):
        return of_model(label, fit._spec, fit._draws, fit.diagnostics)
    rows = fit._outcomes("log_lik").labels if fit._has_log_lik else pd.Index([])
    return of_program(label, fit._job, fit._output, rows)


def _is_instance(value: Any, package: str, name: str) -> bool:
    """Without importing the package, which whoever made the value has done."""
    return isinstance(value, getattr(sys.modules.get(package), name, ()))
