"""Which of another result's columns holds each of ours."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from ..errors import ArgumentError, choices, listing

_BRACKETS = re.compile(r"\[(?:T\.)?(.*?)\](?=$|[:|])")
_NUMBERED = re.compile(r"(^|,)\d+(,|$)")

type Names = Mapping[str, str | None]
type Elements = dict[str, int]  # a variable's columns, by their labels


def matched(
    ours: Sequence[str], aliases: Sequence[str], theirs: Sequence[str], given: Names
) -> tuple[dict[int, int], set[int]]:
    """The pairs, and our columns that `given` leaves out. It overrides any likeness of names.

    `aliases` are our columns' names in ArviZ.
    """
    own, other = _variables(ours), _variables(theirs)
    pairs: dict[int, int] = {}
    for name in own.keys() & other.keys():
        is_numbered = any(all(map(_NUMBERED.search, side[name])) for side in (own, other))
        pairs |= _aligned(own[name], other[name], may_go_by_order=is_numbered)
    their_places = {name: place for place, name in enumerate(theirs)}
    for place, alias in enumerate(aliases):
        if alias != ours[place] and alias in their_places:
            pairs[place] = their_places[alias]

    chosen: dict[int, int] = {}
    own, waived = _variables(aliases) | own, set[int]()
    for name, partner in given.items():
        one = _named(name, ours, own, "The fit")
        if partner is None:
            waived.update(one.values())
            continue
        two = _named(partner, theirs, other, "The other side")
        if len(one) != len(two):
            raise ArgumentError(
                f"names pairs {name!r}, which has {len(one):,} values, with {partner!r}, which has "
                f"{len(two):,}. Pair their elements, such as "
                f"{listing([ours[min(one.values())], theirs[min(two.values())]])}."
            )
        chosen |= _aligned(one, two, may_go_by_order=True)
    taken = set(chosen.values())
    kept = {k: v for k, v in pairs.items() if v not in taken and k not in waived}
    return dict(sorted((kept | chosen).items())), waived


def label_of(name: str) -> str:
    return ",".join(_BRACKETS.findall(name))


def _variables(names: Sequence[str]) -> dict[str, Elements]:
    """g[a]:x and g[b]:x are the elements a and b of g:x."""
    variables: dict[str, Elements] = defaultdict(dict)
    for place, name in enumerate(names):
        variables[_BRACKETS.sub("", name)][label_of(name)] = place
    return dict(variables)


def _named(
    name: object, elements: Sequence[str], variables: Mapping[str, Elements], owner: str
) -> Elements:
    if name in elements:
        return {"": elements.index(name)}
    if isinstance(name, str):
        for known, found in variables.items():
            if sorted(known.split(":")) == sorted(name.split(":")):
                return found
    known_names = dict.fromkeys([*variables, *elements])
    raise ArgumentError(
        f"{owner} has no {name!r}, which names mentions. Its keys are the fit's names, and its "
        f"values the other side's. {choices(name, known_names, 'names')}"
    )


def _aligned(one: Elements, other: Elements, *, may_go_by_order: bool) -> dict[int, int]:
    """By label if they can be. Stan counts from 1 and PyMC from 0, so numbers seldom can."""
    if one.keys() == other.keys():
        return {place: other[label] for label, place in one.items()}
    if may_go_by_order:
        is_alike = len(one) == len(other)
        return dict(zip(one.values(), other.values(), strict=True)) if is_alike else {}
    return {place: other[label] for label, place in one.items() if label in other}
