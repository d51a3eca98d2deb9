"""One model, fitted by hand-written Stan, by templated Stan and by PyMC, and the three compared."""

import ast
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

import pystan_models as psm

from . import published, tables
from .agreement import CHAINS
from .page import Page
from .recipes import MAIN_MODELS, Recipe

HAND_WRITTEN, TEMPLATED, PYMC = "hand-written Stan", "templated Stan", "PyMC"
SEEDS = 2**32


@dataclass(frozen=True)
class SideBySide:
    name: str
    recipe: Recipe
    fit: psm.Fit
    program_fit: psm.ProgramFit
    moments: dict[str, pd.DataFrame]  # each source's means and sds, under the program's names
    pymc_code: str

    def table(self, digits: int) -> pd.DataFrame:
        return tables.of_moments(self.moments, digits)


def fit_three_ways(page: Page, name: str, *, program_draws: int = 1000) -> SideBySide:
    """Records where the fits differ from one another, or from the published values."""
    recipe, frame = MAIN_MODELS[name], page.data
    model = recipe.model(frame)
    page.add_program_data(recipe.program, recipe.program_data(frame))

    @cache
    def templated(seed: int) -> psm.Fit:
        return model.sample(chains=CHAINS, seed=seed)

    @cache
    def hand_written(seed: int) -> psm.ProgramFit:
        return recipe.run_program(frame, chains=CHAINS, draws=program_draws, seed=seed)

    fit, program_fit = templated(page.seed), hand_written(page.seed)
    draws = both_draws(recipe, program_fit, fit)
    moments = {source: tables.moments_of(values) for source, values in draws.items()}
    # A formula reports each group's effects, where a program has each group's own line.
    unpaired = dict.fromkeys(program_fit.draws().columns.difference(list(recipe.names)))
    what = f"{name}: {HAND_WRITTEN} against {TEMPLATED}"
    _crosscheck(page, what, hand_written, templated, {**recipe.names, **unpaired})
    if not page.without_pymc:
        from ..pymc_backend import textbook

        theirs = getattr(textbook, recipe.program)(frame)
        table = _crosscheck(
            page, f"{name}: {HAND_WRITTEN} against {PYMC}", hand_written, lambda _: theirs
        )
        moments[PYMC] = table[["mean_against", "sd_against"]]

    if exact := published.EXACT.get(name):
        moments |= held_against(page, name, draws, "exact", exact)
    if quadratic := published.QUADRATIC.get(name):
        approximate = _renamed(recipe, model.quap(seed=page.seed))
        page.ledger.moments(
            f"{name}: quap against published", approximate, quadratic, is_sampled=False
        )
        moments["quap"] = tables.moments_of(approximate)
        moments |= held_against(page, name, {}, "published quap", quadratic)
    return SideBySide(name, recipe, fit, program_fit, moments, _pymc_code(recipe.program))


def both_draws(
    recipe: Recipe, program_fit: psm.ProgramFit, fit: psm.Fit
) -> dict[str, pd.DataFrame]:
    """Of the parameters that the two share, under the program's names."""
    return {HAND_WRITTEN: program_fit.draws()[list(recipe.names)], TEMPLATED: _renamed(recipe, fit)}


def held_against(
    page: Page, name: str, draws: dict[str, pd.DataFrame], heading: str, values: published.Moments
) -> dict[str, pd.DataFrame]:
    """Checks each source's draws, and gives the values as a further column of the table."""
    for source, ours in draws.items():
        page.ledger.moments(f"{name}: {source} against {heading}", ours, values)
    column = pd.DataFrame(values.values, list(MAIN_MODELS[name].names))
    return {} if page.simulated else {heading: column}


def _renamed(recipe: Recipe, fit: psm.Fit) -> pd.DataFrame:
    return fit.draws()[list(recipe.names.values())].set_axis(list(recipe.names), axis=1)


def _crosscheck(
    page: Page,
    what: str,
    ours: Callable[[int], psm.ProgramFit],
    theirs: Callable[[int], Any],
    names: dict[str, str | None] | None = None,
) -> pd.DataFrame:
    """One call in 1,000 fails by chance, and a run makes 22. So it must fail on fresh draws too."""
    for seed in (page.seed, (page.seed + 1) % SEEDS):
        check = psm.crosscheck(ours(seed), theirs(seed), names=names, seed=seed)
        if check.passed:
            break
    detail = f"cross-check {check.verdict}" + " on a second seed" * (seed != page.seed)
    page.ledger.record(what, check.passed, " ".join([f"{detail}.", *check.reasons]))
    return check.table


def _pymc_code(function: str) -> str:
    """Read from the file, so that it can be shown where PyMC is not installed."""
    text = (Path(__file__).parents[1] / "pymc_backend" / "textbook.py").read_text(encoding="utf-8")
    node = next(node for node in ast.parse(text).body if getattr(node, "name", "") == function)
    return ast.get_source_segment(text, node) or ""
