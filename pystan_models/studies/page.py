"""One study's page while it is being made: its settings, checks and files."""

import json
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from ..plots.sheets import Figure, say_simulated
from ..report.templates import environment
from . import agreement, published, tables


@dataclass
class Page:
    study: str
    folder: Path
    data: pd.DataFrame
    seed: int
    without_pymc: str | None  # why, if PyMC is left out
    ledger: agreement.Ledger
    figures: dict[str, tuple[str, int, int]] = field(default_factory=dict)  # file, width, height

    @property
    def simulated(self) -> bool:
        return self.ledger.simulated

    def add_figure(self, name: str, figure: Figure) -> None:
        if self.simulated:
            say_simulated(figure)
        file = f"{self.study}-{name}.png"
        figure.savefig(self.folder / file)
        width, height = (round(100 * inches) for inches in figure.get_size_inches())
        self.figures[name] = file, width, height

    def add_program_data(self, program: str, data: dict[str, Any]) -> None:
        values = {name: np.asarray(value).tolist() for name, value in data.items()}
        # Stan ignores data that it does not declare.
        note = {"simulated": 1} if self.simulated else {}
        (self.folder / f"{program}.json").write_text(json.dumps(note | values), encoding="utf-8")


def write_html(folder: Path, name: str, **context: Any) -> Path:
    """The prose is in templates/studies, and `context` has the numbers that it quotes."""
    file = folder / f"{name}.html"
    text = _templates().get_template(f"{name}.html.jinja").render(context)
    file.write_text(text, encoding="utf-8")
    return file


@cache
def _templates() -> jinja2.Environment:
    templates = environment("studies")
    templates.filters.update(fixed=tables.fixed, percent=tables.percent, estimate=tables.estimate)
    templates.globals.update(published=published, LIMIT=agreement.LIMIT)
    return templates
