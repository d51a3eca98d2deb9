"""What the library raises and warns, and the phrases that its messages share."""

import difflib
import reprlib
import warnings
from collections.abc import Iterable
from pathlib import Path

_LONGEST_SHOWN = 200
_MOST_SEARCHED = 100_000  # characters of known names; difflib takes about a second over these
_BRIEF = reprlib.Repr(maxstring=_LONGEST_SHOWN, maxother=_LONGEST_SHOWN)


class Error(Exception):
    """Base of every refusal."""


class ArgumentError(Error):
    """An option has a value that cannot be used."""


class FormulaError(Error):
    """A formula or hypothesis cannot be read."""


class DataError(Error):
    """The data do not suit the model."""


class PriorError(Error):
    """A prior cannot be read or applied."""


class ProgramError(Error):
    """A hand-written Stan program cannot be found, read or compiled."""


class FileError(Error):
    """A result cannot be written, or a file is not a saved fit that can be opened."""


class MissingPackageError(Error, ImportError):
    """An optional package is not installed."""


class DownloadError(Error):
    """Something had to be downloaded and could not be."""


class ToolchainError(Error):
    """CmdStan or its compiler is missing or failed."""


class SamplingError(Error):
    """The model could not be fitted."""


class ModelWarning(UserWarning):
    """Base of every warning."""


class DataWarning(ModelWarning):
    """The data were cut down, or say nothing about part of the model."""


class DiagnosticsWarning(ModelWarning):
    """The draws may not represent the posterior."""


def warn(message: str, category: type[ModelWarning]) -> None:
    """Warn at the user's own line, however deep the library is."""
    warnings.warn(message, category, stacklevel=2, skip_file_prefixes=(str(Path(__file__).parent),))


def quoted(value: object) -> str:
    """Its repr, without the middle if it is long enough to bury the message."""
    return _BRIEF.repr(value)


def listing(items: Iterable[object], most: int = 20) -> str:
    """Items quoted and joined, cut short when there are many."""
    items = list(items)
    shown = ", ".join(map(quoted, items[:most]))
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def nearest(word: object, known: Iterable[object], cutoff: float = 0.6) -> str | None:
    """The known name that `word` is probably a slip for."""
    by_lower_case = {str(name).lower(): str(name) for name in known}
    wanted = str(word).lower()
    if len(wanted) > _LONGEST_SHOWN or sum(map(len, by_lower_case)) > _MOST_SEARCHED:
        return by_lower_case.get(wanted)
    matches = difflib.get_close_matches(wanted, by_lower_case, n=1, cutoff=cutoff)
    return by_lower_case[matches[0]] if matches else None


def choices(word: object, known: Iterable[object], plural: str, most: int = 20) -> str:
    """The cure for an unknown name: the nearest one, and what there is to choose from."""
    known = list(known)
    match = nearest(word, known)
    suggestion = f"Did you mean {match!r}? " if match else ""
    return f"{suggestion}The {plural} are {listing(known, most)}."


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")
