"""Simpson's paradox: one slope, from a pooled, an unpooled and a partially pooled model."""

import warnings
from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from . import arguments
from .effects.predictors import Predictor
from .errors import ArgumentError, DataError, DataWarning, PriorError, listing, warn
from .estimates import Estimates
from .fit.display import Displayed, Page
from .fit.quantities import Quantities, Values
from .model import Model
from .result import Fit
from .spec.layout import unused_name

if TYPE_CHECKING:
    from .plots import Figure

MAX_GROUPS = 250  # the unpooled model has two coefficients for each
OVERALL = "(overall)"
_FORMULAS = {
    "pooled": "{y} ~ {x}",
    "unpooled": "{y} ~ 0 + C({group}) + C({group}):{x}",
    "partial": "{y} ~ {x} + (1 + {x} | {group})",
}


def simpsons(
    data: Any,
    *,
    x: str,
    y: str,
    group: str,
    family: str = "gaussian",
    priors: Mapping[str, str] | None = None,
    trials: str | None = None,
    weights: str | None = None,
    success: Hashable | None = None,
    dropna: bool = False,
    **sampling: Any,
) -> "Simpsons":
    """Whether the slope of `y` on `x` within groups has the sign that it has across them.

    Args:
        x: a column of numbers, or one with two labels.
        priors: each goes to the models that have its key.
        sampling: for `Model.sample`, such as `seed`.

    The other arguments are those of `Model`.
    """
    names = {
        role: arguments.column_name(role, name)
        for role, name in {"x": x, "y": y, "group": group}.items()
    }
    if len(set(names.values()) - {None}) < 3:
        raise ArgumentError("x, y and group must name three different columns.")
    formulas = {
        kind: pattern.format_map({role: _quoted(str(name)) for role, name in names.items()})
        for kind, pattern in _FORMULAS.items()
    }
    options: dict[str, Any] = {
        "family": family,
        "trials": trials,
        "weights": weights,
        "success": success,
    }
    partial = Model(formulas["partial"], data, dropna=dropna, **options)
    _check(partial, x, group)
    # All three get the rows that are complete for this one.
    rows = partial.data
    rows.attrs["simulated"] = partial.spec.data.is_simulated
    with warnings.catch_warnings():  # of columns that the user never wrote
        warnings.filterwarnings(
            "ignore", "The (columns|data say nothing|model has more)", DataWarning
        )
        models = {kind: Model(formulas[kind], rows, **options) for kind in ("pooled", "unpooled")}
    models = _with_priors(models | {"partial": partial}, priors, group)
    sampling["seed"] = arguments.seed_or_random(sampling.get("seed"))
    return Simpsons({kind: model.sample(**sampling) for kind, model in models.items()}, x, group)


def _quoted(name: str) -> str:
    return name if name.isidentifier() and name.title() not in ("True", "False") else f"`{name}`"


def _check(model: Model, x: str, group: str) -> None:
    rows, levels = model.spec.data.frame, Predictor(model.spec, x).levels
    if not 2 <= (count := rows[group].nunique()) <= MAX_GROUPS:
        raise DataError(
            f"{group!r} has {count:,} levels, and needs from 2 to {MAX_GROUPS}. With more, fit "
            f"{model.formula!r} with Model."
        )
    if len(levels or ()) > 2:
        raise DataError(f"{x!r} has more than two labels, so no one slope. Keep the rows of two.")
    if not (varies := _varies_within(rows, x, group)).any():
        raise DataError(f"{x!r} is constant within each {group!r}, so it has no slope there.")
    if not varies.all():
        flat = listing(rows[group][~varies].unique().tolist(), 5)
        warn(
            f"{x!r} never varies where {group!r} is {flat}. Their unpooled slopes rest on the "
            "priors, and the overall slopes within groups leave them out.",
            DataWarning,
        )


def _varies_within(rows: pd.DataFrame, x: str, group: str) -> np.ndarray:
    return rows.groupby(rows[group], observed=True)[x].transform("nunique").to_numpy() > 1


def _with_priors(models: dict[str, Model], priors: Any, group: str) -> dict[str, Model]:
    given = arguments.mapping("priors", priors, "{'*': 'normal(0, 1)'}")
    shares: dict[str, dict[str, str | None]] = {kind: {} for kind in models}
    for key, text in given.items():
        for kind, model in models.items():
            own = group if (key, kind) == ("Intercept", "unpooled") else key
            with suppress(ArgumentError):
                model.spec.parameters.under(own)
                shares[kind][own] = text
        if key != "Intercept" and not any(key in share for share in shares.values()):
            raise PriorError(
                f"The prior key {key!r} matches nothing in any of the three models. Use "
                "'Intercept', '*', a parameter such as 'sigma', 'sd(*)' or 'cor(*)'."
            )
    return models | {kind: models[kind].with_priors(own) for kind, own in shares.items() if own}


@dataclass(frozen=True, repr=False)
class Simpsons(Displayed):
    """The three fits, under "pooled", "unpooled" and "partial", and their slopes."""

    fits: dict[str, Fit]
    x: str
    group: str

    @property
    def slopes(self) -> Estimates:
        """Each model's overall slope, and then each group's."""
        return Estimates(self._slopes)

    @property
    def p_reversal(self) -> float:
        """The probability that the pooled and the unpooled overall slopes differ in sign."""
        pooled, within = (self._slopes.values.whole()[:2] > 0).mean(axis=1)
        return float(pooled * (1 - within) + within * (1 - pooled))

    def plot(self, *, prob: float = 0.89, ax: Any = None) -> "Figure":
        """The data and each model's lines, in three panels."""
        from .plots.pooling import plot_pooling

        fits = {kind: (fit._spec, fit._draws) for kind, fit in self.fits.items()}
        return plot_pooling(fits, self.x, self.group, prob, ax)

    @cached_property
    def _slopes(self) -> Quantities:
        spec = self.fits["partial"].model.spec
        # Where x never varies, a group's slope is only its prior.
        informed = spec.rows.counts * _varies_within(spec.data.frame, self.x, self.group)
        found: list[Quantities] = []
        kinds, groups = list[str](), list[str]()
        for kind, fit in self.fits.items():
            weights = None if kind == "pooled" else informed
            found.append(fit.slopes(self.x, average_by=True, average_weights=weights)._quantities)
            kinds.append(kind)
            groups.append(OVERALL)
        for kind in ("unpooled", "partial"):
            found.append(own := self.fits[kind].slopes(self.x, average_by=self.group)._quantities)
            kinds += [kind] * len(own.labels)
            groups += map(str, own.labels[self.group])
        model = unused_name("model", [self.group])
        term, contrast = found[0].labels.iloc[0]
        subject = f"with respect to {term}" if contrast == "dydx" else f"for {term}: {contrast}"
        return Quantities(
            pd.DataFrame({model: kinds, self.group: groups}),
            Values.of(np.vstack([one.values.whole() for one in found])),
            found[0].origin,
            title=f"{found[0].title} {subject}",
            null=0,
            keys=(self.group, model),
            is_forest=True,
        )

    def _page(self) -> Page:
        x, group = self.x, self.group
        verdict = [
            f"Probability that pooled and unpooled slopes differ in sign: {self.p_reversal:.3f}.",
            "The data cannot say which slope answers your question: only the causal graph can.",
            f"If {group} is a cause of {x}, use the slope within groups.",
            f"If {x} is a cause of {group}, the pooled slope is its total effect. See psm.Dag.",
        ]
        page = self.slopes._page()
        return replace(page, notes=[*page.notes, *verdict])
