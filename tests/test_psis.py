"""Our PSIS for many rows at once, held against ArviZ's for one."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp

import pystan_models as psm
from pystan_models import arguments
from pystan_models.criteria import psis


@given(
    seed=st.integers(0, 10**6),
    n_draws=st.sampled_from([25, 26, 100, 225, 226, 1000, 4000]),
    r_eff=st.sampled_from([0.05, 0.7, 1.0, 3.0]),
    scale=st.sampled_from([1e-4, 0.1, 1, 10]),
    level=st.sampled_from([0, -2000, 900]),
    is_whole=st.booleans(),
)
def test_it_is_arvizs(seed, n_draws, r_eff, scale, level, is_whole):
    rng = np.random.default_rng(seed)
    shapes = [rng.normal(size=n_draws), -rng.exponential(size=n_draws), -rng.random(n_draws)]
    log_lik = level + scale * np.array([*shapes, np.repeat(shapes[0], 2)[:n_draws]])
    shares = np.ones(4) if is_whole else np.array([1, 0.5, 0.01, 0.9])
    elpd, k = psis.left_out(log_lik, shares, r_eff)
    for row, share, own_elpd, own_k in zip(log_lik, shares, elpd, k, strict=True):
        log_weights, true_k = array_stats.psislw(share * row, r_eff=r_eff)
        assert own_elpd == pytest.approx(logsumexp(log_weights + row), abs=1e-9, rel=1e-12)
        assert own_k == pytest.approx(np.nan_to_num(true_k, nan=np.inf), abs=1e-6)


def test_rows_with_no_tail_keep_their_raw_weights():
    flat, stuck, wild = np.full(400, -3.0), np.repeat([-1.0, -2.0], 200), -(np.arange(400.0) ** 3)
    log_lik = np.array([flat, stuck, wild])
    elpd, k = psis.left_out(log_lik, np.ones(3), 1.0)
    np.testing.assert_allclose(elpd, np.log(400) - logsumexp(-log_lik, axis=1))
    assert k.tolist() == [0, np.inf, np.inf]


def test_loo_is_the_same_on_any_cores(monkeypatch):
    wells = psm.datasets.load("wells")
    fit, results = (
        psm.Model("switch ~ dist100 * arsenic", wells, family="bernoulli").quap(seed=1),
        [],
    )
    for cores in (1, 3):
        monkeypatch.setattr(arguments, "cores_or_available", lambda _, cores=cores: cores)
        results.append(fit.loo().pointwise)
    assert results[0].equals(results[1])
