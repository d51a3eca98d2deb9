"""The model in words and maths, its parameters, and its Stan program."""

import numpy as np

from ..base_fit import BaseFit
from ..fit.display import statistics_as_text
from ..fit.quantities import columns_named
from ..plots.parameters import plot_densities
from ..result import Fit
from ..spec.checks import concerns
from ..spec.describe import centred_defaults, equations, outcome_name, prior_text
from ..spec.specification import Specification
from .blocks import Code, Equations, Note, Picture, Section, Table, joined
from .variables import subjects
from .wording import INTERVAL, PROB, signed, span

_MOST_PARAMETERS, _MOST_DENSITIES = 100, 12
_MOST_SUMMANDS = 50


def model_section(fit: BaseFit) -> Section:
    section = Section("model", "The model")
    if not isinstance(fit, Fit):
        section.say("This is a hand-written Stan program, so its model is its code, at the end.")
        return section
    spec = fit._spec
    section.cautions += [Note(text, "About the data.") for text in concerns(spec)]
    section.add(Equations([_equation(*sides) for sides in equations(spec)]))
    section.say(
        "Read ~ as “is drawn from”. Each b is a coefficient, which the data are used to estimate.",
        "Each u is one group's departure from the rest." * bool(spec.groupings),
        event_text(spec),
    )
    moved, names = centred_defaults(spec), list(spec.priors)[:_MOST_PARAMETERS]
    sources = dict.fromkeys(spec.defaulted, "default") | dict.fromkeys(moved, "default, centred")
    rows = [
        [name, prior_text(spec.priors[name], name in spec.defaulted), sources.get(name, "given")]
        for name in names
    ]
    caption = joined(
        "The priors: what was taken as plausible before the data were used.",
        "Defaults are wide, and take their scale from the data." * bool(spec.defaulted),
        "A centred one is on the parameter as it would be with the predictors centred."
        * bool(moved),
        _omission(len(spec.priors)),
    )
    section.add(Table(caption, ["parameter", "prior", "source"], rows, n_labels=3))
    return section


def event_text(spec: Specification) -> str:
    if spec.options.trials:
        return f"The modelled event is what {spec.outcome} counts, out of {spec.options.trials}."
    return f"The modelled event is {outcome_name(spec)}." * (spec.family.support == "binary")


def _equation(start: str, summands: list[str]) -> str:
    """On one line, for the browser to wrap."""
    if len(summands) > _MOST_SUMMANDS:
        summands = [
            *summands[:_MOST_SUMMANDS],
            "\N{HORIZONTAL ELLIPSIS} (more terms, as in the formula)",
        ]
    return start + " + ".join(summands).replace("] * ", "] \N{MIDDLE DOT} ")


def _omission(count: int) -> str:
    text = f"Only the first {_MOST_PARAMETERS} of {count:,} parameters are shown."
    return text * (count > _MOST_PARAMETERS)


def parameters_section(fit: BaseFit, prior: BaseFit | None) -> Section:
    section, summary = Section("parameters", "Parameters"), fit.summary(PROB)
    texts = statistics_as_text(summary.head(_MOST_PARAMETERS))
    mixing = {} if fit.run.path == "quap" else {"ess_bulk": "ESS", "r_hat": "R-hat"}
    rows = [
        [
            str(name),
            signed(row["mean"]),
            *(
                ["fixed", ""]
                if name in fit._draws.constants
                else [span(row["lower"], row["upper"]), signed(row["sd"])]
            ),
            *(row[column] for column in mixing),
        ]
        for name, row in texts.iterrows()
    ]
    if isinstance(fit, Fit):
        link = next(subjects(fit._spec)).link
        section.say(
            f"Coefficients are on the {link} scale." * (link != "identity"),
            f"The coefficients of {fit._spec.family.second} are on the log scale."
            * (len(fit._spec.parts) > 1),
            "A coefficient is not always a predictor's effect: in an interaction it holds only "
            "where the other predictor is zero, or at its reference level. The next two sections "
            "give the effects themselves.",
        )
    caption = joined(f"Each parameter under the {fit._origin.source}.", _omission(len(summary)))
    section.add(Table(caption, ["parameter", "estimate", INTERVAL, "sd", *mixing.values()], rows))

    with section.or_why_not("The densities"):
        every = fit._parameters(None).labels["parameter"].tolist()
        fits = [fit] if prior is None or prior is fit else [prior, fit]
        sets = [columns_named(f._draws, every[:_MOST_DENSITIES], f._origin) for f in fits]
        caption = joined(
            "Which values of each parameter are plausible.",
            "Where the solid posterior is much narrower than the dashed prior, the data have "
            "decided it." * (len(fits) > 1),
            f"These are the first {_MOST_DENSITIES}." * (len(every) > _MOST_DENSITIES),
        )
        with np.errstate(all="ignore"):  # a vague prior spans more than a float does
            section.add(Picture.of(plot_densities(sets, None), caption))
    return section


def code_section(fit: BaseFit) -> Section:
    section, code = Section("code", "Stan code"), fit.run.stan_code
    if isinstance(fit, Fit):
        section.say(
            "Stan was not run for this fit. This is the program that sampling would use."
            if code is None
            else "This is the program that was run.",
            "The columns and priors reach it as data, so their names are not in it.",
        )
        code = code or fit.model.stan_code
    section.add(Code(code or "", f"The program, in {len((code or '').splitlines()):,} lines"))
    return section
