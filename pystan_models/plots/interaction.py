"""The triptych: an outcome against one predictor, in a panel for each value of another."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from .. import arguments
from ..effects import verbs
from ..effects.population import Where
from ..effects.predictors import Predictor, with_values
from ..effects.targets import Target
from ..errors import ArgumentError
from ..fit.quantities import Quantities, Values
from ..posterior.draws import Draws
from ..spec.specification import Specification
from .canvas import MAX_PANELS
from .effects import plot_estimates
from .marks import style_of


def plot_interaction(
    fits: Mapping[str, tuple[Specification, Draws]],
    x: Any,
    by: Any,
    *,
    panels: int = 3,
    show: str = "predictions",
    target: str = "mean",
    others: str = "typical",
    group_effects: Any = None,
    transform: Any = None,
    ax: Any = None,
    **style: Any,
) -> Figure:
    # A pooled model can have a row too, so `by` need only be in one of them.
    full = next((name for name, (spec, _) in fits.items() if _has(spec, by)), next(iter(fits)))
    moderator, values = _one(fits[full][0], "by", by)
    count = arguments.whole_number("panels", panels, 1, MAX_PANELS)
    is_slopes = arguments.one_of("show", show, ("predictions", "slopes")) == "slopes"
    if values is None:
        values = moderator.across_range() if is_slopes else moderator.a_few(count)
    chosen = style_of(**style)

    def ask(spec: Specification, draws: Draws) -> Quantities:
        focal, focal_values = _one(spec, "x", x)
        if focal.name == moderator.name:
            raise ArgumentError(f"x and by must be two predictors, but both are {focal.name!r}.")
        grid = {moderator.name: values} if _has(spec, by) else {}
        what = Target(spec, draws, target, transform, None, group_effects)
        if is_slopes:
            return verbs.slopes(what, Where(grid, others=others), x, "dydx", None)
        return verbs.predictions(what, Where({focal.name: focal_values} | grid, others=others))

    rows = {name: ask(*fit) for name, fit in fits.items()}
    for name, (spec, _) in fits.items():
        if not _has(spec, by):
            rows[name] = _repeated(rows[name], rows[full], moderator.name)
    if is_slopes:
        return plot_estimates(rows, chosen, ax, x=moderator.name, color=None, panel=None)
    return plot_estimates(rows, chosen, ax, x=rows[full].keys[0], color=False, panel=moderator.name)


def _has(spec: Specification, by: Any) -> bool:
    names = by if isinstance(by, Mapping | list | tuple) else [by]
    return all(str(name) in spec.options.formula.predictor_columns for name in names)


def _repeated(flat: Quantities, like: Quantities, column: str) -> Quantities:
    """Estimates that do not depend on a column, at each of its values in `like`."""
    values = like.labels[[column]].drop_duplicates()
    # Our own columns have given way in `like`, if this one is called "term" or "contrast".
    labels = flat.labels.rename(columns=dict(zip(flat.namers, like.namers, strict=True)))
    # Only `like` has the column that puts a point in its panel, so the outcomes must be the same.
    own, theirs = flat.observed, like.observed
    is_same = own is not None and theirs is not None and np.array_equal(own.outcome, theirs.outcome)
    return replace(
        flat,
        labels=labels.merge(values, how="cross"),
        values=Values.of(np.repeat(flat.values.whole(), len(values), axis=0)),
        keys=like.keys,
        namers=like.namers,
        numeric=like.numeric,
        observed=theirs if is_same else None,
    )


def _one(spec: Specification, name: str, argument: Any) -> tuple[Predictor, Any]:
    if len(found := with_values(spec, name, argument)) != 1:
        raise ArgumentError(
            f"{name} must be one predictor. For more, use predictions([...]).plot()."
        )
    return found[0]
