"""The result of WAIC, LOO or K-fold."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from .criteria.scores import NAMES, Scores
from .errors import DiagnosticsWarning, counted, warn
from .fit.display import Displayed, Page

if TYPE_CHECKING:
    from .plots import Axes, Figure


class Criterion(Displayed):
    """An estimate of how well a model predicts new rows, on the log scale: higher is better."""

    def __init__(self, scores: Scores) -> None:
        self._scores = scores

    @property
    def kind(self) -> str:
        """One of "loo", "waic" and "kfold"."""
        return self._scores.kind

    @property
    def elpd(self) -> float:
        """The expected log predictive density, `lppd - p`."""
        return self._scores.outcomes.total(self._scores.elpd)

    @property
    def se(self) -> float:
        return self._scores.outcomes.error_of_total(self._scores.elpd)

    @property
    def lppd(self) -> float:
        """The sum over rows of the log of the mean likelihood: the fit to the rows themselves."""
        return self._scores.outcomes.total(self._scores.lppd)

    @property
    def p(self) -> float:
        """The penalty for overfitting, or effective number of parameters."""
        return self._scores.outcomes.total(self._scores.penalty)

    penalty = p

    @property
    def deviance(self) -> float:
        """`-2 * elpd`, the scale on which *Statistical Rethinking* gives WAIC and PSIS."""
        return -2 * self.elpd

    @property
    def pointwise(self) -> pd.DataFrame:
        """`elpd`, `lppd`, `p` and `weight` by row label, each for one occurrence of the row."""
        scores = self._scores
        terms = {"elpd": scores.elpd, "lppd": scores.lppd, "p": scores.penalty}
        columns = terms | {"weight": scores.outcomes.weights} | scores.details
        table = pd.DataFrame(columns, scores.outcomes.labels.copy(), copy=True)
        table.attrs["simulated"] = scores.outcomes.simulated
        return table

    @property
    def pareto_k(self) -> "pd.Series[float] | None":
        """By row label. Only LOO has it."""
        return self.pointwise.get("pareto_k")

    @property
    def warning(self) -> str | None:
        """Why the estimate may be unreliable, and what to do."""
        return self._scores.warning

    def plot(
        self, y: str | None = None, *, labels: Any = None, ax: "Axes | None" = None
    ) -> "Figure":
        """A point for each row, with the doubtful rows named, or else the most extreme.

        Args:
            y: "pareto_k" (LOO's default), "p" (the others') or "elpd". For LOO, the last two
                are drawn against Pareto k.
            labels: a Series of names for the rows, if their labels will not do.
            ax: the axes to draw on.
        """
        from .plots.criteria import plot_rows

        return plot_rows(self._scores, self.pointwise, y, labels, ax)

    def _page(self) -> Page:
        scores = self._scores
        source = " of simulated data" if scores.outcomes.simulated else ""
        heading = f"{NAMES[self.kind]} of {scores.outcomes.name}: "
        heading += f"{counted(len(scores.elpd), 'row')}{source}, {scores.n_draws:,} draws"
        rows = {
            "elpd": (self.elpd, self.se),
            "lppd": (self.lppd, None),
            "p": (self.p, None),
            "deviance": (self.deviance, 2 * self.se),
        }
        texts = [["" if v is None else f"{v:,.1f}" for v in row] for row in rows.values()]
        notes = []
        if (k := self.pareto_k) is not None:
            notes.append(f"The largest Pareto k is {k.max():.2f}, in row {k.idxmax()}.")
            if refits := int(scores.details["refitted"].sum()):
                notes.append(f"{counted(refits, 'row')} left out exactly, by refitting.")
        elif self.kind == "kfold":
            heading += f", {scores.details['fold'].max() + 1} folds"
        notes += filter(None, [self.warning])
        return Page([heading], pd.DataFrame(texts, list(rows), ["estimate", "se"]), notes)


def announced(scores: Scores) -> Criterion:
    if scores.warning:
        warn(scores.warning, DiagnosticsWarning)
    return Criterion(scores)
