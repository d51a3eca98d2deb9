"""From options and data to a specification, checked in one pass."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..errors import DataError, FormulaError, PriorError, listing
from ..table import columns as table
from .defaults import default_priors, needing_the_outcome
from .design import Design, learn_design, refuse_unused_references
from .formula import Term
from .frame_evaluator import FrameEvaluator
from .groupings import learn_groupings
from .inputs import Options, UsedData
from .outcome import encode_outcome, trials_in
from .parts import Part
from .priors import Parameters
from .specification import Specification, code_rows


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
        for design, own in zip(parameters.designs, formula.with_second, strict=True)
    )
    with np.errstate(over="ignore", invalid="ignore"):  # the defaults refuse such sizes
        rows = code_rows(parts, groupings, source, Part.coded)
    rows = replace(
        rows,
        y=y,
        weights=table.weights_in(frame, options.weights),
        trials=trials_in(frame, options.trials) if options.trials else None,
        levels=np.column_stack([g.own_levels(frame) for g in groupings]) if groupings else None,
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
    n_columns = 0

    def design_of(terms: Sequence[Term]) -> Design:
        nonlocal n_columns
        design = learn_design(terms, rows, options.reference, extras, n_columns)
        n_columns += len(design.columns)
        return design

    designs = [design_of(formula.terms)]
    if formula.second:
        designs.append(replace(design_of(formula.second.terms), prefix=f"{extras[0]}~"))
    groupings = learn_groupings(formula.groups, rows, design_of)
    varying = (part.design for grouping in groupings for part in grouping.parts)
    refuse_unused_references(options.reference, (*designs, *varying))

    parameters = Parameters(tuple(designs), extras[len(designs) - 1 :], tuple(groupings))
    names = Counter(parameters.names_with_effects)
    if repeated := [name for name, count in names.items() if count > 1]:
        raise FormulaError(
            f"Several parameters would be named {listing(repeated, 5)}. Rename the column or level."
        )
    return parameters
