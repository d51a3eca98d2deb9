"""Time and memory as the rows grow, through the library and the command."""

import shlex
import subprocess
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import pandas as pd
import psutil

import pystan_models as psm

from . import simulated, with_ours
from .cases import Case
from .jobs import job_of

SIZES = {"100": 100, "10k": 10_000, "100k": 100_000, "1m": 1_000_000}
_FORMULA = "y ~ x0 * x1 + x2 + x3"
_COMMANDS = {
    "--help": "--help",
    "fit --prior-only": "fit rows.csv 'y ~ x + (1 + x | g)' --seed 1 --prior-only",
    "fit --out": "fit rows.csv 'y ~ x + (1 + x | g)' --seed 1 --out groups.nc",
    "fit --quap --out": "fit rows.csv 'y ~ x' --seed 1 --quap --out pooled.nc",
    "summary": "summary groups.nc",
    "predictions --plot": "predictions groups.nc --conditional x --plot p.png",
    "comparisons": "comparisons groups.nc x --average-by",
    "slopes": "slopes groups.nc x --average-by g",
    "compare --ic waic": "compare groups.nc pooled.nc --ic waic",
    "report": "report groups.nc",
}

type Task = tuple[str, Callable[[], object]]


def measure(size: str, _: str, folder: Path) -> pd.DataFrame:
    """In a new process, whose memory is then its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        runs = pool.submit(_measure_all, SIZES[size], folder).result()
    return pd.DataFrame(runs, columns=["task", "seconds", "megabytes"]).assign(rows=SIZES[size])


def _measure_all(n_rows: int, folder: Path) -> list[tuple[str, float, float]]:
    warnings.simplefilter("ignore", psm.ModelWarning)
    for _, work in _library(100, folder):  # warms imports, and compiles
        work()
    runs = [(name, *_best_of(work, is_ours=True)) for name, work in _library(n_rows, folder)]
    simulated.varying_slopes(n_rows, _groups(n_rows)).to_csv(folder / "rows.csv", index=False)
    for name, line in _COMMANDS.items():
        command = [sys.executable, "-m", "pystan_models", *shlex.split(line)]
        work = partial(subprocess.run, command, cwd=folder, check=True, capture_output=True)
        runs.append((f"`pystan-models {name}`", *_best_of(work, is_ours=False)))
    return runs


def _groups(n_rows: int) -> int:
    return max(10, n_rows // 1_000)


def _library(n_rows: int, folder: Path) -> Iterator[Task]:
    data, fits = simulated.correlated("bernoulli", n_rows, 4), []
    job = job_of(Case(pd.DataFrame, _FORMULA, "bernoulli", focal=("x0", "x1")))
    yield "sample", lambda: fits.append(with_ours.fit(job, "", data, 1000, 1))
    verbs = with_ours.verbs(job, data, fits[-1], folder)
    yield from ((name, verb) for name, verb in verbs.items() if name != "K-fold")

    data = simulated.correlated("gaussian", n_rows, 4)
    spline = "y ~ bs(x0, df=8) * x1"
    yield "Gaussian: sample", lambda: fits.append(psm.Model(_FORMULA, data).sample(seed=1))
    yield "Gaussian: K-fold", fits[-1].kfold
    yield "Gaussian: sample a spline", lambda: psm.Model(spline, data).sample(seed=1)


def _best_of(work: Callable[[], object], *, is_ours: bool) -> tuple[float, float]:
    runs = [_watched(work, is_ours)]
    while len(runs) < 3 and sum(seconds for seconds, _ in runs) < 0.5:
        runs.append(_watched(work, is_ours))
    return min(runs)


def _watched(work: Callable[[], object], is_ours: bool) -> tuple[float, float]:
    """Seconds, and the peak megabytes of the processes that it starts, plus this one's if ours."""
    done, peaks = threading.Event(), [0]

    def watch() -> None:
        while not done.wait(0.02):
            with suppress(psutil.Error):
                children = psutil.Process().children(recursive=True)
                peaks.append(sum(child.memory_info().rss for child in children))

    Path("/proc/self/clear_refs").write_text("5")  # resets Linux's count of the peak
    threading.Thread(target=watch, daemon=True).start()
    start = time.perf_counter()
    work()
    seconds = time.perf_counter() - start
    done.set()
    own = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
    return seconds, (max(peaks) + own * is_ours) / 1e6
