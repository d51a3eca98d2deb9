"""Two sets of draws, compared in units of their Monte Carlo error."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special

from ..arrays import Flags, Floats
from ..errors import counted, listing
from ..posterior.mixing import error_of_mean
from .findings import Finding

LEVEL = 0.001  # the chance that some parameter is flagged, if the two are the same
_LEVEL_FOR_ROWS = 0.0001
_SMALL_LOG_LIK = 0.001
_TAILS = {"q05": 0.05, "q95": 0.95}
STATISTICS = {"mean": "mean", "sd": "sd", "q05": "5% quantile", "q95": "95% quantile"}
COLUMNS = [column for s in STATISTICS for column in (s, f"{s}_against", f"z_{s}")]
_MOST_DESCRIBED = 3


def threshold(n_tests: int, level: float = LEVEL) -> float:
    return float(-special.ndtri(level / (2 * n_tests)))


def z_scores(one: Floats, other: Floats) -> Floats:
    """Of the difference in means, for quantities x chains x draws."""
    difference = one.mean(axis=(1, 2)) - other.mean(axis=(1, 2))
    with np.errstate(divide="ignore", invalid="ignore"):
        scores = difference / np.hypot(error_of_mean(one), error_of_mean(other))
    return np.where(difference == 0, 0, scores)


def table(names: Sequence[str], ours: Floats, theirs: Floats) -> pd.DataFrame:
    """From parameters x chains x draws."""
    origin = ours[:, :1, :1]
    sides = [side - origin for side in (ours, theirs)]  # so that a large level costs no digits
    for side in sides:  # nor does a constant differ by its rounding
        side[(np.abs(side) <= 1e-13 * np.abs(origin) + 1e-15 * (origin == 0)).all(axis=(1, 2))] = 0
    flat = [side.reshape(len(side), -1) for side in sides]
    columns: dict[str, Floats] = {}

    def add(name: str, values: Sequence[Floats], series: Sequence[Floats]) -> None:
        columns[name], columns[f"{name}_against"] = values
        columns[f"z_{name}"] = z_scores(*series)

    add("mean", [origin.ravel() + side.mean(axis=1) for side in flat], sides)
    squares = [np.square(side - side.mean(axis=(1, 2), keepdims=True)) for side in sides]
    add("sd", [side.std(axis=1) for side in flat], squares)
    for name, share in _TAILS.items():
        # A quantile's error needs a density. The share above one common value does not.
        common = np.quantile(np.hstack(flat), share, axis=1)[:, None, None]
        quantiles = [origin.ravel() + np.quantile(side, share, axis=1) for side in flat]
        add(name, quantiles, [(side > common).astype(float) for side in sides])
    result = pd.DataFrame(columns, pd.Index(names, name="parameter"))
    result.attrs["threshold"] = threshold(len(STATISTICS) * len(names))
    return result


def scores_in(result: pd.DataFrame) -> pd.DataFrame:
    return result[[f"z_{name}" for name in STATISTICS]].set_axis(list(STATISTICS), axis=1)


def of_parameters(result: pd.DataFrame, other: str) -> Finding:
    sizes, limit = scores_in(result).abs(), result.attrs["threshold"]
    worst = sizes.max(axis=1).sort_values(ascending=False, kind="stable")
    if not (differing := worst.index[worst > limit].tolist()):
        return Finding(
            "passed",
            f"The draws of {counted(len(result), 'parameter')} agree: the largest gap is "
            f"{worst.iloc[0]:.1f} Monte Carlo errors, and the limit is {limit:.1f}.",
        )
    sentences = []
    for name in differing[:_MOST_DESCRIBED]:
        row, own = result.loc[name], sizes.loc[name]
        statistic = "mean" if own["mean"] > limit else str(own.idxmax())
        value, against = row[statistic], row[f"{statistic}_against"]
        gap = abs(value - against)
        digits = int(np.clip(np.log10(abs(value) / gap + 1), 0, 14)) + 3 if gap else 3
        in_sds = gap / (row["sd"] or row["sd_against"] or np.nan)
        sentences.append(
            f"The {STATISTICS[statistic]} of {name} is {value:.{digits}g}, against "
            f"{against:.{digits}g} in {other}: a gap of {in_sds:.2f} sds, or {own[statistic]:.1f} "
            f"Monte Carlo errors where the limit is {limit:.1f}."
        )
    if rest := differing[_MOST_DESCRIBED:]:
        sentences.append(f"Also different: {listing(rest, 8)}.")
    return Finding("failed", " ".join(sentences))


def of_rows(ours: Floats, theirs: Floats, labels: pd.Index, other: str) -> Finding:
    """Each row's mean log-likelihood, from rows x chains x draws."""
    one, two = ours.mean(axis=(1, 2)), theirs.mean(axis=(1, 2))
    is_clear = np.abs(z_scores(ours, theirs)) > threshold(len(ours), _LEVEL_FOR_ROWS)
    # A row that is all but certain has a log-likelihood of rare spikes, whose error is not known.
    differ = is_clear & (np.abs(one - two) > _SMALL_LOG_LIK) | ~np.isfinite(one - two)
    agree = f"The mean log-likelihoods of {counted(len(ours), 'row')} agree."
    return _rows_finding(differ, one, two, labels, other) or Finding("passed", agree)


