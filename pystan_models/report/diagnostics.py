"""Whether the draws can be trusted, in plain words."""

import numpy as np

from ..base_fit import BaseFit
from ..errors import counted
from ..fit.quantities import columns_named
from ..plots.parameters import plot_trace
from ..posterior.convergence import MAX_R_HAT, MIN_ESS
from .blocks import Note, Picture, Section, Table, joined

_MOST_TRACES = 4
_UNRELIABLE = "Do not rely on this fit yet."


def is_trusted(fit: BaseFit) -> bool:
    return alarm(fit) is None


def alarm(fit: BaseFit) -> Note | None:
    found, n_draws = fit.diagnostics, len(fit._draws.flat)
    if not found.ok:
        text = (
            "The computation failed its checks, so any number on this page may be wrong: "
            f"{found.symptoms}."
        )
        return Note(joined(text, *found.advice), _UNRELIABLE, "bad")
    if n_draws < MIN_ESS:  # independent draws pass the diagnostics, however few they are
        text = (
            f"It has only {counted(n_draws, 'draw')}, so the numbers on this page are rough. Ask "
            f"for at least {MIN_ESS}."
        )
        return Note(text, _UNRELIABLE, "bad")
    return None


def diagnostics_section(fit: BaseFit) -> Section:
    section, run, found = Section("diagnostics", "Diagnostics"), fit.run, fit.diagnostics
    (chains, length, _), problem = fit._draws.values.shape, alarm(fit)
    if run.path == "quap":
        section.add(*filter(None, [problem]))
        section.say(
            f"This fit is a quadratic approximation: {counted(length, 'draw')} from a bell curve "
            "around the most plausible parameters.",
            str(found),
            "Nothing here checks the approximation itself. It is good with plenty of rows for each "
            "parameter, and can be too narrow or too symmetric with few. Sampling with Stan does "
            "not have that limit.",
        )
        return section

    passed = "That is about the arithmetic, and not about whether the model suits the data."
    section.add(problem or Note(passed, "The computation passed its checks.", "good"))
    section.say(
        f"Stan explored the plausible parameters in {counted(chains, 'chain')} of "
        f"{counted(length, 'draw')}.",
        f"It used its full warm-up, because {run.fallback_reason}." * bool(run.fallback_reason),
    )
    checks = [
        ("Steps that went astray (divergences)", f"{found.divergences:,}", "0", found.divergences),
        (
            "Disagreement of chains (largest R-hat)",
            f"{found.max_r_hat:.3f}" if np.isfinite(found.max_r_hat) else "unknown",
            f"at most {MAX_R_HAT}",
            found.max_r_hat > MAX_R_HAT,
        ),
        (
            "Worth in independent draws (smallest ESS)",
            f"{found.min_ess:,.0f}",
            f"at least {MIN_ESS}",
            found.min_ess < MIN_ESS,
        ),
    ]
    rows = [[*texts, "FAILED" if has_failed else "passed"] for *texts, has_failed in checks]
    section.add(Table("The sampler's checks.", ["check", "found", "wanted", "result"], rows))

    draws, ess = fit._draws, np.nan_to_num(found.by_parameter[:2].min(axis=0))
    is_shown = np.isfinite(draws.flat).all(axis=0) & ~np.isin(draws.names, list(draws.constants))
    worst = [draws.names[p] for p in np.argsort(ess, stable=True) if is_shown[p]][:_MOST_TRACES]
    if worst and length > 1:
        with section.or_why_not("The chains"):
            figure = plot_trace(columns_named(draws, worst, fit._origin), draws, None)
            caption = (
                "The chains of the parameters that were hardest to explore. Healthy chains overlap "
                "in one flat, fuzzy band."
            )
            section.add(Picture.of(figure, caption))
    return section
