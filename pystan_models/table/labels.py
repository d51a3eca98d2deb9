"""Text that would silently give the wrong levels."""

import re
import unicodedata

import numpy as np
import pandas as pd

from ..errors import DataError, listing
from .columns import name_rows
from .dates import LIKE_A_DATE, LIKE_A_PERIOD

# With any currency, percent sign, brackets or unit.
_LIKE_A_NUMBER = r"[^\w<>=]{0,3}\d[\d.,' ]*(?:[eE][-+]?\d+)?[^\w+]{0,3}(?: [^\d\s]{1,6})?"
_MOST_NUMBERS_AS_LABELS = 10
_SHARE_OF_STRAYS = 0.05
_FEWEST_FOR_AN_ID = 50


def refuse_lookalikes(name: str, column: pd.Series) -> None:
    """'Male' and 'male ' are usually one group typed twice, but 'Aa' and 'aa' may well be two."""
    seen: dict[str, object] = {}
    for level in column.cat.categories.tolist():
        plain = " ".join(unicodedata.normalize("NFKC", str(level)).casefold().split())
        plain = plain.removesuffix(".")
        if plain in seen:
            raise DataError(
                f"{name!r} has the labels {seen[plain]!r} and {level!r}, which differ only in "
                "letter case, spacing, encoding or a full stop. Spell them alike if they are one "
                f"level, or write C({_in_formula(name)}, exact=True) to keep them apart."
            )
        seen[plain] = level


def refuse_values_as_text(name: str, column: pd.Series, *, is_predictor: bool) -> None:
    """One stray word turns a column of numbers into text, which would get a level per number."""
    if pd.api.types.infer_dtype(column.cat.categories) not in ("string", "mixed", "mixed-integer"):
        return
    levels = pd.Series(column.cat.categories.astype("str"))
    texts, codes = levels.str.normalize("NFKC").str.strip(), column.cat.codes.to_numpy()
    otherwise = is_predictor * (
        f" To give each of its {len(levels):,} values a coefficient, write C({_in_formula(name)})."
    )

    is_date = texts.str.fullmatch(LIKE_A_DATE).to_numpy()
    if len(levels) > _MOST_NUMBERS_AS_LABELS:
        is_date = is_date | texts.str.fullmatch(LIKE_A_PERIOD).to_numpy()
    if is_date.mean() >= 0.5:
        cause = "" if is_date.all() else _because(levels, ~is_date, column)
        raise DataError(
            f"{name!r} looks like dates, such as {levels[is_date].iloc[0]!r}, but is text{cause}. "
            "To use it as time, give the order of its parts as read_table's "
            "date_format, such as '%d/%m/%Y' (--date-format), or convert a "
            f"frame's with pd.to_datetime.{otherwise}"
        )

    is_number = texts.str.fullmatch(_LIKE_A_NUMBER).to_numpy()
    is_odd = pd.to_numeric(levels, errors="coerce").isna().to_numpy()
    n_strays = is_odd[codes].sum()
    are_many = is_number.sum() > max(_MOST_NUMBERS_AS_LABELS, len(levels) / 2)
    has_few_strays = (~is_odd).sum() > 1 and 0 < n_strays <= max(1, _SHARE_OF_STRAYS * len(codes))
    are_formatted = len(levels) > 2 and is_number.all() and texts.str.contains("[%$€£¥]").all()
    if are_many or has_few_strays or are_formatted:
        strays = is_odd & ~is_number if (is_odd & ~is_number).any() else is_odd
        cause = _because(levels, strays, column) if n_strays else ""
        raise DataError(
            f"{name!r} looks like numbers but is text{cause}. Make each a plain number, or name a "
            f"word that means missing with read_table's missing (--missing).{otherwise}"
        )
    if len(levels) >= _FEWEST_FOR_AN_ID and len(levels) > 0.75 * len(codes):
        raise DataError(
            f"{name!r} is text that differs in nearly every row, such as {listing(levels[:3])}. "
            f"Make it plain numbers, or leave it out.{otherwise}"
        )


def _because(levels: pd.Series, chosen: np.ndarray, column: pd.Series) -> str:
    rows = name_rows(column.index, chosen[column.cat.codes.to_numpy()])
    return f", because of {listing(levels[chosen], 3)} in {rows}"


def _in_formula(name: str) -> str:
    return name if re.fullmatch(r"[^\W\d][\w.]*", name) else f"`{name}`"
