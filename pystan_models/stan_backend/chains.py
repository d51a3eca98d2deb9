"""Running an executable's chains and reading their output."""

import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import orjson

from .. import progress
from ..arrays import Floats
from ..errors import SamplingError
from .processes import CommandFailedError, run_commands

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
_ITERATION = re.compile(r"Iteration:\s*(\d+)")


@dataclass(frozen=True)
class Tuning:
    """How the sampler warms up. The defaults are Stan's."""

    warmup: int = 1000
    target_accept: float = 0.8
    metric: Literal["diag_e", "dense_e"] = "diag_e"
    inverse_metric: Floats | None = None
    adapts_metric: bool = True
    step_size: float = 1.0
    thin: int = 1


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
    """Every column of Stan's output, as chains x draws. Each chain is a process with its own id."""
    iterations = tuning.warmup + schedule.draws * tuning.thin
    reached = [0] * schedule.chains
    with (
        tempfile.TemporaryDirectory(prefix="pystan-models-") as name,
        progress.bar("Sampling", schedule.chains * iterations, delay=0.2) as bar,
    ):

        def show(chain: int, line: str) -> None:
            if found := _ITERATION.search(line):
                bar.update(int(found[1]) - reached[chain])
                reached[chain] = int(found[1])

        folder = Path(name)
        outputs = [folder / f"chain-{chain}.csv" for chain in range(schedule.chains)]
        try:
            shared = [str(executable), *_sample_arguments(schedule, tuning, folder)]
            shared += ["data", f"file={write_json(folder / 'data.json', data)}"]
            shared += ["random", f"seed={schedule.seed}"]
            commands = []
            for chain, output in enumerate(outputs):
                start = write_json(folder / f"start-{chain}.json", starts[chain]) if starts else 2
                own = [f"id={chain + 1}", f"init={start}", "output", f"file={output}"]
                commands.append([*shared, *own, "sig_figs=17", f"refresh={iterations // 20 or 1}"])
            run_commands(commands, at_once=schedule.cores, on_line=show)
            tables = [read_output(output) for output in outputs]
        except CommandFailedError as error:
            said = re.sub(r"(?s).*^num_threads = [^\n]*", "", str(error), flags=re.M).strip()
            raise SamplingError(f"Stan stopped before it had finished:\n{said}") from error
        except (OSError, ValueError) as error:
            raise _unusable_folder(folder, str(error)) from error
        if any(len(table["lp__"]) != schedule.draws for table in tables):
            raise _unusable_folder(folder, "its output was cut short")
    return {column: np.stack([table[column] for table in tables]) for column in tables[0]}


def _unusable_folder(folder: Path, reason: str) -> SamplingError:
    return SamplingError(
        f"Could not run Stan in {folder.parent}: {reason}. Check the free space there, or set "
        "TMPDIR to another folder."
    )


def _sample_arguments(schedule: Schedule, tuning: Tuning, folder: Path) -> list[str]:
    arguments = ["sample", f"num_samples={schedule.draws * tuning.thin}", f"thin={tuning.thin}"]
    arguments += [f"num_warmup={tuning.warmup}", "adapt", f"engaged={int(tuning.warmup > 0)}"]
    arguments += [f"delta={tuning.target_accept}"]
    if not tuning.adapts_metric:  # any other windows would overwrite the metric
        arguments += ["init_buffer=0", "window=0", f"term_buffer={tuning.warmup}"]
    arguments += ["algorithm=hmc", "engine=nuts", f"max_depth={MAX_TREE_DEPTH}"]
    arguments += [f"metric={tuning.metric}", f"stepsize={tuning.step_size}"]
    if tuning.inverse_metric is not None:
        file = write_json(folder / "metric.json", {"inv_metric": tuning.inverse_metric})
        arguments.append(f"metric_file={file}")
    return arguments


def write_json(file: Path, values: Mapping[str, Any]) -> Path:
    """CmdStan's JSON, in which infinities are strings."""

    def encodable(value: Any) -> Any:
        array = np.asarray(value)
        if np.isinf(array).any():
            spelled = np.where(array > 0, "Inf", "-Inf").astype(object)
            return np.where(np.isinf(array), spelled, array.astype(object)).tolist()
        return np.ascontiguousarray(array) if array.ndim and array.size else array.tolist()

    encoded = {name: encodable(value) for name, value in values.items()}
    file.write_bytes(orjson.dumps(encoded, option=orjson.OPT_SERIALIZE_NUMPY))
    return file


def read_output(file: Path) -> dict[str, Floats]:
    with file.open(errors="replace") as text:
        header, *lines = (line for line in text if line[0] not in "#\n")
    values = np.loadtxt(lines, delimiter=",", ndmin=2, comments=None)
    return dict(zip(header.strip().split(","), values.T, strict=True))
