"""The `pystan-models` command: a thin layer over the library."""

import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from ..errors import Error
from .parser import parse
from .status import CLOSED_PIPE, FAILED, INTERRUPTED


def main(argv: Sequence[str] | None = None) -> int:
    options = parse(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label may be beyond the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: _say(f"warning: {message}")
        try:
            module, name = options.pop("command").split(".")
            status: int = getattr(import_module(f".{module}", __name__), name)(options)
            sys.stdout.flush()
            return status
        except Error as error:
            _say(f"error: {error}")
        except MemoryError:
            _say("error: The memory ran out. Use fewer draws, rows or terms.")
        except BrokenPipeError:  # as under `head`; Python would try the pipe again as it exits
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return CLOSED_PIPE
        except OSError as error:
            _say(f"error: {error}")
        except KeyboardInterrupt:
            _say("interrupted")
            return INTERRUPTED
    return FAILED


def _say(message: str) -> None:
    print(message, file=sys.stderr)
