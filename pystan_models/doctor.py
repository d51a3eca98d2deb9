"""Checking that this machine has what a fit needs."""

import os
import platform
import shutil
from collections.abc import Iterator
from importlib import metadata
from typing import Literal, NamedTuple

from . import settings
from .pymc_backend import INSTALL
from .stan_backend.executables import compiled_sources
from .stan_backend.toolchain import candidates, find_toolchain, managed_prefix

_SPACE_FOR_TOOLCHAIN = 1.5e9


class Finding(NamedTuple):
    status: Literal["ok", "note", "missing"]
    subject: str
    detail: str


def examine() -> list[Finding]:
    """Looks only: it installs, downloads and compiles nothing."""
    python = Finding("ok", "Python", f"{platform.python_version()} on {platform.platform()}")
    packages = list(_packages())
    data = list(_data_sets()) if all(found.status != "missing" for found in packages) else []
    return [python, *packages, _cache(), *_toolchain(), _pymc(), *data]


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _packages() -> Iterator[Finding]:
    required = [line for line in metadata.requires("pystan-models") or [] if "extra ==" not in line]
    absent = [name for line in required if not _version(name := line.split("<")[0].split(">")[0])]
    if absent:
        yield Finding("missing", "Packages", f"run: pip install {' '.join(absent)}")
    else:
        shown = ("pystan-models", "cmdstanpy", "arviz")
        yield Finding("ok", "Packages", ", ".join(f"{name} {_version(name)}" for name in shown))


def _pymc() -> Finding:
    if version := _version("pymc"):
        return Finding("ok", "PyMC", version)
    return Finding("note", "PyMC", f"not installed, and only cross-checks need it; run: {INSTALL}")


def _cache() -> Finding:
    root = settings.cache_root()
    existing = next(folder for folder in (root, *root.parents) if folder.exists())
    cure = "set PYSTAN_MODELS_CACHE to another folder"
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        return Finding("missing", "Cache", f"cannot write to {root}; {cure}")
    free = shutil.disk_usage(existing).free
    if free < _SPACE_FOR_TOOLCHAIN and find_toolchain() is None:
        return Finding("missing", "Cache", f"{root} has too little room for CmdStan; {cure}")
    compiled = len(compiled_sources())
    return Finding("ok", "Cache", f"{root} ({compiled} compiled, {free / 1e9:.0f} GB free)")


def _toolchain() -> Iterator[Finding]:
    for found in candidates():
        if problem := found.problem():
            yield Finding("note", "CmdStan", f"{found.cmdstan} is passed over: {problem}")
            continue
        yield Finding("ok", "CmdStan", f"{found.version_text} at {found.cmdstan}")
        yield Finding("ok", "Compiler", found.compiler_version())
        yield Finding("ok", "make", str(found.locate(found.make)))
        return
    if settings.is_offline():
        cure = "PYSTAN_MODELS_OFFLINE forbids installing one; unset it, or set CMDSTAN to one"
    else:
        cure = f"the first fit will install it, with a compiler and make, into {managed_prefix()}"
    yield Finding("missing", "CmdStan", f"none is usable; {cure}")


def _data_sets() -> Iterator[Finding]:
    from .datasets import DOWNLOADED, local_copy  # needs the packages that were just checked

    for name in DOWNLOADED:
        if file := local_copy(name):
            yield Finding("ok", name, str(file))
        else:
            yield Finding("note", name, "not here; downloaded on first use")
