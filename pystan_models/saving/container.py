"""The file: ArviZ's groups, a record in JSON, the arrays that it points to, and a checksum."""

import hashlib
import json
import platform
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import metadata
from typing import TYPE_CHECKING, Any

import h5py
import numpy as np

from ..atomic import PathLike, path_of
from ..errors import FileError
from ..spec.layout import unused_name
from .values import Packer, unpack

if TYPE_CHECKING:
    import xarray as xr

FORMAT = 1
_FORMAT, _RECORD, _CHECKSUM = (f"pystan_models_{word}" for word in ("format", "record", "sha256"))
_SIGNED = ("formula", "second_formula", "family", "link", "stan_code", _RECORD)
_OURS = "pystan_models"
_PACKAGES = ("pystan-models", "arviz", "cmdstanpy", "formulaic", "numpy", "pandas", "scipy")
_SIGNATURE = b"\x89HDF\r\n\x1a\n"


class Draft:
    """A file in the making. Whatever `restore` will read must pass through `refer` or `add`."""

    def __init__(self, tree: "xr.DataTree") -> None:
        self._tree, self.attrs = tree, tree.attrs
        self._added: dict[str, dict[str, Any]] = {}
        self._arrays: dict[str, np.ndarray] = {}

    def refer(self, group: str, name: str) -> dict[str, str]:
        """To a variable that ArviZ's groups have already."""
        self._arrays[f"{group}/{name}"] = self._tree[group][name].to_numpy()
        return {"array": f"{group}/{name}"}

    def add(
        self,
        array: np.ndarray,
        group: str = _OURS,
        name: str = "",
        dim: str | None = None,
        attrs: Mapping[str, str] | None = None,
    ) -> dict[str, str]:
        variables = self._added.setdefault(group, {})
        name = name.replace("/", "\N{DIVISION SLASH}") if name.strip(".") else f"a{len(variables)}"
        name = unused_name(_storable(name), {*variables, dim})
        dims = [dim] if dim else [f"n{size}_{axis}" for axis, size in enumerate(array.shape)]
        variables[name] = dims, array, attrs
        self._arrays[f"{group}/{name}"] = array
        return {"array": f"{group}/{name}"}

    def pack(self, value: Any) -> Any:
        return Packer(self.add).pack(value)

    def finish(self, record: dict[str, Any]) -> memoryview:
        import xarray as xr

        versions = {"python": platform.python_version()}
        versions |= {name: metadata.version(name) for name in _PACKAGES}
        for name in set(_SIGNED) & set(self.attrs):
            if self.attrs[name] != _storable(self.attrs[name]):
                raise FileError(
                    f"netCDF cannot hold a character in the {name}, such as NUL. Rename it."
                )
        attrs = {name: _storable(v) if isinstance(v, str) else v for name, v in self.attrs.items()}
        record = record | {"arrays": sorted(self._arrays)}
        attrs |= {_FORMAT: FORMAT, "versions": json.dumps(versions), _RECORD: json.dumps(record)}
        attrs[_CHECKSUM] = _checksum(attrs, self._arrays)
        groups = {"/": xr.Dataset(attrs=attrs)}
        groups |= {
            name: _with_plain_labels(node.to_dataset())
            for name, node in self._tree.children.items()
        }
        groups |= {name: xr.Dataset(variables) for name, variables in self._added.items()}
        # In memory, because HDF5 does not recover from a disk that fills.
        return xr.DataTree.from_dict(groups).to_netcdf(engine="h5netcdf")


def _with_plain_labels(group: "xr.Dataset") -> "xr.Dataset":
    """netCDF's labels are numbers or text. The record has their own types."""
    texts = {
        name: np.array([_storable(str(label)) for label in index.tolist()], dtype=object)
        for name, index in group.indexes.items()
        if not (isinstance(index.dtype, np.dtype) and index.dtype.kind in "iufM")
    }
    return group.assign_coords(texts)


def _storable(text: str) -> str:
    return text.replace("\0", "\N{SYMBOL FOR NULL}").encode(errors="replace").decode()


def _checksum(attrs: Mapping[Any, Any], arrays: Mapping[str, np.ndarray]) -> str:
    digest = hashlib.sha256(json.dumps([attrs.get(name) for name in _SIGNED]).encode())
    for path in sorted(arrays):
        digest.update(np.ascontiguousarray(arrays[path]).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


class Saved:
    def __init__(self, path: PathLike, file: Any) -> None:
        attrs = {n: _text(file.attrs[n]) for n in (*_SIGNED, _CHECKSUM) if n in file.attrs}
        arrays = {name: np.asarray(file[name][()]) for name in json.loads(attrs[_RECORD])["arrays"]}
        if _checksum(attrs, arrays) != attrs[_CHECKSUM]:
            raise FileError(
                f"{path} has been altered or damaged since it was saved, so its draws may not be "
                "its model's. Use another copy, or fit the model again."
            )
        self.attrs, self.record = attrs, unpack(json.loads(attrs[_RECORD]), arrays.__getitem__)


def _text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


@contextmanager
def opened(path: PathLike) -> Iterator[Saved]:
    try:
        contents = path_of(path).open("rb")
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}.") from error
    cure = "fit.save(), or the command's --out, writes one."
    with contents:
        if not _SIGNATURE.startswith(contents.read(len(_SIGNATURE))):
            raise FileError(f"{path} is not a saved fit. {cure}")
        try:
            with h5py.File(contents) as file:
                if _FORMAT not in file.attrs:
                    raise FileError(
                        f"{path} is netCDF, but not a fit saved by pystan_models. {cure}"
                    )
                if (version := int(np.ravel(file.attrs[_FORMAT])[0])) > FORMAT:
                    raise FileError(
                        f"{path} is in format {version}, from a newer pystan_models, and this one "
                        f"reads up to format {FORMAT}. Upgrade it."
                    )
                yield Saved(path, file)
        except _FROM_DAMAGE as error:
            raise FileError(
                f"{path} is cut short or damaged ({error}). Use another copy, or fit the "
                "model again."
            ) from error


_FROM_DAMAGE = (
    OSError,
    RuntimeError,
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    OverflowError,
)
