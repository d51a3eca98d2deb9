"""The result of fitting a model."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from ..errors import counted
from ..posterior.convergence import Diagnostics
from ..posterior.draws import Draws, Run
from ..spec.describe import event_line, heading
from ..spec.specification import Specification
from .estimates import Estimates
from .summaries import as_text, describe_draws

if TYPE_CHECKING:
    import xarray as xr

    from ..model import Model


class Fit:
    """Draws from a model's posterior, from its priors, or from its quadratic approximation."""

    def __init__(self, model: "Model", draws: Draws, diagnostics: Diagnostics) -> None:
        self._model, self._draws, self._diagnostics = model, draws, diagnostics

    @property
    def model(self) -> "Model":
        return self._model

    @property
    def diagnostics(self) -> Diagnostics:
        """`.ok`, `.divergences`, `.min_ess`, `.max_r_hat`, and `.advice` on what to do."""
        return self._diagnostics

    @property
    def run(self) -> Run:
        """How the draws were made: the path, any fallback and why, the seed, the Stan source."""
        return self._draws.run

    @property
    def _spec(self) -> Specification:
        return self._model.spec

    def summary(self, prob: float = 0.89, interval: str = "eti") -> pd.DataFrame:
        """A row per parameter, unrounded. `interval` is "eti" (equal tails) or "hdi"."""
        columns = describe_draws(self._draws.flat, prob, interval)
        mixing = zip(("ess_bulk", "ess_tail", "r_hat"), self._diagnostics.by_parameter, strict=True)
        table = pd.DataFrame(columns | dict(mixing), pd.Index(self._draws.names, name="parameter"))
        table.attrs.update(prob=prob, interval=interval, simulated=self._spec.data.is_simulated)
        return table

    def draws(self) -> pd.DataFrame:
        """A row per draw, chain by chain, and a column per parameter."""
        table = pd.DataFrame(self._draws.flat, columns=list(self._draws.names), copy=True)
        table.attrs["simulated"] = self._spec.data.is_simulated
        return table

    def hypothesis(self, statement: str | Sequence[str]) -> Estimates:
        """Arithmetic on parameters, or an inequality such as "`g[a]` - `g[b]` > 0"."""
        parameters = dict(zip(self._draws.names, self._draws.flat.T, strict=True))
        simulated = self._spec.data.is_simulated
        return Estimates.of_statements(statement, parameters, simulated=simulated)

    @cached_property
    def idata(self) -> "xr.DataTree":
        """The draws for ArviZ, without the groups that have a value per row and draw."""
        return self.to_arviz(log_likelihood=False, predictive=False)

    def to_arviz(self, log_likelihood: bool = True, predictive: bool = True) -> "xr.DataTree":
        """`idata` with the per-row groups, which take 8 bytes for each row and draw."""
        from .to_arviz import data_tree  # xarray is not needed until now

        return data_tree(
            self._spec, self._draws, log_likelihood=log_likelihood, predictive=predictive
        )

    def __repr__(self) -> str:
        run, (chains, draws, _) = self.run, self._draws.values.shape
        source = "Priors only" if run.prior_only else "Posterior"
        method = (
            "quadratic approximation," if run.path == "quap" else f"{counted(chains, 'chain')} of"
        )
        lines = [heading(self._spec)]
        if self._spec.family.support == "binary":
            lines.append(event_line(self._spec))
        lines += ["", as_text(self.summary()), ""]
        lines.append(
            f"{source}: {method} {draws:,} draws, seed {run.seed}; 89% equal-tailed intervals."
        )
        if run.fallback_reason:
            lines.append(f"Sampled with Stan's full adaptation, because {run.fallback_reason}.")
        return "\n".join([*lines, str(self._diagnostics)])
