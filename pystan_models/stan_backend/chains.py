"""Running an executable's chains and reading their output."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .. import progress
from ..arrays import Floats
from .files import DATA, read_output, workspace, write_json
from .processes import run_commands
from .tuning import Tuning

MAX_TREE_DEPTH = 10
STATISTICS = {  # Stan's columns, under ArviZ's names
    "lp": "lp__",
    "acceptance_rate": "accept_stat__",
    "step_size": "stepsize__",
    "tree_depth": "treedepth__",
    "n_steps": "n_leapfrog__",
    "diverging": "divergent__",
    "energy": "energy__",
}
# With glibc, this takes a tenth off a gradient whose rows outgrow the processor's cache.
_HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
_ITERATION = re.compile(r"(Chain \[\d+\] |)Iteration:\s*(\d+)")


@dataclass(frozen=True)
class Schedule:
    chains: int
    draws: int
    cores: int
    seed: int
    # Wide vector instructions round by where the heap puts a temporary, and that depends on what
    # else its process does. A program with such temporaries needs the same process on any cores.
    isolates_chains: bool = False


def run_chains(
    executable: Path,
    data: Mapping[str, Any],
    schedule: Schedule,
    tuning: Tuning,
    starts: Sequence[Mapping[str, Any]] | None = None,
) -> dict[str, Floats]:
    """Every column of Stan's output, as chains x draws."""
    with workspace(data) as folder:
        return dict(zip(*sample_in(folder, executable, schedule, tuning, starts), strict=True))


def sample_in(
    folder: Path,
    executable: Path,
    schedule: Schedule,
    tuning: Tuning,
    starts: Sequence[Mapping[str, Any]] | None,
) -> tuple[list[str], Floats]:
    """The columns' names, and columns x chains x draws, from a workspace's data.

    Unless they are isolated, a core's chains share one process, which reads the data once. A
    chain's random numbers depend on the seed and its id alone.
    """
    ids = np.arange(1, schedule.chains + 1)
    is_alone = schedule.isolates_chains
    shares = np.array_split(ids, len(ids) if is_alone else min(schedule.cores, len(ids)))
    iterations = tuning.warmup + schedule.draws * tuning.thin
    reached: dict[tuple[int, str], int] = {}
    if tuning.inverse_metric is not None:
        write_json(folder / "metric.json", {"inv_metric": tuning.inverse_metric})
    for chain, start in enumerate(starts or (), 1):
        write_json(folder / f"start-{chain}.json", start)
    with progress.bar("Sampling", schedule.chains * iterations, delay=0.2) as bar:

        def show(process: int, line: str) -> None:
            if found := _ITERATION.match(line):
                chain, iteration = (process, found[1]), int(found[2])
                bar.update(iteration - reached.get(chain, 0))
                reached[chain] = iteration

        refresh = 0 if bar.disable and not is_alone else iterations // 20 or 1
        commands = [
            [str(executable), *_arguments(share, schedule, tuning, bool(starts), refresh)]
            for share in shares
        ]
        environment = _HUGE_PAGES | dict(os.environ)
        run_commands(commands, at_once=schedule.cores, cwd=folder, env=environment, on_line=show)
    names, tables = zip(*(read_output(folder / f"chain-{n}.csv") for n in ids), strict=True)
    if any(table.shape[1] != schedule.draws for table in tables):
        raise ValueError("its output was cut short")
    return names[0], np.stack(tables, axis=1)


def statistics_in(output: Mapping[str, Floats]) -> dict[str, np.ndarray]:
    """The sampler's, under ArviZ's names."""
    statistics: dict[str, np.ndarray] = {k: output[v].copy() for k, v in STATISTICS.items()}
    return statistics | {"reached_max_treedepth": statistics["tree_depth"] >= MAX_TREE_DEPTH}


def _arguments(
    ids: np.ndarray, schedule: Schedule, tuning: Tuning, has_starts: bool, refresh: int
) -> list[str]:
    def per_chain(pattern: str) -> str:
        return ",".join(pattern.format(chain) for chain in ids)

    arguments = ["sample", f"num_chains={len(ids)}", f"num_samples={schedule.draws * tuning.thin}"]
    arguments += [f"thin={tuning.thin}", f"num_warmup={tuning.warmup}"]
    adapts = tuning.warmup > 0 and tuning.target_accept is not None
    arguments += ["adapt", f"delta={tuning.target_accept}" if adapts else "engaged=0"]
    if not tuning.adapts_metric:  # any other windows would overwrite the metric
        arguments += ["init_buffer=0", "window=0", f"term_buffer={tuning.warmup}"]
    arguments += ["algorithm=hmc", "engine=nuts", f"max_depth={MAX_TREE_DEPTH}"]
    arguments += [f"stepsize={tuning.step_size}"]
    if tuning.inverse_metric is not None:
        arguments.append("metric=dense_e" if tuning.inverse_metric.ndim == 2 else "metric=diag_e")
        arguments.append(f"metric_file={per_chain('metric.json')}")
    arguments += [*DATA, "random", f"seed={schedule.seed}", f"id={ids[0]}"]
    if has_starts:
        arguments.append(f"init={per_chain('start-{}.json')}")
    arguments += ["output", f"file={per_chain('chain-{}.csv')}"]
    return [*arguments, f"sig_figs={tuning.digits}", f"refresh={refresh}"]
