"""Loose arguments become checked values here, at the door."""

import math
import secrets
from collections.abc import Collection, Hashable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

from .errors import ArgumentError, FormulaError, listing, quoted

MAX_SEED = 2**32 - 1
MAX_CHAINS = 1_000
MAX_ITERATIONS = 10_000_000
MAX_DRAWN_VALUES = 500_000_000


def whole_number(name: str, value: Any, least: int, most: int) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        raise ArgumentError(
            f"{name} must be a whole number from {least} to {most:,}, not {quoted(value)}."
        )
    return int(value)


def seed_or_random(seed: Any) -> int:
    return secrets.randbits(31) if seed is None else whole_number("seed", seed, 0, MAX_SEED)


def cores_or_available(cores: Any) -> int:
    if cores is not None:
        return whole_number("cores", cores, 1, MAX_CHAINS)
    from loky import cpu_count  # unlike os.cpu_count, it knows a container's limit

    return cpu_count()


def probability(name: str, value: Any, above: float = 0) -> float:
    if not isinstance(value, Real) or not above < float(value) < 1:
        raise ArgumentError(
            f"{name} must be between {above} and 1, such as 0.9, not {quoted(value)}."
        )
    return float(value)


def finite(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise ArgumentError(f"{name} must be a number, not {quoted(value)}.")
    return float(value)


def positive(name: str, value: Any) -> float:
    if finite(name, value) <= 0:
        raise ArgumentError(f"{name} must be above zero, not {quoted(value)}.")
    return float(value)


def one_of(name: str, value: Any, allowed: Collection[str]) -> str:
    if not isinstance(value, str) or value not in allowed:
        *others, last = allowed
        either = f"{listing(others)} or {last!r}" if others else repr(last)
        raise ArgumentError(f"{name} must be {either}, not {quoted(value)}.")
    return value


def names(name: str, value: Any) -> list[str]:
    """One name or several, as a list without repeats."""
    several = [value] if isinstance(value, str) else value
    if not isinstance(several, list | tuple) or not all(isinstance(one, str) for one in several):
        raise ArgumentError(f"{name} must be a name or a list of names, not {quoted(value)}.")
    return list(dict.fromkeys(several))


def refuse_too_many_values(
    n_draws: int, count: int, noun: str = "parameters", cure: str = "Ask for fewer draws."
) -> None:
    if n_draws * count > MAX_DRAWN_VALUES:
        raise ArgumentError(
            f"{n_draws:,} draws of {count:,} {noun} are more than the limit of "
            f"{MAX_DRAWN_VALUES:,} values. {cure}"
        )


def mapping(name: str, value: Any, example: str) -> dict[Any, Any]:
    if value is not None and not isinstance(value, Mapping):
        raise ArgumentError(f"{name} must be a dict such as {example}, not {quoted(value)}.")
    return dict(value or {})


def column_name(name: str, value: Any) -> str | None:
    if value is not None and not (isinstance(value, str) and value):
        raise ArgumentError(f"{name} must be the name of a column, not a {type(value).__name__}.")
    return value


def label(name: str, value: Any) -> Hashable | None:
    if not isinstance(value, Hashable):
        raise ArgumentError(f"{name} must be one value of the column, not {quoted(value)}.")
    return value


def formulas(formula: str | Sequence[str]) -> Sequence[str]:
    if isinstance(formula, str):
        return [formula]
    if not isinstance(formula, list | tuple) or not formula:
        raise FormulaError(
            f"The first argument is the formula, such as 'y ~ x', not {type(formula).__name__}."
        )
    return formula
