"""Estimates as table cells and as phrases."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ..fit.display import statistics_as_text
from ..fit.quantities import Quantities

PROB = 0.89
INTERVAL = f"{PROB:.0%} interval"
HEADINGS = ("estimate", INTERVAL, "chance above 0")


class Number(NamedTuple):
    """One estimate, with the digits that its uncertainty makes meaningful."""

    estimate: str
    interval: str
    p_positive: float  # NaN if the model fixes the value
    clarity: float  # its distance from zero, in sds

    @property
    def is_fixed(self) -> bool:
        return math.isnan(self.p_positive)

    @property
    def cells(self) -> list[str]:
        if self.is_fixed:
            return [self.estimate, "fixed", ""]
        return [self.estimate, self.interval, chance(self.p_positive)]

    def __str__(self) -> str:
        return f"{self.estimate} ({'fixed' if self.is_fixed else f'{INTERVAL} {self.interval}'})"


def numbers(quantities: Quantities) -> list[Number]:
    table = quantities.statistics(PROB, "eti")
    texts, result = statistics_as_text(table), []
    for row, text in zip(table.to_dict("records"), texts.to_dict("records"), strict=True):
        is_free = bool(text["p_positive"])
        result.append(
            Number(
                signed(text["estimate"]),
                span(text["lower"], text["upper"]),
                row["p_positive"] if is_free else math.nan,
                abs(row["estimate"]) / row["sd"] if is_free else 0,
            )
        )
    return result


def signed(text: str) -> str:
    """With a true minus, which a line is not broken after."""
    return text.replace("-", "\N{MINUS SIGN}")


def span(lower: str, upper: str) -> str:
    return f"{signed(lower)} to {signed(upper)}"


def chance(share: float) -> str:
    """Draws cannot show certainty."""
    return "over 99%" if share > 0.99 else "under 1%" if share < 0.01 else f"{share:.0%}"


def in_words(items: Sequence[str], most: int = 8) -> str:
    shown = [*items[:most], f"{len(items) - most:,} more"] if len(items) > most else list(items)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
