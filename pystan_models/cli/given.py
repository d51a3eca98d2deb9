"""Sorting the options that were given by the call that they are for."""

from collections.abc import Sequence
from typing import Any

import pystan_models as psm

type Options = dict[str, Any]

READING = (
    "sheet", "header", "missing", "decimal", "date_format", "separator", "encoding", "keep_totals"
)  # fmt: skip


def take(options: Options, *names: str) -> Options:
    return {name: options.pop(name) for name in names if name in options}


def by_key(flag: str, pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    values = dict(pairs)
    for key, value in pairs:
        if values[key] != value:
            raise psm.ArgumentError(f"{key!r} is given two values in {flag}. Keep one.")
    return values


def refuse_any(options: Options, reason: str) -> None:
    """An option that would be ignored."""
    for name in options:
        flag = {"fast": "plain", "priors": "prior"}.get(name, name).replace("_", "-")
        raise psm.ArgumentError(f"--{flag} {reason}. Leave it out.")
