"""One Python contender on one job, in a process of its own. contender.R is its twin.

Usage: python -m benchmarks.contender JOB.json
Beside the job it writes a file of doubles for each fit: the number of parameters, then the draws,
chain by chain. `times.csv` gets a line for each fit or call of a verb: the setting or verb, the
seed or call's number, and the seconds.
"""

import json
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

type Job = dict[str, Any]
type Verbs = dict[str, Callable[[], Any]]


def grid_of(job: Job, data: pd.DataFrame) -> dict[str, Any]:
    x, by = job["focal"]
    return {x: np.linspace(1, 3, 50), by: sorted(data[by].unique().tolist())[:3]}


def repeated(job: Job, work: Callable[[int], Any]) -> Iterator[tuple[int, float, Any]]:
    """As often as the job's repeats and seconds allow, and at least once."""
    spent = 0.0
    for number in range(1, job["repeats"] + 1):
        start = time.perf_counter()
        result = work(number)
        spent += (seconds := time.perf_counter() - start)
        yield number, seconds, result
        if spent > job["seconds"]:
            return


def main(job_file: Path) -> None:
    job = json.loads(job_file.read_text())
    data, times = pd.read_csv(job["data"]), []
    contender = import_module(f".with_{job['contender']}", __package__)
    sample = partial(contender.fit, job, job["setting"], data)
    if job["warms"]:
        sample(20, 0)
    for seed, seconds, fit in repeated(job, partial(sample, 1000)):
        times.append((job["setting"], seed, seconds))
        draws = contender.draws(fit)
        np.append(draws.shape[1], draws).tofile(job_file.with_name(f"draws-{seed}"))
    if job["verbs"]:
        times, verbs = [], contender.verbs(job, data, fit, job_file.parent)
        for name, verb in verbs.items():
            if name in job["verbs"]:
                verb()  # warms caches and imports
                times += [(name, *run[:2]) for run in repeated(job, lambda _, verb=verb: verb())]
    pd.DataFrame(times).to_csv(job_file.with_name("times.csv"), header=False, index=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
