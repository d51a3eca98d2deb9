"""Predictions, comparisons and slopes, as questions put to one population."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .. import arguments
from ..arrays import Floats
from ..errors import ArgumentError
from ..fit.quantities import MOST_HELD, Observed, Origin, Quantities, Values
from ..spec.layout import unused_name
from ..table.dates import as_text
from .averaging import averages
from .comparing import Comparison, comparison_of, refuse_undefined
from .layout import Layout, layout
from .pairs import MAX_PAIRS, Setting, pairs_of
from .population import Population, Where, average_by_of, population
from .predictors import MAX_GRID, Predictor, with_column, with_values
from .targets import Target

SLOPE_TITLES = {
    "dydx": "Slope of {}",
    "eyex": "Elasticity of {}",
    "eydx": "Relative change in {} per unit",
    "dyex": "Change in {} per relative change",
}


@dataclass(frozen=True)
class _Question:
    """One run of results, with a row for each in its layout."""

    target: Target
    people: Population
    layout: Layout
    blocks: Callable[[], Iterator[Floats]]
    term: str = ""
    contrast: str = ""
    at: dict[str, Any] = field(default_factory=dict)  # the focal value, if it has a column


def predictions(target: Target, where: Where) -> Quantities:
    target, people, rows = _ask(target, where)
    question = _Question(target, people, rows, lambda: averages(rows, target.level(_unchanged)))
    result, spec = _answer([question], "{}", null=None), target.spec
    if not target.is_outcome or spec.data.missing_outcome:
        return result
    y, weights = spec.observed, spec.rows.weights
    if spec.rows.trials is not None and not target.counts_successes:
        y, weights = y / spec.rows.trials, spec.rows.counts
    frame, offsets = spec.data.frame, spec.options.formula.offset_columns
    is_comparable = all(name in result.varying or frame[name].nunique() == 1 for name in offsets)
    observed = Observed(frame, target.transformed(y), weights, where.newdata is None, is_comparable)
    return replace(result, observed=observed)


def comparisons(target: Target, where: Where, contrast: Any, comparison: Any) -> Quantities:
    how = comparison_of(comparison)
    questions = [
        question
        for predictor, request in _focal(target, "contrast", contrast)
        for question in _compare(target, where, predictor, request, how)
    ]
    return _answer(questions, how.title, how.null)


def slopes(target: Target, where: Where, wrt: Any, slope: str, eps: float | None) -> Quantities:
    arguments.one_of("slope", slope, SLOPE_TITLES)
    eps = None if eps is None else arguments.positive("eps", eps)
    focal, difference = _focal(target, "wrt", wrt), comparison_of("diff")
    questions: list[_Question] = []
    for predictor, values in focal:
        if predictor.levels is None:
            questions += _differentiate(target, where, predictor, values, slope, eps)
        elif slope == "dydx":
            questions += _compare(target, where, predictor, values, difference)
        else:
            raise ArgumentError(
                f"{predictor.name!r} has levels, so it has no elasticity. For the relative "
                f"change between them, use comparisons({predictor.name!r}, comparison='lift')."
            )
    if len(focal) > 1:  # a column for one predictor's values would be empty in the others' rows
        questions = [replace(q, contrast=_with_value(q), at={}) for q in questions]
    title = SLOPE_TITLES[slope]
    if all(predictor.levels is not None for predictor, _ in focal):
        title = difference.title
    return _answer(questions, title, null=0)


def _focal(target: Target, name: str, argument: Any) -> list[tuple[Predictor, Any]]:
    if not (focal := with_values(target.spec, name, argument)):
        raise ArgumentError(f"{name} must name at least one predictor.")
    return focal


def _ask(
    target: Target, where: Where, focal: Sequence[str] = ()
) -> tuple[Target, Population, Layout]:
    options = target.spec.options
    people = population(target.spec, where, focal, needs_trials=target.has_noise)
    if twice := [name for name in focal if name in people.grid]:
        raise ArgumentError(
            f"{twice[0]!r} is set both as the variable of interest and by conditional. "
            "Take it out of conditional."
        )
    target = target.among([*people.named, *focal], is_averaged=people.by is not None)
    read = {*options.formula.coded_columns, *target.groups.columns_read}
    if target.has_noise and options.trials:
        read.add(options.trials)
    return target, people, layout(people, read - set(focal), has_noise=target.has_noise)


def _unchanged(rows: pd.DataFrame) -> pd.DataFrame:
    return rows


def _compare(
    target: Target, where: Where, predictor: Predictor, request: Any, how: Comparison
) -> Iterator[_Question]:
    pairs = pairs_of(predictor, request, how.sign)
    is_shift = pairs[0].other.is_shift
    target, people, rows = _ask(target, where, [] if is_shift else [predictor.name])
    _refuse_too_many(predictor, len(pairs), "pairs", rows)

    # A level is in many pairs, so its averages are kept unless that would take much memory.
    settings = {setting.value: setting for pair in pairs for setting in pair[:2]}
    shape = len(rows.labels), len(target.draws.flat)
    sides = {
        value: Values(
            shape, partial(how.side, target, rows, setting, stream), MOST_HELD // len(settings)
        )
        for stream, (value, setting) in enumerate(settings.items())
    }
    for reference, other, name in pairs:
        blocks = partial(how.between, sides[reference.value], sides[other.value])
        yield _Question(target, people, rows, blocks, predictor.name, name)


def _differentiate(
    target: Target, where: Where, wrt: Predictor, values: Any, kind: str, eps: float | None
) -> Iterator[_Question]:
    if values is not None and (by := average_by_of(where.average_by)):  # each value has its own
        where = replace(where, average_by=[name for name in by if name != wrt.name])
    target, people, rows = _ask(target, where, [] if values is None else [wrt.name])
    values = [None] if values is None else wrt.checked(values)
    _refuse_too_many(wrt, len(values), "values", rows)
    for value in values:
        change = _unchanged if value is None else Setting(wrt, value)
        blocks = partial(averages, rows, target.slope(change, wrt, kind, eps))
        yield _Question(
            target, people, rows, blocks, wrt.name, kind, {} if value is None else {wrt.name: value}
        )


def _refuse_too_many(predictor: Predictor, count: int, noun: str, rows: Layout) -> None:
    most = min(MAX_PAIRS, max(1, 20 * MAX_GRID // len(rows.labels)))
    if count > most:
        raise ArgumentError(
            f"{count:,} {noun} of {predictor.name!r} give {len(rows.labels):,} estimates each; the "
            f"limit for so many is {most:,} {noun}. Choose fewer, or average with average_by."
        )


def _with_value(question: _Question) -> str:
    texts = (
        f"{v:.15g}" if isinstance(v, int | float) else as_text(v) for v in question.at.values()
    )
    return " at ".join([question.contrast, *texts])


def _answer(questions: list[_Question], pattern: str, null: float | None) -> Quantities:
    first = questions[0]
    target, people = first.target, first.people
    spec, title = target.spec, pattern.format(target.title)
    is_per_row = people.by is None and not people.is_grid
    labels = pd.concat([_labels(target, q) for q in questions], ignore_index=not is_per_row)
    keys = [str(name) for name in labels if name not in first.at] + list(first.at)
    if is_per_row and first.term in keys:
        keys.insert(0, keys.pop(keys.index(first.term)))

    namers = [unused_name(name, labels) for name in ("term", "contrast") if first.term]
    sizes = [len(q.layout.labels) for q in questions]
    for place, name in enumerate(namers):
        labels.insert(
            place, name, np.repeat([(q.term, q.contrast)[place] for q in questions], sizes)
        )

    def blocks() -> Iterator[Floats]:
        for question in questions:
            for block in question.blocks():
                yield refuse_undefined(block, title)

    predictors = spec.options.formula.predictor_columns
    focal = {question.term for question in questions if question.term}
    linked = focal.union(*map(spec.options.formula.sharing_a_term, focal))
    return Quantities(
        labels,
        Values((len(labels), len(target.draws.flat)), blocks),
        Origin.of(spec, target.draws),
        title=title,
        null=null,
        keys=tuple(keys),
        namers=tuple(namers),
        numeric=frozenset(
            name
            for name in keys
            if labels[name].dtype.kind in "ifM"
            and (name not in predictors or Predictor(spec, name).levels is None)
        ),
        from_data=frozenset(keys) - {*people.grid, *first.at},
        is_per_row=is_per_row,
        held={name: value for q in questions for name, value in q.people.held.items()},
        group_effects=tuple(dict.fromkeys(way for q in questions for way in _ways(q))),
        averaged_over=None if people.by is None else len(people.rows),
        is_weighted=bool(np.ptp(people.weights)),
        additive=frozenset(keys if focal else ()).intersection(predictors) - linked,
    )


def _ways(question: _Question) -> Iterator[tuple[str, str]]:
    target, people = question.target, question.people
    for grouping in () if target.name in target.spec.family.extras else target.spec.groupings:
        way, columns = target.groups.ways[grouping.name], set(grouping.levels)
        if way == "new" and question.term not in columns:
            frame = people.rows if columns.isdisjoint(people.cells) else people.cells
            is_named = grouping.name in target.groups.named and columns <= set(frame)
            way = "none new" if is_named and not grouping.find(frame)[1] else way
        yield grouping.name, way


def _labels(target: Target, question: _Question) -> pd.DataFrame:
    people, labels = question.people, question.layout.labels
    if people.by is None:
        shown = people.grid if people.is_grid else target.spec.options.formula.predictor_columns
        labels = people.rows[[name for name in shown if name in people.rows]]
    for name, value in question.at.items():
        labels = with_column(labels, name, value)
    return labels
