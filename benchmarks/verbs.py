"""Reading a fit: effects and LOO beside the peers', and our memory on large data."""

import json
from pathlib import Path
from statistics import median
from typing import Any

import pandas as pd

from .cases import CASES
from .jobs import run_job

TARGETS = {"slope": 10, "comparison": 2, "grid": 2, "loo": 2}  # least ratios to the better peer
MOST_MEGABYTES = 500
_REPEATS = 6  # the first warms caches and imports, and is reported apart


def _run(name: str, contender: str, verbs: list[str], repeats: int, folder: Path) -> Any:
    case = CASES[name]
    case.load().to_csv(folder / "data.csv", index=False)
    job = {"contender": contender, "setting": "plain", "seeds": [1], "warm_first": False}
    run_job(case, folder, {}, **job, verbs=verbs, repeats=repeats)
    return json.loads((folder / "verbs.json").read_text())


def race(contenders: list[str], folder: Path) -> bool:
    """Print each verb's seconds on wells. True if every target is met."""
    runs = {who: _run("wells", who, list(TARGETS), _REPEATS, folder) for who in contenders}
    seconds = pd.DataFrame({who: run["seconds"] for who, run in runs.items()})
    table = seconds.map(lambda times: median(times[1:]))
    if "ours" in contenders and len(contenders) > 1:
        table["ratio"] = table.drop(columns="ours").min(axis=1) / table["ours"]
        table["target"] = pd.Series(TARGETS)
    first = seconds.map(lambda times: times[0]).add_prefix("first: ")
    print(table.join(first).to_string(float_format="{:.3f}".format), end="\n\n")
    return "ratio" not in table or bool((table["ratio"] >= table["target"]).all())


def at_size(folder: Path) -> bool:
    """Print the time and peak memory on 100,000 rows. True if both verbs are within the limit."""
    peaks = []
    for verb in ("slope", "loo"):
        run = _run("logistic-100k", "ours", [verb], 1, folder)
        peaks.append(run["megabytes"])
        print(
            f"logistic-100k {verb}: {run['seconds'][verb][0]:.1f} s, {peaks[-1]:.0f} MB "
            f"(limit {MOST_MEGABYTES})"
        )
    return max(peaks) < MOST_MEGABYTES
