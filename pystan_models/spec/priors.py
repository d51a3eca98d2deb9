"""Which prior each parameter gets: the user's most specific one, or else a default."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..errors import ArgumentError, PriorError, choices
from .design import Design, Term
from .distributions import Prior, parse_prior
from .expression import factors_in, known_spelling, squeezed
from .families import Family

DEFAULT_WIDTH = 2.5

# A key's specificity, and the parameters that it reaches.
type _Reach = tuple[int, tuple[str, ...]]


def merge_keys(
    old: Mapping[str, str | None], new: Mapping[str, str | None], design: Design, family: Family
) -> dict[str, str | None]:
    """`old` updated by `new`, even where they spell a key differently. None removes a key."""
    replaced = {_reach(key, design, family) for key in new}
    kept = {key: text for key, text in old.items() if _reach(key, design, family) not in replaced}
    return kept | {key: text for key, text in new.items() if text is not None}


def given_priors(
    given: Mapping[str, str | None], design: Design, family: Family
) -> dict[str, Prior]:
    """The prior of each parameter that one of the user's keys reaches."""
    by_reach: dict[_Reach, tuple[str, Prior]] = {}
    for key, text in given.items():
        reach = _reach(key, design, family)
        if text is None:
            continue
        if reach in by_reach:
            raise PriorError(f"The keys {by_reach[reach][0]!r} and {key!r} are the same. Keep one.")
        try:
            by_reach[reach] = key, parse_prior(text)
        except PriorError as error:
            raise PriorError(f"The prior for {key!r} cannot be used. {error}") from None
        if by_reach[reach][1].name == "lkj":
            raise PriorError(f"lkj is a prior for correlations, and {key!r} is not one.")
    priors = {name: prior for (_, names), (_, prior) in sorted(by_reach.items()) for name in names}
    for name in priors.keys() & family.extras.keys():
        priors[name] = replace(priors[name], floor=0.0)
        if priors[name].bounds[1] <= 0:
            raise PriorError(f"{name} is positive, so its prior cannot be {priors[name]}.")
    return priors


def parameters_under(key: str, design: Design, family: Family) -> tuple[str, ...]:
    """The parameters that a name, a term or "*" stands for, outside a prior."""
    try:
        return _reach(key, design, family)[1]
    except PriorError:
        known = [*design.names, *family.extras]
        raise ArgumentError(
            f"There is no parameter or term {key!r}. {choices(key, known, 'parameters')}"
        ) from None


def _reach(key: object, design: Design, family: Family) -> _Reach:
    parameters = [*design.names, *family.extras]
    others = tuple(name for name in design.names if name != "Intercept")
    if key == "*":
        return 0, others
    if isinstance(key, str):
        if key in parameters:
            return 2, (key,)
        for place, term in enumerate(design.terms):
            if _names_term(key, term):
                names = tuple(column.name for column in design.columns if column.term == place)
                return (2 if names == (term.label,) else 1), names
        if name := known_spelling(key, parameters):
            return 2, (name,)
    valid = dict.fromkeys([*(term.label for term in design.terms), *family.extras, "*", *others])
    raise PriorError(
        f"The prior key {key!r} matches nothing in the model. "
        + choices(key, valid, "valid keys", most=60)
    )


def _names_term(key: str, term: Term) -> bool:
    if key == term.label:
        return True
    factors = factors_in(key)
    return len(factors) == len(term.spellings) and all(
        any(squeezed(spelling) in factors for spelling in spellings) for spellings in term.spellings
    )


def default_locations(design: Design, given: Mapping[str, Prior], level: float) -> Floats:
    """Zero, except that the intercept, or the levels that stand in for it, centre on `level`."""
    terms = defaultdict(list)
    for place, column in enumerate(design.columns):
        if column.stands_for_intercept:
            terms[column.term].append(place)
    names = design.names
    stand_ins: Sequence[list[int]] = list(terms.values())
    if "Intercept" in names:
        stand_ins = [[names.index("Intercept")]]

    # Several sets of levels add up, so they share what the user's own priors leave over.
    sharing = [places for places in stand_ins if any(names[p] not in given for p in places)]
    locations = np.zeros(len(names))
    for places in stand_ins:
        if sharing and places not in sharing:
            locations[places] = [given[names[place]].centre for place in places]
            level -= locations[places].mean()
    for places in sharing or stand_ins[:1]:
        locations[places] = level / max(len(sharing), 1)
    return locations