def of_rows_at_points(ours: Floats, theirs: Floats, labels: pd.Index) -> Finding:
    """From rows x points, where there is no Monte Carlo error."""
    gaps = np.nan_to_num(np.abs(ours - theirs), nan=np.inf)
    at = np.arange(len(ours)), gaps.argmax(axis=1)
    differ = ~np.isclose(ours[at], theirs[at], rtol=1e-6, atol=1e-4)
    agree = f"The log-likelihoods of {counted(len(ours), 'row')} agree there, to {gaps.max():.0e}."
    return _rows_finding(differ, ours[at], theirs[at], labels, "PyMC") or Finding("passed", agree)


def _rows_finding(
    differ: Flags, one: Floats, two: Floats, labels: pd.Index, other: str
) -> Finding | None:
    if not differ.any():
        return None
    row = int(np.argmax(np.where(differ, np.abs(one - two), 0)))
    return Finding(
        "failed",
        f"The log-likelihood differs in {differ.sum():,} of {len(differ):,} rows. In row "
        f"{labels[row]} it is {one[row]:.5g}, against {two[row]:.5g} in {other}. Both sides need "
        "their rows in one order.",
    )


def of_elpd(ours: Floats, theirs: Floats, other: str) -> Finding:
    """By WAIC, whose Monte Carlo error is finite where importance sampling's may not be."""
    (one, own), (two, their) = _elpd(ours), _elpd(theirs)
    error = float(np.hypot(error_of_mean(own), error_of_mean(their))[0])
    is_close = abs(one - two) <= threshold(1, _LEVEL_FOR_ROWS) * error + _SMALL_LOG_LIK
    text = (
        f"The elpd of {counted(len(ours), 'row')} is {one:,.2f}, against {two:,.2f} in {other}, "
        f"with a Monte Carlo error of {error:.2g}."
    )
    return Finding("passed" if is_close else "failed", text)


def _elpd(log_lik: Floats) -> tuple[float, Floats]:
    """With each draw's influence on it, whose mean has the same Monte Carlo error."""
    top = log_lik.max(axis=(1, 2), keepdims=True)
    likelihood = np.exp(log_lik - top)
    mean = likelihood.mean(axis=(1, 2), keepdims=True)
    squares = np.square(log_lik - log_lik.mean(axis=(1, 2), keepdims=True))
    total = (top + np.log(mean)).sum() - squares.mean(axis=(1, 2)).sum()
    return float(total), (likelihood / mean - squares).sum(axis=0, keepdims=True)
