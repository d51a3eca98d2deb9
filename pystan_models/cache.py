"""What the cache holds, and clearing it. Only what the library put there is ever touched."""

import re
import shutil
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Literal, NamedTuple

from filelock import FileLock

from .datasets import DOWNLOADED
from .settings import cache_folder, cache_root, unwritable_cache
from .stan_backend.install import was_installed
from .stan_backend.toolchain import managed_prefix


class Entry(NamedTuple):
    kind: Literal["program", "toolchain", "data"]
    made: str
    bytes: int
    about: str
    path: Path


def contents() -> list[Entry]:
    return sorted(_entries(), key=lambda entry: (entry.kind, entry.about))


def clear(*, everything: bool) -> list[Entry]:
    """The compiled programs, and with `everything` the downloads too. Returns what went."""
    entries = [entry for entry in contents() if everything or entry.kind == "program"]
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
    for source in cache_root().glob("executables/*/model.stan"):
        if re.fullmatch("[0-9a-f]{32}", source.parent.name):
            first_line = source.read_text(encoding="utf-8", errors="replace").strip().split("\n")[0]
            yield _entry("program", source.parent, first_line.removeprefix("//").strip()[:80])
    if was_installed(managed_prefix()):
        yield _entry("toolchain", managed_prefix(), "CmdStan and its compiler")
    for name in DOWNLOADED:
        if (file := cache_root() / "data" / f"{name}.csv").is_file():
            yield _entry("data", file, name)


def _entry(kind: Literal["program", "toolchain", "data"], path: Path, about: str) -> Entry:
    size = sum(file.lstat().st_size for file in (path, *path.rglob("*")))
    return Entry(kind, str(date.fromtimestamp(path.stat().st_mtime)), size, about, path)
