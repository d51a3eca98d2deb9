"""Quantities derived from a fit, kept as draws and summarised last."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from .effects.contrasts import contrast
from .errors import counted
from .fit.display import MOST_ROWS_SHOWN, Displayed, Page, interval_name, statistics_as_text
from .fit.hypothesis import hypotheses
from .fit.labels import settings_text, value_texts
from .fit.quantities import Quantities
from .spec.layout import unused_name

if TYPE_CHECKING:
    from .plots import Figure


class Estimates(Displayed):
    """One or more quantities, each with a value in every draw."""

    def __init__(self, quantities: Quantities) -> None:
        self._quantities = quantities

    def summary(self, prob: float = 0.89, interval: str = "eti") -> pd.DataFrame:
        """The labels, then `estimate` (the mean), `sd`, `lower`, `upper` and `p_positive`.

        A ratio's `p_positive` is the probability that it is above 1. A hypothesis also has
        `probability`: the share of draws in which its inequality holds.
        """
        quantities = self._quantities
        table = _beside(quantities.labels, quantities.statistics(prob, interval))
        table.attrs.update(prob=prob, interval=interval, simulated=quantities.origin.simulated)
        return table

    def draws(self) -> pd.DataFrame:
        """A row per draw, and a column for each row of the summary."""
        quantities = self._quantities
        table = pd.DataFrame(quantities.values.whole().T, columns=quantities.names(), copy=True)
        table.attrs["simulated"] = quantities.origin.simulated
        return table

    def contrast(self, column: str) -> "Estimates":
        """Each later level of `column` less each earlier one, within the other columns.

        Ratios are divided instead. On slopes or comparisons this tests an interaction, and it
        chains for a three-way one.
        """
        return Estimates(contrast(self._quantities, column))

    def hypothesis(self, statement: str | Sequence[str]) -> "Estimates":
        """Arithmetic on the estimates, named as in `draws()`, or as b1, b2, ... by their rows."""
        quantities = self._quantities
        values = quantities.values.whole()
        known = dict(zip(quantities.names(), values, strict=True))
        for place, draws in zip(quantities.places(), values, strict=True):
            known.setdefault(place, draws)
        return Estimates(hypotheses(statement, known, quantities.origin, "estimate"))

    def plot(
        self,
        x: str | None = None,
        *,
        color: str | bool | None = None,
        panel: str | Sequence[str] | bool | None = None,
        prob: float | Sequence[float] = 0.89,
        interval: str = "eti",
        lines: int = 0,
        bold: bool = False,
        points: bool | None = None,
        labels: Any = None,
        hline: float | Sequence[float] | None = None,
        ax: Any = None,
    ) -> "Figure":
        """Curves against a number, intervals against levels, or else a forest.

        Args:
            x, color, panel: the columns to map. By default they are the grid's, or those of
                `average_by`, in order. False leaves colour or panels unused.
            prob: the probability in the band, or a list for several.
            interval: "eti" or "hdi".
            lines: how many draws to show instead of a band; the same ones in every panel.
            bold: pick out the first of those draws.
            points: show each panel's observed points; by default, with posterior predictions.
            labels: name points: True for all, a list of row labels, or a Series of flags or text.
            hline: reference lines; by default at no effect.
            ax: axes to draw on, one for each panel.
        """
        from .plots.effects import plot_estimates
        from .plots.marks import style_of

        style = style_of(prob, interval, lines, bold, points, labels, hline)
        return plot_estimates({"": self._quantities}, style, ax, x=x, color=color, panel=panel)

    def __len__(self) -> int:
        return len(self._quantities.labels)

    def _page(self, prob: float = 0.89, interval: str = "eti", most: int = MOST_ROWS_SHOWN) -> Page:
        quantities, origin = self._quantities, self._quantities.origin
        if quantities.is_forest and len(self) > most:  # a few levels of every term
            first = quantities.labels.groupby(quantities.namers[0]).head(5)
            quantities = quantities.take(first.index.to_numpy())
            most = len(self)
        shown = quantities.labels.head(most if len(self) <= most else 10)
        labels = shown.astype(object)
        for name in shown:
            labels[name] = value_texts(shown[name].tolist())
        table = _beside(
            labels, statistics_as_text(quantities.statistics(prob, interval, len(shown)))
        )

        notes = []
        if len(shown) < len(self):
            hidden = len(self) - len(shown)
            notes.append(f"... and {hidden:,} more rows, which summary() or --format csv gives.")
        if quantities.averaged_over:
            rows = counted(
                quantities.averaged_over, "weighted row" if quantities.is_weighted else "row"
            )
            notes.append(f"Averaged within each draw, from {rows}.")
        if quantities.held:
            notes.append(f"Held at typical values: {settings_text(quantities.held)}.")
        if quantities.group_effects:
            notes.append(f"Group effects: {quantities.groups_text}.")
        against = "; p_positive is against 1" if quantities.is_ratio else ""
        source = ", from simulated data" if origin.simulated else ""
        notes.append(f"Means and {interval_name(prob, interval, origin)}s{source}{against}.")
        return Page([quantities.title], table, [*notes, *quantities.caveats])


def _beside(labels: pd.DataFrame, statistics: pd.DataFrame) -> pd.DataFrame:
    """A predictor called `sd` or `lower` gives way, and gets an underscore."""
    taken = {*labels, *statistics}
    table = labels.rename(
        columns={n: unused_name(n, taken) for n in statistics.columns if n in labels}
    )
    return table.assign(**{str(name): column.to_numpy() for name, column in statistics.items()})
