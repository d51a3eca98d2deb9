"""A model written out in maths."""

import math
import textwrap

from ..errors import counted
from .distributions import Prior
from .expression import label_of
from .specification import Specification

_MOST_SPELLED_OUT = 12


def describe(spec: Specification) -> str:
    family, link = spec.family, spec.options.link
    mean = family.mean_symbol if link == "identity" else f"{link}({family.mean_symbol})"
    lines = [heading(spec), "", f"  {spec.outcome} ~ {family.notation}"]
    if family.support == "binary":
        lines.append(f"  {event_line(spec)}")
    lines += _wrapped_sum(f"  {mean} = ", _summands(spec))

    lines += ["", "Priors"]
    width = max(map(len, spec.priors))
    texts = {
        name: _prior_text(prior, name in spec.defaulted) for name, prior in spec.priors.items()
    }
    text_width = max(map(len, texts.values()))
    for name, text in texts.items():
        note = "default" if name in spec.defaulted else ""
        lines.append(f"  {name:>{width}} ~ {text:<{text_width}}  {note}".rstrip())
    if spec.defaulted & set(spec.design.names):
        note = (
            "Default priors are set as if the predictors were centred before products are formed, "
            "so they depend on no variable's units or origin. Coefficients are reported uncentred, "
            "and a prior that you give is on those: the same numbers would be a different prior."
        )
        lines += ["", *textwrap.wrap(note, 88)]
    return "\n".join(lines)


def heading(spec: Specification) -> str:
    data, options = spec.data, spec.options
    facts = [f"{spec.family.name} family", f"{options.link} link", counted(len(spec.rows), "row")]
    if data.is_simulated:
        facts[-1] += " of simulated data"
    if options.weights:
        facts.append(f"weighted by {options.weights} (total {spec.rows.weights.sum():,.10g})")
    if data.n_incomplete:
        facts.append(f"{data.n_incomplete:,} left out for missing values")
    if data.n_weightless:
        facts.append(f"{data.n_weightless:,} left out for zero weight")
    if data.missing_outcome:
        facts.append("no outcome column (priors only)")
    return f"{options.formula.text}\n{', '.join(facts)}"


def event_line(spec: Specification) -> str:
    return f"p = {mean_name(spec)}"


def outcome_name(spec: Specification) -> str:
    """A binary outcome is named with its event, or a result could be read backwards."""
    if spec.family.support != "binary":
        return spec.outcome
    return f"{spec.outcome} = {1 if spec.event is None else spec.event!r}"


def mean_name(spec: Specification) -> str:
    return f"P({outcome_name(spec)})" if spec.family.support == "binary" else spec.outcome


def _summands(spec: Specification) -> list[str]:
    summands = []
    for place, term in enumerate(spec.design.terms):
        names = [column.name for column in spec.design.columns if column.term == place]
        if names == ["Intercept"]:
            summands += names
        elif len(names) > _MOST_SPELLED_OUT:
            summands.append(f"({len(names):,} coefficients of {term.label})")
        else:
            summands += [_product(name) for name in names]
    return summands + [label_of(offset) for offset in spec.options.formula.offsets] or ["0"]


def _product(name: str) -> str:
    if name.startswith("b[") and name[2:-1] in ("Intercept", "sigma", "nu"):
        name = name[2:-1]
    return f"b[{name}] * {name}"


def _wrapped_sum(start: str, summands: list[str]) -> list[str]:
    lines = [start + summands[0]]
    for summand in summands[1:]:
        if len(lines[-1]) + len(summand) > 85:
            lines.append(" " * (len(start) - 3))
        lines[-1] += f" + {summand}"
    return lines


def _prior_text(prior: Prior, is_default: bool) -> str:
    if is_default:  # to three digits of the last argument, which is its scale
        decimals = 2 - math.floor(math.log10(prior.arguments[-1]))
        prior = Prior(prior.name, tuple(round(value, decimals) + 0.0 for value in prior.arguments))
    return f"{prior} T[0, ]" if prior.is_truncated else str(prior)
