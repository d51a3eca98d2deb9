"""Pareto-smoothed importance sampling (Vehtari et al., 2024), for many rows at once.

ArviZ takes a row at a time, and sorts all its draws. A test holds these equal to ArviZ's.
"""

import numpy as np

from ..arrays import Floats, log_mean_exp

FEWEST_DRAWS = 25  # the tail is a fifth of them, and needs five
_FLAT = 1e-9  # a range of log-likelihood that is no more than rounding


def left_out(log_lik: Floats, shares: Floats, r_eff: float) -> tuple[Floats, Floats]:
    """From rows x draws, each row's log density with a share of it left out, and its Pareto k.

    Where no tail can be fitted, the raw weights are used. That is harmless, and k is 0, if they are
    all alike. Otherwise a few draws hold all the weight, or a chain was stuck, and k is infinite.
    """
    n_draws, share = log_lik.shape[1], shares[:, None]
    n_tail = max(5, int(3 * np.sqrt(n_draws / r_eff) if n_draws * r_eff > 225 else n_draws / 5))
    ordered = np.partition(log_lik, n_tail, axis=1)  # the least likely draws weigh most
    body, edge = ordered[:, n_tail:], np.sort(ordered[:, : n_tail + 1], axis=1)[:, ::-1]
    tail, least, n_body = edge[:, 1:], edge[:, -1:], n_draws - n_tail
    with np.errstate(all="ignore"):
        log_weights, k = _smoothed(share * (least - edge))
        total = np.exp(share * (least - body)).sum(axis=1) + np.exp(log_weights).sum(axis=1)
        # A raw weight cancels the likelihood, if the whole row is left out.
        in_body = (share * least)[:, 0] + np.log(n_body)
        if (shares != 1).any():
            in_body += log_mean_exp((1 - share) * body)
        in_tail = log_mean_exp(log_weights + tail) + np.log(n_tail)
        elpd = np.logaddexp(in_body, in_tail) - np.log(total)
        is_flat = shares * (body.max(axis=1) - least[:, 0]) <= _FLAT
    elpd[is_flat], k[is_flat] = log_mean_exp(log_lik[is_flat]), 0
    return elpd, k


def _smoothed(log_weights: Floats) -> tuple[Floats, Floats]:
    """Each row rises to 0 from a cut-off, which comes first and is not returned."""
    weights = np.exp(log_weights)
    cutoff, count = weights[:, :1], weights.shape[1] - 1
    k, scale = _generalised_pareto(weights[:, 1:] - cutoff)
    k = (count * k + 5) / (count + 10)  # shrunk towards 0.5, as if by ten more draws
    log_survival = np.log1p(-(np.arange(count) + 0.5) / count)
    quantiles = cutoff + scale / k * np.expm1(-k * log_survival)
    is_fitted = np.isfinite(k) & (scale > 0)
    smoothed = np.where(is_fitted, np.log(quantiles).clip(max=0), log_weights[:, 1:])
    return smoothed, np.where(is_fitted, k, np.inf)[:, 0]


def _generalised_pareto(excess: Floats) -> tuple[Floats, Floats]:
    """Columns of its shape and scale for sorted rows, by Zhang and Stephens's (2009) estimate."""
    count = excess.shape[1]
    n_grid, quartile = 30 + int(np.sqrt(count)), excess[:, [int(count / 4 - 0.5)]]
    quartile[quartile <= excess[:, :1]] = np.nan
    spacing = np.sqrt(n_grid / (np.arange(n_grid) + 0.5)) - 1
    rates = spacing / (3 * quartile) - 1 / excess[:, -1:]  # the shape over the scale
    terms = np.einsum("rg,rn->rgn", rates, excess)
    shapes = np.log1p(terms, out=terms).mean(axis=2)
    profile = count * (np.log(rates / shapes) - shapes)
    support = np.exp(profile - profile.max(axis=1, keepdims=True))
    rate = (np.vecdot(support, rates) / support.sum(axis=1))[:, None]
    shape = np.log1p(rate * excess).mean(axis=1, keepdims=True)
    return shape, shape / rate
