"""From a formula's text to its outcome, terms and offsets. No data are involved yet."""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any

from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.types import ASTNode

from ..errors import FormulaError
from . import expression
from .codings import CODING_FUNCTIONS, FACTOR_FUNCTIONS, source_of
from .expression import ELEMENTWISE, function_of, key_of, label_of, names_in, only_argument
from .transforms import TRANSFORMS

MAX_EXPANSION = 100_000
FUNCTIONS = {*ELEMENTWISE, *TRANSFORMS, *FACTOR_FUNCTIONS, *CODING_FUNCTIONS, "I", "offset"}

_OPERATORS = {*"+-*:/()^", "**"}
_PLACEHOLDER = re.compile(r"\bv(\d+)\b")

type Term = tuple[ast.expr, ...]


@dataclass(frozen=True)
class Formula:
    text: str
    outcome: ast.expr
    terms: tuple[Term, ...]  # lowest order first; the intercept is the empty term
    offsets: tuple[ast.expr, ...]
    mentioned: tuple[str, ...]  # every column named on the right, even in a term taken away

    @property
    def outcome_columns(self) -> list[str]:
        return list(dict.fromkeys(names_in(self.outcome)))

    @cached_property
    def predictor_columns(self) -> list[str]:
        nodes = [source_of(factor) for term in self.terms for factor in term] + list(self.offsets)
        return list(dict.fromkeys(name for node in nodes for name in names_in(node)))

    @property
    def factor_columns(self) -> list[str]:
        """The columns that `C()` or `index()` reads as labels, whatever they hold."""
        sources = [source_of(f) for term in self.terms for f in term if source_of(f) is not f]
        return [source.id for source in sources if isinstance(source, ast.Name)]


def parse_formula(text: str) -> Formula:
    tokens = expression.tokens(text)
    tildes = [place for place, token in enumerate(tokens) if token["symbol"] == "~"]
    if len(tildes) != 1 or tildes[0] in (0, len(tokens) - 1):
        raise FormulaError(f"A formula reads 'outcome ~ predictors', with one ~, unlike {text!r}.")
    outcome = expression.parse(text[: tokens[tildes[0]].start()], FUNCTIONS)
    if not isinstance(outcome, ast.Name | ast.Call) or not any(names_in(outcome)):
        raise FormulaError(
            f"The left side of {text!r} must be one column, or a function of columns such as "
            "log(y) or I(y / 100)."
        )

    factors: list[ast.expr] = []
    algebra = " ".join(_with_placeholders(text, tokens[tildes[0] + 1 :], factors))
    terms = _expand(algebra, factors, text)
    offsets = [factor for factor in factors if function_of(factor) == "offset"]
    for offset in offsets:
        if [term for term in terms if offset in term] != [(offset,)]:
            raise FormulaError(f"Add {label_of(offset)} as a term of its own, with +.")
    kept, mentions = {factor for term in terms for factor in term}, Counter(algebra.split())
    for place, factor in enumerate(factors):
        if factor not in kept and mentions[f"v{place}"] == 1:
            raise FormulaError(
                f"{text!r} takes away {label_of(factor)!r}, which it never adds. For a difference "
                "write I(a - b), and put a name that has a hyphen in `backticks`."
            )
    if any(key_of(factor) == key_of(outcome) for term in terms for factor in term):
        raise FormulaError(f"The outcome {label_of(outcome)!r} cannot also be a predictor.")
    return Formula(
        text=text.strip(),
        outcome=outcome,
        terms=tuple(term for term in terms if not (term and term[0] in offsets)),
        offsets=tuple(only_argument(offset) for offset in offsets if isinstance(offset, ast.Call)),
        mentioned=tuple(name for factor in factors for name in names_in(source_of(factor))),
    )


