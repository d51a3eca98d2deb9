"""Writing a file so that it is whole, or else as it was."""

import errno
import os
import shutil
import tempfile
from collections.abc import Buffer, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .errors import ArgumentError, FileError

type PathLike = str | os.PathLike[str]


def path_of(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise ArgumentError(f"Give the path of a file, not a {type(path).__name__}.")
    return Path(os.path.expanduser(path))  # noqa: PTH111, since Path's raises on a name like ~$a


def require_writable(path: PathLike) -> None:
    """For a refusal before the work, and not after it."""
    with _beside(path):
        pass


def write(path: PathLike, contents: Buffer) -> None:
    with _beside(path) as (target, draft):
        with draft.open("wb") as file:
            file.write(contents)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


@contextmanager
def _beside(path: PathLike) -> Iterator[tuple[Path, Path]]:
    """The file that a path leads to, and a place for its draft on the same disk."""
    target = Path(os.path.realpath(path_of(path)))
    try:
        if target.exists() and not target.is_file():
            raise FileError(f"{path} is a folder or a device. Give the name of a file.")
        if target.exists() and not os.access(target, os.W_OK):  # a rename would not ask
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        with tempfile.TemporaryDirectory(prefix=".pystan-models-", dir=target.parent) as folder:
            yield target, Path(folder, "draft")
    except OSError as error:
        raise FileError(
            f"Cannot write {path}: {error.strerror}. Nothing was changed. Check that its folder "
            "exists, has room and may be written to."
        ) from error
