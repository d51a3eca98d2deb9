"""Multiplying out a sum of terms, in which the factors stand as v0, v1 and so on."""

import ast
import re
from itertools import chain, product
from typing import Any

from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.types import ASTNode

from ..errors import FormulaError, quoted
from .design import MAX_COLUMNS
from .expression import MAX_DEPTH, label_of
from .formula import Term

MAX_EXPANSION = 100_000
MAX_ORDER = 20
_PLACEHOLDER = re.compile(r"\bv(\d+)\b")

type _Sum = dict[frozenset[int], tuple[int, ...]]  # each term's factors, in the order written


class Algebra:
    """Multiplies out the sums of one formula, which share a limit on the work.

    formulaic only parses them: its own expansion cannot be stopped once it has grown too large.
    """

    def __init__(self, text: str) -> None:
        self.text, self._n_products = text, 0

    def expand(self, words: str, factors: list[ast.expr]) -> list[Term]:
        try:
            tree = DefaultFormulaParser().get_ast(words)
        except FormulaicError as error:
            reason = _PLACEHOLDER.sub(
                lambda found: label_of(factors[int(found[1])]), str(error).splitlines()[0]
            )
            raise FormulaError(f"Cannot read the formula {quoted(self.text)}. {reason}") from None
        except RecursionError:  # while it writes out a long tree for its own message
            raise FormulaError(
                f"Cannot read the formula {quoted(self.text)}. Check its brackets and operators."
            ) from None
        terms = self._sum(tree, 0).values()
        if len(terms) > MAX_COLUMNS:
            raise self._too_large(f"{len(terms):,} terms; the limit is {MAX_COLUMNS:,} columns")
        return [tuple(factors[place] for place in term) for term in sorted(terms, key=len)]

    def count(self, n_products: int) -> None:
        self._n_products += n_products
        if self._n_products > MAX_EXPANSION:
            raise self._too_large(f"more than {MAX_EXPANSION:,} products")

    def _too_large(self, size: str) -> FormulaError:
        return FormulaError(
            f"{quoted(self.text)} expands to {size}. "
            "Limit the order of the interactions, as in (a + b + c)**2."
        )

    def _sum(self, node: Any, depth: int) -> _Sum:
        if depth > MAX_DEPTH:
            raise FormulaError(f"A formula may be {MAX_DEPTH} brackets deep at most. Remove some.")
        steps = []
        while isinstance(node, ASTNode):  # a long sum is a tree too deep to recurse down
            steps.append(node)
            node, *_ = node.args
        term = tuple(map(int, _PLACEHOLDER.findall(str(node))))  # the intercept has no factor
        terms = {frozenset(term): term}
        for step in reversed(steps):
            symbol, (left, *right) = step.operator.symbol, step.args
            if not right:
                if symbol == "-":
                    self._refuse_inner_intercept(terms, depth)
                    terms = {}
            elif symbol in ("**", "^"):
                terms = self._power(terms, _exponent(left, right[0]))
            else:
                other = self._sum(right[0], depth + 1)
                if symbol == "-":
                    self._refuse_inner_intercept(other, depth)
                terms = self._combine(terms, symbol, other)
        return terms

    def _refuse_inner_intercept(self, taken_away: _Sum, depth: int) -> None:
        """R drops the intercept of `y ~ (0 + g)` and formulaic keeps it, so neither is assumed."""
        if depth and frozenset() in taken_away:
            raise FormulaError(
                f"{quoted(self.text)} takes the intercept away inside brackets, where that would "
                "have no effect. Put the 0 outside them, as in y ~ 0 + (a + b) or (0 + x | g)."
            )

    def _combine(self, left: _Sum, symbol: str, right: _Sum) -> _Sum:
        """`left` is changed in place, so that a long sum is not copied for each of its terms."""
        if symbol == ":":
            return self._product(left, right)
        if symbol == "-":
            for key in right:
                left.pop(key, None)
            return left
        added = [right]
        if symbol == "*":
            added.append(self._product(left, right))
        elif symbol == "/":
            self.count(len(left))
            parent = tuple(dict.fromkeys(chain(*left.values())))
            added = [self._product({frozenset(parent): parent}, right)]
        for terms in added:
            for key, term in terms.items():
                left.setdefault(key, term)
        return left

    def _power(self, terms: _Sum, exponent: int) -> _Sum:
        result = terms
        for _ in range(min(exponent, len(terms)) - 1):
            result = self._product(result, terms)
        return result

    def _product(self, left: _Sum, right: _Sum) -> _Sum:
        self.count(len(left) * len(right))
        terms: _Sum = {}
        for first, second in product(left, right) if right else ():
            if len(key := first | second) > MAX_ORDER:
                raise self._too_large(f"a term of more than {MAX_ORDER} predictors")
            if key not in terms:
                terms[key] = tuple(dict.fromkeys(left[first] + right[second]))
        return terms


def _exponent(base: Any, power: Any) -> int:
    if not isinstance(base, ASTNode):
        raise FormulaError("For a power write I(x**2): outside I(), x**2 would mean plain x.")
    if isinstance(power, ASTNode) or not str(power).isdigit():
        raise FormulaError("A sum's power is a whole number above zero, as in (a + b + c)**2.")
    return int(str(power))
