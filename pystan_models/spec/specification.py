"""Everything that defines a model, built and checked in one pass."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..errors import DataError, FormulaError, PriorError, choices, listing, nearest
from ..table import columns as table
from .centring import Centring
from .defaults import default_priors, needing_the_outcome
from .design import Design, learn_design, refuse_unused_references
from .distributions import Prior
from .expression import label_of
from .families import Family
from .formula import Formula
from .groupings import Grouping, learn_groupings
from .likelihoods import Likelihood
from .links import LINKS, Link
from .outcome import encode_outcome, refuse_excess_successes, trials_in
from .parts import Part
from .priors import Parameters
from .rows import Rows, compress_normal, merge_repeats
from .transforms import FrameEvaluator, State

type Coder = Callable[[Part, FrameEvaluator], tuple[Floats, Floats]]


@dataclass(frozen=True)
class Options:
    """What the user asked for, apart from the data."""

    formula: Formula
    family: Family
    link: str
    priors: Mapping[str, str | None]
    trials: str | None
    weights: str | None
    success: Hashable | None
    reference: Mapping[str, Hashable]
    dropna: bool

    @property
    def count_columns(self) -> list[str]:
        return [name for name in (self.weights, self.trials) if name]

    def counts_in(self, frame: pd.DataFrame) -> Floats:
        """How many observations each row stands for, as far as its columns say."""
        weights = table.weights_in(frame, self.weights if self.weights in frame else None)
        return (
            weights * trials_in(frame, self.trials)
            if self.trials and self.trials in frame
            else weights
        )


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
    def centring(self) -> Centring:
        return self.parts[0].centring

    @property
    def groupings(self) -> tuple[Grouping, ...]:
        return self.parameters.groupings

    @property
    def n_effects(self) -> int:
        return sum(grouping.size for grouping in self.groupings)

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
        formula = self.options.formula
        source = table.as_frame(data, formula.factor_columns)
        return FrameEvaluator(table.new_rows(source, formula.coded_columns), self.states)

    def coded(self, frame: pd.DataFrame, code: Coder = Part.coded) -> Rows:
        """Any rows' columns and offsets, or what `code` makes of them. They have no levels."""
        return _coded(self.parts, self.groupings, FrameEvaluator(frame, self.states), code)


def _coded(
    parts: Sequence[Part], groupings: Sequence[Grouping], rows: FrameEvaluator, code: Coder
) -> Rows:
    (x, offset), *second = (code(part, rows) for part in parts)
    result = Rows(x, np.zeros(len(offset)), offset, rows.weights)
    for x2, offset2 in second:
        x, x2 = np.hstack([x, np.zeros_like(x2)]), np.hstack([np.zeros_like(x), x2])
        result = replace(result, x=x, x2=x2, offset2=offset2)
    varying = [code(part, rows)[0] for grouping in groupings for part in grouping.parts]
    return replace(result, z=np.hstack(varying)) if varying else result


def take_data(options: Options, data: Any) -> UsedData:
    source = table.as_frame(data, options.formula.factor_columns)
    formula, known = options.formula, table.column_names(source)
    for name in formula.mentioned:
        if name not in known:
            raise table.no_such_column(name, known)
    names = formula.predictor_columns + options.count_columns

    # Priors can be checked before the outcome is measured, but a slip of the pen is an error.
    absent = next((name for name in formula.outcome_columns if name not in known), None)
    if absent is None:
        names = formula.outcome_columns + names
    elif nearest(absent, set(known) - set(names), cutoff=0.75):
        raise table.no_such_column(absent, known)

    frame = table.select(source, list(dict.fromkeys(names)))
    complete = table.complete_rows(frame, dropna=options.dropna)
    frame = table.plain_copy(frame if complete.all() else frame[complete])
    if options.trials and absent is None:
        refuse_excess_successes(formula.outcome, frame, options.trials)
    counts = options.counts_in(frame) > 0
    if not counts.any():
        raise DataError(
            f"Every weight in {listing(options.count_columns)} is zero, which leaves no rows."
        )
    return UsedData(
        frame=frame if counts.all() else table.plain_copy(frame[counts]),
        n_incomplete=int((~complete).sum()),
        n_weightless=int((~counts).sum()),
        missing_outcome=None if absent is None else str(table.no_such_column(absent, known)),
        is_simulated=bool(getattr(source, "attrs", {}).get("simulated")),
    )


def specify(options: Options, data: UsedData) -> Specification:
    formula, family, frame = options.formula, options.family, data.frame
    source = FrameEvaluator(frame, {}, options.counts_in(frame))
    parameters = _learn_parameters(options, source)
    given = parameters.given_priors(options.priors)
    groupings = tuple(grouping.with_given(given) for grouping in parameters.groupings)
    parameters = replace(parameters, groupings=groupings)

    if data.missing_outcome is None:
        observed, event = encode_outcome(formula.outcome, source, family, options.success)
        y = np.log(observed) if family.is_logged else observed
    elif wanting := [
        n for n in needing_the_outcome(family, options.link, parameters) if n not in given
    ]:
        raise DataError(
            f"{data.missing_outcome} To draw from the priors without an outcome, give every "
            f"parameter a prior whose default takes its scale from it: {listing(wanting)}."
        )
    else:
        observed, y, event = np.zeros(len(frame)), np.zeros(len(frame)), options.success

    parts = tuple(
        Part.learn(design, source, own.offsets, given)
        for design, own in zip(
            parameters.designs, (formula, formula.second or formula), strict=False
        )
    )
    with np.errstate(over="ignore", invalid="ignore"):  # the defaults refuse such sizes
        rows = _coded(parts, groupings, source, Part.coded)
    rows = replace(
        rows,
        y=y,
        weights=table.weights_in(frame, options.weights),
        trials=trials_in(frame, options.trials) if options.trials else None,
        levels=np.column_stack([g.find(frame)[0] for g in groupings]) if groupings else None,
    )
    defaults = default_priors(family, options.link, parts, parameters, rows, given)
    priors = defaults.priors | given
    if all(prior.is_constant for prior in priors.values()):
        raise PriorError("The model has nothing to estimate. Add a term, or free a constant.")
    return Specification(
        options=options,
        data=data,
        states=source.states,
        parts=parts,
        parameters=parameters,
        rows=rows,
        observed=observed,
        event=event,
        priors=priors,
        defaulted=frozenset(priors) - given.keys(),
        locations=defaults.locations,
        units=defaults.units,
    )


def _learn_parameters(options: Options, rows: FrameEvaluator) -> Parameters:
    formula, extras = options.formula, tuple(options.family.extras)
    design_of = partial(learn_design, rows=rows, reference=options.reference, reserved=extras)
    designs = [design_of(formula.terms)]
    if formula.second:
        designs.append(replace(design_of(formula.second.terms), prefix=f"{extras[0]}~"))
    groupings = learn_groupings(formula.groups, rows, design_of)
    varying = (part.design for grouping in groupings for part in grouping.parts)
    refuse_unused_references(options.reference, (*designs, *varying))

    parameters = Parameters(tuple(designs), extras[len(designs) - 1 :], tuple(groupings))
    names = Counter([*parameters.names, *(name for g in groupings for name in g.effects)])
    if repeated := [name for name, count in names.items() if count > 1]:
        raise FormulaError(
            f"Several parameters would be named {listing(repeated, 5)}. Rename the column or level."
        )
    return parameters
