"""Labelled quantities with a value in every draw, and what they mean."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from .. import arguments
from ..arrays import Floats, Places, one_blas_thread
from ..errors import ArgumentError, choices
from ..posterior.draws import Draws
from ..spec.specification import Specification
from . import per_row
from .labels import value_texts
from .summaries import describe_draws

MOST_HELD = 16_000_000
_GROUP_EFFECTS = {
    "observed": "each {}'s own effects",
    "typical": "a typical {}, whose effects are zero",
    "marginal": "the average over every possible {}",
    "new": "a new {} where none is known",
    "none new": "each {}'s own effects, since none is new",
}


class Values:
    """Quantities x draws. A large table is never held: each pass computes it again, in blocks."""

    def __init__(
        self, shape: tuple[int, int], make: Callable[[], Iterator[Floats]], most: int = MOST_HELD
    ) -> None:
        self.shape = shape
        self._source: Floats | Callable[[], Iterator[Floats]] = make
        if shape[0] * shape[1] <= most:
            self._source = self.whole()

    @classmethod
    def of(cls, array: Floats) -> Self:
        values = cls.__new__(cls)
        values.shape, values._source = (array.shape[0], array.shape[1]), array
        return values

    def blocks(self) -> Iterator[Floats]:
        source = self._source
        if callable(source):
            return source()
        return (source[part] for part in per_row.slices(*self.shape))

    def whole(self) -> Floats:
        if not callable(self._source):
            return self._source
        cure = "Use summary(), or average with average_by."
        arguments.refuse_too_many_values(self.shape[1], self.shape[0], "estimates", cure)
        array, filled = np.empty(self.shape), 0
        with one_blas_thread():
            for block in self.blocks():
                array[filled : filled + len(block)] = block
                filled += len(block)
        return array

    def __reduce__(self) -> tuple[Any, ...]:
        return Values.of, (self.whole(),)


@dataclass(frozen=True)
class Origin:
    """What every table and figure has to say about the draws behind it."""

    prior_only: bool
    simulated: bool

    @classmethod
    def of(cls, spec: Specification, draws: Draws) -> Self:
        return cls(draws.run.prior_only, spec.data.is_simulated)

    @property
    def source(self) -> str:
        return "prior" if self.prior_only else "posterior"


@dataclass(frozen=True)
class Observed:
    """The data that predictions can be drawn against."""

    frame: pd.DataFrame
    outcome: Floats
    weights: Floats
    is_subject: bool  # whether the predictions are about these rows, and not about new ones
    is_comparable: bool  # not if the rows' offsets differ in a way that the predictions do not show


@dataclass(frozen=True)
class Quantities:
    labels: pd.DataFrame  # a row for each quantity
    values: Values
    origin: Origin
    title: str = "Estimate"
    null: float | None = None  # the value that means no effect; 1 marks a ratio
    keys: tuple[str, ...] = ()  # label columns, in the order of axis, colour and panel
    namers: tuple[str, ...] = ()  # label columns of ours, which say what is estimated
    numeric: frozenset[str] = frozenset()  # label columns that have values between their values
    from_data: frozenset[str] = frozenset()  # label columns whose values the user did not order
    contrasted: frozenset[str] = frozenset()  # label columns that hold pairs of values
    is_per_row: bool = False
    held: dict[str, Any] = field(default_factory=dict)  # predictors kept at a typical value
    group_effects: tuple[tuple[str, str], ...] = ()  # each grouping, and whose effects are used
    is_forest: bool = False
    averaged_over: int | None = None
    is_weighted: bool = False
    observed: Observed | None = None
    probability: Floats | None = None  # of each hypothesis
    additive: frozenset[str] = frozenset()  # label columns that share no term with an effect's own
    caveats: tuple[str, ...] = ()  # how the numbers could be misread

    @property
    def is_ratio(self) -> bool:
        return self.null == 1

    @property
    def groups_text(self) -> str:
        return "; ".join(_GROUP_EFFECTS[way].format(name) for name, way in self.group_effects)

    @property
    def varying(self) -> list[str]:
        return [str(name) for name, c in self.labels.items() if c.nunique(dropna=False) > 1]

    def take(self, places: Places) -> "Quantities":
        labels = self.labels.take(places).reset_index(drop=True)
        return replace(self, labels=labels, values=Values.of(self.values.whole()[places]))

    def require_column(self, name: object) -> None:
        if not isinstance(name, str) or name not in self.labels:
            known = choices(name, self.labels, "columns") if self.labels.shape[1] else ""
            raise ArgumentError(
                f"The estimates have no column {name!r}. {known} conditional= and average_by= "
                "give them more."
            )

    def levels(self, column: str) -> tuple[Places, list[Any]]:
        """Each quantity's place among the column's distinct values, and those in order."""
        codes, levels = pd.factorize(self.labels[column], sort=column in self.from_data)
        return codes, levels.tolist()

    def statistics(self, prob: float, interval: str, most: int | None = None) -> pd.DataFrame:
        """Of every quantity, or of the first `most`."""
        parts, count = [], 0
        with one_blas_thread():
            for block in self.values.blocks():
                columns = describe_draws(block.T, prob, interval)
                parts.append([*columns.values(), (block > (self.null or 0)).mean(axis=1)])
                count += len(block)
                if most is not None and count >= most:
                    break
        names = ["estimate", "sd", "lower", "upper", "p_positive"]
        table = pd.DataFrame(np.hstack(parts).T, columns=names)
        if self.probability is not None:
            table["probability"] = self.probability[: len(table)]
        return table.iloc[:most]

    def names(self) -> list[str]:
        """A distinct name for each quantity, from the labels that tell them apart."""
        columns = self.varying or list(self.labels)[:1]
        if self.is_per_row:
            columns = [name for name in columns if name in self.namers and name in self.varying]
        parts = [
            [f"{name}=" * (len(columns) > 1) + t for t in value_texts(self.labels[name].tolist())]
            for name in columns
        ]
        if self.is_per_row:
            parts.append([str(label) for label in self.labels.index])
        names = [", ".join(row) for row in zip(*parts, strict=True)]
        return names if len(set(names)) == len(self.labels) else self.places()

    def places(self) -> list[str]:
        return [f"b{place + 1}" for place in range(len(self.labels))]


def parameters(spec: Specification, draws: Draws, wanted: Any) -> Quantities:
    """Those named as in a prior's key, or all but the constants and the group effects."""
    names = [name for name in spec.priors if name not in draws.constants]
    if wanted is not None:
        keys = arguments.names("names", wanted)
        found = (_effects_under(key, spec) or spec.parameters.under(key) for key in keys)
        names = list(dict.fromkeys(name for group in found for name in group))
    return columns_named(draws, names, Origin.of(spec, draws))


def columns_named(draws: Draws, names: list[str], origin: Origin) -> Quantities:
    if not names:
        raise ArgumentError("Name at least one parameter.")
    values = Values.of(draws.flat[:, pd.Index(draws.names).get_indexer(pd.Index(names))].T)
    labels = pd.DataFrame({"parameter": names})
    return Quantities(labels, values, origin, null=0, namers=("parameter",))


def _effects_under(key: str, spec: Specification) -> list[str]:
    """One level's effect, as in "x|g[one]", or every level's, as in "x|g"."""
    effects = (name for grouping in spec.groupings for name in grouping.effects)
    return [name for name in effects if name == key or ("|" in key and name.startswith(f"{key}["))]
