"""From a formula's text to its outcome, terms, offsets and groups. It needs no data."""

import ast
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

from ..errors import FormulaError, quoted
from . import expression
from .algebra import Algebra
from .codings import CODING_FUNCTIONS, FACTOR_FUNCTIONS, source_of
from .expression import (
    ELEMENTWISE,
    function_of,
    key_of,
    label_of,
    names_in,
    only_argument,
)
from .families import Family
from .formula import Formula, GroupTerm, Term, columns_in
from .transforms import TRANSFORMS

MAX_GROUP_TERMS = 100
FUNCTIONS = {*ELEMENTWISE, *TRANSFORMS, *FACTOR_FUNCTIONS, *CODING_FUNCTIONS, "I", "offset"}

_PRODUCTS = {*"*:/^", "**"}
_OPERATORS = {*"+-()", *_PRODUCTS}

type Tokens = list[re.Match[str]]
type _FoundGroups = list[tuple[ast.expr, list[GroupTerm]]]  # each under its stand-in factor


def parse_formulas(texts: Sequence[str], family: Family) -> Formula:
    """The outcome's formula, and perhaps one for the family's second parameter."""
    main, *others = map(parse_formula, texts[:3])  # a third is already too many
    if not others:
        return main
    if family.second is None:
        raise FormulaError(f"The {family.name} family has no second parameter. Give one formula.")
    second = others[0]
    if len(others) > 1 or label_of(second.outcome) != family.second:
        raise FormulaError(
            f"Give the outcome's formula first, and then at most one more, which for the "
            f"{family.name} family reads '{family.second} ~ predictors'. It has a log link."
        )
    if second.groups:
        raise FormulaError(
            f"Only the outcome's formula can have group terms. In {quoted(second.text)}, give each "
            "group a coefficient instead, as in 0 + C(g)."
        )
    if set(main.outcome_columns) & set(second.coded_columns) - set(main.coded_columns):
        raise FormulaError(
            f"The outcome cannot also be a predictor, as it is in {quoted(second.text)}."
        )
    return replace(main, second=second, mentioned=main.mentioned + second.mentioned)


def parse_formula(text: str) -> Formula:
    tokens = expression.tokens(text)
    tildes = [place for place, token in enumerate(tokens) if token["symbol"] == "~"]
    if len(tildes) != 1 or tildes[0] in (0, len(tokens) - 1):
        raise FormulaError(
            f"A formula reads 'outcome ~ predictors', with one ~, unlike {quoted(text)}."
            + " Give several as a list." * (len(tildes) > 1)
        )
    if "|trials(" in "".join(token[0] for token in tokens[: tildes[0]]):  # as in brms
        raise FormulaError("Name the column of trials with trials=, and not in the formula.")
    outcome = expression.parse(text[: tokens[tildes[0]].start()], FUNCTIONS)
    if not isinstance(outcome, ast.Name | ast.Call) or not any(names_in(outcome)):
        raise FormulaError(
            f"The left side of {quoted(text)} must be one column, or a function of columns such as "
            "log(y) or I(y / 100)."
        )

    right, groups = tokens[tildes[0] + 1 :], list[tuple[ast.expr, list[GroupTerm]]]()
    terms, factors = _terms(Algebra(text), right, groups)
    offsets = [factor for factor in factors if function_of(factor) == "offset"]
    apart = [*offsets, *(marker for marker, _ in groups)]
    uses, alone = Counter(chain(*terms)), {term[0] for term in terms if len(term) == 1}
    for node in apart:
        if uses[node] != 1 or node not in alone:
            raise FormulaError(f"Add {label_of(node)} as a term of its own, with +.")
    formula = Formula(
        text=text.strip(),
        outcome=outcome,
        terms=tuple(term for term in terms if not (term and term[0] in apart)),
        offsets=tuple(only_argument(offset) for offset in offsets if isinstance(offset, ast.Call)),
        groups=tuple(group for _, some in groups for group in some),
        mentioned=tuple(
            columns_in(node for node in factors if node in offsets or node not in apart)
        ),
    )
    used = [*formula.factors, *(factor for group in formula.groups for factor in group.factors)]
    if key_of(outcome) in map(key_of, set(used) - set(formula.offsets)):
        raise FormulaError(f"The outcome {label_of(outcome)!r} cannot also be a predictor.")
    return formula


def _terms(
    algebra: Algebra, tokens: Tokens, groups: _FoundGroups | None, start: str = ""
) -> tuple[list[Term], list[ast.expr]]:
    """A sum's terms, and every factor that it mentions. Its group terms are added to `groups`."""
    factors: list[ast.expr] = []
    words = start + " ".join(_with_placeholders(algebra, tokens, factors, groups))
    terms = algebra.expand(words, factors)
    kept, mentions = {*chain(*terms), *dict(groups or ())}, Counter(words.split())
    for place, factor in enumerate(factors):
        if function_of(factor) != "offset" and factor not in kept and mentions[f"v{place}"] == 1:
            raise FormulaError(
                f"{quoted(algebra.text)} takes away {label_of(factor)!r}, which it never adds. "
                "For a difference write I(a - b), and put a name that has a hyphen in `backticks`."
            )
    return terms, factors


