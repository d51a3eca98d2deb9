"""Finding a CmdStan that is recent enough, with a compiler and make to go with it."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ..settings import cache_root
from .install import OLDEST_CMDSTAN, install_toolchain, is_installed

# An activated conda environment sets these, and its -O2 would undo Stan's -O3.
_CONDA_FLAGS = ("CFLAGS", "CPPFLAGS", "CXXFLAGS", "LDFLAGS")


@dataclass(frozen=True)
class Toolchain:
    cmdstan: Path
    version: tuple[int, ...]
    compiler: str  # a command, looked up on `search_path`
    make: str
    conda_prefix: Path | None

    @property
    def version_text(self) -> str:
        return ".".join(map(str, self.version))

    @property
    def search_path(self) -> str:
        own = [str(self.conda_prefix / "bin")] if self.conda_prefix else []
        return os.pathsep.join([*own, os.environ.get("PATH", os.defpath)])

    @property
    def local_settings(self) -> str:
        """Every build setting that is not ours: CmdStan's make/local, and the environment's."""
        environment = self.environment()
        flags = [environment.get(name, "") for name in _CONDA_FLAGS]
        return "\n".join([_read(self.cmdstan / "make" / "local"), *flags])

    def environment(self) -> dict[str, str]:
        # An outer make's options and variables would otherwise reach CmdStan's makefile.
        dropped = ("MAKEFLAGS", "MFLAGS", *(_CONDA_FLAGS if self.conda_prefix else ()))
        kept = {name: value for name, value in os.environ.items() if name not in dropped}
        own = {"CMDSTAN": str(self.cmdstan), "CXX": self.compiler, "MAKE": self.make}
        return kept | own | {"PATH": self.search_path}

    def locate(self, command: str) -> str | None:
        return shutil.which(shlex.split(command)[0], path=self.search_path)

    def compiler_version(self) -> str:
        return _first_line_of_version(self.compiler, self.search_path)

    def problem(self) -> str | None:
        """Why this CmdStan cannot be used, if it cannot."""
        if not self.version:
            return "it is not a CmdStan folder"
        if self.version < OLDEST_CMDSTAN:
            return f"it is {self.version_text}, older than {'.'.join(map(str, OLDEST_CMDSTAN))}"
        if not shutil.which("stanc", path=self.cmdstan / "bin"):
            return "it has no bin/stanc; run `make build` there"
        for role, command in (("C++ compiler", self.compiler), ("make", self.make)):
            if not self.locate(command):
                return f"its {role} ({command}) is not on the PATH"
        return None


def managed_prefix() -> Path:
    return cache_root() / "toolchain"


def candidates() -> Iterator[Toolchain]:
    """Every CmdStan in the usual places, the user's own choice first."""
    if chosen := os.environ.get("CMDSTAN"):
        yield _inspect(Path(chosen).expanduser())
    prefixes = dict.fromkeys([sys.prefix, os.environ.get("CONDA_PREFIX") or sys.prefix])
    in_conda = [Path(prefix, "bin", "cmdstan") for prefix in prefixes]
    yield from (_inspect(folder) for folder in in_conda if folder.is_dir())
    in_home = (folder for folder in Path.home().glob(".cmdstan/cmdstan-*") if folder.is_dir())
    yield from sorted(map(_inspect, in_home), key=lambda found: found.version, reverse=True)
    if is_installed(managed_prefix()):
        yield _inspect(managed_prefix() / "bin" / "cmdstan")


def find_toolchain() -> Toolchain | None:
    return next((found for found in candidates() if found.problem() is None), None)


def ensure_toolchain() -> Toolchain:
    if found := find_toolchain():
        return found
    home = managed_prefix() / "bin" / "cmdstan"
    install_toolchain(managed_prefix(), is_usable=lambda: _inspect(home).problem() is None)
    return _inspect(home)


def _inspect(folder: Path) -> Toolchain:
    folder = folder.resolve()
    version = re.search(
        r"^CMDSTAN_VERSION := (\d+)\.(\d+)\.(\d+)", _read(folder / "makefile"), re.M
    )
    prefix = folder.parent.parent
    is_conda = (prefix / "conda-meta").is_dir()
    if is_conda and (own := _conda_compiler(prefix, (prefix / "conda-meta").stat().st_mtime_ns)):
        compiler, make = own, "make"
    else:
        own_choice = re.search(r"^CXX\s*:?=\s*(\S+)", _read(folder / "make" / "local"), re.M)
        usual = os.environ.get("CXX") or ("clang++" if sys.platform == "darwin" else "g++")
        compiler, make = own_choice[1] if own_choice else usual, os.environ.get("MAKE") or "make"
    numbers = tuple(map(int, version.groups())) if version else ()
    return Toolchain(folder, numbers, compiler, make, prefix if is_conda else None)


@cache
def _conda_compiler(prefix: Path, last_change: int) -> str | None:
    pattern = "bin/*-apple-*-clang++" if sys.platform == "darwin" else "bin/*-conda-*-g++"
    return next((file.name for file in prefix.glob(pattern)), None)


def _read(file: Path) -> str:
    return file.read_text(errors="replace") if file.is_file() else ""


@cache
def _first_line_of_version(compiler: str, search_path: str) -> str:
    command = [*shlex.split(compiler), "--version"]
    environment = os.environ | {"PATH": search_path, "LC_ALL": "C"}
    answer = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    return answer.stdout.partition("\n")[0]
