"""Matching the names that people type to those of parameters and terms."""

import re
from collections.abc import Iterable

from .expression import TOKEN


def squeezed(name: str) -> str:
    """A name without the spacing and quoting in which people's spellings of it differ."""
    return re.sub(r"[\s`]", "", name).replace("^", "**").replace('"', "'")


def factors_in(name: str) -> list[str]:
    """The parts of `a:b`, in an order that does not depend on how it was written."""
    parts, depth = [""], 0
    for token in TOKEN.finditer(name):
        depth += {"(": 1, "[": 1, ")": -1, "]": -1}.get(token[0], 0)
        if token[0] == ":" and depth == 0:
            parts.append("")
        else:
            parts[-1] += token[0]
    return sorted(map(squeezed, parts))


def known_spelling(name: str, known: Iterable[str]) -> str | None:
    """The one known name that differs from `name` only in spacing, quoting or order of factors."""
    wanted = factors_in(name)
    letters = set(filter(str.isalnum, name))  # a quick test first: there may be a million names
    alike = [other for other in known if letters.issubset(other) and factors_in(other) == wanted]
    return alike[0] if len(alike) == 1 else None
