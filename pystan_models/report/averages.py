"""Effects averaged over the observed rows, or over as many of them as is affordable."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ..arrays import Places
from ..effects import verbs
from ..effects.population import Where
from ..effects.targets import Target
from ..errors import counted
from ..fit.labels import value_texts
from ..fit.quantities import Quantities
from ..posterior.draws import Draws
from ..spec.specification import Specification
from ..validation.thinning import systematic_sample, thinned
from .blocks import joined
from .variables import Subject, Variable
from .wording import in_words

# Work is counted in predictions, of one row in one draw. These do not depend on the clock, so
# that a fit gives the same page everywhere.
FOR_TABLES, FOR_FIGURES = 1_200_000_000, 400_000_000
_TO_CODE_A_ROW, _TO_CODE_A_COLUMN, _COLUMNS_PER_PREDICTION = 60, 6, 30
_FEWEST_DRAWS, _FEWEST_ROWS = 1_000, 250


class Effect(NamedTuple):
    quantities: Quantities  # change by change, and within each the grid's cells
    changes: list[str]  # such as "arm = drug rather than placebo"


@dataclass(frozen=True)
class Averages:
    subject: Subject
    draws: Draws
    n_all_draws: int
    rows: pd.DataFrame | None  # a sample, in which each row counts the same

    @classmethod
    def within(cls, budget: int, n_settings: int, subject: Subject, draws: Draws) -> Self:
        """For averages at so many settings. Draws are given up first, since that costs less."""
        spec, n_draws = subject.spec, len(draws.flat)
        allowed = budget // max(n_settings, 1)
        coding = _TO_CODE_A_ROW + _TO_CODE_A_COLUMN * len(spec.locations)
        per_draw = 1 + len(spec.groupings) + len(spec.locations) // _COLUMNS_PER_PREDICTION
        per_draw *= subject.link != "identity"  # or else rows are averaged before the draws enter
        if per_draw and len(spec.rows) * (coding + per_draw * n_draws) > allowed:
            draws = thinned(draws, _FEWEST_DRAWS)
        size = max(allowed // (coding + per_draw * len(draws.flat)), _FEWEST_ROWS)
        if size >= len(spec.rows):
            return cls(subject, draws, n_draws, None)
        return cls(subject, draws, n_draws, spec.data.frame.take(_sample(spec, draws, size)))

    @property
    def title(self) -> str:
        return self._target().title

    @property
    def shortcuts(self) -> str:
        """What is used in place of every row and draw, if anything."""
        parts, n_rows = [], len(self.subject.spec.rows)
        if self.rows is not None:
            parts.append(f"a sample of {len(self.rows):,} of the {n_rows:,} rows")
        if len(self.draws.flat) < self.n_all_draws:
            parts.append(f"{len(self.draws.flat):,} of the {self.n_all_draws:,} draws")
        return " and ".join(parts)

    @property
    def scope(self) -> str:
        spec = self.subject.spec
        weights = " and ".join(spec.options.count_columns)
        weighted = f" weighted by {weights}," if weights else ""
        return (
            f"Effects are averaged over the {counted(len(spec.rows), 'row')},{weighted} with "
            "every other predictor left as it is in each row."
        )

    @property
    def groups_text(self) -> str:
        groupings, zeroed = self.subject.spec.groupings, list(self._zeroed)
        if not groupings or self.subject.target != "mean":
            return ""
        own = [grouping for grouping in groupings if grouping.name not in zeroed]
        has_slopes = any(grouping.columns != ["Intercept"] for grouping in own)
        return joined(
            f"Each row keeps the effects of its own {in_words([g.name for g in own])}." * bool(own),
            f"Those of {in_words(zeroed)} are set to zero." * bool(zeroed),
            "So the effects describe the groups in these data. For groups in general the "
            "uncertainty is larger, and the coefficients under Parameters include it." * has_slopes,
        )

    def predictions(self, grid: dict[str, list[Any]]) -> Quantities:
        return verbs.predictions(self._target(), self._where(grid))

    def effect(
        self, of: Variable, grid: dict[str, list[Any]], most_levels: int, *, linked: bool = False
    ) -> Effect:
        """A slope, if one tells the whole story. `linked` asks for it on the link's scale."""
        target, where = self._target(linked=linked), self._where(grid)
        if of.shape == "straight":
            unit = "day" if of.predictor.is_date else "unit"
            slopes = verbs.slopes(target, where, of.name, "dydx", None)
            return Effect(slopes, [f"each extra {unit} of {of.name}"])
        values = of.few(most_levels)
        if of.shape == "stepped":
            values = [values[0], values[-1]]
        found = verbs.comparisons(target, where, {of.name: values}, "diff")
        # The two halves of a curve are kept apart, since a rise and a fall would cancel.
        pairs = list(combinations(range(len(values)), 2))  # in the order of comparisons
        kept = [(a, b) for a, b in pairs if (a == 0 if of.shape == "levels" else b == a + 1)]
        places = np.arange(len(found.labels)).reshape(len(pairs), -1)
        texts = value_texts(values)
        return Effect(
            found.take(places[[pairs.index(pair) for pair in kept]].ravel()),
            [f"{of.name} = {texts[b]} rather than {texts[a]}" for a, b in kept],
        )

    def _where(self, grid: dict[str, list[Any]]) -> Where:
        weights = None if self.rows is None else np.ones(len(self.rows))
        return Where(grid or None, self.rows, None if grid else True, "observed", weights)

    @property
    def _zeroed(self) -> dict[str, str]:
        """Setting a predictor that is part of a group's name could make an unknown group."""
        spec = self.subject.spec
        coded = set(spec.options.formula.coded_columns)
        mixed = (g for g in spec.groupings if g.levels.shape[1] > 1 and coded & set(g.levels))
        return {grouping.name: "typical" for grouping in mixed}

    def _target(self, *, linked: bool = False) -> Target:
        spec, name = self.subject.spec, self.subject.target
        ways = self._zeroed or None
        if linked and name != "mean":
            return Target(spec, self.draws, name, np.log, None, ways)
        return Target(spec, self.draws, "link" if linked else name, None, None, ways)


def shortcuts_text(tables: Averages, figures: Averages | None) -> str:
    uses = {"tables": tables.shortcuts, "figures": figures.shortcuts if figures else ""}
    if not (clauses := [f"the {what} use {text}" for what, text in uses.items() if text]):
        return ""
    caveat = " The intervals leave out the error of sampling rows." * (tables.rows is not None)
    return f"To save time, {'; '.join(clauses)}.{caveat}"


def _sample(spec: Specification, draws: Draws, size: int) -> Places:
    """Evenly through the rows in order of their prediction, which effects mostly vary with."""
    rows, rng = spec.rows, np.random.default_rng([draws.run.seed, 9])
    shuffled = rng.permutation(len(rows))  # or ties would keep any pattern in the data's order
    predicted = rows.x @ draws.centred[..., : rows.x.shape[1]].mean(axis=(0, 1)) + rows.offset
    order = shuffled[np.argsort(predicted[shuffled], stable=True)]
    return systematic_sample(order, rows.counts, size)
