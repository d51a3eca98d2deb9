"""A three-way term: how the interaction of two predictors varies with a third."""

from itertools import product

import numpy as np

from ..effects.contrasts import contrast
from ..errors import DataError
from ..estimates import Estimates
from ..fit.labels import value_texts
from ..fit.quantities import Quantities
from .averages import Averages
from .blocks import Block, Picture, Table, Text, joined
from .sides import MOST_LEVELS
from .variables import Variable
from .verdicts import difference_text, verdict
from .wording import HEADINGS, INTERVAL, PROB, Number, numbers


def three_way(
    triple: tuple[Variable, ...], tables: Averages, figures: Averages, *, is_judged: bool
) -> tuple[Text, list[Block]]:
    """Every value is set against the first, and the clearest of those contrasts is shown."""
    x, z, w = triple
    of_z, of_w = z.few(MOST_LEVELS), w.few(MOST_LEVELS)
    found, changes = tables.effect(x, {z.name: of_z, w.name: of_w}, MOST_LEVELS)
    places = np.arange(len(found.labels)).reshape(len(changes), len(of_z), len(of_w))

    def two_way(change: int, high: int) -> Quantities:
        return contrast(found.take(places[change, [0, high]].ravel()), z.name)

    tests: dict[tuple[int, int, int], Number] = {}
    for change, high in product(range(len(changes)), _later(z)):
        against_first = numbers(contrast(two_way(change, high), w.name))
        tests |= {(change, high, at): against_first[at - 1] for at in _later(w)}
    change, high, at = chosen = max(tests, key=lambda key: tests[key].clarity)

    z_texts, w_texts = value_texts(of_z), value_texts(of_w)
    what = (
        f"the change in {tables.title} with {changes[change]}, where {z.name} = {z_texts[high]}, "
        f"less the same where {z.name} = {z_texts[0]}"
    )
    name = f"The difference in that, from {w.name} = {w_texts[0]} to {w_texts[at]},"
    subject = f"interaction of {x.name} and {z.name}"
    finding = Text(
        joined(f"Take {what}.", difference_text(name, tests[chosen], len(tests))),
        verdict(subject, w.name, tests[chosen], len(tests)) * is_judged,
    )
    rows = [[t, *n.cells] for t, n in zip(w_texts, numbers(two_way(change, high)), strict=True)]
    rows += [
        [f"{w_texts[n]} against {w_texts[0]}", *tests[change, high, n].cells] for n in _later(w)
    ]
    caption = joined(f"By {w.name}: {what}.", *(one.omission(MOST_LEVELS) for one in triple))
    curves = figures.effect(x, {z.name: z.along(MOST_LEVELS), w.name: of_w}, MOST_LEVELS)
    picture = Picture.of(
        Estimates(curves.quantities).plot(z.name, color=w.name, prob=PROB),
        f"The effect of {x.name} across {z.name}, by {w.name}, with {INTERVAL}s.",
    )
    return finding, [finding, picture, Table(caption, [w.name, *HEADINGS], rows)]


def _later(variable: Variable) -> range:
    """The places of the values to set against the first. A line needs only its far end."""
    count = len(variable.few(MOST_LEVELS))
    if count < 2:
        raise DataError(f"{variable.name!r} has only one value.")
    return range(count - 1 if variable.shape in ("straight", "stepped") else 1, count)
