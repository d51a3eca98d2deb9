"""Which parameters a prior's key reaches, and so which prior the user gave to each."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from ..errors import ArgumentError, PriorError, choices, listing, quoted
from .design import Design, NamedTerm
from .distributions import Prior, parse_prior
from .expression import MAX_LENGTH
from .groupings import Grouping
from .spelling import factors_in, known_spelling, squeezed

# A key's specificity, and the parameters that it reaches.
type _Reach = tuple[int, tuple[str, ...]]

_CORRELATION = re.compile(r"cor\((.*),(.*)\|(.*)\)")


@dataclass(frozen=True)
class Parameters:
    """Those that have priors, in the order in which they are reported."""

    designs: tuple[Design, ...]  # the main formula's, and any second one's
    extras: tuple[str, ...]  # the family's, unless a formula gives them
    groupings: tuple[Grouping, ...]

    @property
    def coefficients(self) -> list[str]:
        return [name for design in self.designs for name in design.names]

    @property
    def scalars(self) -> list[str]:
        return [*self.extras, *(name for grouping in self.groupings for name in grouping.spreads)]

    @property
    def names(self) -> list[str]:
        return self.coefficients + self.scalars

    @property
    def names_with_effects(self) -> list[str]:
        """Of every column of the draws."""
        return self.names + [name for grouping in self.groupings for name in grouping.effects]

    def merge_keys(
        self, old: Mapping[str, str | None], new: Mapping[str, str | None]
    ) -> dict[str, str | None]:
        """`old` updated by `new`, even where they spell a key differently. None removes a key."""
        replaced = {self._reach(key) for key in new}
        kept = {key: text for key, text in old.items() if self._reach(key) not in replaced}
        return kept | {key: text for key, text in new.items() if text is not None}

    def given_priors(self, given: Mapping[str, str | None]) -> dict[str, Prior]:
        """The prior of each parameter that one of the user's keys reaches."""
        by_reach: dict[_Reach, tuple[str, Prior]] = {}
        correlations = {name for grouping in self.groupings for name in grouping.pairs}
        for key, text in given.items():
            reach = self._reach(key)
            if text is None:
                continue
            if reach in by_reach:
                raise PriorError(
                    f"The keys {by_reach[reach][0]!r} and {quoted(key)} are the same. Keep one."
                )
            try:
                by_reach[reach] = key, parse_prior(text)
            except PriorError as error:
                raise PriorError(f"The prior for {quoted(key)} cannot be used. {error}") from None
            if by_reach[reach][1].name == "lkj" and correlations.isdisjoint(reach[1]):
                raise PriorError(f"lkj is a prior for correlations, and {quoted(key)} is not one.")
        priors = {
            name: prior for (_, names), (_, prior) in sorted(by_reach.items()) for name in names
        }
        for name in priors.keys() & set(self.scalars) - correlations:
            priors[name] = replace(priors[name], floor=0.0)
            if priors[name].bounds[1] <= 0:
                raise PriorError(f"{name} is positive, so its prior cannot be {priors[name]}.")
        for grouping in self.groupings:
            _check_correlations(grouping, priors)
        return priors

    def under(self, key: str) -> tuple[str, ...]:
        """The parameters that a name, a term or a catch-all stands for, outside a prior."""
        try:
            return self._reach(key)[1]
        except PriorError:
            raise ArgumentError(
                f"There is no parameter or term {quoted(key)}. "
                + choices(key, self.names, "parameters")
            ) from None

    def _catch_alls(self) -> Iterator[tuple[str, _Reach]]:
        for design in self.designs:
            intercept = f"{design.prefix}Intercept"
            yield f"{design.prefix}*", (0, tuple(n for n in design.names if n != intercept))
        for kind in ("sd", "cor"):
            names = {g.name: tuple(g.sds if kind == "sd" else g.pairs) for g in self.groupings}
            if any(names.values()):
                yield f"{kind}(*)", (0, sum(names.values(), ()))
                yield from ((f"{kind}(*|{g})", (1, some)) for g, some in names.items() if some)

    @cached_property
    def _exact_keys(self) -> dict[str, _Reach]:
        return {name: (2, (name,)) for name in self.names} | dict(self._catch_alls())

    def _reach(self, key: object) -> _Reach:
        exact = self._exact_keys
        if isinstance(key, str) and key in exact:
            return exact[key]
        if isinstance(key, str) and len(key) <= MAX_LENGTH:
            for design in self.designs:
                own = "~".join(map(str.strip, key.split("~", 1))) if design.prefix else key
                bare = own.removeprefix(design.prefix)
                factors = factors_in(bare)
                for place, term in enumerate(design.terms if own.startswith(design.prefix) else ()):
                    if bare == term.label or _are_factors_of(factors, term):
                        reached = tuple(design.names_in_term(place))
                        return (2 if reached == (design.prefix + term.label,) else 1), reached
            for spelling in (key, _CORRELATION.sub(r"cor(\2,\1|\3)", key[:1000])):
                if name := known_spelling(spelling, exact):
                    return exact[name]
        labels = [design.prefix + term.label for design in self.designs for term in design.terms]
        valid = dict.fromkeys([*labels, *self.scalars, *dict(self._catch_alls()), *exact])
        raise PriorError(
            f"The prior key {quoted(key)} matches nothing in the model. "
            + choices(key, valid, "valid keys", most=60)
        )


def _check_correlations(grouping: Grouping, priors: Mapping[str, Prior]) -> None:
    for block in grouping.blocks:
        names = grouping.correlations_in(block)
        distinct = {priors.get(name) for name in names}
        if len(distinct) > 1:
            raise PriorError(
                f"{listing(names, 6)} are one matrix, and take one prior. "
                f"Give it under 'cor(*|{grouping.name})'."
            )
        for prior in filter(None, distinct):
            is_fixed = prior.is_constant and abs(prior.centre) < 1
            if prior.name != "lkj" and not (is_fixed and (len(names) == 1 or prior.centre == 0)):
                raise PriorError(
                    f"The prior of {names[0]} cannot be {prior}. Correlations take lkj(eta), "
                    "which is flat for eta = 1. A single one may be a constant between -1 and 1."
                )


def _are_factors_of(factors: list[str], term: NamedTerm) -> bool:
    return len(factors) == len(term.spellings) and all(
        any(squeezed(spelling) in factors for spelling in spellings) for spellings in term.spellings
    )
