"""Compiled programs, in a cache keyed by everything that shapes them."""

import hashlib
import json
import os
import shlex
import shutil
import sys
import tempfile
from functools import lru_cache
from pathlib import Path

from filelock import FileLock

from .. import progress
from ..errors import ToolchainError
from ..settings import cache_folder, unwritable_cache
from . import flags
from .processes import CommandFailedError, run_commands
from .toolchain import Toolchain

# cmdstanpy compiles in a process of its own, because it changes the working directory, reads the
# environment, and cannot be interrupted.
_COMPILE = """
import json, logging, sys
import cmdstanpy
logging.disable()
try:
    cmdstanpy.compile_stan_file(sys.argv[1], **json.loads(sys.argv[2]))
except ValueError as error:
    sys.exit(str(error))
"""


def cache_key(code: str, toolchain: Toolchain, *, tuned: bool) -> str:
    ingredients = [
        code,
        str(toolchain.cmdstan),
        toolchain.version_text,
        toolchain.local_settings,
        toolchain.compiler_version(),
        flags.wanted_flags(toolchain) if tuned else None,
        flags.processor(),
    ]
    return hashlib.sha256(json.dumps(ingredients).encode()).hexdigest()[:32]


def executable_for(code: str, toolchain: Toolchain, *, tuned: bool) -> Path:
    """The program's executable, compiled now if the cache has no intact one."""
    key = cache_key(code, toolchain, tuned=tuned)
    executable = cache_folder("executables") / key / "model"
    if _is_intact(executable):
        return executable
    try:
        with (
            progress.bar(
                "Compiling a Stan program, once for this kind of model", bar_format="{desc}"
            ),
            FileLock(cache_folder("locks") / f"{key}.lock"),
        ):
            if not _is_intact(executable):  # another process may have built it meanwhile
                _build(code, toolchain, executable, tuned=tuned)
    except OSError as error:
        raise unwritable_cache(error) from error
    return executable


def _digest(file: Path) -> bytes:
    status = file.stat()  # any write moves the change time, which cannot be set back
    return _digest_as_of(file, (status.st_ino, status.st_size, status.st_ctime_ns))


@lru_cache
def _digest_as_of(file: Path, version: tuple[int, ...]) -> bytes:
    with file.open("rb") as contents:
        return hashlib.file_digest(contents, "sha256").hexdigest().encode()


def _is_intact(executable: Path) -> bool:
    try:
        is_unchanged = executable.with_suffix(".sha256").read_bytes() == _digest(executable)
    except OSError:
        return False
    return is_unchanged and os.access(executable, os.X_OK)


def _build(code: str, toolchain: Toolchain, executable: Path, *, tuned: bool) -> None:
    # Built outside the cache, whose path may hold a space, which make cannot cope with.
    with tempfile.TemporaryDirectory(prefix="pystan-models-") as folder:
        source = Path(folder, "model.stan")
        source.write_text(code, encoding="utf-8")
        options = json.dumps(_options(toolchain, Path(folder), tuned=tuned))
        command = [sys.executable, "-P", "-c", _COMPILE, str(source), options]
        try:
            run_commands([command], env=toolchain.environment() | {"TMPDIR": folder})
        except CommandFailedError as error:
            raise ToolchainError(
                f"CmdStan could not compile the program:\n{error}\nA compile needs up to 3 GB of "
                "memory. `pystan-models doctor` checks the rest of what it needs."
            ) from error

        shutil.rmtree(executable.parent, ignore_errors=True)
        executable.parent.mkdir(exist_ok=True)
        shutil.copy(source, executable.parent)
        shutil.copy(source.with_suffix(""), executable)
        # Written last: until it is there and right, nobody runs the file.
        executable.with_suffix(".sha256").write_bytes(_digest(executable))


def _options(toolchain: Toolchain, scratch: Path, *, tuned: bool) -> dict[str, dict[str, object]]:
    make: dict[str, object] = {}
    if toolchain.conda_prefix:  # CmdStan's makefile leaves this path unquoted
        make["TBB_INC"] = shlex.quote(str(toolchain.conda_prefix / "include"))
    if not tuned:
        return {"cpp_options": make}
    # CXXFLAGS_PROGRAM reaches the model alone, so nothing in CmdStan's own folder is rebuilt.
    chosen = flags.accepted_flags(toolchain, flags.wanted_flags(toolchain), scratch)
    make |= {"CXXFLAGS_PROGRAM": " ".join(chosen), "PRECOMPILED_HEADERS": "false"}
    return {"cpp_options": make, "stanc_options": {"O1": True}}
