"""Numbers as the pages show them. A table is a frame of text, whose index is not shown."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

import pystan_models as psm

_STATISTICS = ["estimate", "sd", "lower", "upper"]


def fixed(number: float, digits: int = 3) -> str:
    return f"{number:z,.{digits}f}".replace("-", "\N{MINUS SIGN}")


def percent(share: float, digits: int = 0) -> str:
    return f"{share:.{digits}%}"


def with_interval(mean: float, lower: float, upper: float, digits: int = 3) -> str:
    return f"{fixed(mean, digits)} ({fixed(lower, digits)}, {fixed(upper, digits)})"


def estimate(estimates: psm.Estimates, row: int = 0, digits: int = 3) -> str:
    """One mean with its 89% interval, for a sentence."""
    mean, lower, upper = estimates.summary()[["estimate", "lower", "upper"]].iloc[row]
    return with_interval(mean, lower, upper, digits)


def of_estimates(summary: pd.DataFrame, digits: int = 3) -> pd.DataFrame:
    """From `Estimates.summary()`, less the labels that only repeat what was asked for."""
    labels = summary.drop(columns=[*_STATISTICS, "p_positive"])
    idle = [name for name in ("term", "contrast") if name in labels and labels[name].nunique() == 1]
    texts = labels.drop(columns=idle).map(lambda v: f"{v:.3g}" if isinstance(v, float) else str(v))
    return texts.join(summary[_STATISTICS].map(fixed, digits=digits))


def of_moments(sources: Mapping[str, pd.DataFrame], digits: int = 4) -> pd.DataFrame:
    """A column of mean (sd) for each source, with a row for each of the first one's parameters."""
    names = next(iter(sources.values())).index
    columns = {
        source: [f"{fixed(m, digits)} ({fixed(sd, digits)})" for m, sd in moments.loc[names].values]
        for source, moments in sources.items()
    }
    return pd.DataFrame({"parameter": names} | columns)


def moments_of(draws: pd.DataFrame) -> pd.DataFrame:
    return draws.agg(["mean", "std"]).T


def of_rows(rows: Iterable[Iterable[Any]], *headings: str, digits: int = 3) -> pd.DataFrame:
    table = pd.DataFrame([list(row) for row in rows], columns=list(headings), dtype=object)
    return table.map(lambda v: fixed(v, digits) if isinstance(v, float) else str(v))
