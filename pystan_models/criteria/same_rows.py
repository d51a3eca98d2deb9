"""Whether two criteria scored the same outcomes. If not, their difference means nothing."""

import numpy as np
import pandas as pd

from ..arrays import Places
from ..errors import DataError
from .scores import Outcomes

_CURE = "Fit every model to the same rows and the same outcome."


def matching_rows(first: Outcomes, other: Outcomes, names: tuple[str, str]) -> Places:
    """The place among `other`'s rows of each of `first`'s."""
    both = f"{names[0]!r} and {names[1]!r}"
    if first.values is None or other.values is None:
        raise DataError(
            f"{both} cannot be compared, since it is not evident which data the log_lik of "
            f"{names[first.values is not None]!r} is of. Name them, as in "
            "StanProgram(path, outcome='y'). They must have a value for each of log_lik's."
        )
    if first.is_discrete != other.is_discrete:
        raise DataError(
            f"{both} cannot be compared: one gives each outcome a probability and the other a "
            "density, which is not on the same scale. Use families of the same kind."
        )
    if _is_split(first, other) or _is_split(other, first):
        raise DataError(
            f"{both} cannot be compared: one predicts whole rows of trials and the other single "
            f"trials, which is another task. {_CURE}"
        )
    if len(first.values) != len(other.values):
        raise DataError(
            f"{both} have {len(first.values):,} and {len(other.values):,} rows. {_CURE} "
            "dropna=True leaves out different rows for different predictors."
        )
    orders = [np.arange(len(first.values))]
    if first.labels.is_unique and other.labels.is_unique and first.labels.isin(other.labels).all():
        orders.insert(0, other.labels.get_indexer(first.labels))
    alike = [order for order in orders if _have_same_outcomes(first, other, order)]
    if not alike and first.name != other.name:
        raise DataError(
            f"{both} predict different outcomes, {first.name} and {other.name}, and a score "
            f"depends on its outcome's scale. {_CURE}"
        )
    reason = f"their values of {first.name} differ, as after rescaling or reordering it"
    for order in alike:
        if not np.allclose(first.weights, other.weights[order], rtol=1e-6, atol=0):
            raise DataError(f"{both} weight their rows differently. {_CURE}")
        if not (
            first.trials is None
            or other.trials is None
            or (first.trials == other.trials[order]).all()
        ):
            raise DataError(f"{both} have different numbers of trials. {_CURE}")
        if not (reason := _sign_of_other_rows(first, other.predictors.take(order))):
            return order
    raise DataError(f"{both} have as many rows, but not the same ones: {reason}. {_CURE}")


def _is_split(rows: Outcomes, singles: Outcomes) -> bool:
    def most_trials(outcomes: Outcomes) -> float:
        in_binary = 1.0 if outcomes.is_binary else np.nan
        return in_binary if outcomes.trials is None else float(outcomes.trials.max())

    return most_trials(rows) > 1 and most_trials(singles) == 1


def _have_same_outcomes(first: Outcomes, other: Outcomes, order: Places) -> bool:
    assert first.values is not None and other.values is not None
    y, theirs = first.values, other.values[order]
    if first.is_binary and first.name == other.name and (y != theirs).all():
        return True  # the other value was taken as the event
    if first.is_discrete:
        return bool((y == theirs).all())
    # Loose enough for a column that was stored in single precision.
    return bool((np.abs(y - theirs) <= 1e-4 * y.std()).all())


def _sign_of_other_rows(first: Outcomes, theirs: pd.DataFrame) -> str:
    """Outcomes with few values can agree by chance, so then the rest must not disagree."""
    assert first.values is not None
    if len(np.unique(first.values)) > len(first.values) / 2:
        return ""
    ours = first.predictors
    are_numbered = all(_keeps_old_numbers(frame.index) for frame in (ours, theirs))
    if are_numbered and not ours.index.equals(theirs.index):
        return "their row labels differ"
    for name in ours:
        if name in theirs and not _is_recoding(ours[name], theirs[name]):
            return f"their values of {name!r} differ (if it is another variable, rename it)"
    return ""


def _keeps_old_numbers(index: pd.Index) -> bool:
    return index.dtype.kind in "iu" and not index.equals(pd.RangeIndex(len(index)))


def _is_recoding(one: pd.Series, other: pd.Series) -> bool:
    """Whether one column could be the other relabelled, rescaled, rounded or cut into bands."""
    a, b = (pd.factorize(column, sort=True)[0] for column in (one, other))
    if one.dtype == "category" or other.dtype == "category":
        return bool(len(np.unique(a * len(a) + b)) == max(a.max(), b.max()) + 1)
    return any((np.diff((s * b)[np.lexsort((s * b, a))]) >= 0).all() for s in (1, -1))
