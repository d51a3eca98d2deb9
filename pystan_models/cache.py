"""Listing, filling and clearing the cache. Only what the library put there is ever touched."""

import shutil
from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import Literal, NamedTuple

from filelock import FileLock

from .datasets import DOWNLOADED
from .settings import cache_folder, cache_root, unwritable_cache
from .spec.families import FAMILIES, find_family, find_link
from .stan_backend.executables import compiled_sources, precompile_headers, precompiled_headers
from .stan_backend.install import was_installed
from .stan_backend.program import Structure, executables_of
from .stan_backend.toolchain import ensure_toolchain, managed_prefix

type Kind = Literal["program", "headers", "toolchain", "data"]

COMMON_FAMILIES = ("gaussian", "bernoulli", "poisson")


class Entry(NamedTuple):
    kind: Kind
    made: str
    bytes: int
    about: str
    path: Path


def contents() -> list[Entry]:
    return sorted(_entries(), key=lambda entry: (entry.kind, entry.about))


def warm(families: Sequence[str]) -> None:
    """Install CmdStan, precompile its headers, and compile each family with and without groups.

    A family is written as "bernoulli" or "bernoulli:probit". "all" stands for every family.
    """
    names = [name for text in families for name in (FAMILIES if text == "all" else [text])]
    structures = []
    for name, _, link in (text.partition(":") for text in names or COMMON_FAMILIES):
        structures += Structure.all_of(name, find_link(find_family(name), link or None))
    precompile_headers(ensure_toolchain())
    executables_of(*sorted(structures, key=lambda one: one.groups != "guided"))  # longest first


def clear(*, everything: bool) -> list[Entry]:
    """What was compiled, and with `everything` the downloads too. Returns what went."""
    entries = [one for one in contents() if everything or one.kind in ("program", "headers")]
    try:
        for entry in entries:
            with FileLock(cache_folder("locks") / f"{entry.path.name}.lock"):  # held by a build
                if entry.path.is_dir() and not entry.path.is_symlink():
                    shutil.rmtree(entry.path)
                else:
                    entry.path.unlink(missing_ok=True)
    except OSError as error:
        raise unwritable_cache(error) from error
    return entries


def _entries() -> Iterator[Entry]:
    for source in compiled_sources():
        first_line = source.read_text(encoding="utf-8", errors="replace").strip().split("\n")[0]
        yield _entry("program", source.parent, first_line.removeprefix("//").strip()[:80])
    for header in precompiled_headers():
        yield _entry("headers", header.parent, "Stan's headers, precompiled")
    if was_installed(managed_prefix()):
        yield _entry("toolchain", managed_prefix(), "CmdStan and its compiler")
    for name in DOWNLOADED:
        if (file := cache_root() / "data" / f"{name}.csv").is_file():
            yield _entry("data", file, name)


def _entry(kind: Kind, path: Path, about: str) -> Entry:
    size = sum(file.lstat().st_size for file in (path, *path.rglob("*")))
    return Entry(kind, str(date.fromtimestamp(path.stat().st_mtime)), size, about, path)
