"""One side of an interaction: how the effect of one predictor varies across another."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from ..effects.contrasts import contrast
from ..estimates import Estimates
from ..fit.labels import value_texts
from ..fit.quantities import Quantities
from .averages import Averages
from .blocks import Beside, Block, Heading, Picture, Table, Text, joined
from .variables import Variable
from .verdicts import POSSIBLE, PROBABLE, difference_text, doubt, verdict
from .wording import HEADINGS, INTERVAL, PROB, Number, numbers

MOST_LEVELS = 6
_MOST_DIFFERENCES = 12  # past this, levels are set against the reference alone
_MOST_POINTS = 1_000


class Difference(NamedTuple):
    change: int
    low: int  # these two are places among the moderator's values
    high: int
    number: Number


@dataclass(frozen=True)
class Side:
    focal: Variable
    moderator: Variable
    tables: Averages
    figures: Averages
    is_judged: bool  # whether the draws can bear a verdict

    def shown(self) -> tuple[Text, list[Block]]:
        """Its finding, and everything that the page shows of it."""
        found, changes = self.tables.effect(self.focal, self._grid, MOST_LEVELS)
        flat, count = numbers(found), len(self._texts)
        effects = [flat[start : start + count] for start in range(0, len(flat), count)]
        differences, linked = self._differences(found), []
        if self.tables.subject.link != "identity":
            on_link = self.tables.effect(self.focal, self._grid, MOST_LEVELS, linked=True)
            linked = self._differences(on_link.quantities)

        finding = self._finding(changes, effects, differences, linked)
        what = changes[0] if len(changes) == 1 else f"each change in {self.focal.name}"
        caption = joined(
            f"The change in {self.tables.title} with {what}.",
            self.focal.omission(MOST_LEVELS),
            self.moderator.omission(MOST_LEVELS),
        )
        rows = [
            (change, at, number)
            for change, own in enumerate(effects)
            for at, number in zip(self._texts, own, strict=True)
        ]
        tests = [
            (
                one.change,
                f"{self._texts[one.high]} against {self._texts[one.low]}{scale}",
                one.number,
            )
            for some, scale in ((differences, ""), (linked, f", {self.tables.subject.link} scale"))
            for one in sorted(some)
        ]
        tables = [
            self._table(caption, changes, rows),
            self._table("The test of the interaction: how those effects differ.", changes, tests),
        ]
        heading = Heading(f"The effect of {self.focal.name} across {self.moderator.name}", 4)
        return finding, [heading, finding, Beside(self._pictures(what)), Beside(tables)]

    def _finding(
        self,
        changes: list[str],
        effects: list[list[Number]],
        differences: list[Difference],
        linked: list[Difference],
    ) -> Text:
        name, title, count = self.moderator.name, self.tables.title, len(differences)
        chosen = max(differences, key=lambda one: one.number.clarity)
        low, high = (
            f"{effects[chosen.change][place].estimate} where {name} = {self._texts[place]}"
            for place in (chosen.low, chosen.high)
        )
        text = joined(
            f"On average, {changes[chosen.change]} goes with a change in {title} of {low}, and of "
            f"{high}.",
            difference_text("The difference", chosen.number, count),
            self._link_text(differences, linked, differences.index(chosen)) if linked else "",
        )
        subject = f"effect of {self.focal.name} on {title}"
        return Text(text, verdict(subject, name, chosen.number, count) * self.is_judged)

    def _table(
        self, caption: str, changes: list[str], rows: list[tuple[int, str, Number]]
    ) -> Table:
        headings = [self.moderator.name, *HEADINGS]
        if len(changes) == 1:
            return Table(caption, headings, [[at, *number.cells] for _, at, number in rows])
        cells = [[changes[change], at, *number.cells] for change, at, number in rows]
        return Table(caption, ["change", *headings], cells, n_labels=2)

    @property
    def _texts(self) -> list[str]:
        return value_texts(self.moderator.few(MOST_LEVELS))

    @property
    def _grid(self) -> dict[str, list[Any]]:
        return {self.moderator.name: self.moderator.few(MOST_LEVELS)}

    def _differences(self, effects: Quantities) -> list[Difference]:
        count = len(self._grid[self.moderator.name])
        found, n_changes = contrast(effects, self.moderator.name), len(effects.labels) // count
        pairs = combinations(range(count), 2)  # in the order of contrasts
        every = [(change, *pair) for pair in pairs for change in range(n_changes)]
        kept = every
        if self.moderator.shape in ("straight", "stepped"):
            kept = [one for one in every if one[1:] == (0, count - 1)]
        elif len(every) > _MOST_DIFFERENCES:
            kept = [one for one in every if one[1] == 0]
        some = found.take(np.array([every.index(one) for one in kept]))
        return [Difference(*one, n) for one, n in zip(kept, numbers(some), strict=True)]

    def _link_text(self, own: list[Difference], linked: list[Difference], place: int) -> str:
        """The two scales can disagree, and then neither is the whole answer."""
        link, count = self.tables.subject.link, len(own)
        text = f"On the {link} scale it is {linked[place].number}."
        if not self.is_judged:
            return text
        here, there = (min(doubt(one.number, count) for one in some) for some in (own, linked))
        if here < POSSIBLE <= there:
            return f"{text} So the {link} link alone may account for the difference."
        if there < PROBABLE and here >= POSSIBLE:
            return f"{text} On that scale the data do point to an interaction."
        one, other = own[place].number, linked[place].number
        is_reversed = (one.p_positive > 0.5) != (other.p_positive > 0.5)
        if is_reversed and max(doubt(one, count), doubt(other, count)) < POSSIBLE:
            return f"{text} So its direction depends on the scale."
        return text

    def _pictures(self, what: str) -> list[Block]:
        focal, moderator, title = self.focal, self.moderator, self.figures.title
        spec, along = self.figures.subject.spec, {moderator.name: moderator.along(MOST_LEVELS)}
        effects = Estimates(self.figures.effect(focal, along, MOST_LEVELS).quantities)
        lines = self.figures.predictions({focal.name: focal.along(MOST_LEVELS)} | self._grid)
        has_points = (
            lines.observed is not None
            and lines.observed.is_comparable
            and len(spec.rows) <= _MOST_POINTS
            and spec.family.support != "binary"
            and not lines.origin.prior_only
        )
        return [
            Picture.of(
                effects.plot(moderator.name, prob=PROB),
                f"The change in {title} with {what}, across {moderator.name}, with {INTERVAL}s. "
                "The dashed line is no effect.",
            ),
            Picture.of(
                Estimates(lines).plot(
                    focal.name, color=moderator.name, prob=PROB, points=has_points
                ),
                f"The expected {title} against {focal.name}, by {moderator.name}."
                + " Points are the raw data." * has_points,
            ),
        ]
