"""Everything that defines a model."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..errors import DataError
from ..table import columns as table
from ..table.dates import is_dates
from .design import Design
from .distributions import Prior
from .expression import label_of
from .families import Family
from .frame_evaluator import FrameEvaluator
from .groupings import Grouping
from .inputs import Options, UsedData
from .likelihoods import Likelihood
from .links import LINKS, Link
from .parts import Part
from .priors import Parameters
from .rows import Rows, compress_normal, merge_repeats
from .transforms import State

type Coder = Callable[[Part, FrameEvaluator], tuple[Floats, Floats]]


@dataclass(frozen=True)
class Specification:
    options: Options
    data: UsedData
    states: dict[str, State]
    parts: tuple[Part, ...]  # the main formula's, and any second one's
    parameters: Parameters
    rows: Rows  # with centred columns; y is zero if the data have no outcome
    observed: Floats  # the outcome itself, where the rows hold its log
    event: Hashable | None
    priors: dict[str, Prior]  # for every parameter; a default is on the centred coefficient
    defaulted: frozenset[str]
    locations: Floats  # of each centred coefficient, roughly
    units: Floats  # and the size that it would have if it alone explained the outcome

    @property
    def family(self) -> Family:
        return self.options.family

    @property
    def likelihood(self) -> Likelihood:
        return self.family.links[self.options.link]

    @property
    def outcome(self) -> str:
        return label_of(self.options.formula.outcome)

    @property
    def link(self) -> Link:
        return LINKS[self.options.link]

    @property
    def design(self) -> Design:
        return self.parts[0].design

    @property
    def groupings(self) -> tuple[Grouping, ...]:
        return self.parameters.groupings

    @property
    def n_effects(self) -> int:
        return sum(grouping.size for grouping in self.groupings)

    def roots(self, spreads: Sequence[Floats]) -> list[Floats]:
        """Of each grouping's covariance, from its spreads."""
        return [grouping.root(own) for grouping, own in zip(self.groupings, spreads, strict=True)]

    @cached_property
    def scalar_priors(self) -> dict[str, Prior]:
        """`priors`, with each LKJ as independent priors on its partial correlations."""
        priors = self.priors.copy()
        for grouping in self.groupings:
            for name, (column, _, block) in grouping.pairs.items():
                if not priors[name].is_constant:
                    eta = priors[name].arguments[0] + (block[-1] - column - 1) / 2
                    priors[name] = Prior("lkj", (eta,))
        return priors

    @property
    def is_normal(self) -> bool:
        """Whether y is normal with one sigma, which a few statistics then summarise."""
        return self.family.has_sufficient_statistics and len(self.parts) == 1

    @property
    def is_integrable(self) -> bool:
        """Whether its group effects can be integrated out."""
        return self.is_normal and len(self.groupings) == 1

    @property
    def has_restricted_link(self) -> bool:
        """Whether the linear predictor has to be positive."""
        family = self.family
        is_positive = family.support in ("count", "positive") and not family.is_logged
        return is_positive and self.options.link != "log"

    @cached_property
    def fewest_rows(self) -> Rows:
        """The fewest rows with the same likelihood, for centred coefficients less `locations`."""
        if self.is_normal and not self.groupings:
            return compress_normal(self.levelled_rows)
        return merge_repeats(self.levelled_rows)

    @property
    def levelled_rows(self) -> Rows:
        """For centred coefficients less `locations`. A large level comes off y, to save digits."""
        rows = self.rows
        if not self.family.is_location_scale:
            return rows.shifted(self.locations)
        no_offset = np.zeros(len(rows))
        moved = replace(rows, offset=no_offset).shifted(self.locations)
        return replace(moved, y=rows.y - rows.offset - moved.offset, offset=no_offset)

    def evaluator(self, data: Any) -> FrameEvaluator:
        """Other rows, checked, and ready to be coded as the model's own were."""
        rows = self.new_rows(table.as_frame(data), self.options.formula.coded_columns)
        return FrameEvaluator(rows, self.states)

    def new_rows(self, frame: Any, names: Sequence[str], *, dropna: bool = False) -> pd.DataFrame:
        rows = table.new_rows(frame, names, self.options.formula.factor_columns, dropna=dropna)
        for name in rows.columns.intersection(self.data.frame.columns):
            if (had_dates := is_dates(self.data.frame[name])) != is_dates(rows[name]):
                kind = "dates, written as 2024-01-31 in a file" if had_dates else "no dates"
                raise DataError(f"{name!r} must hold {kind}, as in the model's own rows.")
        return rows

    def coded(self, frame: pd.DataFrame, code: Coder = Part.coded) -> Rows:
        """Any rows' columns and offsets, or what `code` makes of them. They have no levels."""
        return code_rows(self.parts, self.groupings, FrameEvaluator(frame, self.states), code)


def code_rows(
    parts: Sequence[Part], groupings: Sequence[Grouping], rows: FrameEvaluator, code: Coder
) -> Rows:
    (x, offset), *second = (code(part, rows) for part in parts)
    result = Rows(x, np.zeros(len(offset)), offset, rows.weights)
    for x2, offset2 in second:
        x, x2 = np.hstack([x, np.zeros_like(x2)]), np.hstack([np.zeros_like(x), x2])
        result = replace(result, x=x, x2=x2, offset2=offset2)
    varying = [code(part, rows)[0] for grouping in groupings for part in grouping.parts]
    return replace(result, z=np.hstack(varying)) if varying else result
