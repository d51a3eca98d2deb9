"""Numbers as people write them, with either decimal mark."""

from collections.abc import Collection
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

_PATTERN = (
    r"^[-+\x{{2212}}]?(?:\d+|[1-9]\d{{0,2}}(?:{thousands}\d{{3}})+|{mark}\d+)(?:{mark}\d*)?"
    r"(?:[eE][-+\x{{2212}}]?\d+)?$"
)
_THOUSANDS = {".": r"[, '\x{a0}\x{202f}\x{2019}]", ",": r"[. '\x{a0}\x{202f}\x{2019}]"}


def plain_numbers(words: Any) -> Any:
    """As a program writes them, or None."""
    numbers = _cast(words, pa.float64())
    if numbers is None:
        return None
    whole = _cast(words, pa.int64())  # not tried first, since it takes 0x1F
    return numbers if whole is None else whole


def numbers_with(words: Any, mark: str) -> Any:
    """With this decimal mark, and perhaps marks between thousands, or None."""
    if mark == "." and (numbers := plain_numbers(words)) is not None:
        return numbers
    pattern = _PATTERN.format(thousands=_THOUSANDS[mark], mark=f"[{mark}]")
    for some in (words[:100], words):
        if not pc.all(pc.match_substring_regex(some, pattern), min_count=0).as_py():
            return None
    words = pc.replace_substring_regex(words, _THOUSANDS[mark], "")
    words = pc.replace_substring(words, "\N{MINUS SIGN}", "-")
    return plain_numbers(pc.replace_substring(words, mark, "."))


def _cast(words: Any, kind: Any) -> Any:
    try:
        words[:100].cast(kind)  # failing is slow for each word
        return words.cast(kind)
    except pa.ArrowInvalid:
        return None


def readings_of(words: Any) -> dict[str, Any]:
    """By decimal mark. Whole numbers, which read the same with either, are under ""."""
    point = numbers_with(words, ".")
    if point is not None and not any(_has(some, "[.,]") for some in (words[:100], words)):
        return {"": point}
    both = {".": point, ",": numbers_with(words, ",")}
    return {mark: numbers for mark, numbers in both.items() if numbers is not None}


def mark_for(
    words: Any, possible: Collection[str], evident: set[str], separator: str
) -> str | None:
    """None if it is in doubt. `evident` has the marks of the columns that allow only one."""
    if len(possible) == 1:
        (mark,) = possible
        return None if mark == "," and "." in evident else mark  # 1,2 may be a list
    if evident:
        return next(iter(evident)) if len(evident) == 1 else None
    if _has(words, ","):
        return None
    # 1.250 is a decimal, unless the file is continental or it stands among numbers like 980.
    is_uniform = pc.all(pc.match_substring(words, ".")).as_py()
    return "." if separator == "," or (is_uniform and separator != ";") else None


def _has(words: Any, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(words, pattern)).as_py())
