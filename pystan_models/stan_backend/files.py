"""The folder in which an executable runs, and the files that it reads and writes."""

import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from ..arrays import Floats
from ..errors import SamplingError
from .processes import CommandFailedError

DATA = ("data", "file=data.json")
_VALUES_AT_ONCE = 8_000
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

    Some rows at a time are read as one JSON list: that is exact, and much faster than pandas.
    """
    with file.open("rb", buffering=1 << 20) as lines:
        kept = (line for line in lines if not line.startswith(b"#") and not line.isspace())
        names = next(kept, b"").decode().strip().split(",")
        parts = [np.empty((0, len(names)))]
        for rows in batched(kept, 1 + _VALUES_AT_ONCE // len(names)):
            text = b"[%b]" % b",".join(rows)
            values = orjson.loads(_NOT_FINITE.sub(rb'"\g<0>"', text) if b"n" in text else text)
            parts.append(np.fromiter(values, float, len(values)).reshape(len(rows), len(names)))
    return names, np.concatenate(parts).T
