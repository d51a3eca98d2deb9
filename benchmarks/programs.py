"""Hand-written programs, run by us and by bare cmdstanpy with ArviZ's converter."""

import logging
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import arviz as az
import cmdstanpy
import numpy as np
import pandas as pd
from loky import cpu_count

import pystan_models as psm
from pystan_models.stan_backend.executables import executable_for
from pystan_models.stan_backend.toolchain import ensure_toolchain

_TARGET = 1 / 1.1
_SEEDS = 3


def _cases() -> Iterator[tuple[str, dict[str, Any], dict[str, Any]]]:
    simpson, wells = psm.datasets.load("simpson"), psm.datasets.load("wells")
    priors = {"coef_sd": 5, "sd_shape": 2, "sd_rate": 2}
    rng = np.random.default_rng(1)
    for size in (10, 2_000):
        x = rng.normal(size=size)
        yield "simpson_pooled", {"N": size, "x": x, "y": rng.normal(x)} | priors, {}
    groups = {"J": 5, "group": simpson["group"].cat.codes.to_numpy() + 1}
    rows = {"N": len(simpson), "x": simpson["x"].to_numpy(), "y": simpson["y"].to_numpy()}
    yield "simpson_partial_pooling", rows | groups | priors, {"target_accept": 0.99}
    columns = {name: wells[name].to_numpy() for name in ("dist100", "arsenic", "educ4")}
    outcome = {"N": len(wells), "y": wells["switch"].to_numpy(), "coef_sd": 2.5}
    yield "wells_interaction", columns | outcome, {}


def _ours(name: str, data: dict[str, Any], options: dict[str, Any], seed: int) -> Any:
    return psm.StanProgram(name).sample(data, seed=seed, **options).to_arviz()


def _bare(executable: str, data: dict[str, Any], options: dict[str, Any], seed: int) -> Any:
    fit = cmdstanpy.CmdStanModel(exe_file=executable).sample(
        data | {"prior_only": 0},
        seed=seed,
        parallel_chains=min(cpu_count(), 4),
        adapt_delta=options.get("target_accept"),
        show_progress=False,
    )
    return az.from_cmdstanpy(fit, posterior_predictive="y_rep", log_likelihood="log_lik")


def measure(_: str, contender: str, folder: Path) -> pd.DataFrame:
    """From the data to an ArviZ result with log_lik and y_rep, on one executable, in turns."""
    logging.getLogger("cmdstanpy").disabled = True
    runs = []
    for name, data, options in _cases():
        code = psm.StanProgram(name).code
        executable = str(executable_for(code, ensure_toolchain(), tuned=False))
        for seed in range(_SEEDS + 1):  # the first warms the imports
            for who, run, program in [("cmdstanpy", _bare, executable), ("ours", _ours, name)]:
                start = time.perf_counter()
                with warnings.catch_warnings(action="ignore", category=psm.DiagnosticsWarning):
                    run(program, data, options, seed)
                task = f"`{name}.stan`, {data['N']:,} rows"
                runs += [(task, who, time.perf_counter() - start)] * (seed > 0)
    return pd.DataFrame(runs, columns=["task", "contender", "seconds"]).assign(target=_TARGET)
