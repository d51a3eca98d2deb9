"""The folder in which an executable runs, and the files that it reads and writes."""

import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from ..arrays import Floats
from ..errors import SamplingError
from .processes import CommandFailedError

DATA = ("data", "file=data.json")
_NOT_FINITE = re.compile(rb"-?(?:nan|inf)")


@contextmanager
def workspace(data: Mapping[str, Any]) -> Iterator[Path]:
    """A temporary folder with the data in it. What goes wrong there becomes a SamplingError."""
    with tempfile.TemporaryDirectory(prefix="pystan-models-") as name:
        folder = Path(name)
        try:
            write_json(folder / "data.json", data)
            yield folder
        except CommandFailedError as error:
            said = re.sub(r"(?s).*^num_threads = [^\n]*", "", str(error), flags=re.M).strip()
            raise SamplingError(f"Stan stopped before it had finished:\n{said}") from error
        except (OSError, ValueError) as error:
            raise SamplingError(
                f"Could not run Stan in {folder.parent}: {error}. Check the free space there, or "
                "set TMPDIR to another folder."
            ) from error


def write_json(file: Path, values: Mapping[str, Any]) -> None:
    file.write_bytes(as_json(values))


def as_json(values: Mapping[str, Any]) -> bytes:
    """CmdStan's JSON, in which infinities and NaN are strings."""

    def encodable(value: Any) -> Any:
        if isinstance(value, bytes):  # JSON already
            return orjson.Fragment(value)
        array = np.asarray(value)
        if not np.isfinite(array).all():
            spelled = np.select([array > 0, array < 0], ["Inf", "-Inf"], "NaN").astype(object)
            return np.where(np.isfinite(array), array.astype(object), spelled).tolist()
        return np.ascontiguousarray(array) if array.ndim and array.size else array.tolist()

    encoded = {name: encodable(value) for name, value in values.items()}
    return orjson.dumps(encoded, option=orjson.OPT_SERIALIZE_NUMPY)


def read_output(file: Path) -> tuple[list[str], Floats]:
    """Column names, and columns x draws. No value may be missing, as in a row that is cut short.

    Each row is read as a JSON list: that is exact, and much faster than pandas on a wide table.
    """
    with file.open("rb", buffering=1 << 20) as lines:
        kept = (line for line in lines if not line.startswith(b"#") and not line.isspace())
        names = next(kept, b"").decode().strip().split(",")
        quoted = (_NOT_FINITE.sub(rb'"\g<0>"', line) if b"n" in line else line for line in kept)
        rows = [np.fromiter(orjson.loads(b"[%b]" % line), float, len(names)) for line in quoted]
    return names, np.reshape(rows, (len(rows), len(names))).T
