"""Data simulated from the priors and from the posterior, beside the observed ones."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Floats
from ..base_fit import BaseFit
from ..errors import DiagnosticsWarning, SamplingError, ToolchainError
from ..fit import per_row
from ..fit.labels import value_texts
from ..plots.predictive import HUGE, plot_replicated
from ..posterior.draws import Draws
from ..program_fit import ProgramFit
from ..result import Fit
from ..spec.specification import Specification
from ..stan_backend.toolchain import find_toolchain
from ..validation.replicates import CURVES, Replicated, from_formula
from ..validation.thinning import thinned
from .blocks import Beside, Note, Picture, Section, Table, joined
from .wording import INTERVAL, PROB, in_words, signed, span

_DATA_SETS = 400
_RARE = 0.005  # of the data sets, on either side
_VAST = 1e4  # a ratio between numbers, past which their later digits are clutter
_EXTREMES = ("smallest value", "largest value")
_CAPTIONS = {
    "densities": "Each thin curve is the distribution of {name} in one simulated data set.",
    "frequencies": "How often each value of {name} occurs in simulated data sets.",
    "shares": "The share of rows with {event}, in each simulated data set.",
    "calibration": "How often {event} was observed, against the chance that the model gave it. "
    "If the model is right, the observed values stay mostly within the shading.",
}


class _Statistic(NamedTuple):
    name: str
    observed: float | None
    simulated: Floats

    @property
    def is_missed(self) -> bool:
        if self.observed is None or len(self.simulated) < 1 / _RARE:
            return False
        tails = (self.simulated <= self.observed).mean(), (self.simulated >= self.observed).mean()
        # Vague priors seldom give the observed value either, but it is close by their standards.
        low, middle, high = np.quantile(
            self.simulated, [0.25, 0.5, 0.75], method="nearest"
        ).tolist()
        return bool(min(tails) < _RARE) and abs(self.observed - middle) > 2 * (high - low)

    @property
    def cells(self) -> list[str]:
        ends = np.quantile(self.simulated, [(1 - PROB) / 2, (1 + PROB) / 2], method="nearest")
        seen = [] if self.observed is None else [self.observed]
        values = [*seen, *ends.tolist()]
        is_vast = max(map(abs, values)) > _VAST * (1 + min(map(abs, values)))
        texts = map("{:.3g}".format, values) if is_vast else value_texts(values)
        *observed, lower, upper = (text.replace("inf", "\N{INFINITY}") for text in texts)
        return [self.name, *map(signed, observed), span(lower, upper)]


def prior_section(fit: BaseFit) -> tuple[Section, BaseFit | None]:
    """With the draws from the priors, if there can be any."""
    section, prior = Section("priors", "Prior check"), None
    with section.or_why_not("The prior check"):
        prior = fit if fit.run.prior_only else _priors_of(fit)
        section.say(
            "What would data look like if only the priors were known? They should cover every "
            "outcome that is believable, and may well be far wider than the real data."
        )
        if prior is not fit and not prior.diagnostics.ok:
            text = f"The draws from the priors failed their checks: {prior.diagnostics.symptoms}."
            section.add(Note(text, "This check is rough."))
        if missed := [name for name in _add_check(section, prior) if name.startswith("mean")]:
            text = (
                f"They almost never give the observed {in_words(missed)}, so they may be pulling "
                "the estimates. Check that they suit the data's units."
            )
            section.cautions.append(Note(text, "The priors disagree with the data."))
            section.add(section.cautions[-1])
    return section, prior


def predictive_section(fit: BaseFit) -> Section:
    section = Section("predictive", "Predictive check")
    if fit.run.prior_only:
        section.say("There is no posterior to check. The prior check shows what these draws give.")
        return section
    with section.or_why_not("The predictive check"):
        section.say(
            "Can the fitted model make data like the real ones? If it cannot, it is missing "
            "something, and its intervals deserve less trust. Passing does not prove it right."
        )
        if missed := _add_check(section, fit):
            text = (
                f"Data simulated from it almost never have the observed {in_words(missed)}. "
                "Another family, or another predictor, may suit the data better."
            )
            section.add(note := Note(text, "The model misses something."))
            if set(missed) - set(_EXTREMES):  # one odd row is LOO's to judge
                section.cautions.append(note)
    return section


def _priors_of(fit: BaseFit) -> BaseFit:
    if isinstance(fit, ProgramFit):
        fit._job.source.require_prior_switch()
        if find_toolchain() is None:
            raise ToolchainError(
                "A hand-written program has to be run again for it, and there is no CmdStan here."
            )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DiagnosticsWarning)  # the page says it
        return fit._priors_alone()


def _add_check(section: Section, fit: BaseFit) -> list[str]:
    """Returns the statistics that the simulated data miss."""
    with np.errstate(all="ignore"):  # a wide prior can give outcomes that no number holds
        shown, weights = _replicated(section, fit)
        statistics = list(_statistics(shown))
        curves = shown._replace(replicates=shown.replicates[:, :CURVES])
        figure = plot_replicated(curves if shown.kind == "densities" else shown, PROB, None)
        _, n_sets, n_rows = shown.replicates.shape
        is_whole = bool((weights == weights.round()).all())
        caption = joined(
            _CAPTIONS[shown.kind].format(name=shown.name, event=shown.event),
            f"The check uses a random sample of {n_rows:,} outcomes."
            * bool(n_rows != weights.sum() or not is_whole),
        )
        picture = Picture.of(figure, caption)
    if not (np.abs(shown.replicates) < HUGE).all():
        text = "Some simulated outcomes are too large to draw. Consider narrower priors."
        section.add(Note(text))
    table = Table(
        f"Summaries of {shown.name} in {n_sets:,} simulated data sets.",
        ["summary", *["observed"] * (shown.observed is not None), f"simulated, {INTERVAL}"],
        [one.cells for one in statistics],
    )
    section.add(Beside([picture, table]))
    mean = statistics[0]
    if fit.run.prior_only and mean.observed and np.median(mean.simulated) / mean.observed > _VAST:
        section.say(
            "These priors mostly give outcomes far larger than the real ones, as wide priors on a "
            "log scale do. That matters only for effects that the data say little about. To rule "
            "such outcomes out, give the coefficients a prior such as normal(0, 0.5)."
        )
    # Fractions of rows are resampled, which adds noise that the simulated data do not have.
    return [one.name for one in statistics if one.is_missed and is_whole]


def _replicated(section: Section, fit: BaseFit) -> tuple[Replicated, Floats]:
    """With the weights of all the rows."""
    if isinstance(fit, ProgramFit):
        return fit._replicated(_DATA_SETS), fit._outcomes("y_rep").weights
    assert isinstance(fit, Fit)
    spec, draws = fit._spec, fit._draws
    if spec.has_restricted_link and fit.run.prior_only:
        draws = _with_positive_means(section, spec, thinned(draws, 2 * _DATA_SETS))
    return from_formula(spec, draws, _DATA_SETS), spec.rows.weights


def _with_positive_means(section: Section, spec: Specification, draws: Draws) -> Draws:
    """The posterior is cut off in the same place."""
    lowest = np.full(len(draws.flat), np.inf)
    for _, eta, _ in per_row.arguments(spec, spec.rows, draws):
        lowest = np.minimum(lowest, eta.min(axis=0))
    kept = np.flatnonzero(lowest > 0)
    text = (
        f"The {spec.options.link} link needs a positive linear predictor in every row, and "
        f"{len(kept):,} of {len(lowest):,} draws from the priors give that."
    )
    if len(kept) < 2:
        raise SamplingError(text)
    section.say(f"{text} The others are left out." * (len(kept) < len(lowest)))
    return draws.take(kept)


def _statistics(shown: Replicated) -> Iterator[_Statistic]:
    functions: dict[str, Callable[..., Any]] = {"mean": np.mean}
    if shown.support == "binary":
        functions = {f"mean (the share with {shown.event})": np.mean}
    else:
        functions["standard deviation"] = np.std
        functions[_EXTREMES[0]], functions[_EXTREMES[1]] = np.min, np.max
    if shown.kind == "frequencies":
        functions["share of zeros"] = lambda values, axis: (values == 0).mean(axis)
    for name, function in functions.items():
        observed = None if shown.observed is None else float(function(shown.observed, axis=0))
        simulated = function(shown.replicates[0].astype(float), axis=1)
        yield _Statistic(name, observed, np.where(np.isnan(simulated), np.inf, simulated))
