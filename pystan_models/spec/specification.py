"""Everything that defines a model, built and checked in one pass."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats, root_mean_square, weighted_mean
from ..errors import DataError, PriorError, choices, nearest
from ..table import columns as table
from .centring import Centring, learn_centring
from .design import Design, learn_design
from .distributions import Prior
from .expression import label_of
from .families import Family, Likelihood
from .formula import Formula
from .links import LINKS, Link
from .outcome import encode_outcome
from .priors import DEFAULT_WIDTH, default_locations, given_priors
from .rows import Rows, compress_normal, merge_repeats
from .transforms import FrameEvaluator, State


@dataclass(frozen=True)
class Options:
    """What the user asked for, apart from the data."""

    formula: Formula
    family: Family
    link: str
    priors: Mapping[str, str | None]
    weights: str | None
    success: Hashable | None
    reference: Mapping[str, Hashable]
    dropna: bool


@dataclass(frozen=True)
class UsedData:
    """The model's own copy of the rows and columns that it uses."""

    frame: pd.DataFrame
    n_incomplete: int
    n_weightless: int
    missing_outcome: str | None  # the error to give if a posterior is asked for
    is_simulated: bool

    def column(self, name: str, cure: str) -> pd.Series:
        """`cure` says how to supply a column that the model does not use."""
        if name not in self.frame:
            raise DataError(
                f"The model has no column {name!r}. {choices(name, self.frame, 'columns')} "
                f"It keeps only those that it uses: for any other, {cure}."
            )
        return self.frame[name]


@dataclass(frozen=True)
class Specification:
    options: Options
    data: UsedData
    states: dict[str, State]
    design: Design
    centring: Centring
    rows: Rows  # with centred columns; y is zero if the data have no outcome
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

    @cached_property
    def fewest_rows(self) -> Rows:
        """The fewest rows with the same likelihood, for centred coefficients less `locations`."""
        x, y, offset, weights = self.rows.x, self.rows.y, self.rows.offset, self.rows.weights
        if not self.family.has_sufficient_statistics:
            return merge_repeats(Rows(x, y, offset + x @ self.locations, weights))
        # The level comes off y before the QR, which would otherwise spend its digits on it.
        return compress_normal(Rows(x, y - offset, x @ self.locations, weights))

    def evaluator(self, data: Any) -> FrameEvaluator:
        """Other rows, checked, and ready to be coded as the model's own were."""
        formula = self.options.formula
        source = table.as_frame(data, formula.factor_columns)
        return FrameEvaluator(table.new_rows(source, formula.predictor_columns), self.states)

    def coded(self, rows: FrameEvaluator) -> tuple[Floats, Floats]:
        """The centred columns and the offset of any rows."""
        centres, variables = self.centring.centres, self.design.variables(rows)
        x = variables.matrix(self.design.columns, centres, self.centring.part_centres)
        return x, _offset(self.options.formula, rows)


def take_data(options: Options, data: Any) -> UsedData:
    source = table.as_frame(data, options.formula.factor_columns)
    formula, known = options.formula, table.column_names(source)
    for name in formula.mentioned:
        if name not in known:
            raise table.no_such_column(name, known)
    names = formula.predictor_columns + ([options.weights] if options.weights else [])

    # Priors can be checked before the outcome is measured, but a slip of the pen is an error.
    absent = next((name for name in formula.outcome_columns if name not in known), None)
    if absent is None:
        names = formula.outcome_columns + names
    elif nearest(absent, set(known) - set(names), cutoff=0.75):
        raise table.no_such_column(absent, known)

    frame = table.select(source, list(dict.fromkeys(names)))
    complete = table.complete_rows(frame, dropna=options.dropna)
    frame = table.plain_copy(frame if complete.all() else frame[complete])
    counts = table.weights_in(frame, options.weights) > 0
    if not counts.any():
        raise DataError(f"Every weight in {options.weights!r} is zero, which leaves no rows.")
    return UsedData(
        frame=frame if counts.all() else table.plain_copy(frame[counts]),
        n_incomplete=int((~complete).sum()),
        n_weightless=int((~counts).sum()),
        missing_outcome=None if absent is None else str(table.no_such_column(absent, known)),
        is_simulated=bool(getattr(source, "attrs", {}).get("simulated")),
    )


def specify(options: Options, data: UsedData) -> Specification:
    formula, family = options.formula, options.family
    weights = table.weights_in(data.frame, options.weights)
    rows = FrameEvaluator(data.frame, {}, weights)
    design = learn_design(formula, rows, options.reference, family.extras)
    given = given_priors(options.priors, design, family)
    parameters = [*design.names, *family.extras]
    defaulted = frozenset(parameters) - given.keys()

    if data.missing_outcome is None:
        y, event = encode_outcome(formula.outcome, rows, family, options.success)
    elif family.is_location_scale and defaulted - {"nu"}:
        raise DataError(
            f"{data.missing_outcome} To draw from the priors without an outcome, give every "
            "parameter a prior: the defaults take their scale from it."
        )
    else:
        y, event = np.zeros(len(weights)), options.success

    variables = design.variables(rows)
    is_default = np.array([name in defaulted for name in design.names], dtype=bool)
    with np.errstate(all="ignore"):
        centring = learn_centring(design, variables, weights, is_default)
        offset = _offset(formula, rows)
        level, spread = _outcome_scale(family, y, offset, weights, centring.has_level)
        units = spread / centring.spreads
    _refuse_extreme_sizes([label_of(formula.outcome), *design.names], [spread, *centring.spreads])

    locations = default_locations(design, given, level)
    defaults = {
        name: Prior("normal", (float(location), DEFAULT_WIDTH * float(unit)))
        for name, location, unit in zip(design.names, locations, units, strict=True)
    } | {name: default(spread) for name, default in family.extras.items()}
    priors = defaults | given
    if all(prior.is_constant for prior in priors.values()):
        raise PriorError("The model has nothing to estimate. Add a term, or free a constant.")
    x = variables.matrix(design.columns, centring.centres, centring.part_centres)
    return Specification(
        options=options,
        data=data,
        states=rows.states,
        design=design,
        centring=centring,
        rows=Rows(x, y, offset, weights),
        event=event,
        priors=priors,
        defaulted=defaulted,
        locations=locations,
        units=units,
    )


def _offset(formula: Formula, rows: FrameEvaluator) -> Floats:
    return sum(map(rows.numbers, formula.offsets), start=np.zeros(len(rows.frame)))


def _outcome_scale(
    family: Family, y: Floats, offset: Floats, weights: Floats, has_level: bool
) -> tuple[float, float]:
    """Where the coefficients must bring the linear predictor, and how far it may vary."""
    if not family.is_location_scale:
        return -weighted_mean(offset, weights), 1.0
    target = y - offset
    level = weighted_mean(target, weights) if has_level else 0.0
    return level, root_mean_square(target - level, weights) or abs(level) or 1.0


def _refuse_extreme_sizes(names: Sequence[str], spreads: Sequence[float]) -> None:
    for name, spread in zip(names, spreads, strict=True):
        if not 1e-70 < spread < 1e70:
            raise DataError(
                f"{name!r} varies by about {spread:.0e}, and its square would not fit a "
                "floating-point number. Change its units."
            )
