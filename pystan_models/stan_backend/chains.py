"""Running an executable's chains and reading their output."""

import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pandas as pd

from .. import progress
from ..arrays import Floats
from ..errors import SamplingError
from .processes import CommandFailedError, run_commands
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
_ITERATION = re.compile(r"(Chain \[\d+\] |)Iteration:\s*(\d+)")


@dataclass(frozen=True)
class Schedule:
    chains: int
    draws: int
    cores: int
    seed: int


def run_chains(
    executable: Path,
    data: Mapping[str, Any],
    schedule: Schedule,
    tuning: Tuning,
    starts: Sequence[Mapping[str, Any]] | None = None,
) -> dict[str, Floats]:
    """Every column of Stan's output, as chains x draws.

    Each core gets one process, which reads the data once and runs its chains in turn. A chain's
    random numbers depend on the seed and its id alone.
    """
    ids = np.arange(1, schedule.chains + 1)
    shares = np.array_split(ids, min(schedule.cores, schedule.chains))
    iterations = tuning.warmup + schedule.draws * tuning.thin
    reached: dict[tuple[int, str], int] = {}
    with (
        tempfile.TemporaryDirectory(prefix="pystan-models-") as name,
        progress.bar("Sampling", schedule.chains * iterations, delay=0.2) as bar,
    ):

        def show(process: int, line: str) -> None:
            if found := _ITERATION.match(line):
                chain, iteration = (process, found[1]), int(found[2])
                bar.update(iteration - reached.get(chain, 0))
                reached[chain] = iteration

        folder, refresh = Path(name), 0 if bar.disable else iterations // 20 or 1
        try:
            write_json(folder / "data.json", data)
            if tuning.inverse_metric is not None:
                write_json(folder / "metric.json", {"inv_metric": tuning.inverse_metric})
            for chain, start in enumerate(starts or (), 1):
                write_json(folder / f"start-{chain}.json", start)
            commands = [
                [str(executable), *_arguments(share, schedule, tuning, bool(starts), refresh)]
                for share in shares
            ]
            run_commands(commands, cwd=folder, on_line=show)
            names, tables = zip(*(read_output(folder / f"chain-{n}.csv") for n in ids), strict=True)
        except CommandFailedError as error:
            said = re.sub(r"(?s).*^num_threads = [^\n]*", "", str(error), flags=re.M).strip()
            raise SamplingError(f"Stan stopped before it had finished:\n{said}") from error
        except (OSError, ValueError) as error:
            raise _unusable_folder(folder, str(error)) from error
        if any(table.shape[1] != schedule.draws for table in tables):
            raise _unusable_folder(folder, "its output was cut short")
    return dict(zip(names[0], np.stack(tables, axis=1), strict=True))


def _unusable_folder(folder: Path, reason: str) -> SamplingError:
    return SamplingError(
        f"Could not run Stan in {folder.parent}: {reason}. Check the free space there, or set "
        "TMPDIR to another folder."
    )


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
    arguments += ["data", "file=data.json", "random", f"seed={schedule.seed}", f"id={ids[0]}"]
    if has_starts:
        arguments.append(f"init={per_chain('start-{}.json')}")
    arguments += ["output", f"file={per_chain('chain-{}.csv')}"]
    return [*arguments, f"sig_figs={tuning.digits}", f"refresh={refresh}"]


def write_json(file: Path, values: Mapping[str, Any]) -> None:
    """CmdStan's JSON, in which infinities are strings."""

    def encodable(value: Any) -> Any:
        array = np.asarray(value)
        if np.isinf(array).any():
            spelled = np.where(array > 0, "Inf", "-Inf").astype(object)
            return np.where(np.isinf(array), spelled, array.astype(object)).tolist()
        return np.ascontiguousarray(array) if array.ndim and array.size else array.tolist()

    encoded = {name: encodable(value) for name, value in values.items()}
    file.write_bytes(orjson.dumps(encoded, option=orjson.OPT_SERIALIZE_NUMPY))


def read_output(file: Path) -> tuple[list[str], Floats]:
    """Column names, and columns x draws. No value may be missing, as in a row that is cut short."""
    table = pd.read_csv(file, comment="#", na_filter=False, low_memory=False)
    return table.columns.tolist(), table.to_numpy(dtype=float).T
