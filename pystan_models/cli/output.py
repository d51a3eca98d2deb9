"""Tables for a terminal or a pipe, and the files that a command writes."""

import io
import re
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson
import pandas as pd

from .. import arguments, atomic
from ..errors import ArgumentError
from ..fit.display import Page
from ..spec.layout import unused_name
from ..table.dates import as_text, is_dates
from .given import Options, take

if TYPE_CHECKING:
    from ..plots import Figure

MOST_ROWS_ON_A_TERMINAL = 500
_PICTURES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
# What a spreadsheet would run. A signed number, or a sign alone, it would not.
_FORMULA = re.compile(r"\s*(?:[=@]|[-+](?!(?:\d+\.?\d*(?:[eE][-+]?\d+)?)?\Z))|[\t\r]")


class Output:
    """It takes its options out of those given, and checks them before any work is done."""

    def __init__(self, options: Options, inputs: Iterable[str]) -> None:
        self.format = options.pop("format", "table")
        self.intervals = take(options, "prob", "interval")
        arguments.probability("prob", self.intervals.get("prob", 0.89))
        self.files = take(options, "out", "report", "plot")
        if "plot" in self.files and Path(self.files["plot"]).suffix.lower() not in _PICTURES:
            raise ArgumentError(f"--plot's file must end in one of {', '.join(_PICTURES)}.")
        taken = [atomic.path_of(file) for file in inputs]
        for flag, file in self.files.items():
            atomic.require_writable(path := atomic.path_of(file))
            if file == "-" or any(_is_same(path, other) for other in taken):
                raise ArgumentError(
                    f"--{flag} would overwrite {file}, which is also in use. Give another name."
                )
            taken.append(path)

    def write(self, flag: str, writer: Callable[[str], None]) -> None:
        if flag in self.files:
            writer(self.files[flag])
            print(f"Wrote {self.files[flag]}", file=sys.stderr)

    def plot(self, draw: Callable[[], "Figure"]) -> None:
        def save(file: str) -> None:
            picture = io.BytesIO()
            draw().savefig(picture, format=Path(file).suffix[1:].lower())
            atomic.write(file, picture.getbuffer())

        self.write("plot", save)

    def show(self, page: Callable[[], Page], table: Callable[[], pd.DataFrame]) -> None:
        if self.format == "table":
            print(page().text())
            return
        rows = _flat(table())
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
        (_write_csv if self.format == "csv" else _write_json)(rows)


def _is_same(one: Path, other: Path) -> bool:
    return (
        one.samefile(other) if one.exists() and other.exists() else one.resolve() == other.resolve()
    )


def _flat(table: pd.DataFrame) -> pd.DataFrame:
    """A pipe gets no notes, so that the data were simulated has to be a column."""
    rows = table.reset_index(drop=True)
    if table.index.name is not None:
        rows.insert(0, unused_name(str(table.index.name), rows), table.index.to_flat_index())
    if table.attrs.get("simulated"):
        rows[unused_name("simulated", rows)] = True
    return rows.assign(**{str(n): c.map(as_text) for n, c in rows.items() if is_dates(c)})


def _write_csv(rows: pd.DataFrame) -> None:
    def defused(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    for name in rows.select_dtypes(exclude=["number", "bool"]):
        rows[name] = rows[name].map(defused)
    rows.rename(columns=defused).to_csv(sys.stdout, index=False, lineterminator="\n")


def _write_json(rows: pd.DataFrame) -> None:
    # pandas' own would round to 15 digits.
    print(orjson.dumps(rows.to_dict("records"), default=str).decode())
