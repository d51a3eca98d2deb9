"""Each predictor's average effect."""

from ..estimates import Estimates
from ..result import Fit
from ..spec.describe import mean_name
from ..spec.expression import function_of
from .averages import FOR_FIGURES, FOR_TABLES, Averages, shortcuts_text
from .blocks import Beside, Heading, Note, Picture, Section, Table, Text, joined
from .variables import POINTS_ON_A_CURVE, Subject, Variable, subjects
from .wording import HEADINGS, INTERVAL, PROB, in_words, numbers

TITLE = "Average effects"
_MOST_PREDICTORS, _MOST_LEVELS, _MOST_CURVES, _MOST_FINDINGS = 30, 12, 4, 6


def effects_section(fit: Fit) -> Section:
    section = Section("effects", TITLE)
    for subject in subjects(fit._spec):
        if subject.target != "mean":
            section.add(Heading(f"On {subject.target}"))
        if subject.variables:
            _add_effects(section, subject, fit)
        else:
            section.say("This formula has no predictors, so there are no effects to show.")
    if (hidden := len(section.findings) - _MOST_FINDINGS) > 0:
        section.findings[_MOST_FINDINGS:] = [Text(f"{TITLE} has {hidden:,} more.")]
    return section


def _add_effects(section: Section, subject: Subject, fit: Fit) -> None:
    interacting = {one.name for pair in subject.sharing_a_term(2) for one in pair}
    ranked = sorted(subject.variables.values(), key=lambda one: one.name not in interacting)
    shown = ranked[:_MOST_PREDICTORS]
    curved = [one for one in shown if one.shape in ("curved", "stepped")][:_MOST_CURVES]
    cost = sum(one.n_settings(_MOST_LEVELS) for one in shown)
    tables = Averages.within(FOR_TABLES, cost, subject, fit._draws)

    rows, refused = [], Section("", "")
    for one in shown:
        with refused.or_why_not(f"The effect of {one.name}"):
            found, changes = tables.effect(one, {}, _MOST_LEVELS)
            for change, number in zip(changes, numbers(found), strict=True):
                rows.append([change, *number.cells])
                text = f"On average, {change} goes with a change in {tables.title} of {number}."
                section.findings.append(Text(text))

    section.say(tables.scope, scale_text(subject), tables.groups_text)
    if rows:
        caption = joined(
            f"The change in {tables.title} that goes with each change in a predictor.",
            *(one.omission(_MOST_LEVELS) for one in shown),
        )
        section.add(Table(caption, ["change", *HEADINGS], rows))
    section.add(*refused.blocks)
    if len(shown) < len(ranked):
        section.add(Note(f"Only the first {len(shown)} of {len(ranked):,} predictors are shown."))
    if names := [one.name for one in shown if one.name in interacting]:
        section.say(
            f"The model lets the effects of {in_words(names)} vary, and an average can hide that: "
            "see Interactions."
        )
    figures = None
    if curved:
        figures = Averages.within(FOR_FIGURES, POINTS_ON_A_CURVE * len(curved), subject, fit._draws)
        _add_curves(section, curved, figures)
    section.say(shortcuts_text(tables, figures))


def _add_curves(section: Section, curved: list[Variable], figures: Averages) -> None:
    section.say(
        "A predictor that enters as a curve has no one slope, so its 10th, 50th and 90th "
        "percentiles are compared. One that enters in steps is compared between its extremes."
    )
    pictures = []
    for one in curved:
        with section.or_why_not(f"The curve of {one.name}"):
            found = Estimates(figures.predictions({one.name: one.along(_MOST_LEVELS)}))
            caption = f"The expected {figures.title} against {one.name}, with its {INTERVAL}."
            pictures.append(Picture.of(found.plot(prob=PROB, points=False), caption))
    section.add(Beside(pictures))


def scale_text(subject: Subject) -> str:
    has_slopes = any(one.shape == "straight" for one in subject.variables.values())
    rate = "An effect per unit is a rate, which holds for small steps and not for large ones."
    return joined(_units_text(subject), rate * (has_slopes and subject.link != "identity"))


def _units_text(subject: Subject) -> str:
    spec = subject.spec
    if subject.target == "sigma":
        return "sigma is how far the outcome scatters around what the model expects."
    if subject.target != "mean":
        return f"The larger {subject.target} is, the less the outcome scatters."
    if spec.family.has_mean_below_one:
        return f"{mean_name(spec)} runs from 0 to 1, so a change of 0.01 is one percentage point."
    if (offsets := spec.options.formula.offset_columns) and subject.link == "log":
        return (
            f"Each row keeps its own {in_words(offsets)}, so effects are on {spec.outcome} in a "
            "row of these data, and not on a rate. On the log scale, 0.1 is a rate 10% higher."
        )
    if function_of(spec.options.formula.outcome) == "log":
        return f"A change of 0.01 in {spec.outcome} is about 1%."
    return ""
