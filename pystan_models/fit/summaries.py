"""Intervals of draws, and tables of them as text."""

import math

import numpy as np
import pandas as pd

from ..arguments import probability
from ..arrays import Floats
from ..errors import ArgumentError


def describe_draws(draws: Floats, prob: float, interval: str) -> dict[str, Floats]:
    """The mean, sd and interval of each column of draws x quantities."""
    prob = probability("prob", prob)
    if interval == "eti":
        lower, upper = np.quantile(draws, [(1 - prob) / 2, (1 + prob) / 2], axis=0)
    elif interval == "hdi":
        from arviz_stats.base.array import array_stats  # slow to import

        lower, upper = array_stats.hdi(draws.T, prob).T
    else:
        raise ArgumentError(f"interval must be 'eti' or 'hdi', not {interval!r}.")
    deviations = draws - draws[0]  # a large mean costs no digits, and a constant is exact
    sd = deviations.std(axis=0, ddof=1) if len(draws) > 1 else np.full(draws.shape[1], np.nan)
    return {"mean": draws[0] + deviations.mean(axis=0), "sd": sd, "lower": lower, "upper": upper}


def as_text(table: pd.DataFrame) -> str:
    """A summary for reading. Each row shows the digits that its own sd makes meaningful."""
    text = table.astype(object)
    for name in table.columns:
        if name in ("mean", "estimate", "sd", "lower", "upper"):
            text[name] = list(map(_to_precision, table[name], table["sd"]))
        elif table[name].dtype == float:
            pattern = "{:,.0f}" if name.startswith("ess") else "{:.3f}"
            text[name] = ["" if np.isnan(value) else pattern.format(value) for value in table[name]]
    return text.to_string(index=not isinstance(table.index, pd.RangeIndex), index_names=False)


def _to_precision(value: float, sd: float) -> str:
    if not 0 < sd < math.inf:
        return f"{value:.6g}"
    last_digit = math.floor(math.log10(sd)) - 1
    if -7 <= last_digit <= 6:
        return f"{value:.{max(-last_digit, 3 if sd < 10 else 0)}f}"
    first_digit = math.floor(math.log10(abs(value))) if value else last_digit
    return f"{value:.{min(max(first_digit - last_digit, 1), 16)}e}"
