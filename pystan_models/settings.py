"""Where things are kept, and what the environment says about it."""

import os
from pathlib import Path

import platformdirs

from .errors import DownloadError, ToolchainError


def asset(*parts: str) -> Path:
    """A path under `stan/`, `templates/` or `data/`: inside a wheel, or at the top of a clone."""
    package = Path(__file__).parent
    packaged = package / "_assets"
    return (packaged if packaged.is_dir() else package.parent).joinpath(*parts)


def cache_root() -> Path:
    chosen = os.environ.get("PYSTAN_MODELS_CACHE") or platformdirs.user_cache_dir("pystan_models")
    return Path(chosen).expanduser().resolve()


def cache_folder(name: str) -> Path:
    """A folder in the cache, made if need be."""
    folder = cache_root() / name
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise unwritable_cache(error) from error
    return folder


def unwritable_cache(error: OSError) -> ToolchainError:
    return ToolchainError(
        f"Cannot write to the cache at {cache_root()}: {error.strerror}. "
        "Set PYSTAN_MODELS_CACHE to a folder that you can write to."
    )


def data_folder() -> Path | None:
    chosen = os.environ.get("PYSTAN_MODELS_DATA")
    return Path(chosen).expanduser() if chosen else None


def is_offline() -> bool:
    return _is_on("PYSTAN_MODELS_OFFLINE")


def is_portable() -> bool:
    """Whether executables have to run on other processors than this one."""
    return _is_on("PYSTAN_MODELS_PORTABLE")


def _is_on(variable: str) -> bool:
    return os.environ.get(variable, "").lower() not in ("", "0", "false", "no")


def require_online(what: str, otherwise: str) -> None:
    if is_offline():
        raise DownloadError(
            f"{what} has to be downloaded, and PYSTAN_MODELS_OFFLINE forbids that. "
            f"Unset it, or {otherwise}."
        )
