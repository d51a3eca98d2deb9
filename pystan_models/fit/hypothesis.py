"""Statements about named quantities, such as `b1 - b2 > 0`, worked out in every draw."""

import ast
import re
from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np
import pandas as pd

from ..arguments import refuse_too_many_values
from ..arrays import Flags, Floats
from ..errors import FormulaError, choices, listing, quoted
from ..spec import expression
from ..spec.expression import ELEMENTWISE, Evaluator
from ..spec.spelling import known_spelling
from .quantities import Origin, Quantities, Values

_ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)
_LARGEST = 1e150  # an sd is a sum of squares


def hypotheses(
    statements: str | Sequence[str], quantities: Mapping[str, Floats], origin: Origin, noun: str
) -> Quantities:
    """`noun` is what the errors call one of the quantities."""
    texts = list(statements) if isinstance(statements, list | tuple) else [str(statements)]
    if not texts:
        raise FormulaError("Give at least one statement, such as 'x > 0'.")
    n_draws = len(next(iter(quantities.values()), ()))
    refuse_too_many_values(n_draws, len(texts), "statements", "Give fewer at a time.")
    values, truths = zip(*(_evaluate(text, quantities, noun) for text in texts), strict=True)
    for text, draws in zip(texts, values, strict=True):
        if np.abs(draws).max() > _LARGEST:
            raise FormulaError(
                f"{quoted(text)} passes {_LARGEST:g} in some draws, which is too large to "
                "summarise. Change its units, or take its log."
            )
    return Quantities(
        pd.DataFrame({"hypothesis": texts}),
        Values.of(np.vstack(values)),
        origin,
        null=0,
        namers=("hypothesis",),
        probability=np.array([np.nan if truth is None else truth.mean() for truth in truths]),
    )


def _evaluate(
    statement: str, quantities: Mapping[str, Floats], noun: str
) -> tuple[Floats, Flags | None]:
    """The draws of what the statement is about, and where it holds if it is an inequality.

    That quantity is the left side less the right, or the middle of `low < x < high`.
    """
    words = [token[0] for token in expression.tokens(statement)]
    text = " ".join("==" if word == "=" else word for word in words) if "=" in words else statement
    unquoted = re.sub("`[^`]*`", "", statement)
    if "|" in unquoted or "~" in unquoted:  # which would otherwise be read as operators
        for name in quantities:
            if ("|" in name or "~" in name) and name in unquoted:
                raise FormulaError(f"Put the name {name} in `backticks`.")
    tree = expression.parse(text, ELEMENTWISE)
    if not any(expression.names_in(tree)):
        raise FormulaError(f"{quoted(statement)} names no {noun}.")
    evaluator = Evaluator(cache(lambda name: _find(name, quantities, noun)))
    match tree:
        case ast.Compare(left, [operator], [right]) if not isinstance(operator, ast.NotEq):
            values = evaluator.number(ast.BinOp(left, ast.Sub(), right))
            return values, evaluator.value(tree) if isinstance(operator, _ORDERINGS) else None
        case ast.Compare(_, [first, second], [middle, _]) if all(
            isinstance(operator, _ORDERINGS) for operator in (first, second)
        ):
            holds = evaluator.value(tree)
            return np.broadcast_to(evaluator.number(middle), holds.shape), holds
        case ast.Compare():
            raise FormulaError(
                f"Write 'a > b', 'a = b' or 'low < a < high', not {quoted(statement)}."
            )
        case ast.BoolOp() | ast.UnaryOp(ast.Not()):
            holds = evaluator.value(tree)
            return holds.astype(float), holds
    return evaluator.number(tree), None


def _find(name: str, quantities: Mapping[str, Floats], noun: str) -> Floats:
    if name in quantities:
        return quantities[name]
    if spelling := known_spelling(name, quantities):
        return quantities[spelling]
    if "[T." in name:  # the nearest name would be another level's
        raise FormulaError(
            f"There is no {noun} {quoted(name)}. A baseline level has none: the others are "
            f"differences from it. The {noun}s are {listing(quantities)}."
        )
    needs_quotes = any(re.search(r"[^\w.]", known) for known in quantities)
    raise FormulaError(
        f"There is no {noun} {quoted(name)}. {choices(name, quantities, noun + 's')}"
        + (" Put a name that has punctuation in `backticks`." if needs_quotes else "")
    )
