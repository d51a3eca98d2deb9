"""Running commands side by side, so that an error or Ctrl-C leaves none of them behind."""

import subprocess
import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from pathlib import Path

import psutil

_LINES_KEPT = 40


class CommandFailedError(Exception):
    def __init__(self, status: int, output: str) -> None:
        super().__init__(f"{output.strip()}\n(exit status {status})".strip())


def run_commands(
    commands: Sequence[Sequence[str]],
    *,
    at_once: int | None = None,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    on_line: Callable[[int, str], object] = lambda place, line: None,
) -> None:
    """Side by side, passing each line that one prints to `on_line` with its place."""
    started: list[subprocess.Popen[str]] = []
    starting, stopping = threading.Lock(), threading.Event()

    def run(place: int) -> None:
        with starting:
            if stopping.is_set():
                return
            process = subprocess.Popen(
                commands[place],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                cwd=cwd,
                env=env,
                errors="replace",
            )
            started.append(process)
        last_lines: deque[str] = deque(maxlen=_LINES_KEPT)
        with process:
            for line in process.stdout or ():
                last_lines.append(line)
                on_line(place, line)
        if process.returncode:
            raise CommandFailedError(process.returncode, "".join(last_lines))

    with ThreadPoolExecutor(at_once or len(commands)) as pool:
        try:
            for finished in as_completed([pool.submit(run, n) for n in range(len(commands))]):
                finished.result()
        finally:
            with starting:
                stopping.set()
            for process in started:
                if process.returncode is None:
                    with suppress(psutil.NoSuchProcess):
                        _kill_tree(psutil.Process(process.pid))


def _kill_tree(process: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess):
        process.suspend()  # so that it starts no child while we list them
        for child in process.children():
            _kill_tree(child)
        process.kill()
