"""Progress bars on a terminal or in a notebook, and silence in a pipe."""

import sys
from typing import Any

from tqdm import tqdm


def is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


def bar(description: str, total: int | None = None, **options: Any) -> "tqdm[Any]":
    """A bar that clears itself. It is plain text, so a notebook needs no widgets for it."""
    return tqdm(desc=description, total=total, leave=False, disable=not is_watched(), **options)
