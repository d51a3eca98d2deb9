"""The command's common uses, each as a whole process. Run it as `python -m benchmarks.command`."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from pystan_models.settings import asset

from .cases import varying_slopes

REPEATS = 5
WELLS = [str(asset("data", "wells.csv")), "switch ~ (dist100 + arsenic) * educ4"]
FIT = ["fit", *WELLS, "--family", "bernoulli", "--seed", "1"]
MILLION = ["y ~ x + (1 + x | g)", "--seed", "1"]
# Each with its limit in seconds, if it has one.
USES = {
    "--help": (["--help"], 0.3),
    "fit wells": (FIT, 3),
    "fit wells --out": ([*FIT, "--out", "wells.nc"], None),
    "summary": (["summary", "wells.nc"], None),
    "slopes --average-by": (["slopes", "wells.nc", "arsenic", "--average-by"], None),
    "predictions --plot": (
        ["predictions", "wells.nc", "--conditional", "arsenic", "--plot", "p.png"],
        None,
    ),
    "report": (["report", "wells.nc"], None),
    "fit a million rows --out": (["fit", "million.csv", *MILLION, "--out", "million.nc"], None),
    "summary of that": (["summary", "million.nc"], None),
    "report of that": (["report", "million.nc"], None),
}


def main() -> int:
    is_met = True
    with tempfile.TemporaryDirectory() as folder:
        varying_slopes(1_000_000, 1_000).to_csv(Path(folder, "million.csv"), index=False)
        for name, (arguments, limit) in USES.items():
            _, *times = (_seconds(arguments, folder) for _ in range(1 + REPEATS))  # the first warms
            seconds = statistics.median(times)
            is_missed = limit is not None and seconds >= limit
            print(f"{name:<26}{seconds:6.2f} s", "MISSED" * is_missed)
            is_met &= not is_missed
    return 0 if is_met else 1


def _seconds(arguments: list[str], folder: str) -> float:
    start, command = time.perf_counter(), [sys.executable, "-m", "pystan_models", *arguments]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


if __name__ == "__main__":
    sys.exit(main())
