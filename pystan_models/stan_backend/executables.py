"""Compiled programs and headers, in a cache keyed by everything that shapes them."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from pathlib import Path

from filelock import FileLock

from .. import progress
from ..settings import cache_folder, cache_root, unwritable_cache
from . import flags, headers
from .compiling import Program, compile_command, precompile_command, run_side_by_side
from .toolchain import Toolchain

_KEY_LENGTH = 32
_ANY_KEY = "[0-9a-f]" * _KEY_LENGTH


def cache_key(code: str, toolchain: Toolchain, *, tuned: bool) -> str:
    settings = [toolchain.local_settings, flags.wanted_flags(toolchain) if tuned else None]
    ingredients = [
        code,
        str(toolchain.cmdstan),
        toolchain.version_text,
        toolchain.compiler_version(),
        settings,
        flags.processor(in_detail="=native" in str(settings)),
    ]
    return hashlib.sha256(json.dumps(ingredients).encode()).hexdigest()[:_KEY_LENGTH]


def executable_for(code: str, toolchain: Toolchain, *, tuned: bool) -> Path:
    """The program's executable, compiled now if the cache has no intact one."""
    return executables_for([Program(code, tuned)], toolchain)[0]


def executables_for(programs: Iterable[Program], toolchain: Toolchain) -> list[Path]:
    """Any that have to be compiled are compiled side by side."""
    folder = cache_folder("executables")
    files = [(folder / cache_key(p.code, toolchain, tuned=p.tuned) / "model", p) for p in programs]
    if missing := {file: program for file, program in files if not _is_intact(file)}:
        many = f"Compiling {len(missing)} Stan programs, once for each kind of model"
        one = "Compiling a Stan program, once for this kind of model"
        with _making(missing, many if len(missing) > 1 else one):
            # Another process may have built some meanwhile.
            if missing := {file: p for file, p in missing.items() if not _is_intact(file)}:
                _build(missing, toolchain)
    return [file for file, _ in files]


def precompile_headers(toolchain: Toolchain) -> None:
    """For our programs and for any other. Each later compile uses them, if they are there."""
    wanted = {_shared_header(toolchain, tuned=tuned): tuned for tuned in (True, False)}
    with _making(wanted, "Precompiling Stan's headers"), _scratch() as scratch:
        missing = {h: scratch / h.parent.name for h in wanted if not _is_precompiled(h)}
        commands = []
        for header, folder in missing.items():
            folder.mkdir()
            commands.append(precompile_command(toolchain, folder, tuned=wanted[header]))
        run_side_by_side(commands, toolchain, scratch)
        for header, folder in missing.items():
            _store(header.parent, folder / header.name, folder / f"{header.name}.gch")
            (header.parent / "complete").touch()


def compiled_sources() -> list[Path]:
    return list(cache_root().glob(f"executables/{_ANY_KEY}/model.stan"))


def precompiled_headers() -> list[Path]:
    return list(cache_root().glob(f"headers/{_ANY_KEY}/shared.hpp"))


def _shared_header(toolchain: Toolchain, *, tuned: bool) -> Path:
    names = " ".join(headers.shared(toolchain.cmdstan, tuned=tuned))
    return cache_root() / "headers" / cache_key(names, toolchain, tuned=tuned) / "shared.hpp"


def _is_precompiled(header: Path) -> bool:
    """Too large to check each time. A damaged one fails a compile, which then does without."""
    return (header.parent / "complete").exists()


def _build(programs: Mapping[Path, Program], toolchain: Toolchain) -> None:
    with _scratch() as scratch:
        folders, commands = [scratch / file.parent.name for file in programs], []
        for folder, program in zip(folders, programs.values(), strict=True):
            folder.mkdir()
            header = _shared_header(toolchain, tuned=program.tuned)
            precompiled = header if _is_precompiled(header) else None
            commands.append(compile_command(program, toolchain, folder, precompiled))
        run_side_by_side(commands, toolchain, scratch)
        for folder, executable in zip(folders, programs, strict=True):
            _store(executable.parent, *(folder / f"model{end}" for end in ("", ".stan", ".json")))
            # Written last: until it is there and right, nobody runs the file.
            executable.with_suffix(".sha256").write_bytes(_digest(executable))


@contextmanager
def _making(files: Iterable[Path], description: str) -> Iterator[None]:
    """Locks are taken in one order, so that two processes never wait for each other."""
    try:
        with progress.bar(description, bar_format="{desc}"), ExitStack() as locks:
            for key in sorted(file.parent.name for file in files):
                locks.enter_context(FileLock(cache_folder("locks") / f"{key}.lock"))
            yield
    except OSError as error:
        raise unwritable_cache(error) from error


@contextmanager
def _scratch() -> Iterator[Path]:
    """Outside the cache, whose path may hold a space, which make cannot cope with."""
    with tempfile.TemporaryDirectory(prefix="pystan-models-") as folder:
        yield Path(folder)


def _store(entry: Path, *files: Path) -> None:
    shutil.rmtree(entry, ignore_errors=True)
    entry.mkdir(parents=True, exist_ok=True)
    for file in files:
        shutil.move(file, entry / file.name)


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
