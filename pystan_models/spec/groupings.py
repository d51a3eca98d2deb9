"""Grouping factors: their levels, the columns that vary by them, and how those effects spread."""

from collections import Counter
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.linalg import block_diag

from ..arrays import Flags, Floats, Places
from ..errors import DataError, FormulaError, listing
from ..table.dates import as_text
from .design import Design
from .formula import GroupTerm, Term
from .frame_evaluator import FrameEvaluator
from .parts import Part
from .rows import Rows, distinct_rows

MAX_VARYING = 30
MAX_EFFECTS = 10_000_000

type Label = tuple[str, ...]


@dataclass(frozen=True)
class Grouping:
    """A level's effects are those of the centred columns, and are normal with mean zero.

    Its `spreads` are an sd for each column and then a partial correlation for each pair. They
    describe the reported effects, or the centred ones in a term that has default priors.
    """

    levels: pd.DataFrame  # a row for each, a column for each factor
    parts: tuple[Part, ...]  # one for each group term
    is_correlated: tuple[bool, ...]
    is_centred: tuple[bool, ...]

    @property
    def name(self) -> str:
        return ":".join(self.levels.columns)

    @cached_property
    def columns(self) -> list[str]:
        return [name for part in self.parts for name in part.design.names]

    @property
    def shape(self) -> tuple[int, int]:
        """Of its effects: columns x levels."""
        return len(self.columns), len(self.levels)

    @property
    def size(self) -> int:
        return len(self.columns) * len(self.levels)

    @cached_property
    def blocks(self) -> list[range]:
        """The columns of each term."""
        ends = np.cumsum([len(part.design.columns) for part in self.parts]).tolist()
        return list(map(range, [0, *ends], ends))

    @cached_property
    def pairs(self) -> dict[str, tuple[int, int, range]]:
        """For each correlation, its two columns and those of their term."""
        return {
            f"cor({self.columns[a]},{self.columns[b]}|{self.name})": (a, b, block)
            for block, is_correlated in zip(self.blocks, self.is_correlated, strict=True)
            for a, b in combinations(block if is_correlated else (), 2)
        }

    def correlations_in(self, block: range) -> list[str]:
        return [name for name, (*_, own) in self.pairs.items() if own == block]

    @cached_property
    def sds(self) -> list[str]:
        return [f"sd({column}|{self.name})" for column in self.columns]

    @property
    def spreads(self) -> list[str]:
        return [*self.sds, *self.pairs]

    @cached_property
    def level_names(self) -> list[str]:
        return list(map(":".join, _labels(self.levels)))

    @property
    def effects(self) -> list[str]:
        starts = [f"{column}|{self.name}" for column in self.columns]
        return [f"{start}[{level}]" for start in starts for level in self.level_names]

    @cached_property
    def to_reported(self) -> Floats:
        return block_diag(*(part.centring.to_reported for part in self.parts))

    @cached_property
    def to_centred(self) -> Floats:
        """From the effects that the spreads describe."""
        maps = (part.centring.to_reported for part in self.parts)
        pairs = zip(maps, self.is_centred, strict=True)
        return block_diag(*(np.eye(len(m)) if same else np.linalg.inv(m) for m, same in pairs))

    @cached_property
    def is_moved(self) -> Flags:
        return np.concatenate([part.centring.is_moved for part in self.parts])

    def with_given(self, given: Container[str]) -> Self:
        """A term is centred unless it has no correlations, or that would move a given prior."""
        pinned = {a for a, name in enumerate(self.sds) if name in given and self.is_moved[a]}
        pinned |= {a for name, (a, _, _) in self.pairs.items() if name in given}
        pairs = zip(self.blocks, self.is_correlated, strict=True)
        return replace(self, is_centred=tuple(free and pinned.isdisjoint(b) for b, free in pairs))

    def typical_sds(self, spread: float) -> Floats:
        """The size of each effect if, with centred predictors, it alone explained the outcome."""
        units = spread / np.concatenate([part.centring.spreads for part in self.parts])
        return np.linalg.norm(np.linalg.inv(self.to_centred) * units, axis=1)

    def root(self, spreads: Floats) -> Floats:
        """root @ root.T is the centred effects' covariance. Leading axes are kept."""
        q = len(self.columns)
        partial = np.broadcast_to(np.eye(q), (*spreads.shape[:-1], q, q)).copy()
        for place, (a, b, _) in enumerate(self.pairs.values(), q):
            partial[..., b, a] = spreads[..., place]
        unexplained = np.cumprod((1 - partial) * (1 + partial), axis=-1)
        partial[..., 1:] *= np.sqrt(unexplained[..., :-1])
        return self.to_centred @ (spreads[..., :q, None] * partial)

    def reported_spreads(self, spreads: Floats) -> Floats:
        """The sds and correlations of the reported effects."""
        root, result = self.to_reported @ self.root(spreads), spreads.copy()
        sds = np.linalg.norm(root, axis=-1)
        root /= sds[..., None]
        for block, is_centred in zip(self.blocks, self.is_centred, strict=True):
            if is_centred:
                result[..., block] = sds[..., block]
        for place, (a, b, block) in enumerate(self.pairs.values(), len(self.columns)):
            if a > block[0] or self.is_centred[self.blocks.index(block)]:
                result[..., place] = np.vecdot(root[..., a, :], root[..., b, :]).clip(-1, 1)
        return result

    def own_levels(self, frame: pd.DataFrame) -> Places:
        """What `find` gives for the rows that the levels were learnt from, without any text."""
        names = list(self.levels.columns)
        return np.array(_unlabelled(frame, names).groupby(names).ngroup(), dtype=np.intp)

    def find(self, frame: pd.DataFrame) -> tuple[Places, list[Label]]:
        """Each row's level. Labels that are not known are numbered on from the last that is."""
        columns = frame[self.levels.columns]
        first, kind = distinct_rows((column for _, column in columns.items()), len(frame))
        known, unseen = self._places, dict[Label, int]()
        places = [
            known[label] if label in known else unseen.setdefault(label, len(known) + len(unseen))
            for label in _labels(columns.take(first))
        ]
        return np.array(places, dtype=np.intp)[kind], list(unseen)

    @cached_property
    def _places(self) -> dict[Label, int]:
        return {label: place for place, label in enumerate(_labels(self.levels))}


