"""Effective draws per second, for each case."""

from pathlib import Path

import numpy as np
import pandas as pd

from pystan_models.posterior.mixing import mixing

from .cases import CASES
from .jobs import run_job


def measure(name: str, contender: str, folder: Path) -> pd.DataFrame | None:
    case = CASES[name]
    settings = {"ours": ("default",), "bambi": case.bambi, "rstanarm": case.rstanarm}[contender]
    if not settings:
        return None
    data = case.load()
    data.to_csv(folder / "data.csv", index=False)
    repeats = 5 * case.seconds if contender == "ours" else 5  # short fits vary more
    parts = []
    for setting in settings:
        options = {"contender": contender, "setting": setting, "seconds": case.seconds}
        runs = run_job(case, folder, **options, repeats=repeats)
        ess = [_least_ess(folder / f"draws-{seed}") if seed else 0.0 for seed in runs["seed"]]
        parts.append(runs.assign(ess=ess))
    return pd.concat(parts).assign(task=f"`{name}`, {len(data):,} rows", target=case.target)


def _least_ess(file: Path) -> float:
    """Of the chains that finished. Our ESS is held equal to ArviZ's by the tests."""
    values = np.fromfile(file)
    return np.nan_to_num(mixing(values[1:].reshape(-1, 1000, int(values[0])))[0]).min()
