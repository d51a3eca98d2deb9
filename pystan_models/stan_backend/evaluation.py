"""Asking an executable about its density, without sampling."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson

from ..arrays import Floats
from ..posterior.newton import inverse_root
from .files import DATA, read_output, workspace
from .processes import CommandFailedError, run_commands

_EXACT = ("sig_figs=17", "refresh=0")
_MOST_STEPS = 400  # of a search for the mode; a funnel has none to find
_PROBES = 40
_NEARLY_NORMAL = 0.7  # the sd of the log ratio between the density and the normal at its mode
_SAME_MODE = 0.2  # sds
SEARCHES = 4


class Curvature(NamedTuple):
    covariance: Floats  # on Stan's unconstrained scale
    points: Floats  # columns x draws from that normal, as Stan writes them


def log_densities(
    executable: Path, data: Mapping[str, Any], columns: Sequence[str], points: Floats
) -> Floats:
    """At each row of values for the parameters block, up to a constant, and with no Jacobian."""
    with workspace(data) as folder:
        header = ",".join(["lp__", *columns])
        table = np.column_stack([np.zeros(len(points)), points])
        np.savetxt(folder / "points.csv", table, "%.17g", ",", header=header, comments="")
        method = ["log_prob", "constrained_params=points.csv", "jacobian=0"]
        output = ["output", "file=density.csv", *_EXACT]
        run_commands([[str(executable), *method, *DATA, *output]], cwd=folder)
        return read_output(folder / "density.csv")[1][0]


class ModeSearch:
    """Stan's optimiser, from Stan's own random starts. `columns` are the program's output."""

    def __init__(self, executable: Path, folder: Path, seed: int, *, is_wanted: bool) -> None:
        self._executable, self._folder, self._seed = str(executable), folder, seed
        self._steps = _MOST_STEPS if is_wanted else 1
        self._is_found = self._succeeds([self._optimise(0)]) and is_wanted
        file = folder / "mode-0.csv"
        lines = file.read_text(errors="replace").splitlines() if file.exists() else []
        header = next((line for line in lines if not line.startswith("#")), "")
        self.columns = [name for name in header.split(",") if name and not name.endswith("__")]

    def curvature(self, n_parameters: int) -> Curvature | None:
        """None unless every search ends at one mode, about which the density is nearly normal."""
        method = ["laplace", "mode=mode-0.csv", "jacobian=1", f"draws={_PROBES}"]
        output = ["file=normal.csv", "diagnostic_file=hessian.json"]
        if not (self._is_found and self._succeeds([self._command(method, 0, output)])):
            return None
        log_p, log_q, *_ = table = read_output(self._folder / "normal.csv")[1]
        with np.errstate(invalid="ignore"):
            if not np.std(log_p - log_q) < _NEARLY_NORMAL:
                return None
        if not self._succeeds([self._optimise(search) for search in range(1, SEARCHES)]):
            return None
        points = table[2:]
        ends = (read_output(self._folder / f"mode-{n}.csv")[1] for n in range(SEARCHES))
        modes = np.hstack([end[-len(points) :][:n_parameters] for end in ends])
        if (np.ptp(modes, axis=1) > _SAME_MODE * points[:n_parameters].std(axis=1) + 1e-15).any():
            return None
        hessian = orjson.loads((self._folder / "hessian.json").read_bytes())["Hessian"]
        root, _ = inverse_root(np.array(hessian, dtype=float))
        return Curvature(root @ root.T, points)

    def _optimise(self, search: int) -> list[str]:
        method = ["optimize", "jacobian=1", f"iter={self._steps}"]
        return self._command(method, search, [f"file=mode-{search}.csv"])

    def _command(self, method: list[str], stream: int, output: list[str]) -> list[str]:
        random = ["random", f"seed={self._seed}", f"id={stream + 1}"]
        return [self._executable, *method, *DATA, *random, "output", *output, *_EXACT]

    def _succeeds(self, commands: list[list[str]]) -> bool:
        try:
            run_commands(commands, cwd=self._folder)
        except CommandFailedError:  # the sampler may manage, and otherwise says what is wrong
            return False
        return True
