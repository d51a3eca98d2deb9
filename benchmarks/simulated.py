"""Made-up data of any size, from fixed seeds."""

import numpy as np
import pandas as pd
from scipy import special

TRIALS = 20


def correlated(family: str, n_rows: int, n_columns: int) -> pd.DataFrame:
    """Columns x0, x1, ..., with a correlation of 0.7 between neighbours, and an outcome y."""
    rng = np.random.default_rng(2027)
    lags = np.abs(np.subtract.outer(np.arange(n_columns), np.arange(n_columns)))
    x = rng.multivariate_normal(np.zeros(n_columns), 0.7**lags, n_rows)
    eta = 0.3 + x @ rng.normal(0, 0.4 * min(1, np.sqrt(10 / n_columns)), n_columns)
    p, mean = special.expit(eta), np.exp(eta)
    y = {
        "gaussian": lambda: rng.normal(eta),
        "student": lambda: eta + rng.standard_t(4, n_rows),
        "bernoulli": lambda: (eta > rng.logistic(size=n_rows)).astype(int),
        "binomial": lambda: rng.binomial(TRIALS, p),
        "poisson": lambda: rng.poisson(mean),
        "negative_binomial": lambda: rng.negative_binomial(3, 3 / (3 + mean)),
        "gamma": lambda: rng.gamma(3, mean / 3),
        "lognormal": lambda: rng.lognormal(eta),
        "beta": lambda: rng.beta(30 * p, 30 * (1 - p)),
    }[family]()
    data = pd.DataFrame(x).add_prefix("x").assign(y=y)
    return data.assign(n=TRIALS) if family == "binomial" else data


def varying_slopes(n_rows: int, n_groups: int) -> pd.DataFrame:
    rng = np.random.default_rng(2027)
    g, x = rng.integers(n_groups, size=n_rows), rng.normal(size=n_rows)
    mean = rng.normal(1, 1, n_groups)[g] + rng.normal(0.5, 0.5, n_groups)[g] * x
    return pd.DataFrame({"y": rng.normal(mean), "x": x, "g": np.char.add("g", g.astype(str))})


def changing_noise(n_rows: int) -> pd.DataFrame:
    data = correlated("gaussian", n_rows, 4)
    noise = np.random.default_rng(2028).normal(0, np.exp(0.5 * data["x0"] - 0.3 * data["x2"]))
    return data.assign(y=data["y"] + noise)
