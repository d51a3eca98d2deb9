"""Every interaction from both sides, three-way terms, and slopes that vary by group."""

from dataclasses import replace

import numpy as np

from ..effects import levels, verbs
from ..effects.population import Where
from ..effects.targets import Target
from ..estimates import Estimates
from ..fit.quantities import MOST_HELD, Origin, Values, columns_named
from ..posterior.draws import Draws
from ..result import Fit
from ..spec.groupings import Grouping
from ..spec.specification import Specification
from ..validation.thinning import thinned
from .averages import FOR_FIGURES, FOR_TABLES, Averages, shortcuts_text
from .blocks import Heading, Note, Picture, Section, Text, joined
from .diagnostics import is_trusted
from .effects import scale_text
from .sides import MOST_LEVELS, Side
from .triples import three_way
from .variables import Subject, Variable, subjects
from .wording import INTERVAL, PROB, in_words, numbers

TITLE = "Interactions"
NONE = (
    "No two predictors share a term, so this model does not ask whether the effect of one depends "
    "on another. To ask that of x and z, write x * z in the formula."
)
_MOST_PAIRS, _MOST_TRIPLES, _MOST_FORESTS = 10, 4, 3
_MOST_PAIRS_TOLD_TWICE = 3  # at the top of the page
_FEWEST_DRAWS = 200


def interactions_section(fit: Fit) -> Section:
    section = Section("interactions", TITLE)
    for subject in subjects(fit._spec):
        if pairs := subject.sharing_a_term(2):
            _add_pairs(section, subject, pairs, fit)
    for grouping in fit._spec.groupings:
        if grouping.columns != ["Intercept"]:
            _add_slopes(section, grouping, fit)
    if not section.blocks:
        section.say(NONE)
    return section


def _add_pairs(
    section: Section, subject: Subject, pairs: list[tuple[Variable, ...]], fit: Fit
) -> None:
    shown, triples = pairs[:_MOST_PAIRS], subject.sharing_a_term(3)
    sides = [side for x, z in shown for side in ((x, z), (z, x))]
    in_tables = in_figures = 0
    for x, z in sides:
        settings, few = x.n_settings(MOST_LEVELS), len(z.few(MOST_LEVELS))
        in_tables += settings * few
        in_figures += settings * len(z.along(MOST_LEVELS)) + few * len(x.along(MOST_LEVELS))
    tables = Averages.within(FOR_TABLES, in_tables, subject, fit._draws)
    figures = Averages.within(FOR_FIGURES, in_figures, subject, fit._draws)
    is_judged = is_trusted(fit) and not fit.run.prior_only

    suffix = "" if subject.target == "mean" else f", in the formula for {subject.target}"
    if suffix:
        section.add(Heading(f"Interactions that affect {subject.target}"))
    section.say(
        "An interaction can be read from either side, so both are shown. Each sets the predictors "
        "in question to the same values in every row.",
        tables.scope,
        scale_text(subject),
        tables.groups_text,
    )
    section.say(
        "Tables show a numeric predictor at a low, a middle and a high value. A combination that "
        "few rows have rests on the form of the model more than on the data.",
        shortcuts_text(tables, figures),
    )
    if subject.link != "identity":
        section.say(
            f"Under a {subject.link} link, an effect on {tables.title} varies with the other "
            "predictors even without an interaction term. So each test is also given on the "
            f"{subject.link} scale, where only the model's terms can make it vary."
        )
    for x, z in shown:
        section.add(Heading(f"{x.name} and {z.name}{suffix}"))
        sets = ({one.name for one in triple} for triple in triples)
        thirds = [n for own in sets if {x.name, z.name} < own for n in own - {x.name, z.name}]
        caveat = f"This averages over {in_words(thirds)}, with which it may vary." * bool(thirds)
        section.say(caveat)
        for focal, moderator in ((x, z), (z, x)):
            with section.or_why_not(f"The effect of {focal.name} across {moderator.name}"):
                finding, blocks = Side(focal, moderator, tables, figures, is_judged).shown()
                section.add(*blocks)
                if focal is x or len(shown) <= _MOST_PAIRS_TOLD_TWICE:
                    section.findings.append(Text(joined(finding.text, caveat), finding.lead))
    for triple in triples[:_MOST_TRIPLES]:
        names = in_words([one.name for one in triple])
        section.add(Heading(names + suffix))
        with section.or_why_not(f"The interaction of {names}"):
            finding, blocks = three_way(triple, tables, figures, is_judged=is_judged)
            section.add(*blocks)
            section.findings.append(finding)
    for kind, every, most in (("pairs", pairs, _MOST_PAIRS), ("triples", triples, _MOST_TRIPLES)):
        if left := [":".join(one.name for one in some) for some in every[most:]]:
            text = f"Only {most} of {len(every):,} {kind} are shown. Left out: {in_words(left)}."
            section.add(Note(text))
            section.findings.append(Text(text))


def _add_slopes(section: Section, grouping: Grouping, fit: Fit) -> None:
    spec, name = fit._spec, grouping.name
    slopes = [place for place, column in enumerate(grouping.columns) if column != "Intercept"]
    draws = thinned(fit._draws, max(MOST_HELD // grouping.size, _FEWEST_DRAWS))
    found, n_levels = levels.group_effects(spec, draws, name, total=True), len(grouping.levels)
    subject = next(subjects(spec))
    link, has_pairs = subject.link, bool(subject.sharing_a_term(2))
    scale = "" if link == "identity" else f", on the {link} scale"
    section.add(Heading(f"Slopes that vary by {name}"))
    section.say(
        f"Each {name} has its own slope, which is pulled towards the others' where it has few "
        "rows.",
        f"Only {_MOST_FORESTS} of {len(slopes)} are shown." * (len(slopes) > _MOST_FORESTS),
        f"The figures use {len(draws.flat):,} of the draws." * (draws is not fit._draws),
    )
    for place in slopes[:_MOST_FORESTS]:
        column = grouping.columns[place]
        (sd,) = numbers(columns_named(fit._draws, [grouping.sds[place]], Origin.of(spec, draws)))
        finding = Text(
            f"The slope of {column} differs from one {name} to another with a standard deviation "
            f"of {sd}{scale}."
        )
        section.findings.append(finding)
        section.add(finding)
        with section.or_why_not(f"The slopes of {column}"):
            own = replace(found.take(place * n_levels + np.arange(n_levels)), caveats=())
            caption = f"The slope of {column} in each {name}{scale}, with its {INTERVAL}."
            if column in levels.interacting(spec, grouping):
                own = replace(own, values=_whole_slopes(spec, draws, grouping, column))
                caption += " It is averaged over that group's rows, interactions included."
            elif has_pairs:
                caption += " Any predictor that it interacts with is at zero, or at its reference."
            section.add(Picture.of(Estimates(own).plot(prob=PROB, hline=0), caption))


def _whole_slopes(spec: Specification, draws: Draws, grouping: Grouping, column: str) -> Values:
    """On the link's scale, in the order of the grouping's levels."""
    where = Where(average_by=list(grouping.levels))
    slopes = verbs.slopes(Target(spec, draws, "link", None, None), where, column, "dydx", None)
    return slopes.take(np.argsort(grouping.find(slopes.labels)[0])).values
