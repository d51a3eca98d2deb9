"""The model that users build, look at and fit."""

from collections.abc import Hashable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from html import escape
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from . import arguments, fitting
from .arrays import one_blas_thread
from .errors import ArgumentError, DataWarning, warn
from .fit.display import no_maths
from .posterior.density import Density
from .posterior.survey import survey
from .posterior.target import target_of
from .pymc_backend import require_pymc
from .result import Fit
from .spec.building import specify
from .spec.checks import concerns
from .spec.describe import describe
from .spec.families import find_family, find_link
from .spec.inputs import Options, UsedData, take_data
from .spec.model_graph import model_graph
from .spec.parsing import parse_formulas
from .spec.specification import Specification
from .stan_backend.program import StanInputs, Structure, render, stan_inputs

if TYPE_CHECKING:
    from .plots import Axes, Figure

_PRIORS_EXAMPLE = "{'x': 'normal(0, 1)'}"


class Model:
    """A regression: a formula, its data, a family and priors. Immutable, and checked when built.

    Args:
        formula: such as "y ~ x * g" or "y ~ x + (1 + x | g)", or a list: ["y ~ x", "sigma ~ g"].
        data: a pandas or Polars frame, or a file for `read_table`. The used columns are copied.
        family: "gaussian", "student", "bernoulli", "binomial", "poisson", "negative_binomial",
            "gamma", "lognormal" or "beta".
        link: by default the family's usual one, such as "logit" or "log".
        priors: distributions in Stan's spelling, by parameter name, by term, or under "*".
        trials: the column that says out of how many a binomial outcome is.
        weights: the column that says how many times each row occurred.
        success: the value of a binary outcome that is the event.
        reference: the baseline level of each factor, such as {"arm": "placebo"}.
        dropna: leave out rows with a missing value in a used column, instead of refusing them.
    """

    __slots__ = ("_spec",)

    def __init__(
        self,
        formula: str | Sequence[str],
        data: Any,
        *,
        family: str = "gaussian",
        link: str | None = None,
        priors: Mapping[str, str | None] | None = None,
        trials: str | None = None,
        weights: str | None = None,
        success: Hashable | None = None,
        reference: Mapping[str, Hashable] | None = None,
        dropna: bool = False,
    ) -> None:
        record = find_family(family)
        if trials is None and record.support == "successes":
            raise ArgumentError(
                "The binomial family needs trials=, the column that says out of how many. For an "
                "outcome of 0 or 1, use family='bernoulli'."
            )
        if trials is not None and record.support != "successes":
            raise ArgumentError(f"The {family} family takes no trials. Use family='binomial'.")
        options = Options(
            formula=parse_formulas(arguments.formulas(formula), record),
            family=record,
            link=find_link(record, link),
            priors=arguments.mapping("priors", priors, _PRIORS_EXAMPLE),
            trials=arguments.column_name("trials", trials),
            weights=arguments.column_name("weights", weights),
            success=arguments.label("success", success),
            reference=arguments.mapping("reference", reference, "{'arm': 'placebo'}"),
            dropna=bool(dropna),
        )
        self._spec = _build(options, take_data(options, data))

    @classmethod
    def _of(cls, spec: Specification) -> Self:
        model = cls.__new__(cls)
        model._spec = spec
        return model

    def with_priors(self, priors: Mapping[str, str | None]) -> Self:
        """A model with these priors added to the present ones. None takes a key away."""
        spec = self._spec
        new = arguments.mapping("priors", priors, _PRIORS_EXAMPLE)
        merged = spec.parameters.merge_keys(spec.options.priors, new)
        return self._of(_build(replace(spec.options, priors=merged), spec.data, known=spec))

    def with_data(self, data: Any) -> Self:
        """The same model of other data. Levels, scalings, knots and defaults are learnt afresh."""
        options = self._spec.options
        return self._of(_build(options, take_data(options, data)))

    @property
    def spec(self) -> Specification:
        """What the later stages work from. Its fields are not a stable interface."""
        return self._spec

    @property
    def formula(self) -> str | list[str]:
        """A list, if the second parameter has one too."""
        formula = self._spec.options.formula
        return formula.texts if formula.second else formula.text

    @property
    def family(self) -> str:
        return self._spec.family.name

    @property
    def link(self) -> str:
        return self._spec.options.link

    @property
    def event(self) -> Hashable | None:
        """The value of a binary outcome whose probability is modelled."""
        return self._spec.event

    @property
    def data(self) -> pd.DataFrame:
        """A copy of the rows and columns in use."""
        return self._spec.data.frame.copy()

    @property
    def priors(self) -> dict[str, str | None]:
        """The prior given to each parameter, or None for a default. It can be passed back.

        Defaults are on centred coefficients, so their text would be another prior as an argument.
        """
        spec = self._spec
        return {name: None if name in spec.defaulted else str(p) for name, p in spec.priors.items()}

    def design_matrix(self, newdata: Any = None) -> pd.DataFrame:
        """The column that each coefficient multiplies, on the model's rows or on others."""
        spec = self._spec
        rows = spec.evaluator(spec.data.frame if newdata is None else newdata)
        matrices = [d.variables(rows).matrix(d.columns) for d in spec.parameters.designs]
        return pd.DataFrame(np.hstack(matrices), rows.frame.index, spec.parameters.coefficients)

    @property
    def stan_code(self) -> str:
        """The program that `sample()` runs."""
        return render(Structure.of(self._spec, fast=True))

    @property
    def stan_data(self) -> dict[str, Any]:
        """The data for `stan_code`, ready for cmdstanpy."""
        return self.to_stan(prior_only=bool(self._spec.data.missing_outcome)).data

    def to_stan(
        self, *, fast: bool = True, prior_only: bool = False, per_row: bool = False
    ) -> StanInputs:
        """The `code` and `data` of either path. `per_row` switches `log_lik` and `y_rep` on."""
        with one_blas_thread():
            target = target_of(self._spec, prior_only=prior_only)
            is_guided = Structure.of(self._spec, fast=fast).groups == "guided"
            guides = survey(Density(target, rounding=1.0)).guides if is_guided else []
            inputs = stan_inputs(target, None, guides, fast=fast, emit_b=True, emit_rows=per_row)
            return deepcopy(inputs)

    def to_pymc(self, *, prior_only: bool = False) -> Any:
        """The same model as a plain `pymc.Model`, with the variables that `fit.idata` has."""
        require_pymc()
        from .pymc_backend.translation import Translation

        prior_only = prior_only or bool(self._spec.data.missing_outcome)
        return Translation(self._spec, prior_only=prior_only).model

    def sample(
        self,
        *,
        chains: int = 4,
        draws: int = 1000,
        warmup: int | None = None,
        cores: int | None = None,
        target_accept: float | None = None,
        seed: int | None = None,
        prior_only: bool = False,
        fast: bool = True,
    ) -> Fit:
        """Draw from the posterior, or from the priors alone, with Stan's NUTS.

        Args:
            chains: how many chains to run.
            draws: how many draws to keep from each.
            warmup: iterations of tuning; by default as few as the path needs.
            cores: how many chains run at once; by default all that are available.
            target_accept: Stan's `adapt_delta`.
            seed: gives the same draws again, on any number of cores. `fit.run.seed` records it.
            prior_only: leave the likelihood out.
            fast: False runs the plain per-row program with Stan's default settings.
        """
        request = fitting.request_of(
            chains=chains,
            draws=draws,
            warmup=warmup,
            cores=cores,
            target_accept=target_accept,
            seed=seed,
            fast=fast,
        )
        return Fit(
            self, *fitting.sample(self._spec, request, prior_only=bool(prior_only))
        )._announced()

    def quap(self, *, draws: int = 4000, seed: int | None = None, prior_only: bool = False) -> Fit:
        """The quadratic approximation of *Statistical Rethinking*. It needs no compiler.

        The draws have exactly the mode as their mean and the inverse curvature as their
        covariance, except that any outside a parameter's support are drawn again.
        """
        draws = arguments.whole_number("draws", draws, 1, arguments.MAX_ITERATIONS)
        arguments.refuse_too_many_values(draws, len(self._spec.priors))
        seed = arguments.seed_or_random(seed)
        return Fit(self, *fitting.quap(self._spec, draws, seed, prior_only=bool(prior_only)))

    def plot_graph(self, *, ax: "Axes | None" = None) -> "Figure":
        """The model as a graph, with a plate for the rows and one for each grouping."""
        from .plots.graphs import plot_graph

        return plot_graph(model_graph(self._spec), ax)

    def __repr__(self) -> str:
        return describe(self._spec)

    def _repr_html_(self) -> str:
        return no_maths(f"<pre>{escape(repr(self))}</pre>")


def _build(options: Options, data: UsedData, known: Specification | None = None) -> Specification:
    """Specify a model and warn about its data, unless `known` has already said the same."""
    with one_blas_thread():
        spec = specify(options, data)
        messages = list(concerns(spec))
        repeated = set(concerns(known)) if known and messages else set()
    for message in messages:
        if message not in repeated:
            warn(message, DataWarning)
    return spec
