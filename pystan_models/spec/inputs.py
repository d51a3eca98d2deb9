"""What the user asked for, and the rows and columns that it needs."""

import ast
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..arrays import Floats
from ..errors import DataError, choices, listing, nearest
from ..table import columns as table
from ..table.dates import is_dates
from ..table.labels import refuse_lookalikes, refuse_values_as_text
from .families import Family
from .formula import Formula
from .outcome import refuse_excess_successes, trials_in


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


def take_data(options: Options, data: Any) -> UsedData:
    source = table.as_frame(data)
    formula, known = options.formula, table.column_names(source)
    for name in formula.mentioned:
        if name not in known:
            table.refuse_header_among_rows(source, name)
            raise table.no_such_column(name, known)
    names = formula.predictor_columns + options.count_columns

    # Priors can be checked before the outcome is measured, but a slip of the pen is an error.
    absent = next((name for name in formula.outcome_columns if name not in known), None)
    if absent is None:
        names = formula.outcome_columns + names
    elif nearest(absent, set(known) - set(names), cutoff=0.75):
        raise table.no_such_column(absent, known)

    chosen = table.select(source, list(dict.fromkeys(names)), formula.factor_columns)
    complete = table.complete_rows(chosen, dropna=options.dropna)
    frame = table.plain_copy(chosen if complete.all() else chosen[complete])
    _refuse_misread_labels(options, frame, chosen)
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


def _refuse_misread_labels(options: Options, frame: pd.DataFrame, whole: pd.DataFrame) -> None:
    """`whole` has the incomplete rows too, where the word that made a column text may be."""
    formula = options.formula
    # A binary outcome's own labels are matched by their meaning, in any letter case.
    is_event = options.family.support == "binary" and not formula.compared_columns.intersection(
        formula.outcome_columns
    )
    for name in frame.columns:
        column, is_outcome = frame[name], name in formula.outcome_columns
        is_predictor = name in formula.predictor_columns
        if is_dates(column) and not is_predictor and isinstance(formula.outcome, ast.Name):
            raise DataError(f"{name!r} holds dates, where numbers are needed.")
        if column.dtype != "category" or (is_outcome and is_event):
            continue
        if name not in formula.factor_columns and name not in formula.compared_columns:
            own = column if len(whole) == len(frame) else table.present_labels(whole[name])
            refuse_values_as_text(name, own, is_predictor=is_predictor)
        if name not in formula.exact_columns:
            refuse_lookalikes(name, column)
