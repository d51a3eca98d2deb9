"""The left side of the formula as numbers in its family's support, and which event it models."""

import ast
from collections.abc import Callable, Hashable

import numpy as np
import pandas as pd

from ..arrays import Flags, Floats
from ..errors import ArgumentError, DataError, listing
from ..table.columns import name_rows
from .codings import find_level, level_codes, levels_of, source_of
from .expression import label_of
from .families import Family
from .frame_evaluator import FrameEvaluator

_YES = {"1", "1.0", "true", "t", "yes", "y"}
_NO = {"0", "0.0", "false", "f", "no", "n"}


MAX_COUNT = 2**31 - 1  # Stan's largest integer


def _is_count(y: Floats) -> Flags:
    return (y >= 0) & (y <= MAX_COUNT) & (y == y.round())


# What each support allows, in words and as a test, and what else might suit the data.
_COUNTS = f"whole numbers from 0 to {MAX_COUNT:,}"
_SUPPORTS: dict[str, tuple[str, Callable[[Floats], Flags], str]] = {
    "count": (_COUNTS, _is_count, "For a rate, model the count and add offset(log(exposure))"),
    "successes": (_COUNTS, _is_count, "Give the number of successes, and not their share"),
    "positive": ("above zero", lambda y: y > 0, "Counts suit 'poisson' or 'negative_binomial'"),
    "proportion": (
        "strictly between 0 and 1",
        lambda y: (y > 0) & (y < 1),
        "Divide percentages by 100. Counts out of a total suit 'binomial'",
    ),
}


def encode_outcome(
    node: ast.expr, rows: FrameEvaluator, family: Family, success: Hashable | None
) -> tuple[Floats, Hashable | None]:
    """The outcome, and the value that counts as the event if it is binary."""
    if family.support == "binary":
        return _encode_event(source_of(node), rows, success)
    if success is not None:
        raise ArgumentError(f"success= is for family='bernoulli', not {family.name!r}.")
    try:
        y = rows.numbers(node)
    except DataError as error:
        if isinstance(node, ast.Name) and rows.frame[node.id].nunique() <= 2:
            raise DataError(f"{error} Or model its two labels with family='bernoulli'.") from None
        raise
    if family.support in _SUPPORTS:
        allowed, test, cure = _SUPPORTS[family.support]
        if (bad := ~test(y)).any():
            raise DataError(
                f"A {family.name} outcome's values are {allowed}, but {label_of(node)!r} is "
                f"{listing(dict.fromkeys(y[bad][:5].tolist()))} in "
                f"{name_rows(rows.frame.index, bad)}. {cure}. Or correct those rows."
            )
    return y, None


def is_allowed(family: Family, y: Floats) -> bool:
    test = _SUPPORTS[family.support][1] if family.support in _SUPPORTS else np.isfinite
    return bool((np.isfinite(y) & test(y)).all())


def trials_in(frame: pd.DataFrame, name: str) -> Floats:
    trials = FrameEvaluator(frame, {}).numbers(ast.Name(name))
    if (bad := ~_is_count(trials)).any():
        raise DataError(
            f"Trials are {_COUNTS}, but {name!r} is not in {name_rows(frame.index, bad)}."
        )
    return trials


def refuse_excess_successes(node: ast.expr, frame: pd.DataFrame, trials: str) -> None:
    if (bad := FrameEvaluator(frame, {}).numbers(node) > trials_in(frame, trials)).any():
        raise DataError(
            f"{label_of(node)!r} is more than its trials {trials!r} in "
            f"{name_rows(frame.index, bad)}. Trials count successes and failures together."
        )


def _encode_event(
    node: ast.expr, rows: FrameEvaluator, success: Hashable | None
) -> tuple[Floats, Hashable]:
    label, values = label_of(node), rows.per_row(node)
    if np.ndim(values) > 1:
        raise DataError(f"The outcome {label} must be a single column.")
    levels = levels_of(values)
    codes = level_codes(values, levels, label)
    meanings = [_meaning(level) for level in levels]

    if None not in meanings and (success is None or _meaning(success) is not None):
        wanted = True if success is None else _meaning(success)
        is_event = np.array(meanings) == wanted
        spellings = [level for level, event in zip(levels, is_event, strict=True) if event]
        event = spellings[0] if spellings else success if success is not None else _yes(levels[0])
    elif len(levels) > 2:
        rare = np.argsort(-np.bincount(codes), kind="stable")[2:]
        others = [place for place, meaning in enumerate(meanings) if meaning is None]
        stray = np.isin(codes, others if {True, False} <= set(meanings) else rare)
        raise DataError(
            f"A bernoulli outcome has two values, but {label!r} has {len(levels):,}: "
            f"{listing(levels, 6)}. See {name_rows(rows.frame.index, stray)}. Correct them, or "
            f"model a condition, as in I({label} == {levels[-1]!r}) ~ ... Counts of successes suit "
            "family='binomial'."
        )
    elif success is None:
        raise DataError(
            f"{label!r} holds {listing(levels)}, so it is not evident which is the event. "
            f"Say so with success={levels[-1]!r} (--success)."
        )
    else:
        place = find_level(success, levels, label)
        is_event, event = np.arange(len(levels)) == place, levels[place]
    return is_event[codes].astype(float), event


def _meaning(level: Hashable) -> bool | None:
    word = str(level).strip().lower()
    return True if word in _YES else False if word in _NO else None


def _yes(no: Hashable) -> Hashable:
    """The event to print when it never happened."""
    if isinstance(no, str):
        return {"0": "1", "f": "true"}.get(no.strip().lower()[0], "yes")
    return True if isinstance(no, bool) else 1
