"""Installing conda-forge's CmdStan and compiler into the cache."""

import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from .. import progress
from ..errors import DownloadError
from ..settings import cache_folder, require_online
from .processes import CommandFailedError, run_commands

OLDEST_CMDSTAN = (2, 37)
_OLDEST = ".".join(map(str, OLDEST_CMDSTAN))
_OTHERWISE = f"point the CMDSTAN variable at a CmdStan of version {_OLDEST} or later"
_DONE = "installed-by-pystan-models"


def was_installed(prefix: Path) -> bool:
    return (prefix / _DONE).is_file()


def is_installed(prefix: Path) -> bool:
    """A conda prefix cannot be moved, so one that has been counts as missing."""
    return was_installed(prefix) and (prefix / _DONE).read_bytes() == bytes(prefix)


def install_toolchain(prefix: Path, is_usable: Callable[[], bool]) -> None:
    require_online("No usable CmdStan was found, so one", _OTHERWISE)
    with FileLock(cache_folder("locks") / "toolchain.lock"):
        if is_installed(prefix) and is_usable():
            return
        print(
            f"No usable CmdStan was found. Installing CmdStan and a C++ compiler from conda-forge "
            f"into {prefix} (about 210 MB to download, 1 GB on disk). This happens once.",
            file=sys.stderr,
        )
        shutil.rmtree(prefix, ignore_errors=True)
        try:
            _fetch(prefix)
        except CommandFailedError as error:
            reason = str(error).splitlines()[-2:][0]
            raise DownloadError(
                f"Could not install CmdStan from conda-forge: {reason}\n"
                f"Check the network and the free disk space, or {_OTHERWISE}."
            ) from error
        _escape_spaces_for_gcc(prefix)
        (prefix / _DONE).write_bytes(bytes(prefix))


def _fetch(prefix: Path) -> None:
    with (
        tempfile.TemporaryDirectory(prefix="downloads-", dir=prefix.parent) as downloads,
        progress.bar("Installing CmdStan", unit="B", unit_scale=True) as bar,
    ):

        def show(_: int, line: str) -> None:
            if line.startswith("bytes "):
                done, bar.total = map(int, line.split()[1:])
                bar.update(done - bar.n)

        # In its own process, because rattler needs an event loop and a notebook already runs one.
        script = Path(__file__).with_name("conda_fetch.py")
        command = [sys.executable, "-P", str(script), str(prefix), downloads, f"cmdstan>={_OLDEST}"]
        run_commands([command], on_line=show)


def _escape_spaces_for_gcc(prefix: Path) -> None:
    """conda writes the prefix into GCC's specs as it is, where a space would split it in two."""
    for specs in prefix.glob("lib/gcc/*/*/specs"):
        escaped = bytes(prefix).replace(b" ", rb"\ ")
        specs.write_bytes(specs.read_bytes().replace(bytes(prefix), escaped))
