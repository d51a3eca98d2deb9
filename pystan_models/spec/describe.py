"""A model written out in maths."""

import math
import textwrap
from collections.abc import Iterator
from itertools import compress

from ..errors import counted
from ..table.dates import is_dates
from .distributions import Prior
from .expression import label_of
from .groupings import Grouping
from .parts import Part
from .specification import Specification

_MOST_SPELLED_OUT = 12


def equations(spec: Specification) -> list[tuple[str, list[str]]]:
    """Each as its left side, and the terms that its right side adds up."""
    family = spec.family
    found = [(f"{spec.outcome} ~ ", [family.notation.format(trials=spec.options.trials)])]
    if family.mean_symbol == "p":
        found.append(("", [event_line(spec)]))
    varying = [
        f"u[{column}|{grouping.name}]" + _times(column, spec)
        for grouping in spec.groupings
        for column in grouping.columns
    ]
    found.append((f"{linked_mean(spec)} = ", _summands(spec.parts[0], spec) + varying or ["0"]))
    found += [(f"log({family.second}) = ", _summands(p, spec) or ["0"]) for p in spec.parts[1:]]
    return found + [("", [line]) for grouping in spec.groupings for line in _effects(grouping)]


def describe(spec: Specification) -> str:
    lines = [heading(spec), ""]
    for start, summands in equations(spec):
        lines += _wrapped_sum(f"  {start}", summands)
    lines += ["", "Priors"]
    width = max(map(len, spec.priors))
    texts = {name: prior_text(prior, name in spec.defaulted) for name, prior in spec.priors.items()}
    moved = centred_defaults(spec)
    text_width = max(map(len, texts.values()))
    for name, text in texts.items():
        note = ("default, centred" if name in moved else "default") * (name in spec.defaulted)
        lines.append(f"  {name:>{width}} ~ {text:<{text_width}}  {note}".rstrip())
    if spec.defaulted - set(spec.parameters.extras):
        note = (
            "Default priors are set as if the predictors were centred before products are formed, "
            "so they depend on no variable's units or origin. Parameters are reported uncentred, "
            "and a prior that you give is on those: the same numbers would be a different prior."
        )
        lines += ["", *textwrap.wrap(note, 88)]
    return "\n".join(lines)


def centred_defaults(spec: Specification) -> set[str]:
    """The parameters whose default prior is on another quantity than the one reported."""
    names = {
        name for part in spec.parts for name in compress(part.design.names, part.centring.is_moved)
    }
    for grouping in spec.groupings:
        is_moved = grouping.is_moved
        for block in compress(grouping.blocks, grouping.is_centred):
            names |= {grouping.sds[a] for a in block if is_moved[a]}
            names |= {
                n
                for n, (a, b, _) in grouping.pairs.items()
                if a in block and is_moved[[a, b]].any()
            }
    return names & spec.defaulted


def heading(spec: Specification) -> str:
    data, options = spec.data, spec.options
    facts = [f"{spec.family.name} family", f"{options.link} link", counted(len(spec.rows), "row")]
    if data.is_simulated:
        facts[-1] += " of simulated data"
    if options.trials:
        facts.append(f"{spec.rows.counts.sum():,.10g} trials")
    facts += [f"{counted(len(g.levels), 'level')} of {g.name}" for g in spec.groupings]
    if options.weights:
        facts.append(f"weighted by {options.weights} (total {spec.rows.weights.sum():,.10g})")
    facts += [f"{name} in days since 1970" for name in data.frame if is_dates(data.frame[name])]
    if data.n_incomplete:
        facts.append(f"{data.n_incomplete:,} left out for missing values")
    if data.n_weightless:
        what = " or ".join(["weight"] * bool(options.weights) + ["trials"] * bool(options.trials))
        facts.append(f"{data.n_weightless:,} left out for zero {what}")
    if data.missing_outcome:
        facts.append("no outcome column (priors only)")
    return f"{options.formula.full_text}\n{', '.join(facts)}"


def linked_mean(spec: Specification) -> str:
    link, symbol = spec.options.link, spec.family.mean_symbol
    return symbol if link == "identity" else f"{link}({symbol})"


def event_line(spec: Specification) -> str:
    return f"p = {mean_name(spec)}"


def outcome_name(spec: Specification) -> str:
    """A binary outcome is named with its event, or a result could be read backwards."""
    if spec.family.support != "binary":
        return spec.outcome
    return f"{spec.outcome} = {1 if spec.event is None else spec.event!r}"


def mean_name(spec: Specification) -> str:
    if spec.options.trials:
        return f"{spec.outcome} per trial"
    return f"P({outcome_name(spec)})" if spec.family.support == "binary" else spec.outcome


def _summands(part: Part, spec: Specification) -> list[str]:
    summands, prefix = [], part.design.prefix
    for place, term in enumerate(part.design.terms):
        names = part.design.names_in_term(place)
        if names == [f"{prefix}Intercept"]:
            summands += names
        elif len(names) > _MOST_SPELLED_OUT:
            summands.append(f"({len(names):,} coefficients of {term.label})")
        else:
            bare = (name if prefix else _column(name, spec) for name in names)
            summands += [f"b[{n}] * {_column(n.removeprefix(prefix), spec)}" for n in bare]
    return summands + [label_of(offset) for offset in part.offsets]


def _column(name: str, spec: Specification) -> str:
    """Without the b[] that keeps a coefficient apart from a parameter of the same name."""
    is_wrapped = name.startswith("b[") and name[2:-1] in ("Intercept", *spec.family.extras)
    return name[2:-1] if is_wrapped else name


def _times(name: str, spec: Specification) -> str:
    return "" if name == "Intercept" else f" * {_column(name, spec)}"


def _effects(grouping: Grouping) -> Iterator[str]:
    effects = [f"u[{column}|{grouping.name}]" for column in grouping.columns]
    for block, is_correlated in zip(grouping.blocks, grouping.is_correlated, strict=True):
        if is_correlated and len(block) > 1:
            joint = ", ".join(effects[a] for a in block)
            yield f"({joint}) ~ multi_normal(0, their sds and correlations)"
        else:
            yield from (f"{effects[a]} ~ normal(0, {grouping.sds[a]})" for a in block)


def _wrapped_sum(start: str, summands: list[str]) -> list[str]:
    lines = [start + summands[0]]
    for summand in summands[1:]:
        if len(lines[-1]) + len(summand) > 85:
            lines.append(" " * (len(start) - 3))
        lines[-1] += f" + {summand}"
    return lines


def prior_text(prior: Prior, is_default: bool) -> str:
    if is_default:  # to three digits of the last argument, which is its scale
        decimals = 2 - math.floor(math.log10(prior.arguments[-1]))
        prior = Prior(prior.name, tuple(round(value, decimals) + 0.0 for value in prior.arguments))
    return f"{prior} T[0, ]" if prior.is_truncated else str(prior)
