"""The sections in order, and what has to be said before any of them."""

from functools import cache
from importlib.metadata import version

import jinja2

from ..arrays import one_blas_thread
from ..base_fit import BaseFit
from ..result import Fit
from ..spec.describe import heading
from . import effects, interactions
from .blocks import Note, Section, Text
from .diagnostics import alarm, diagnostics_section
from .loo import loo_section
from .model import code_section, event_text, model_section, parameters_section
from .predictive import predictive_section, prior_section
from .templates import environment
from .variables import subjects
from .wording import INTERVAL, PROB

_PACKAGES = ("pystan-models", "numpy", "scipy", "pandas", "arviz-stats")


def report_html(fit: BaseFit) -> str:
    with one_blas_thread():
        priors, prior = prior_section(fit)
        averages, varying = _of_formula(fit)
        sections = [
            model_section(fit),
            priors,
            diagnostics_section(fit),
            parameters_section(fit, prior),
            averages,
            varying,
            predictive_section(fit),
            loo_section(fit),
            code_section(fit),
        ]
    findings = varying.findings
    title, facts, event, scale = fit._heading()[0], "A hand-written Stan program", "", ""
    if isinstance(fit, Fit):
        title, event = fit._name, event_text(fit._spec)
        mean = next(subjects(fit._spec))
        scale = effects.scale_text(mean)
        if averages.findings and not mean.sharing_a_term(2):
            findings = averages.findings + (findings or [Text(interactions.NONE)])
        facts = heading(fit._spec).removeprefix(f"{title}\n")
    versions = {name: version(name) for name in _PACKAGES} | {"CmdStan": fit.run.cmdstan_version}
    return _template().render(
        title=title,
        facts=facts,
        event=event,
        scale=scale,
        alarm=alarm(fit),
        origin=fit._origin,
        cautions=_labels(fit) + [note for section in sections for note in section.cautions],
        findings=findings,
        sections=sections,
        interval=INTERVAL,
        prob=f"{PROB:.0%}",
        seed=fit.run.seed,
        versions=", ".join(f"{name} {number}" for name, number in versions.items() if number),
    )


def _of_formula(fit: BaseFit) -> list[Section]:
    if isinstance(fit, Fit):
        return [effects.effects_section(fit), interactions.interactions_section(fit)]
    why = "These need a formula, and this fit is of a hand-written program."
    titles = {"effects": effects.TITLE, "interactions": interactions.TITLE}
    return [Section(name, title, [Text(why)]) for name, title in titles.items()]


def _labels(fit: BaseFit) -> list[Note]:
    notes = []
    if fit._origin.simulated:
        text = "Everything here is made from them, and says nothing about the world."
        notes.append(Note(text, "Simulated data."))
    if fit.run.prior_only:
        text = (
            "The model was not fitted to the outcome. Every number is assumed, and none is found."
        )
        notes.append(Note(text, "Priors only."))
    return notes


@cache
def _template() -> jinja2.Template:
    return environment().get_template("report.html.jinja")
