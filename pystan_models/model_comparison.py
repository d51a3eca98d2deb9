"""Fits set against one another: in a table of their scores, or in rows of panels."""

from collections.abc import Hashable, Mapping, Sequence
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any

import pandas as pd

from . import arguments
from .arrays import one_blas_thread
from .base_fit import BaseFit
from .criteria import comparison
from .criteria.scores import NAMES
from .criterion import Criterion
from .errors import ArgumentError, DiagnosticsWarning, warn
from .result import Fit

if TYPE_CHECKING:
    from .plots import Axes, Figure


class _Ranking(pd.DataFrame):
    """It prints whole, where pandas would hide `diff`. What is made from it is a plain frame."""

    def __repr__(self) -> str:
        return f"{comparison.heading(self)}\n{self.to_string(float_format='{:,.2f}'.format)}"


def compare(
    fits: Mapping[Any, BaseFit | Criterion] | Sequence[BaseFit],
    *,
    ic: str = "loo",
    scale: str = "log",
    method: str = "stacking",
    executor: Executor | None = None,
) -> pd.DataFrame:
    """Models of the same outcomes, best first: `score, se, p, diff, dse, weight, warning`.

    Args:
        fits: fits by name, or results of `loo`, `waic` or `kfold`, which are used as they are.
            The fits in a list are named by their formulas.
        ic: "loo", "waic" or "kfold".
        scale: "log", on which higher is better, or "deviance", which is -2 times that.
        method: "stacking" or "akaike" weights.
        executor: runs K-fold's refits.
    """
    arguments.one_of("ic", ic, NAMES)
    arguments.one_of("scale", scale, comparison.SCALES)
    arguments.one_of("method", method, comparison.METHODS)
    named = _by_name(fits, (BaseFit, Criterion))
    scores = {
        name: fit._scores if isinstance(fit, Criterion) else fit._score(ic, executor=executor)
        for name, fit in named.items()
    }
    with one_blas_thread():
        table = comparison.table(scores, scale, method)
    for name in table.index[table["warning"]]:
        warn(f"{name!r}: {scores[name].warning}", DiagnosticsWarning)
    ranking = _Ranking(table)
    ranking.attrs = table.attrs
    return ranking


def plot_compare(table: pd.DataFrame, *, ax: "Axes | None" = None) -> "Figure":
    """The table from `compare`: each score and each difference, with one standard error."""
    from .plots.criteria import plot_table

    return plot_table(table, ax)


def plot_interaction(
    fits: Mapping[Any, Fit] | Sequence[Fit], x: Any, by: Any, **options: Any
) -> "Figure":
    """`Fit.plot_interaction` with a row of panels for each fit. Only one need use `by`."""
    from .plots.interaction import plot_interaction

    named = _by_name(fits, (Fit,))
    sources = {str(name): (fit._spec, fit._draws) for name, fit in named.items()}
    return plot_interaction(sources, x, by, **options)


def _by_name(fits: Any, kinds: tuple[type, ...]) -> dict[Hashable, Any]:
    if isinstance(fits, list | tuple) and all(isinstance(fit, BaseFit) for fit in fits):
        if len(named := {fit._name: fit for fit in fits}) < len(fits):
            raise ArgumentError("Two fits have the same formula or program. Name them, in a dict.")
        fits = named
    if not isinstance(fits, Mapping) or not fits:
        raise ArgumentError("Give the fits by name, as in {'additive': one, 'interaction': other}.")
    for name, fit in fits.items():
        if isinstance(fit, BaseFit) and not isinstance(fit, kinds):
            raise ArgumentError(f"{name!r} is of a hand-written program, and this needs a formula.")
        if not isinstance(fit, kinds):
            raise ArgumentError(
                f"{name!r} is a {type(fit).__name__}, not a fit. model.sample() gives one."
            )
    return dict(fits)
