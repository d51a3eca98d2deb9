"""Running one contender in a process of its own."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd
from loky import cpu_count

from pystan_models.settings import cache_folder
from pystan_models.stan_backend import conda_fetch

from .cases import Case
from .contender import Job

HERE = Path(__file__).parent
R_PACKAGES = ("r-rstanarm", "r-marginaleffects", "r-collapse", "r-jsonlite", "r-betareg")
PEER_WARMUP = 400  # nutpie's own default, and shorter than rstanarm's
_TIMED_OUT = 124
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def rscript() -> Path:
    """R with the peers, from conda-forge. It is installed into the cache the first time."""
    prefix = cache_folder("benchmark") / "r"
    marker = prefix / "+".join(R_PACKAGES)
    if not marker.exists():
        print("Installing R and rstanarm from conda-forge", file=sys.stderr)
        with tempfile.TemporaryDirectory() as downloads:
            fetch = [sys.executable, "-P", conda_fetch.__file__, prefix, downloads]
            subprocess.run([*fetch, *R_PACKAGES], stdout=subprocess.DEVNULL, check=True)
        marker.touch()
    return prefix / "bin" / "Rscript"


def job_of(case: Case) -> Job:
    fields = {name: value for name, value in vars(case).items() if name != "load"}
    return fields | {"cores": min(cpu_count(), 4), "warmup": PEER_WARMUP}


def run_job(
    case: Case, folder: Path, environment: dict[str, str] | None = None, **options: Any
) -> pd.DataFrame:
    """Run one contender in a new process, on the folder's data.csv. Returns its times.csv.

    A process that outlasts the case's patience is stopped, and counts as one run of that length.
    """
    job = job_of(case) | {"data": str(folder / "data.csv"), "verbs": [], "warms": True} | options
    (folder / "job.json").write_text(json.dumps(job))
    command = [sys.executable, "-m", "benchmarks.contender"]
    if job["contender"] == "rstanarm":
        command = [rscript(), HERE / "contender.R"]
    result = subprocess.run(
        ["timeout", str(job["patience"]), *command, folder / "job.json"],
        cwd=HERE.parent,
        env=os.environ | ONE_THREAD | (environment or {}),
        capture_output=True,
        text=True,
    )
    if result.returncode == _TIMED_OUT:
        return pd.DataFrame({"setting": [job["setting"]], "seed": 0, "seconds": job["patience"]})
    if result.returncode:
        raise ChildProcessError(f"{job['contender']} failed:\n{result.stderr[-3000:]}")
    return pd.read_csv(folder / "times.csv", names=["setting", "seed", "seconds"])
