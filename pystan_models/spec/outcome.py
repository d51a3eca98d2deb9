"""The left side of the formula as numbers, and which event a binary outcome models."""

import ast
from collections.abc import Hashable

import numpy as np

from ..arrays import Floats
from ..errors import ArgumentError, DataError, listing
from ..table.columns import name_rows
from .codings import find_level, level_codes, levels_of, source_of
from .expression import label_of
from .families import Family
from .transforms import FrameEvaluator

_YES = {"1", "1.0", "true", "t", "yes", "y"}
_NO = {"0", "0.0", "false", "f", "no", "n"}


def encode_outcome(
    node: ast.expr, rows: FrameEvaluator, family: Family, success: Hashable | None
) -> tuple[Floats, Hashable | None]:
    """The outcome, and the value that counts as the event if it is binary."""
    if family.support == "binary":
        return _encode_event(source_of(node), rows, success)
    if success is not None:
        raise ArgumentError(f"success= is for family='bernoulli', not {family.name!r}.")
    try:
        return rows.numbers(node), None
    except DataError as error:
        if isinstance(node, ast.Name) and rows.frame[node.id].nunique() <= 2:
            raise DataError(f"{error} Or model its two labels with family='bernoulli'.") from None
        raise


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
            f"model a condition, as in I({label} == {levels[-1]!r}) ~ ..."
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
