"""The result of fitting a model."""

from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from . import arguments
from .arrays import Floats, one_blas_thread
from .base_fit import BaseFit, Names
from .criteria import folds, pointwise, r2, refits, sensitivity
from .criteria.scores import Outcomes, Scores
from .criterion import Criterion, announced
from .effects import levels, verbs
from .effects.population import Where
from .effects.targets import Target
from .estimates import Estimates
from .fit.quantities import MOST_HELD, Origin, Quantities, parameters
from .posterior.convergence import Diagnostics, diagnose
from .posterior.draws import Draws
from .spec.describe import event_line, heading
from .spec.specification import Specification

if TYPE_CHECKING:
    import xarray as xr

    from .model import Model
    from .plots import Axes, Figure

_PRIOR_DRAWS, _FEWEST_PRIOR_DRAWS = 4_000, 400  # fewer where there are many group effects


class Fit(BaseFit):
    """Draws from a model's posterior, from its priors, or from its quadratic approximation."""

    def __init__(self, model: "Model", draws: Draws, diagnostics: Diagnostics) -> None:
        super().__init__(draws, diagnostics)
        self._model = model

    @property
    def model(self) -> "Model":
        return self._model

    @property
    def _spec(self) -> Specification:
        return self._model.spec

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

    def loo(
        self,
        *,
        refit: bool | float = False,
        r_eff: float | None = None,
        executor: Executor | None = None,
    ) -> Criterion:
        """Leave-one-out cross-validation, by Pareto-smoothed importance sampling.

        Args:
            refit: really leave out each row whose Pareto k is too high, or is above this number.
            r_eff: ESS over the number of draws, which sets the length of the smoothed tail.
            executor: runs the refits, for instance on a Dask cluster.
        """
        is_flag = isinstance(refit, bool | np.bool_)
        limit = None if is_flag else arguments.finite("refit", refit)
        scores = self._score("loo", r_eff)
        if limit is not None or refit:
            above = scores.good_k if limit is None else limit
            scores = refits.with_exact_refits(self._spec, self._draws, scores, above, executor)
        return announced(scores)

    def kfold(
        self,
        k: int | None = None,
        *,
        stratify: Any = None,
        group: Any = None,
        seed: int = 0,
        executor: Executor | None = None,
    ) -> Criterion:
        """Cross-validation by refitting, with this model's scalings, knots and priors.

        Args:
            k: the number of folds; by default 10, or the number of groups if that is smaller.
            stratify: a column, by name or by its values, to spread evenly over the folds.
            group: a column whose levels are each held out whole.
            seed: of the folds. It is fixed, so that models of the same rows get the same folds.
            executor: runs the refits, for instance on a Dask cluster. The result is the same.
        """
        return announced(self._kfold(executor, k, stratify, group, seed))

    def _kfold(
        self,
        executor: Executor | None,
        k: Any = None,
        stratify: Any = None,
        group: Any = None,
        seed: Any = 0,
    ) -> Scores:
        dealt = folds.deal(self._spec, k, stratify, group, seed)
        return refits.kfold(self._spec, self._draws, dealt, executor)

    def bayes_r2(self, residuals: str | None = None) -> Estimates:
        """The variance of the means over itself plus the residual variance, in each draw.

        `residuals` is "model" for the family's own variance, or "observed". The default is the
        first, except for "student", whose variance can be infinite.
        """
        with one_blas_thread():
            return Estimates(r2.bayes_r2(self._spec, self._draws, residuals))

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

    def to_arviz(self, log_likelihood: bool = True, predictive: bool = True) -> "xr.DataTree":
        """`idata` with the per-row groups, which take 8 bytes for each row and draw."""
        from .fit.to_arviz import model_tree  # xarray is not needed until now

        return model_tree(
            self._spec, self._draws, log_likelihood=log_likelihood, predictive=predictive
        )

    @property
    def _origin(self) -> Origin:
        return Origin.of(self._spec, self._draws)

    @property
    def _n_parameters(self) -> int:
        return len(self._spec.priors)

    @property
    def _name(self) -> str:
        return self._spec.options.formula.full_text

    def _parameters(self, names: Names | None) -> Quantities:
        return parameters(self._spec, self._draws, names)

    def _rows(self) -> tuple[Outcomes, pointwise.ByRow]:
        spec = self._spec
        return Outcomes.of(spec), partial(pointwise.by_coded_row, spec, spec.rows, self._draws)

    def _log_prior_and_likelihood(self) -> tuple[Floats, Floats]:
        given = self._spec, self._draws
        return sensitivity.log_prior(*given), sensitivity.log_likelihood(*given)

    def _priors_alone(self) -> "Fit":
        from .posterior.prior_draws import prior_draws  # scipy.stats is slow to import

        seed, width = self.run.seed, len(self._draws.names)
        count = min(max(MOST_HELD // width, _FEWEST_PRIOR_DRAWS), _PRIOR_DRAWS)
        draws = prior_draws(self._spec, count, np.random.default_rng([seed, 8]), seed)
        return Fit(self._model, draws, diagnose(draws))

    def _heading(self) -> list[str]:
        lines = heading(self._spec).rsplit("\n", 1)
        return [*lines, event_line(self._spec)] if self._spec.family.mean_symbol == "p" else lines
