"""A whole process that fits wells with nothing compiled, and what `cache warm` saves."""

import shutil
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import pandas as pd

import pystan_models as psm
from pystan_models.stan_backend.executables import executable_for, precompile_headers
from pystan_models.stan_backend.program import Structure, executables_of
from pystan_models.stan_backend.toolchain import ensure_toolchain

from .cases import CASES
from .jobs import run_job

_PROGRAM = "wells_interaction"


def measure(name: str, contender: str, folder: Path) -> pd.DataFrame:
    CASES[name].load().to_csv(folder / "data.csv", index=False)
    setting = {"ours": "default", "bambi": "low rank", "rstanarm": "QR"}[contender]
    options = {"contender": contender, "setting": setting, "repeats": 1, "seconds": 0}
    with tempfile.TemporaryDirectory() as empty:
        environment = _with_cache(empty)
        environment |= {"PYTENSOR_FLAGS": f"base_compiledir={empty}", "NUMBA_CACHE_DIR": empty}
        start = time.perf_counter()
        runs = run_job(CASES[name], folder, environment, **options, warms=False)
        return runs.assign(
            task=f"cold start, `{name}`", seconds=time.perf_counter() - start, target=2
        )


def compiles(_: str, contender: str, folder: Path) -> pd.DataFrame:
    logistic, code = Structure("bernoulli", "logit", fast=True), psm.StanProgram(_PROGRAM).code
    builds = {
        "logistic": lambda: executables_of(logistic),
        "logistic with groups": lambda: executables_of(logistic._replace(groups="guided")),
        f"`{_PROGRAM}.stan`": lambda: executable_for(code, ensure_toolchain(), tuned=False),
    }
    runs = []
    with patch.dict("os.environ", _with_cache(str(folder))):
        for who in ("ours before it", "ours"):
            if who == "ours":
                shutil.rmtree(folder / "executables")
                precompile_headers(ensure_toolchain())
            for name, build in builds.items():
                start = time.perf_counter()
                build()
                runs.append(
                    (f"compile after `cache warm`: {name}", who, time.perf_counter() - start)
                )
    return pd.DataFrame(runs, columns=["task", "contender", "seconds"]).assign(target=1.5)


def _with_cache(folder: str) -> dict[str, str]:
    return {"CMDSTAN": str(ensure_toolchain().cmdstan), "PYSTAN_MODELS_CACHE": folder}
