"""Dates and times. As numbers they are days since 1970, as in R and in matplotlib."""

import pandas as pd


def date_text(date: pd.Timestamp) -> str:
    return str(date).removesuffix(" 00:00:00")
