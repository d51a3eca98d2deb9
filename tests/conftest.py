import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

import pystan_models as psm
from pystan_models.stan_backend.toolchain import ensure_toolchain

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def d():
    """Three groups with slopes 1, -2 and 0.5, and some spare columns."""
    rng = np.random.default_rng(1)
    x, g = rng.uniform(0, 10, 120), np.tile(["a", "b", "c"], 40)
    y = 1 + np.tile([1, -2, 0.5], 40) * x + rng.normal(0, 0.1, 120)
    spare = {
        "z": rng.normal(3, 2, 120),
        "h": rng.choice(["u", "v"], 120),
        "k": rng.choice(["p", "q", "r"], 120),
        "w": rng.integers(1, 5, 120),
        "o": rng.normal(0, 0.5, 120),
        "hit": rng.integers(0, 2, 120),
    }
    return pd.DataFrame({"y": y, "x": x, "g": g} | spare)


def _published(name):
    try:
        return psm.datasets.load(name)
    except psm.DownloadError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def rugged():
    return _published("rugged")


@pytest.fixture(scope="session")
def tulips():
    return _published("tulips")


@pytest.fixture(scope="session")
def toolchain():
    return ensure_toolchain()


@pytest.fixture
def empty_cache(toolchain, tmp_path, monkeypatch):
    """A new cache, with a space in its path, that borrows the CmdStan already here."""
    cache = tmp_path / "a cache"
    monkeypatch.setenv("CMDSTAN", str(toolchain.cmdstan))
    monkeypatch.setenv("PYSTAN_MODELS_CACHE", str(cache))
    return cache
