"""The triptych: an outcome against one predictor, in a panel for each value of another."""

from collections.abc import Mapping
from typing import Any

from matplotlib.figure import Figure

from .. import arguments
from ..effects import verbs
from ..effects.population import Where
from ..effects.predictors import Predictor, with_values
from ..effects.targets import Target
from ..errors import ArgumentError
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
    transform: Any = None,
    ax: Any = None,
    **style: Any,
) -> Figure:
    spec, _ = next(iter(fits.values()))
    (focal, focal_values), (moderator, values) = _one(spec, "x", x), _one(spec, "by", by)
    if focal.name == moderator.name:
        raise ArgumentError(f"x and by must be two predictors, but both are {focal.name!r}.")
    count = arguments.whole_number("panels", panels, 1, MAX_PANELS)
    chosen = style_of(**style)
    targets = {name: Target(*fit, target, transform, None) for name, fit in fits.items()}

    if arguments.one_of("show", show, ("predictions", "slopes")) == "slopes":
        grid = {moderator.name: moderator.across_range() if values is None else values}
        where, wrt = Where(grid, others=others), {focal.name: focal_values}
        rows = {name: verbs.slopes(one, where, wrt, "dydx", None) for name, one in targets.items()}
        return plot_estimates(rows, chosen, ax, x=moderator.name, color=None, panel=None)
    grid = {
        focal.name: focal.across_range() if focal_values is None else focal_values,
        moderator.name: moderator.a_few(count) if values is None else values,
    }
    rows = {name: verbs.predictions(t, Where(grid, others=others)) for name, t in targets.items()}
    return plot_estimates(rows, chosen, ax, x=focal.name, color=False, panel=moderator.name)


def _one(spec: Specification, name: str, argument: Any) -> tuple[Predictor, Any]:
    if len(found := with_values(spec, name, argument)) != 1:
        raise ArgumentError(
            f"{name} must be one predictor. For more, use predictions([...]).plot()."
        )
    return found[0]
