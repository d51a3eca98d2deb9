"""The result of running a hand-written program."""

import re
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
import pandas as pd

from . import arguments
from .arrays import Floats
from .base_fit import BaseFit, Names
from .criteria import pointwise
from .criteria.scores import Outcomes, require_posterior
from .criterion import Criterion, announced
from .errors import ArgumentError, ProgramError, choices
from .estimates import Estimates
from .fit.quantities import Origin, Quantities, columns_named
from .result import Fit
from .spec.layout import element_names
from .stan_backend.hand_written import Job, Output, densities_at, draw
from .validation.replicates import Replicated, from_program

if TYPE_CHECKING:
    import xarray as xr

    from .plots import Axes, Figure
    from .program import StanProgram

_ELEMENT = re.compile(r"(`[^`]*`)|\b\w+\[[^\[\]`]*\]")


def _quoted(found: re.Match[str]) -> str:
    return found[1] or f"`{found[0]}`"


class NeedsFormulaError(ArgumentError, AttributeError):
    def __init__(self, what: str) -> None:
        super().__init__(
            f"{what} needs a formula, and this fit is of a hand-written program. Use psm.Model, or "
            "work from draws() and the program's generated quantities."
        )


class ProgramFit(BaseFit):
    """Draws of a program's parameters, transformed parameters and generated quantities."""

    def __init__(self, program: "StanProgram", job: Job, output: Output) -> None:
        super().__init__(output.draws, output.diagnostics)
        self._program, self._job, self._output = program, job, output

    @property
    def program(self) -> "StanProgram":
        return self._program

    def hypothesis(self, statement: str | Sequence[str]) -> Estimates:
        """Arithmetic on parameters, or an inequality such as "b[1] > b[2]"."""
        texts = statement if isinstance(statement, list | tuple) else [statement]
        return super().hypothesis([_ELEMENT.sub(_quoted, str(text)) for text in texts])

    def loo(self, *, refit: bool = False, r_eff: float | None = None) -> Criterion:
        """Leave-one-out cross-validation from `log_lik`, by Pareto-smoothed importance sampling."""
        if refit:
            raise NeedsFormulaError("Refitting")
        return announced(self._score("loo", r_eff))

    def plot_predictive(
        self, *, draws: int | None = None, prob: float = 0.89, ax: "Axes | None" = None
    ) -> "Figure":
        """Data sets from `y_rep` beside the observed one, as `Fit.plot_predictive` draws them."""
        from .plots.predictive import plot_replicated

        return plot_replicated(self._replicated(draws), prob, ax)

    def _replicated(self, count: int | None) -> Replicated:
        y_rep, log_lik = self._per_row("y_rep"), None
        if self._has_log_lik and self._outcomes("log_lik").values is not None:
            log_lik = self._per_row("log_lik")
        return from_program(y_rep, log_lik, self._outcomes("y_rep"), self._draws, count)

    def to_arviz(self, log_likelihood: bool = True, predictive: bool = True) -> "xr.DataTree":
        """`idata` with `log_lik` and `y_rep`, each under the outcome's name as ArviZ expects."""
        from .fit.to_arviz import SAMPLE, data_tree, predictive_group

        layout, written = self._output.layout, self._output.per_row
        layout = replace(layout, coords=layout.coords | self._row_labels())
        outcome, groups = self._outcome_name, dict[str, Any]()
        for name, group, is_wanted in (
            ("y_rep", predictive_group(self._draws), predictive),
            ("log_lik", "log_likelihood", log_likelihood and self._has_log_lik),
        ):
            if name in written:
                dims, values = written[name]
                if (observed := self._observed(name)) is not None:
                    groups["observed_data"] = {outcome: (dims, observed.copy())}
                if is_wanted:
                    values = np.moveaxis(values.copy(), (-2, -1), (0, 1))
                    groups[group] = {outcome: ((*SAMPLE, *dims), values)}
        facts = {"program": self._name, "simulated": self._job.data.is_simulated}
        return data_tree(layout, self._draws, groups, facts)

    if not TYPE_CHECKING:  # which would let every misspelt attribute pass

        def __getattr__(self, name: str) -> NoReturn:
            if not name.startswith("_") and name in vars(Fit):
                raise NeedsFormulaError(name)
            raise AttributeError(f"'ProgramFit' object has no attribute {name!r}")

    @property
    def _origin(self) -> Origin:
        return Origin(self.run.prior_only, self._job.data.is_simulated)

    @property
    def _name(self) -> str:
        return self._program.name

    @property
    def _n_parameters(self) -> int:
        return len(self._draws.names)

    @property
    def _outcome_name(self) -> str:
        """In ArviZ's groups."""
        return self._output.layout.unused(self._program._outcome or "y")

    @property
    def _has_log_lik(self) -> bool:
        return "log_lik" in self._output.per_row and not self.run.prior_only

    def _parameters(self, names: Names | None) -> Quantities:
        known, variables = self._draws.names, self._output.layout.variables
        if names is None:
            places = self._output.parameter_places or range(len(known))
            chosen = [known[p] for p in places if known[p] not in self._draws.constants]
            return columns_named(self._draws, chosen, self._origin)
        chosen = []
        for name in arguments.names("names", names):
            if name not in variables and name not in known:
                cure = choices(name, variables, "variables")
                raise ArgumentError(f"There is no variable or element {name!r}. {cure}")
            chosen += [name] if name in known else [known[p] for p in variables[name].places.flat]
        return columns_named(self._draws, list(dict.fromkeys(chosen)), self._origin)

    def _per_row(self, name: str) -> Floats:
        """Rows x draws."""
        if name not in self._output.per_row:
            raise ProgramError(
                f"{self._job.source.name} wrote no {name}. Add it to the generated "
                "quantities, with a value for each row, as the programs in stan/ do."
            )
        values = self._output.per_row[name].values.reshape(-1, len(self._draws.flat))
        if (bad := ~np.isfinite(values).all(axis=1)).any():
            raise ProgramError(
                f"{name} is not finite in some draws, first in its element {bad.argmax() + 1:,}. "
                "Check that the program sets every element, and that nothing overflows."
            )
        return values

    def _observed(self, name: str) -> np.ndarray | None:
        """The outcome, if it has a value for each of this variable's."""
        observed = self._job.data.values.get(self._program._outcome or "")
        shape = self._output.per_row[name].values.shape[:-2]
        return observed if isinstance(observed, np.ndarray) and observed.shape == shape else None

    def _row_labels(self) -> dict[str, Any]:
        """Those of an outcome that came as a Series, unless `coords` gives others."""
        index = self._job.data.labels.get(self._program._outcome or "")
        counted = self._output.layout.coords.get("obs", ())
        if index is None or "obs" in self._job.coords or len(index) != len(counted):
            return {}
        return {"obs": index.to_numpy()} if index.is_unique and index.nlevels == 1 else {}

    def _outcomes(self, name: str) -> Outcomes:
        dims, observed = self._output.per_row[name].dims, self._observed(name)
        coords = self._output.layout.coords | self._row_labels()
        along = [coords[dim] for dim in dims]
        labels = pd.Index(along[0] if len(along) == 1 else element_names(name, along))
        _, is_discrete = self._job.source.outcome()
        if is_discrete is None:
            is_discrete = observed is not None and observed.dtype.kind == "i"
        return Outcomes(
            name=name if observed is None else str(self._program._outcome),
            values=None if observed is None else observed.ravel().astype(float),
            weights=np.ones(len(labels)),
            trials=None,
            is_discrete=is_discrete,
            is_binary=is_discrete and observed is not None and set(observed.flat) <= {0, 1},
            predictors=pd.DataFrame(index=labels),
            simulated=self._job.data.is_simulated,
            can_refit=False,
        )

    def _rows(self) -> tuple[Outcomes, pointwise.ByRow]:
        require_posterior(self._draws, "A criterion")
        by_row = partial(pointwise.by_written_row, self._per_row("log_lik"))
        return self._outcomes("log_lik"), by_row

    def _kfold(self, executor: Executor | None) -> NoReturn:
        raise NeedsFormulaError("K-fold")

    def _log_prior_and_likelihood(self) -> tuple[Floats, Floats]:
        self._job.source.require_prior_switch()
        points = self._draws.flat[:, self._output.parameter_places]
        at = partial(densities_at, self._job, self._output, points)
        prior, both = at(prior_only=True), at(prior_only=False)
        return prior, both - prior

    def _priors_alone(self) -> "ProgramFit":
        self._job.source.require_prior_switch()
        job = self._job.with_values(prior_only=1)
        return ProgramFit(self._program, job, draw(job))._announced()

    def _heading(self) -> list[str]:
        return [self._job.source.name + ", on simulated data" * self._job.data.is_simulated]
