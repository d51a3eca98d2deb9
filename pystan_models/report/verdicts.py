"""How sure a difference between effects is, in words."""

from .blocks import joined
from .wording import PROB, Number, chance

_CLEAR, PROBABLE, POSSIBLE = 0.005, (1 - PROB) / 2, 0.1
_VERBS = {_CLEAR: "clearly depends", PROBABLE: "probably depends", POSSIBLE: "may depend"}


def doubt(number: Number, n_compared: int) -> float:
    """The chance of the other sign. The clearest of several differences has to be clearer."""
    return 1 if number.is_fixed else n_compared * min(number.p_positive, 1 - number.p_positive)


def verdict(subject: str, moderator: str, number: Number, n_compared: int) -> str:
    if number.is_fixed:
        return ""
    for limit, verb in _VERBS.items():
        if doubt(number, n_compared) < limit:
            return f"The {subject} {verb} on {moderator}."
    return f"The data do not settle whether the {subject} depends on {moderator}."


def difference_text(name: str, number: Number, n_compared: int) -> str:
    if number.is_fixed:
        return f"{name} is {number.estimate}, which the model fixes and the data have no say in."
    side = "above" if number.p_positive >= 0.5 else "below"
    share = chance(max(number.p_positive, 1 - number.p_positive))
    return joined(
        f"{name} is {number}; the chance that it is {side} zero is {share}.",
        f"This is the clearest of {n_compared} comparisons." * (n_compared > 1),
    )
