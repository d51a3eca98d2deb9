"""What every fit has, whether of a formula or of a hand-written program."""

from abc import abstractmethod
from collections.abc import Sequence
from concurrent.futures import Executor
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from . import arguments, atomic
from .arrays import Floats, one_blas_thread
from .criteria import pointwise, sensitivity
from .criteria.scores import Outcomes, Scores
from .criterion import Criterion, announced
from .errors import ArgumentError, DiagnosticsWarning, counted, warn
from .estimates import Estimates
from .fit.display import MOST_PARAMETERS_SHOWN, Displayed, Page, statistics_as_text
from .fit.hypothesis import hypotheses
from .fit.quantities import Origin, Quantities
from .fit.summaries import describe_draws
from .posterior.convergence import Diagnostics
from .posterior.draws import Draws, Run

if TYPE_CHECKING:
    import xarray as xr

    from .plots import Axes, Figure

type Names = str | Sequence[str]


class BaseFit(Displayed):
    def __init__(self, draws: Draws, diagnostics: Diagnostics) -> None:
        self._draws, self._diagnostics = draws, diagnostics

    @property
    def diagnostics(self) -> Diagnostics:
        """`.ok`, `.divergences`, `.min_ess`, `.max_r_hat`, and `.advice` on what to do."""
        return self._diagnostics

    @property
    def run(self) -> Run:
        """How the draws were made: the path, any fallback and why, the seed, the Stan source."""
        return self._draws.run

    def summary(
        self, prob: float = 0.89, interval: str = "eti", *, groups: bool = False
    ) -> pd.DataFrame:
        """A row per parameter, unrounded. `interval` is "eti" (equal tails) or "hdi".

        `groups` adds each level's effects, where a formula has group terms.
        """
        shown = slice(None if groups else self._n_parameters)
        values = self._draws.flat[:, shown]
        is_finite = np.isfinite(values).all(axis=0)  # a generated quantity may not be
        described = describe_draws(np.where(is_finite, values, 0), prob, interval)
        columns = {name: np.where(is_finite, own, np.nan) for name, own in described.items()}
        mixing = zip(
            ("ess_bulk", "ess_tail", "r_hat"), self._diagnostics.by_parameter[:, shown], strict=True
        )
        table = pd.DataFrame(
            columns | dict(mixing), pd.Index(self._draws.names[shown], name="parameter")
        )
        table.attrs.update(prob=prob, interval=interval, simulated=self._origin.simulated)
        return table

    def draws(self) -> pd.DataFrame:
        """A row per draw, chain by chain, and a column per parameter."""
        table = pd.DataFrame(self._draws.flat, columns=list(self._draws.names), copy=True)
        table.attrs["simulated"] = self._origin.simulated
        return table

    def hypothesis(self, statement: str | Sequence[str]) -> Estimates:
        """Arithmetic on parameters, or an inequality such as "`g[a]` - `g[b]` > 0"."""
        known = dict(zip(self._draws.names, self._draws.flat.T, strict=True))
        return Estimates(hypotheses(statement, known, self._origin, "parameter"))

    def waic(self) -> Criterion:
        """The widely applicable information criterion, with its terms for each row."""
        return announced(self._score("waic"))

    def prior_sensitivity(self) -> pd.DataFrame:
        """How far each parameter moves when the prior, or the likelihood, is raised to a power."""
        with one_blas_thread():
            table = sensitivity.power_scaling(
                self._draws, self._n_parameters, self._log_prior_and_likelihood
            )
        table.attrs["simulated"] = self._origin.simulated
        return table

    def plot_forest(
        self,
        names: Names | None = None,
        *,
        prob: float | Sequence[float] = 0.89,
        interval: str = "eti",
        ax: "Axes | None" = None,
    ) -> "Figure":
        """The mean and interval of parameters, by their names or their terms'."""
        return Estimates(self._parameters(names)).plot(prob=prob, interval=interval, ax=ax)

    def plot_trace(self, names: Names | None = None, *, ax: Any = None) -> "Figure":
        """Each chain's draws in order, with divergences marked."""
        from .plots.parameters import plot_trace

        return plot_trace(self._parameters(names), self._draws, ax)

    def plot_prior_posterior(
        self, names: Names | None = None, *, prior: "BaseFit | bool" = True, ax: Any = None
    ) -> "Figure":
        """Each parameter's density, with its prior's: sampled here, from a given fit, or none."""
        from .plots.parameters import plot_densities

        chosen = self._parameters(names)
        if prior is True and not self.run.prior_only:
            prior = self._priors_alone()
        if isinstance(prior, bool):
            return plot_densities([chosen], ax)
        if not isinstance(prior, BaseFit) or not prior.run.prior_only:
            raise ArgumentError("prior must be True, False, or a fit made with prior_only=True.")
        return plot_densities([prior._parameters(chosen.names()), chosen], ax)

    def save(
        self, path: atomic.PathLike, *, log_likelihood: bool = False, predictive: bool = False
    ) -> None:
        """Write one netCDF file, which `psm.load` and ArviZ open. It holds the used data.

        The options add ArviZ's per-row groups, which a formula's fit can always compute again.
        """
        atomic.require_writable(path)
        from .saving import file_of

        atomic.write(path, file_of(self, log_likelihood=log_likelihood, predictive=predictive))

    def report(self, path: atomic.PathLike) -> None:
        """Write the whole analysis as one HTML page that needs no other file."""
        atomic.require_writable(path)
        from .report import report_html

        atomic.write(path, report_html(self).encode())

    @cached_property
    def idata(self) -> "xr.DataTree":
        """The draws for ArviZ, without the groups that have a value per row and draw."""
        return self.to_arviz(log_likelihood=False, predictive=False)

    @abstractmethod
    def to_arviz(self, log_likelihood: bool = True, predictive: bool = True) -> "xr.DataTree": ...

    @property
    @abstractmethod
    def _origin(self) -> Origin: ...

    @property
    @abstractmethod
    def _name(self) -> str: ...

    @property
    @abstractmethod
    def _n_parameters(self) -> int:
        """The columns that come before any group effects."""

    @abstractmethod
    def _parameters(self, names: Names | None) -> Quantities: ...

    @abstractmethod
    def _rows(self) -> tuple[Outcomes, pointwise.ByRow]: ...

    @abstractmethod
    def _kfold(self, executor: Executor | None) -> Scores: ...

    @abstractmethod
    def _log_prior_and_likelihood(self) -> tuple[Floats, Floats]: ...

    @abstractmethod
    def _priors_alone(self) -> "BaseFit": ...

    @abstractmethod
    def _heading(self) -> list[str]: ...

    def _score(
        self, ic: str, r_eff: float | None = None, executor: Executor | None = None
    ) -> Scores:
        """A criterion with its defaults, and no warning."""
        if ic == "kfold":
            return self._kfold(executor)
        (outcomes, by_row), draws = self._rows(), self._draws
        if ic == "waic":
            return pointwise.waic(outcomes, draws, by_row)
        if r_eff is None:
            r_eff = self._diagnostics.relative_ess(len(draws.flat))
        return pointwise.loo(outcomes, draws, by_row, arguments.positive("r_eff", r_eff))

    def _announced(self, prefix: str = "") -> Self:
        if not self._diagnostics.ok:
            warn(f"{prefix}{self._diagnostics}", DiagnosticsWarning)
        return self

    def _page(self, prob: float = 0.89, interval: str = "eti", *, groups: bool = False) -> Page:
        run, (chains, draws, _) = self.run, self._draws.values.shape
        summary = self.summary(prob, interval, groups=groups)
        kind = f"{100 * prob:.10g}% {'equal-tailed' if interval == 'eti' else 'highest-density'}"
        source = "Priors only" if run.prior_only else "Posterior"
        method = (
            "quadratic approximation," if run.path == "quap" else f"{counted(chains, 'chain')} of"
        )
        notes = [f"{source}: {method} {draws:,} draws, seed {run.seed}; {kind} intervals."]
        if (hidden := len(summary) - MOST_PARAMETERS_SHOWN) > 0:
            notes.insert(0, f"summary() or --format csv has {counted(hidden, 'more row')}.")
        if run.fallback_reason:
            notes.append(f"Sampled with Stan's full adaptation, because {run.fallback_reason}.")
        table = statistics_as_text(summary.head(MOST_PARAMETERS_SHOWN))
        return Page(self._heading(), table, [*notes, str(self._diagnostics)])
