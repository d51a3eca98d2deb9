"""Writes the fixtures of the present format. Those of a released format are never written again."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import pystan_models as psm
from pystan_models.saving.container import FORMAT

HERE = Path(__file__).parent


def results(fit):
    """What a later release has to give again."""
    tables = {"summary": fit.summary(groups=True), "waic": fit._score("waic").elpd}
    if isinstance(fit, psm.Fit):
        new = fit.model.data.head(3).assign(x=0.5)
        tables["design"] = fit.model.design_matrix(new)
        tables["predictions"] = fit.predictions(newdata=new).draws().mean()
        tables["slopes"] = fit.slopes("x", average_by="g").draws().mean()
        tables["sensitivity"] = fit.prior_sensitivity().select_dtypes("number")
    return {name: np.asarray(table).tolist() for name, table in tables.items()}


def fits():
    rng = np.random.default_rng(1)
    rows = pd.DataFrame(
        {
            "x": rng.normal(50, 5, 36),
            "g": np.tile(["é", "b", "c"], 12),
            "day": pd.date_range("2024-01-01", periods=36),
            "site": np.repeat([3, 1, 2, 7], 9),
            "ok": rng.random(36) < 0.5,
            "w": rng.integers(1, 3, 36),
            "y": rng.normal(size=36),
        },
        [f"row {n}" for n in range(36)],
    )
    formula = "y ~ scale(x) * g + bs(day, df=3) + ok + (1 + x | site)"
    options = {"weights": "w", "reference": {"g": "c"}, "priors": {"sigma": "gamma(2, 2)"}}
    how = {"chains": 2, "draws": 50, "seed": 1}
    yield "formula", psm.Model(formula, rows, **options).sample(**how)
    wells = psm.datasets.load("wells").head(12).rename(columns={"switch": "y"})
    yield "program", psm.StanProgram("wells_additive").sample([wells, {"coef_sd": 1}], **how)


if __name__ == "__main__":
    for kind, fit in fits():
        file = HERE / f"format-{FORMAT}-{kind}.nc"
        if not file.exists():
            fit.save(file)
            file.with_suffix(".json").write_text(json.dumps(results(fit)) + "\n")
