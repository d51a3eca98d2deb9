"""The data of the four case studies. data/README.md gives their sources and columns."""

import hashlib
from collections.abc import Callable
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from . import progress, settings
from .errors import ArgumentError, DataError, DownloadError, choices
from .table.read import read_table

_RETHINKING = (
    "https://raw.githubusercontent.com/rmcelreath/rethinking/"
    "ac1b3b2cda83f3e14096e2d997a6e30ad109eeee/data/"
)
_SHA256 = {
    "rugged": "8c5cfbaf782abffc522b362eb430acf54d73cab6f2a1360c41ef21bc7def89dc",
    "tulips": "58f04860987af0a8d8b17d2d01269f664e27eba6bbab80ac100f35b33a237ab3",
}
DOWNLOADED = tuple(_SHA256)


def names() -> list[str]:
    return list(_LOADERS)


def load(name: str, *, simulated: bool = False) -> pd.DataFrame:
    """A case study's data: "rugged", "tulips", "wells" or "simpson".

    The first two are downloaded once. For them, `simulated=True` draws a look-alike from the
    published estimates instead, and whatever is made from it says "simulated".
    """
    if name not in _LOADERS:
        raise ArgumentError(
            f"There is no data set {name!r}. {choices(name, _LOADERS, 'data sets')}"
        )
    if not simulated:
        return _LOADERS[name]()
    if name not in _SIMULATORS:
        raise ArgumentError(f"{name} needs no download, so it has no simulated look-alike.")
    frame = _SIMULATORS[name](np.random.default_rng(8))
    frame.attrs["simulated"] = True
    return frame


def local_copy(name: str) -> Path | None:
    """Where a data set that is not shipped already is, if anywhere."""
    folders = [settings.data_folder(), settings.cache_root() / "data"]
    files = [folder / f"{name}.csv" for folder in folders if folder is not None]
    return next((file for file in files if file.is_file()), None)


def _fetch(name: str) -> pd.DataFrame:
    file, url = local_copy(name), f"{_RETHINKING}{name}.csv"
    if file and hashlib.sha256(file.read_bytes()).hexdigest() == _SHA256[name]:
        return read_table(file)
    if file and file.parent == settings.data_folder():
        raise DataError(
            f"{file} is not the published file: its checksum differs. Get it from {url}"
        )

    otherwise = f"put {url} in a folder named by PYSTAN_MODELS_DATA, or pass simulated=True"
    settings.require_online(f"The {name} data set", otherwise)
    import pooch  # slow to import

    pooch.get_logger().setLevel("WARNING")
    folder, shown = settings.cache_folder("data"), progress.is_watched()
    try:
        saved = pooch.retrieve(url, _SHA256[name], f"{name}.csv", folder, progressbar=shown)
    except (OSError, ValueError) as error:
        cause = "its checksum differs" if isinstance(error, ValueError) else type(error).__name__
        raise DownloadError(
            f"Could not download the {name} data set ({cause}). Check the network, or {otherwise}."
        ) from error
    return read_table(saved)


def _with_rugged_columns(countries: pd.DataFrame) -> pd.DataFrame:
    frame = countries.dropna(subset="rgdppc_2000").reset_index(drop=True)
    log_gdp = np.log(frame["rgdppc_2000"])
    return frame.assign(
        log_gdp_std=log_gdp / log_gdp.mean(),
        rugged_std=frame["rugged"] / frame["rugged"].max(),
        continent=np.where(frame["cont_africa"] == 1, "Africa", "other"),
    )


def _with_tulip_columns(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(
        blooms_std=frame["blooms"] / frame["blooms"].max(),
        water_cent=frame["water"] - 2,
        shade_cent=frame["shade"] - 2,
    )


def _simpson() -> pd.DataFrame:
    rng = np.random.default_rng(1234)
    height = np.repeat(rng.normal(size=5), 20)
    x = rng.normal(2 * height)
    y = rng.normal(height - 0.5 * (x - 2 * height))
    labels = ["one", "two", "three", "four", "five"]
    return pd.DataFrame({"group": pd.Categorical(np.repeat(labels, 20), labels), "x": x, "y": y})


def _simulated_rugged(rng: np.random.Generator) -> pd.DataFrame:
    """From the estimates of m8.3 in *Statistical Rethinking*."""
    africa = np.arange(170) < 49
    rugged = np.append(rng.beta(1.0, 3.7, 169), 1.0)
    mean = np.where(africa, 0.8865, 1.0506) + np.where(africa, 0.1326, -0.1427) * (rugged - 0.215)
    countries = {
        "country": [f"simulated {number}" for number in range(1, 171)],
        "rugged": 6.2 * rugged,
        "cont_africa": africa.astype(int),
        "rgdppc_2000": np.exp(8.5 * rng.normal(mean, 0.1095)),
    }
    return _with_rugged_columns(pd.DataFrame(countries))


def _simulated_tulips(rng: np.random.Generator) -> pd.DataFrame:
    """From the estimates of m8.5 in *Statistical Rethinking*."""
    plots = product("abc", (1, 2, 3), (1, 2, 3))
    frame = pd.DataFrame(list(plots), columns=["bed", "water", "shade"])
    water, shade = frame["water"] - 2, frame["shade"] - 2
    mean = 0.3580 + 0.2067 * water - 0.1135 * shade - 0.1432 * water * shade
    return _with_tulip_columns(frame.assign(blooms=360 * rng.normal(mean, 0.1248).clip(min=0)))


_LOADERS: dict[str, Callable[[], pd.DataFrame]] = {
    "rugged": lambda: _with_rugged_columns(_fetch("rugged")),
    "tulips": lambda: _with_tulip_columns(_fetch("tulips")),
    "wells": lambda: read_table(settings.asset("data", "wells.csv")),
    "simpson": _simpson,
}
_SIMULATORS = {"rugged": _simulated_rugged, "tulips": _simulated_tulips}
