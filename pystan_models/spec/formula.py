"""What a formula says: its outcome, terms, offsets and groups."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from .codings import request_of, source_of
from .expression import names_in

type Term = tuple[ast.expr, ...]


@dataclass(frozen=True)
class GroupTerm:
    """`(terms | factors)`. The grouping's levels are the combinations of its factors' values."""

    factors: Term
    terms: tuple[Term, ...]
    is_correlated: bool

    @property
    def columns(self) -> list[str]:
        return columns_in(self.factors)


@dataclass(frozen=True)
class Formula:
    text: str
    outcome: ast.expr
    terms: tuple[Term, ...]  # lowest order first; the intercept is the empty term
    offsets: tuple[ast.expr, ...]
    groups: tuple[GroupTerm, ...]
    mentioned: tuple[str, ...]  # every column named on the right, even in a term taken away
    second: "Formula | None" = None  # of the family's second parameter

    @property
    def with_second(self) -> list["Formula"]:
        return [self, self.second] if self.second else [self]

    @property
    def texts(self) -> list[str]:
        return [formula.text for formula in self.with_second]

    @property
    def full_text(self) -> str:
        return "; ".join(self.texts)

    @property
    def outcome_columns(self) -> list[str]:
        return columns_in([self.outcome])

    @cached_property
    def factors(self) -> list[ast.expr]:
        """Whatever is coded or offset, in either formula. A grouping's columns are neither."""
        terms = [*self.terms, *(term for group in self.groups for term in group.terms)]
        own = [*(factor for term in terms for factor in term), *self.offsets]
        return own + self.second.factors if self.second else own

    @cached_property
    def coded_columns(self) -> list[str]:
        return columns_in(self.factors)

    @cached_property
    def label_columns(self) -> list[str]:
        """The columns that do nothing but name groups."""
        named = columns_in(factor for group in self.groups for factor in group.factors)
        return [name for name in named if name not in self.coded_columns]

    @cached_property
    def predictor_columns(self) -> list[str]:
        return self.coded_columns + self.label_columns

    @property
    def offset_columns(self) -> list[str]:
        return columns_in(self.offsets)

    def sharing_a_term(self, name: str) -> set[str]:
        """The other columns that its effect can depend on, whatever the link."""
        varying = ((*term, *group.factors) for group in self.groups for term in group.terms)
        terms = [*self.terms, *varying, *((offset,) for offset in self.offsets)]
        found = {other for own in map(columns_in, terms) if name in own for other in own}
        return (found | self.second.sharing_a_term(name) if self.second else found) - {name}

    @cached_property
    def compared_columns(self) -> set[str]:
        """Those in a condition, such as I(g == 'a')."""
        nodes = (node for factor in (self.outcome, *self.factors) for node in ast.walk(factor))
        return set(columns_in(node for node in nodes if isinstance(node, ast.Compare)))

    @cached_property
    def exact_columns(self) -> set[str]:
        """Those whose labels the user has vouched for, however alike they look."""
        factors = [*self.factors, *(factor for group in self.groups for factor in group.factors)]
        return set(columns_in(factor for factor in factors if request_of(factor).is_exact))

    @cached_property
    def factor_columns(self) -> list[str]:
        """The columns that are read as labels, whatever they hold."""
        sources = [source_of(factor) for factor in self.factors if source_of(factor) is not factor]
        return [node.id for node in sources if isinstance(node, ast.Name)] + self.label_columns


def columns_in(factors: Iterable[ast.expr]) -> list[str]:
    return list(dict.fromkeys(name for node in factors for name in names_in(source_of(node))))