def _with_placeholders(
    text: str, tokens: list[re.Match[str]], factors: list[ast.expr]
) -> Iterator[str]:
    """The right side with each factor as v0, v1, ..., so that formulaic sees only the algebra."""
    known: dict[str, int] = {}
    place = 0
    while place < len(tokens):
        token = tokens[place]
        before = tokens[place - 1][0] if place else ""
        if token[0] in _OPERATORS:
            yield token[0]
        elif token["number"]:
            is_power = before in ("^", "**") and token[0].isdigit() and len(token[0]) < 3
            if token[0] not in ("0", "1") and not is_power:
                cure = "Arithmetic goes inside I(), as in I(2 * x), and a name in `backticks`"
                raise _pointing(text, token, cure)
            yield str(int(token[0]))
        elif token[0] == "|":
            raise _pointing(text, token, "Group terms are not supported; use index(g)")
        elif token[0] == ".":
            raise _pointing(text, token, "Name each predictor")
        elif token["name"] or token["quoted"]:
            place = _end_of_factor(text, tokens, place)
            factor = expression.parse(text[token.start() : tokens[place].end()], FUNCTIONS)
            if known.setdefault(key_of(factor), len(factors)) == len(factors):
                factors.append(factor)
            yield f"v{known[key_of(factor)]}"
        else:
            raise _pointing(text, token, "Put a name with spaces or punctuation in `backticks`")
        place += 1


def _end_of_factor(text: str, tokens: list[re.Match[str]], start: int) -> int:
    following = tokens[start + 1] if start + 1 < len(tokens) else None
    if following and not following["symbol"]:
        raise _pointing(
            text, following, "Join terms with +, or put a name with spaces in `backticks`"
        )
    if following is None or following[0] != "(":
        return start
    depth = 0
    for place in range(start + 1, len(tokens)):
        depth += {"(": 1, ")": -1}.get(tokens[place][0], 0)
        if depth == 0:
            return place
    raise _pointing(text, following, "This bracket is never closed")


def _pointing(text: str, token: re.Match[str], cure: str) -> FormulaError:
    start = max(0, token.start() - 60)
    line = re.sub(r"\s", " ", text[start : token.end() + 30])
    marker = " " * (token.start() - start) + "^" * len(token[0])
    return FormulaError(f"Unexpected {token[0]!r} in the formula. {cure}.\n  {line}\n  {marker}")


def _expand(algebra: str, factors: list[ast.expr], text: str) -> list[Term]:
    parser = DefaultFormulaParser()
    try:
        if _size(parser.get_ast(algebra)) > MAX_EXPANSION:
            raise FormulaError(
                f"{text!r} expands to more than {MAX_EXPANSION:,} products. "
                "Limit the order of the interactions, as in (a + b + c)**2."
            )
        expanded: Any = parser.get_terms(algebra)
    except FormulaicError as error:
        reason = _PLACEHOLDER.sub(
            lambda found: label_of(factors[int(found[1])]), str(error).splitlines()[0]
        )
        raise FormulaError(f"Cannot read the formula {text!r}. {reason}") from None
    except (RecursionError, StopIteration, TypeError, ValueError):
        raise FormulaError(f"Cannot read the formula {text!r}. Check its brackets.") from None
    terms = [
        tuple(factors[int(factor.expr[1:])] for factor in term.factors if factor.expr != "1")
        for term in expanded.root
    ]
    return sorted(terms, key=len)


def _size(node: Any) -> float:
    """An upper bound on the products that formulaic will form. Refuses a power of one factor."""
    if not isinstance(node, ASTNode):
        return 1
    first, *others = node.args
    added = 0.0
    while node.operator.symbol in "+-" and isinstance(first, ASTNode):  # a long sum is a deep tree
        added += sum(map(_size, others))
        node = first
        first, *others = node.args
    sizes = [min(_size(arg), MAX_EXPANSION + 1) for arg in (first, *others)]
    if node.operator.symbol in ("**", "^"):
        if not isinstance(first, ASTNode):
            raise FormulaError("For a power write I(x**2): outside I(), x**2 would mean plain x.")
        power = str(others[0])
        return added + (sizes[0] ** min(int(power), 50) if power.isdigit() else float("inf"))
    products = prod(sizes) if node.operator.symbol in "*:" else 0
    return added + products + (0 if node.operator.symbol == ":" else sum(sizes))
