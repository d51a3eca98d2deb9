"""Hand-written programs, run by us and by bare cmdstanpy with ArviZ's converter."""

import logging
import time
import warnings
from collections.abc import Iterator
from statistics import median
from typing import Any

import arviz as az
import cmdstanpy
import numpy as np
import pandas as pd
from loky import cpu_count

import pystan_models as psm
from pystan_models.stan_backend.executables import executable_for
from pystan_models.stan_backend.toolchain import ensure_toolchain

MOST_OF_BARE = 1.1
_SEEDS = 5


def _cases() -> Iterator[tuple[str, dict[str, Any], dict[str, Any]]]:
    simpson, wells = psm.datasets.load("simpson"), psm.datasets.load("wells")
    priors = {"coef_sd": 5, "sd_shape": 2, "sd_rate": 2}
    rng = np.random.default_rng(1)
    for size in (10, 100, 2_000):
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


def race() -> bool:
    """Print the median seconds of each. True if we stay within the limit on every program."""
    logging.getLogger("cmdstanpy").disabled = True
    rows = {}
    for name, data, options in _cases():
        code = psm.StanProgram(name).code
        executable = str(executable_for(code, ensure_toolchain(), tuned=False))
        ways = {
            "bare": (_bare, executable, options),
            "ours": (_ours, name, options),
            "fast=False": (_ours, name, options | {"fast": False}),
        }
        seconds: dict[str, list[float]] = {way: [] for way in ways}
        for seed in range(_SEEDS + 1):  # the first warms the imports
            for way, (run, program, settings) in ways.items():
                start = time.perf_counter()
                with warnings.catch_warnings(action="ignore", category=psm.DiagnosticsWarning):
                    run(program, data, settings, seed)
                seconds[way].append(time.perf_counter() - start)
        rows[f"{name}, {data['N']:,} rows"] = {way: median(s[1:]) for way, s in seconds.items()}
    table = pd.DataFrame(rows).T
    ratios = table[["ours", "fast=False"]].div(table["bare"], axis=0)
    print(table.join(ratios.add_suffix(" / bare")).to_string(float_format="{:.3f}".format), "\n")
    return bool((ratios <= MOST_OF_BARE).all(axis=None))