def _group_terms(algebra: Algebra, tokens: Tokens, bar: int) -> list[GroupTerm]:
    """From what is between the brackets. `a/b` gives one for `a` and one for `a:b`."""
    text = algebra.text
    is_double = [token[0] for token in tokens[bar : bar + 2]] == ["|", "|"]
    left, right = tokens[:bar], tokens[bar + 1 + is_double :]
    if not left or not right:
        raise _pointing(text, tokens[bar], "A group term reads (1 | g) or (1 + x | g)")
    terms, factors = _terms(algebra, left, None)
    if not terms or any(function_of(factor) == "offset" for factor in factors):
        raise _pointing(text, tokens[bar], "Before it go 1, or predictors whose slopes vary")
    groupings, factors = _terms(algebra, right, None, start="0 + ")
    are_columns = all(isinstance(source_of(factor), ast.Name) for factor in factors)
    if not (are_columns and groupings and all(groupings)):
        raise _pointing(text, tokens[bar], "After it go columns, as in g, a:b or school/class")
    algebra.count(len(terms) * len(groupings))
    return [GroupTerm(grouping, tuple(terms), not is_double) for grouping in groupings]


def _with_placeholders(
    algebra: Algebra, tokens: Tokens, factors: list[ast.expr], groups: _FoundGroups | None
) -> Iterator[str]:
    """A sum with each factor as v0, v1, ..., so that formulaic sees only the algebra."""
    text, known = algebra.text, dict[str, int]()
    closers, bars = _brackets(tokens)
    place = 0
    while place < len(tokens):
        token = tokens[place]
        before = tokens[place - 1][0] if place else ""
        if groups is not None and place in bars and place in closers:
            inside, bar = tokens[place + 1 : closers[place]], bars[place] - place - 1
            place = closers[place]
            factors.append(ast.Name(text[token.start() : tokens[place].end()]))
            groups.append((factors[-1], _group_terms(algebra, inside, bar)))
            if sum(len(some) for _, some in groups) > MAX_GROUP_TERMS:
                raise FormulaError(
                    f"A formula may have {MAX_GROUP_TERMS} group terms at most, and (1 | a/b) "
                    "counts as two. Use fewer groupings."
                )
            yield f"v{len(factors) - 1}"
        elif token[0] in ("+", "-") and before in _PRODUCTS:  # formulaic would read a:--b as a + b
            raise _pointing(text, token, f"A sign cannot follow {before}. Arithmetic goes in I()")
        elif token[0] in _OPERATORS:
            yield token[0]
        elif token["number"]:
            is_power = before in ("^", "**") and token[0].isdigit() and len(token[0]) < 3
            if token[0] not in ("0", "1") and not is_power:
                cure = "Arithmetic goes inside I(), as in I(2 * x), and a name in `backticks`"
                raise _pointing(text, token, cure)
            if before in _PRODUCTS and not int(token[0]):
                raise _pointing(text, token, "It takes the intercept away, and is written 0 + x")
            yield str(int(token[0]))
        elif token[0] == "|":
            raise _pointing(text, token, "Each group term has its own brackets, as in (1 | g)")
        elif token[0] == ".":
            raise _pointing(text, token, "Name each predictor")
        elif token["name"] or token["quoted"]:
            place = _end_of_factor(text, tokens, place, closers)
            factor = expression.parse(text[token.start() : tokens[place].end()], FUNCTIONS)
            if known.setdefault(key_of(factor), len(factors)) == len(factors):
                factors.append(factor)
            yield f"v{known[key_of(factor)]}"
        else:
            raise _pointing(text, token, "Put a name with spaces or punctuation in `backticks`")
        place += 1


def _brackets(tokens: Tokens) -> tuple[dict[int, int], dict[int, int]]:
    """For each opening bracket, the place of its closing one and of the first bar in between."""
    closers, bars, open_ones = {}, dict[int, int](), []
    for place, token in enumerate(tokens):
        if token[0] == "(":
            open_ones.append(place)
        elif token[0] == ")" and open_ones:
            closers[open_ones.pop()] = place
        elif token[0] == "|" and open_ones:
            bars.setdefault(open_ones[-1], place)
    return closers, bars


def _end_of_factor(text: str, tokens: Tokens, start: int, closers: dict[int, int]) -> int:
    following = tokens[start + 1] if start + 1 < len(tokens) else None
    if following and not following["symbol"]:
        raise _pointing(
            text, following, "Join terms with +, or put a name with spaces in `backticks`"
        )
    if following is None or following[0] != "(":
        return start
    if start + 1 not in closers:
        raise _pointing(text, following, "This bracket is never closed")
    return closers[start + 1]


def _pointing(text: str, token: re.Match[str], cure: str) -> FormulaError:
    start, length = max(0, token.start() - 60), min(len(token[0]), 60)
    line = re.sub(r"\s", " ", text[start : token.start() + length + 30])
    marker = " " * (token.start() - start) + "^" * length
    return FormulaError(
        f"Unexpected {quoted(token[0])} in the formula. {cure}.\n  {line}\n  {marker}"
    )
