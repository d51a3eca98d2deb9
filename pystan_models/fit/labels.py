"""Values and column names as they appear in labels."""

import math
from collections.abc import Sequence
from typing import Any

from ..table.dates import as_text


def value_texts(values: Sequence[Any]) -> list[str]:
    """Labels as they are. Numbers get enough digits to tell them apart and show their range."""
    numbers = {v for v in values if isinstance(v, float) and math.isfinite(v)}
    tolerance = 0.005 * (max(numbers) - min(numbers)) if len(numbers) > 1 else math.inf
    for digits in range(3, 18):
        texts = {number: _rounded(number, digits) for number in numbers}
        is_close = all(abs(float(text) - number) <= tolerance for number, text in texts.items())
        if is_close and len(set(texts.values())) == len(numbers):
            break
    return [texts.get(v, str(v)) if isinstance(v, float) else as_text(v) for v in values]


def _rounded(value: float, digits: int) -> str:
    whole_digits = len(f"{abs(value):.0f}")
    return f"{value + 0.0:.{max(digits, whole_digits if whole_digits < 16 else 0)}g}"


def settings_text(values: dict[str, Any]) -> str:
    return ", ".join(f"{name} = {value_texts([value])[0]}" for name, value in values.items())
