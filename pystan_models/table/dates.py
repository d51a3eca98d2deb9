"""Dates and times. As numbers they are days since 1970, as in R and in matplotlib."""

import datetime
import re
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..errors import ArgumentError

_TIME = r"(?:[ T]\d\d?:\d\d\S*(?: ?[AaPp][Mm])?)?"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]*\.?"
LIKE_A_DATE = (
    rf"(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?"
    rf"|\d\d?\.?[- ]?{_MONTH}[- ]?\d\d(?:\d\d)?|{_MONTH} \d\d?,? \d{{4}}){_TIME}"
)
# Months, quarters and times of day. A few may be labels, such as the seasons 2010-11 and 2011-12.
LIKE_A_PERIOD = (
    rf"\d{{4}}[-/]\d\d|\d\d?[-/]\d{{4}}|{_MONTH}[- ]\d\d(?:\d\d)?|\d{{4}}[- ]?Q[1-4]"
    r"|\d\d?:\d\d(?::\d\d)?"
)
# A year of two digits leaves the century in doubt, and often which part is the year.
_DAYS = (
    "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%Y",
    "%d %b %Y", "%d-%b-%Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y",
)  # fmt: skip
_FORMATS = ("ISO8601", *(day + time for day in _DAYS for time in ("", " %H:%M", " %H:%M:%S")))
_EPOCH, _DAY = np.datetime64(0, "s"), np.timedelta64(1, "D")


def check_format(pattern: Any) -> None:
    try:
        if "%" not in pattern:
            raise ValueError
        pd.to_datetime(pd.Series(["?"]), format=pattern, errors="coerce")
    except (TypeError, ValueError, re.error):
        raise ArgumentError(f"date_format must be like '%d/%m/%Y', not {pattern!r}.") from None


def dates_in(words: pd.Series, given: str | None) -> pd.Series | None:
    """If they can be read in one way only: 13/01/2024 shows that a column has the day first."""
    if given and (dates := _parsed(words, given)) is not None:
        return dates
    for some in (words.dropna().head(100), words.dropna()):
        if not some.str.fullmatch(LIKE_A_DATE).all():
            return None
    found = [dates for pattern in _FORMATS if (dates := _parsed(words, pattern)) is not None]
    return found[0] if found and all(map(found[0].equals, found)) else None


def _parsed(words: pd.Series, pattern: str) -> pd.Series | None:
    try:
        return pd.to_datetime(words, format=pattern, utc=True).dt.tz_localize(None)
    except ValueError:
        return None


def plain_dates(column: pd.Series) -> Any:
    """In UTC, if they have a zone."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    return (
        pd.to_datetime(column, utc=True).dt.tz_localize(None).to_numpy("datetime64[us]", copy=True)
    )


def as_date(value: Any) -> pd.Timestamp | None:
    """From a date, or from text with the year first."""
    if not isinstance(value, str | datetime.date | np.datetime64):
        return None
    date = pd.to_datetime(value, format="ISO8601", utc=True, errors="coerce")
    return None if pd.isna(date) else date.tz_localize(None).as_unit("us")


def is_dates(values: Any) -> bool:
    return values.dtype.kind == "M"


def as_numbers(values: Any) -> Floats:
    """Dates become days, and numbers stay as they are."""
    values = np.asarray(values)
    return (values - _EPOCH) / _DAY if is_dates(values) else values.astype(float, copy=False)


def from_days(days: Any) -> Any:
    return (np.asarray(days) * 86_400e6).round().astype(np.int64).astype("datetime64[us]")


def as_text(value: Any) -> str:
    """As `str`, except that a date at midnight has no time."""
    return str(value).removesuffix(" 00:00:00") if isinstance(value, pd.Timestamp) else str(value)
