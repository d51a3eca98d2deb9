"""The result of fitting a model."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from . import arguments
from .arrays import Floats, one_blas_thread
from .criteria import folds, pointwise, r2, refits, sensitivity
from .criteria.scores import Scores
from .criterion import Criterion, announced
from .effects import levels, verbs
from .effects.population import Where
from .effects.targets import Target
from .errors import ArgumentError, counted
from .estimates import Estimates
from .fit.display import Page, statistics_as_text
from .fit.hypothesis import hypotheses
from .fit.quantities import Origin, parameters
from .fit.summaries import describe_draws
from .posterior.convergence import Diagnostics
from .posterior.draws import Draws, Run
from .spec.describe import event_line, heading
from .spec.specification import Specification

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from .model import Model

type Names = str | Sequence[str]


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

    def summary(
        self, prob: float = 0.89, interval: str = "eti", *, groups: bool = False
    ) -> pd.DataFrame:
        """A row per parameter, unrounded. `interval` is "eti" (equal tails) or "hdi".

        `groups` adds each level's effects.
        """
        shown = slice(None if groups else len(self._spec.priors))
        columns = describe_draws(self._draws.flat[:, shown], prob, interval)
        mixing = zip(
            ("ess_bulk", "ess_tail", "r_hat"), self._diagnostics.by_parameter[:, shown], strict=True
        )
        table = pd.DataFrame(
            columns | dict(mixing), pd.Index(self._draws.names[shown], name="parameter")
        )
        table.attrs.update(prob=prob, interval=interval, simulated=self._spec.data.is_simulated)
        return table

    def draws(self) -> pd.DataFrame:
        """A row per draw, chain by chain, and a column per parameter."""
        table = pd.DataFrame(self._draws.flat, columns=list(self._draws.names), copy=True)
        table.attrs["simulated"] = self._spec.data.is_simulated
        return table

    def hypothesis(self, statement: str | Sequence[str]) -> Estimates:
        """Arithmetic on parameters, or an inequality such as "`g[a]` - `g[b]` > 0"."""
        known = dict(zip(self._draws.names, self._draws.flat.T, strict=True))
        origin = Origin.of(self._spec, self._draws)
        return Estimates(hypotheses(statement, known, origin, "parameter"))

    def predictions(
        self,
        conditional: Any = None,
        *,
        newdata: Any = None,
        average_by: Names | bool | None = None,
        target: str = "mean",
        others: str = "typical",
        group_effects: str | Mapping[str, str] | None = None,
        average_weights: Any = None,
        transform: Callable[[Floats], Any] | None = None,
        seed: int | None = None,
    ) -> Estimates:
        """The outcome that the model expects, for each observed row unless told otherwise.

        Args:
            conditional: a grid, as names or as a dict of values. A bare name gets its levels, or
                its range if it comes first, or else three values.
            newdata: rows to use in place of the observed ones.
            average_by: True to average everything, or the columns to average within.
            target: "mean", "link", "predictive" (with noise), or a parameter such as "sigma".
            others: "typical" holds the predictors outside the grid at their mean or mode.
                "observed" sets the grid's values in every row, and averages.
            group_effects: "observed" (the default where rows name their group), "typical" (zero),
                "marginal" (averaged over all groups) or "new"; or a dict of these by grouping.
            average_weights: a column's name or a weight for each row, in place of the model's.
            transform: a function such as np.exp, applied to each draw before anything else.
            seed: of the noise and of new groups' effects; by default the fit's.
        """
        where = Where(conditional, newdata, average_by, others, average_weights)
        what = Target(self._spec, self._draws, target, transform, seed, group_effects)
        return Estimates(verbs.predictions(what, where))

    def comparisons(
        self,
        contrast: Any,
        conditional: Any = None,
        *,
        newdata: Any = None,
        average_by: Names | bool | None = None,
        comparison: str | Callable[[Floats, Floats], Any] = "diff",
        target: str = "mean",
        others: str = "typical",
        group_effects: str | Mapping[str, str] | None = None,
        average_weights: Any = None,
        transform: Callable[[Floats], Any] | None = None,
        seed: int | None = None,
    ) -> Estimates:
        """How predictions differ between two values of a predictor, with the rest the same.

        Args:
            contrast: names, or a dict. By default a number is set against itself plus 1, and each
                level against the reference. A dict gives values to compare, a step, "sd", "iqr"
                or "minmax" for a number, and "pairwise" or "sequential" for levels.
            comparison: "diff", "ratio", "lift", "odds_ratio", or a function of the reference's
                draws and the other's. It is applied after any averaging.

        The other arguments are those of `predictions`.
        """
        where = Where(conditional, newdata, average_by, others, average_weights)
        what = Target(self._spec, self._draws, target, transform, seed, group_effects)
        return Estimates(verbs.comparisons(what, where, contrast, comparison))

    def slopes(
        self,
        wrt: Any,
        conditional: Any = None,
        *,
        newdata: Any = None,
        average_by: Names | bool | None = None,
        slope: str = "dydx",
        eps: float | None = None,
        target: str = "mean",
        others: str = "typical",
        group_effects: str | Mapping[str, str] | None = None,
        average_weights: Any = None,
        transform: Callable[[Floats], Any] | None = None,
        seed: int | None = None,
    ) -> Estimates:
        """How fast predictions change with a predictor. One with levels is compared instead.

        Args:
            wrt: names, or a dict of the values at which to take the slope.
            slope: "dydx", or an elasticity: "eyex", "eydx" or "dyex".
            eps: the width of a central difference, in place of the exact derivative.

        The other arguments are those of `predictions`.
        """
        where = Where(conditional, newdata, average_by, others, average_weights)
        what = Target(self._spec, self._draws, target, transform, seed, group_effects)
        return Estimates(verbs.slopes(what, where, wrt, slope, eps))

    def group_effects(self, group: str | None = None, *, total: bool = True) -> Estimates:
        """Each level's coefficients: the population's, plus its own effects and its parents'.

        Args:
            group: such as "g" or "school:class". With one grouping it may be left out.
            total: False gives the level's own effects alone.
        """
        return Estimates(levels.group_effects(self._spec, self._draws, group, total=total))

    def waic(self) -> Criterion:
        """The widely applicable information criterion, with its terms for each row."""
        return announced(self._score("waic"))

    def loo(self, *, refit: bool | float = False, r_eff: float | None = None) -> Criterion:
        """Leave-one-out cross-validation, by Pareto-smoothed importance sampling.

        Args:
            refit: really leave out each row whose Pareto k is too high, or is above this number.
            r_eff: ESS over the number of draws, which sets the length of the smoothed tail.
        """
        is_flag = isinstance(refit, bool | np.bool_)
        limit = None if is_flag else arguments.finite("refit", refit)
        scores = self._score("loo", r_eff)
        if limit is not None or refit:
            above = scores.good_k if limit is None else limit
            scores = refits.with_exact_refits(self._spec, self._draws, scores, above)
        return announced(scores)

    def kfold(
        self, k: int | None = None, *, stratify: Any = None, group: Any = None, seed: int = 0
    ) -> Criterion:
        """Cross-validation by refitting, with this model's scalings, knots and priors.

        Args:
            k: the number of folds; by default 10, or the number of groups if that is smaller.
            stratify: a column, by name or by its values, to spread evenly over the folds.
            group: a column whose levels are each held out whole.
            seed: of the folds. It is fixed, so that models of the same rows get the same folds.
        """
        dealt = folds.deal(self._spec, k, stratify, group, seed)
        return announced(refits.kfold(self._spec, self._draws, dealt))

    def _score(self, ic: str, r_eff: float | None = None) -> Scores:
        """A criterion with its defaults, and no warning."""
        spec, draws = self._spec, self._draws
        if ic == "kfold":
            return refits.kfold(spec, draws, folds.deal(spec, None, None, None, 0))
        if ic == "waic":
            return pointwise.waic(spec, draws)
        if r_eff is None:
            r_eff = self._diagnostics.relative_ess(len(draws.flat))
        return pointwise.loo(spec, draws, arguments.positive("r_eff", r_eff))

    def bayes_r2(self, residuals: str | None = None) -> Estimates:
        """The variance of the means over itself plus the residual variance, in each draw.

        `residuals` is "model" for the family's own variance, or "observed". The default is the
        first, except for "student", whose variance can be infinite.
        """
        with one_blas_thread():
            return Estimates(r2.bayes_r2(self._spec, self._draws, residuals))

    def prior_sensitivity(self) -> pd.DataFrame:
        """How far each parameter moves when the prior, or the likelihood, is raised to a power."""
        with one_blas_thread():
            return sensitivity.power_scaling(self._spec, self._draws)

    def plot_interaction(self, x: Any, by: Any, **options: Any) -> "Figure":
        """The outcome against `x`, in a panel for each value of `by`. Swap them for the other side.

        Args:
            x, by: a predictor's name, or a dict of its name and values.
            panels: how many values of a numeric `by` to show; 3 by default.
            show: "slopes" draws the effect of `x` against `by` instead, in one panel.
            options: `target`, `others`, `group_effects`, `transform`, or `Estimates.plot`'s.
        """
        from .plots.interaction import plot_interaction

        return plot_interaction({"": (self._spec, self._draws)}, x, by, **options)

    def plot_forest(
        self,
        names: Names | None = None,
        *,
        prob: float | Sequence[float] = 0.89,
        interval: str = "eti",
        ax: "Axes | None" = None,
    ) -> "Figure":
        """The mean and interval of parameters, by their names or their terms'."""
        chosen = Estimates(parameters(self._spec, self._draws, names))
        return chosen.plot(prob=prob, interval=interval, ax=ax)

    def plot_trace(self, names: Names | None = None, *, ax: Any = None) -> "Figure":
        """Each chain's draws in order, with divergences marked."""
        from .plots.parameters import plot_trace

        return plot_trace(self._spec, self._draws, names, ax)

    def plot_prior_posterior(
        self, names: Names | None = None, *, prior: "Fit | bool" = True, ax: Any = None
    ) -> "Figure":
        """Each parameter's density, with its prior's: sampled here, from a given fit, or none."""
        from .plots.parameters import plot_densities

        chosen = parameters(self._spec, self._draws, names)
        if prior is True and not self.run.prior_only:
            prior = self._model.sample(prior_only=True, seed=self.run.seed)
        if isinstance(prior, bool):
            return plot_densities([chosen], ax)
        if not isinstance(prior, Fit) or not prior.run.prior_only:
            raise ArgumentError("prior must be True, False, or a fit made with prior_only=True.")
        before = parameters(prior._spec, prior._draws, chosen.names())
        return plot_densities([before, chosen], ax)

    def plot_predictive(
        self, *, draws: int | None = None, prob: float = 0.89, ax: "Axes | None" = None
    ) -> "Figure":
        """Data sets that the fit generates, beside the observed one.

        A number's are `draws` densities, and a count's are frequencies with intervals of
        probability `prob`. A binary outcome's posterior gives a calibration curve, and its prior
        the share of events.
        """
        from .plots.predictive import plot_predictive

        return plot_predictive(self._spec, self._draws, draws, prob, ax)

    @cached_property
    def idata(self) -> "xr.DataTree":
        """The draws for ArviZ, without the groups that have a value per row and draw."""
        return self.to_arviz(log_likelihood=False, predictive=False)

    def to_arviz(self, log_likelihood: bool = True, predictive: bool = True) -> "xr.DataTree":
        """`idata` with the per-row groups, which take 8 bytes for each row and draw."""
        from .fit.to_arviz import data_tree  # xarray is not needed until now

        return data_tree(
            self._spec, self._draws, log_likelihood=log_likelihood, predictive=predictive
        )

    def _page(self) -> Page:
        run, (chains, draws, _) = self.run, self._draws.values.shape
        source = "Priors only" if run.prior_only else "Posterior"
        method = (
            "quadratic approximation," if run.path == "quap" else f"{counted(chains, 'chain')} of"
        )
        lines = heading(self._spec).rsplit("\n", 1)
        if self._spec.family.mean_symbol == "p":
            lines.append(event_line(self._spec))
        notes = [
            f"{source}: {method} {draws:,} draws, seed {run.seed}; 89% equal-tailed intervals."
        ]
        if run.fallback_reason:
            notes.append(f"Sampled with Stan's full adaptation, because {run.fallback_reason}.")
        return Page(lines, statistics_as_text(self.summary()), [*notes, str(self._diagnostics)])

    def __repr__(self) -> str:
        return self._page().text()

    def _repr_html_(self) -> str:
        return self._page().html()
