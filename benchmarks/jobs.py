"""Running one contender in a process of its own."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from loky import cpu_count

from pystan_models.settings import cache_folder
from pystan_models.stan_backend import conda_fetch

from .cases import Case

HERE = Path(__file__).parent
R_PACKAGES = ("r-rstanarm", "r-marginaleffects", "r-collapse", "r-jsonlite")
PEER_WARMUP = 400  # nutpie's own default, and shorter than rstanarm's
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


def run_job(case: Case, folder: Path, environment: dict[str, str], **job: Any) -> float:
    """Run one contender in a new process, and return how long the whole process took."""
    job = {"verbs": [], "focal": case.focal} | job
    job |= {"formula": case.formula, "family": case.family, "priors": case.priors}
    job |= {"scale_prior": case.scale_prior}
    job |= {"data": str(folder / "data.csv"), "cores": min(cpu_count(), 4), "warmup": PEER_WARMUP}
    (folder / "job.json").write_text(json.dumps(job))
    command = [sys.executable, "-m", "benchmarks.contender"]
    if job["contender"] == "rstanarm":
        command = [rscript(), HERE / "contender.R"]
    start = time.perf_counter()
    result = subprocess.run(
        [*command, folder / "job.json"],
        cwd=HERE.parent,
        env=os.environ | ONE_THREAD | environment,
        capture_output=True,
        text=True,
    )
    if result.returncode:
        sys.exit(f"{job['contender']} failed:\n{result.stderr}")
    return time.perf_counter() - start