def label_text(value: Any) -> str:
    """Subject 308 is the same as an integer, a float and a string."""
    return as_text(int(value) if isinstance(value, float) and value.is_integer() else value)


def _labels(frame: pd.DataFrame) -> Iterator[Label]:
    def texts(column: pd.Series) -> Iterator[str]:
        return map(str if column.dtype.kind == "i" else label_text, column.tolist())  # for speed

    return zip(*(texts(column) for _, column in frame.items()), strict=True)


def learn_groupings(
    terms: Sequence[GroupTerm], rows: FrameEvaluator, design_of: Callable[[Sequence[Term]], Design]
) -> list[Grouping]:
    """Those with the fewest levels come first."""
    by_factors: dict[frozenset[str], list[GroupTerm]] = {}
    for term in terms:
        by_factors.setdefault(frozenset(term.columns), []).append(term)
    groupings, n_effects = [], 0
    for some in by_factors.values():
        designs, levels = [design_of(term.terms) for term in some], _levels(some[0], rows.frame)
        name = ":".join(levels.columns)
        _check_columns(name, designs)
        n_effects += len(levels) * sum(len(design.columns) for design in designs)
        if n_effects > MAX_EFFECTS:
            raise DataError(
                f"With the {len(levels):,} levels of {name!r} there are {n_effects:,} group "
                f"effects; the limit is {MAX_EFFECTS:,}. Let fewer columns vary."
            )
        parts = tuple(Part.learn(design, rows) for design in designs)
        flags = tuple(term.is_correlated for term in some)
        groupings.append(Grouping(levels, parts, flags, flags))
    return sorted(groupings, key=lambda grouping: len(grouping.levels))


def _levels(term: GroupTerm, frame: pd.DataFrame) -> pd.DataFrame:
    names = term.columns
    first, _ = distinct_rows((frame[name] for name in names), len(frame))
    return _unlabelled(frame, names).take(first).sort_values(names, ignore_index=True)


def _unlabelled(frame: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """pandas will not sort or group by a name that the rows' labels have too."""
    return frame[names].reset_index(drop=True)


def _check_columns(name: str, designs: Sequence[Design]) -> None:
    columns = [column for design in designs for column in design.names]
    if repeated := [column for column, count in Counter(columns).items() if count > 1]:
        raise FormulaError(
            f"{listing(repeated)} would vary by {name!r} twice over, and the data cannot tell the "
            f"two apart. A group term has an intercept unless it starts with 0: write "
            f"(x + z | {name}), or (x | {name}) + (0 + z | {name})."
        )
    if not all(design.columns for design in designs):
        raise DataError(f"A group term of {name!r} has only a constant factor. Remove it.")
    if len(columns) > MAX_VARYING:
        raise FormulaError(
            f"{len(columns):,} columns vary by {name!r}; the limit is {MAX_VARYING}. For a factor "
            f"f with many levels, write (1 | {name}) + (1 | {name}:f)."
        )


def effect_matrix(shapes: Sequence[tuple[int, int]], rows: Rows) -> Any:
    """Sparse rows x effects, for groupings of these shapes. A row at level -1 has no effect."""
    assert rows.z is not None and rows.levels is not None
    places, used, start = [], [], 0
    for (n_columns, n_levels), level in zip(shapes, rows.levels.T, strict=True):
        for _ in range(n_columns):
            places.append(start + level.clip(min=0))
            used.append(level >= 0)
            start += n_levels
    values, ends = rows.z * np.transpose(used), len(places) * np.arange(len(rows) + 1)
    arrays = values.ravel(), np.transpose(places).ravel(), ends
    return sparse.csr_array(arrays, shape=(len(rows), start))
