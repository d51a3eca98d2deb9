"""Whose group effects a prediction has: a known group's, none, all groups', or a new group's."""

import hashlib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .. import arguments
from ..arrays import Floats
from ..errors import ArgumentError, DataError, choices, listing
from ..fit.per_row import Linear
from ..posterior.draws import Draws
from ..spec.groupings import Grouping, Label, effect_matrix
from ..spec.rows import Rows
from ..spec.specification import Specification

WAYS = ("observed", "typical", "marginal", "new")
_SHORTEST_STEP = 0.01


@dataclass(frozen=True)
class Groups:
    spec: Specification
    draws: Draws
    ways: dict[str, str]  # by grouping
    named: frozenset[str]  # the groupings whose levels the rows name
    seed: int

    @classmethod
    def of(
        cls, spec: Specification, draws: Draws, argument: Any, columns: Collection[str], seed: int
    ) -> "Groups":
        """`columns` are those that the rows have from the data or from the user."""
        names = [grouping.name for grouping in spec.groupings]
        named = frozenset(g.name for g in spec.groupings if set(g.levels) <= set(columns))
        ways = {name: "observed" if name in named else "typical" for name in names}
        if argument is not None and not isinstance(argument, Mapping):
            argument = dict.fromkeys(names, arguments.one_of("group_effects", argument, WAYS))
        for name, way in (argument or {}).items():
            find_grouping(spec, name)
            ways[name] = arguments.one_of("group_effects", way, WAYS)
            if way == "observed" and name not in named:
                raise ArgumentError(
                    f"group_effects='observed' needs rows that name their {name!r}. Add it to "
                    "conditional or newdata, or pass others='observed'."
                )
        # A label that picks out no group would be ignored.
        idle = set(columns) & set(spec.options.formula.label_columns)
        idle -= {str(name) for g in spec.groupings if g.name in named for name in g.levels}
        for grouping in spec.groupings:
            is_waived = (argument or {}).get(grouping.name) in ("typical", "marginal")
            if not is_waived and (given := idle & set(grouping.levels)):
                raise ArgumentError(
                    f"{listing(sorted(given))} does not say which {grouping.name!r} is meant. Give "
                    f"{listing(name for name in grouping.levels if name not in columns)} too."
                )
        return cls(spec, draws, ways, named, seed)

    @property
    def columns_read(self) -> list[str]:
        used = (g for g in self.spec.groupings if self.ways[g.name] in ("observed", "new"))
        return [str(name) for g in used if g.name in self.named for name in g.levels]

    @cached_property
    def _roots(self) -> list[Floats]:
        return self.spec.roots(self.draws.spreads)

    def added(
        self, main: Callable[[Rows], Linear], frame: pd.DataFrame
    ) -> Callable[[Rows], Linear]:
        """`main` with the effects of the frame's groups, for its coded rows or their slopes."""
        groupings = self.spec.groupings
        known, new = np.full((2, len(frame), len(groupings)), -1)
        shapes, fresh = list[tuple[int, int]](), list[list[Label]]()
        # Finest first, so that an error names the user's label and not a parent implied by it.
        for place, grouping in reversed(list(enumerate(groupings))):
            way, unseen = self.ways[grouping.name], list[Label]()
            if way in ("observed", "new") and grouping.name in self.named:
                levels, unseen = grouping.find(frame)
                known[:, place] = np.where(levels < len(grouping.levels), levels, -1)
                new[:, place] = (levels - len(grouping.levels)).clip(min=-1)
            elif way == "new":
                new[:, place], unseen = 0, [()]
            if unseen and way == "observed":
                raise _unseen(grouping, unseen)
            shapes.insert(0, (len(grouping.columns), len(unseen) or 1))
            fresh.insert(0, unseen)
        effects = (
            np.vstack(list(map(self._fresh, groupings, self._roots, fresh))) if any(fresh) else None
        )

        def linear(rows: Rows) -> Linear:
            terms = main(replace(rows, levels=known) if (known >= 0).any() else rows).terms
            if effects is not None:
                terms.append((effect_matrix(shapes, replace(rows, levels=new)), effects))
            return Linear(terms)

        return linear

    def loadings(self, rows: Rows) -> list[Linear]:
        """What each independent standard normal behind the marginal groupings adds to a row."""
        result, start = [], 0
        for place, grouping in enumerate(self.spec.groupings):
            own = slice(start, start := start + len(grouping.columns))
            if self.ways[grouping.name] == "marginal" and rows.z is not None:
                result += [Linear([(rows.z[:, own], column)]) for column in self._roots[place].T]
        return result

    def _fresh(self, grouping: Grouping, root: Floats, labels: list[Label]) -> Floats:
        """Effects x draws. A label has its own stream, so it is the same group in every call."""
        noise = np.zeros((*root.shape[:2], len(labels) or 1))
        for place, label in enumerate(labels):
            key = int.from_bytes(hashlib.sha256(repr((grouping.name, label)).encode()).digest())
            rng = np.random.default_rng([self.seed, 6, key])
            noise[..., place] = rng.standard_normal(root.shape[:2])
        return (root @ noise).reshape(len(root), -1).T


def find_grouping(spec: Specification, name: object) -> Grouping:
    known = {grouping.name: grouping for grouping in spec.groupings}
    if not isinstance(name, str) or name not in known:
        cure = choices(name, known, "groupings") if known else "It has no term such as (1 | g)."
        raise ArgumentError(f"The model has no grouping {name!r}. {cure}")
    return known[name]


def _unseen(grouping: Grouping, labels: list[Label]) -> DataError:
    return DataError(
        f"{grouping.name!r} has {listing(map(':'.join, labels), 5)}, which the model has not seen. "
        f"Its known levels are {listing(grouping.level_names)}. For new groups pass "
        "group_effects='new', or 'typical' or 'marginal' to use no group's own effects."
    )


def over_normal(function: Callable[[float], Floats], largest_sd: float) -> Floats:
    """The mean of a function of a standard normal, which moves a linear predictor by some sd.

    The trapezoid rule is exact to about seven digits once its steps are shorter than the link's
    bend. Gauss-Hermite nodes would step over that bend when the sd is large.
    """
    step = max(0.6 / max(largest_sd, 0.75), _SHORTEST_STEP)
    total, weights = function(0.0), 1.0
    for t in np.arange(step, 38, step):  # beyond, the normal density underflows
        weight = np.exp(-0.5 * t * t)
        term = weight * (function(t) + function(-t))
        total, weights = total + term, weights + 2 * weight
        if t > 5.5 and not (np.abs(term) > 1e-8 * np.abs(total)).any():  # exp has its mass far out
            break
    return total / weights
