"""A multilevel fit of a million rows, as a whole process of the command."""

import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from .cases import varying_slopes

MOST_SECONDS, MOST_MEGABYTES = 60, 2_000


def million_rows(folder: Path) -> bool:
    """True if each fit is within the limits. Memory is summed over Python and Stan."""
    file, met = folder / "million.csv", []
    for n_rows, is_timed in [(5_000, False), (1_000_000, True)]:  # the first compiles
        varying_slopes(n_rows, 1_000).to_csv(file, index=False)
        for formula in ("y ~ x + (1 + x || g)", "y ~ x + (1 + x | g)"):
            seconds, megabytes = _watch(["fit", str(file), formula, "--seed", "1"])
            if is_timed:
                met.append(seconds < MOST_SECONDS and megabytes < MOST_MEGABYTES)
                figures = f"{seconds:.1f} s, {megabytes:,.0f} MB"
                print(f"1,000,000 rows, {formula}: {figures}", "MISSED" * (not met[-1]))
    return all(met)


def _watch(arguments: list[str]) -> tuple[float, float]:
    start, peak = time.perf_counter(), 0
    command = [sys.executable, "-m", "pystan_models", *arguments]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(one.memory_info().rss for one in family))
        time.sleep(0.01)
    if process.returncode:
        sys.exit(f"{arguments} ended with status {process.returncode}")
    return time.perf_counter() - start, peak / 1e6
