"""Tables with a heading and notes, for a terminal and for a notebook."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

import numpy as np
import pandas as pd

from .quantities import Origin

MOST_ROWS_SHOWN = 40
MOST_PARAMETERS_SHOWN = 1_000  # a hand-written program may keep a value for every row
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # in a label, it would steer a terminal
_IN_THE_QUANTITYS_UNITS = ("mean", "estimate", "sd", "lower", "upper")


@dataclass(frozen=True)
class Page:
    heading: Sequence[str]
    table: pd.DataFrame  # of text
    notes: Sequence[str]

    def text(self) -> str:
        table = self.table.to_string(index=self._has_index, index_names=False) * self._has_rows
        parts = filter(None, ["\n".join(self.heading), table, "\n".join(self.notes)])
        return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", "\n\n".join(parts))

    def html(self) -> str:
        first, *rest = [escape(line) for line in self.heading]
        heading = "<br>".join([f"<strong>{first}</strong>", *rest])
        table = self.table.to_html(index=self._has_index, index_names=False, border=0)
        table *= self._has_rows
        notes = "<br>".join(map(escape, self.notes))
        return no_maths(f"<p>{heading}</p>{table}<p><small>{notes}</small></p>")

    @property
    def _has_rows(self) -> bool:
        return len(self.table) > 0

    @property
    def _has_index(self) -> bool:
        return not isinstance(self.table.index, pd.RangeIndex)


class Displayed(ABC):
    """A result that shows itself as a page."""

    @abstractmethod
    def _page(self) -> Page: ...

    def __repr__(self) -> str:
        return self._page().text()

    def _repr_html_(self) -> str:
        return self._page().html()


def no_maths(html: str) -> str:
    """A notebook would typeset a name such as $x$."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'


def interval_name(prob: float, interval: str, origin: Origin) -> str:
    kind = "highest-density " if interval == "hdi" else ""
    return f"{100 * prob:.10g}% {kind}{'prior ' if origin.prior_only else ''}interval"


def statistics_as_text(table: pd.DataFrame) -> pd.DataFrame:
    """Each row shows the digits that its own sd makes meaningful."""
    centre = table["estimate" if "estimate" in table else "mean"]
    is_fixed = table["sd"] <= 1e-14 * centre.abs()  # by the model, apart from rounding
    table = table.assign(sd=table["sd"].mask(is_fixed, 0))
    if "p_positive" in table:  # which for an exact zero would read as certainly negative
        table["p_positive"] = table["p_positive"].mask(is_fixed)
    if "probability" in table and table["probability"].isna().all():
        table = table.drop(columns="probability")
    text = table.astype(object)
    for name in table.columns:
        if name in _IN_THE_QUANTITYS_UNITS:
            text[name] = list(map(to_precision, table[name], table["sd"]))
        else:
            pattern = "{:,.0f}" if name.startswith("ess") else "{:.3f}"
            text[name] = ["" if np.isnan(value) else pattern.format(value) for value in table[name]]
    return text


def to_precision(value: float, sd: float) -> str:
    if not 0 < sd < math.inf:
        return f"{value:.6g}"
    last_digit = math.floor(math.log10(sd)) - 1
    if -7 <= last_digit <= 6:
        return f"{value:z.{max(-last_digit, 3 if sd < 1 else 0)}f}"
    first_digit = math.floor(math.log10(abs(value))) if value else last_digit
    return f"{value:.{min(max(first_digit - last_digit, 1), 16)}e}"
