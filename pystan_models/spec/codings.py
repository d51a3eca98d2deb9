"""Categorical predictors: their levels, and how a formula asks for them to be coded."""

import ast
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..errors import DataError, FormulaError, listing
from ..table.columns import no_such_level
from .expression import function_of, label_of, literal, only_argument

type Coding = Literal["treatment", "sum", "index"]

FACTOR_FUNCTIONS = ("C", "factor", "index")
CODING_FUNCTIONS: dict[str, Coding] = {
    "Treatment": "treatment",
    "contr.treatment": "treatment",
    "Sum": "sum",
    "contr.sum": "sum",
}


@dataclass(frozen=True)
class Request:
    """What `C(g, ...)` or `index(g)` says about a factor."""

    coding: Coding = "treatment"
    omitted: Hashable | None = None
    order: tuple[Hashable, ...] | None = None
    is_exact: bool = False  # labels that look alike are meant to differ


def source_of(factor: ast.expr) -> ast.expr:
    """`g` for `C(g)` or `index(g)`; any other factor is its own source."""
    if isinstance(factor, ast.Call) and function_of(factor) in FACTOR_FUNCTIONS and factor.args:
        return factor.args[0]
    return factor


def request_of(factor: ast.expr) -> Request:
    if not isinstance(factor, ast.Call) or function_of(factor) not in FACTOR_FUNCTIONS:
        return Request()
    options = {keyword.arg: keyword.value for keyword in factor.keywords}
    is_exact = "exact" in options and literal(options.pop("exact")) is True
    if function_of(factor) == "index":
        if options or len(factor.args) != 1:
            only_argument(factor)
        return Request("index", is_exact=is_exact)
    misuse = FormulaError(
        f"Cannot read {label_of(factor)}. Write C(g), C(g, Sum), C(g, Treatment('label')) "
        "or C(g, levels=['first', 'second'])."
    )
    order = literal(options.pop("levels")) if "levels" in options else None
    codings = factor.args[1:] + ([options.pop("contrasts")] if "contrasts" in options else [])
    if options or len(codings) > 1 or not isinstance(order, list | None):
        raise misuse
    arguments = []
    match codings:
        case []:
            name = "Treatment"
        case [ast.Name(name)]:
            pass
        case [ast.Call(ast.Name(name), args, keywords)]:
            arguments = [literal(node) for node in args + [keyword.value for keyword in keywords]]
        case _:
            raise misuse
    if name not in CODING_FUNCTIONS or len(arguments) > 1:
        raise misuse
    omitted = arguments[0] if arguments else None
    levels = None if order is None else tuple(order)
    return Request(CODING_FUNCTIONS[name], omitted, levels, is_exact or levels is not None)


def levels_of(values: Any) -> list[Hashable]:
    """The levels that occur: in a categorical's own order, and otherwise sorted."""
    return pd.Categorical(values).remove_unused_categories().categories.tolist()


def as_codes(levels: list[Hashable]) -> list[Hashable]:
    """1, 2, 3 for 1.0, 2.0, 3.0: one empty cell turns a column of integers into floats."""
    codes: list[Hashable] = [int(n) for n in levels if isinstance(n, float) and n.is_integer()]
    return codes if len(codes) == len(levels) else levels


def find_level(wanted: object, levels: Sequence[Hashable], label: str) -> int:
    """The place of a level that the user named, perhaps as text on a command line."""
    for place, level in enumerate(levels):
        if wanted == level or str(wanted) == str(level):
            return place
    for place, level in enumerate(levels if isinstance(wanted, str) else ()):
        if not isinstance(level, str) and str(wanted).lower() in _spellings(level):
            return place
    raise no_such_level(wanted, levels, label)


def _spellings(level: Hashable) -> list[str]:
    """Such as true for True, and 1 for 1.0."""
    return [str(level).lower(), str(level).removesuffix(".0"), f"{level}.0"]


def level_codes(values: Any, levels: Sequence[Hashable], label: str) -> NDArray[np.intp]:
    """Each row's place among the known levels, matched by value whatever the order."""
    found = pd.Categorical(values).remove_unused_categories()
    places = {level: place for place, level in enumerate(levels)}
    present = found.categories.tolist()
    if unseen := [level for level in present if level not in places]:
        raise DataError(
            f"{label!r} has {listing(unseen, 5)}, which the model has no coefficient for. "
            f"Its known levels are {listing(levels)}."
        )
    return np.array([places[level] for level in present], dtype=np.intp)[found.codes]
