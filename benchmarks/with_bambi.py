"""A job, done with Bambi, nutpie and ArviZ."""

from pathlib import Path
from typing import Any, NamedTuple

import arviz as az
import bambi as bmb
import formulaic
import numpy as np
import pandas as pd
from matplotlib import pyplot

from .contender import Job, Verbs, grid_of

_FAMILIES = {"student": "t", "negative_binomial": "negativebinomial", "lognormal": "gaussian"}
_OUTCOMES = {"binomial": "p(y, n)", "lognormal": "log(y)"}


class Fit(NamedTuple):
    model: bmb.Model
    tree: Any
    from_rotated: np.ndarray | None


def _written_out(right: str, data: pd.DataFrame, prefix: str) -> tuple[str, pd.DataFrame]:
    """With a column for each coefficient. Under nutpie, Bambi fails on a spline in a formula."""
    basis = pd.DataFrame(formulaic.model_matrix(right, data).to_numpy(dtype=float)[:, 1:])
    basis = basis.add_prefix(prefix)
    return " + ".join(basis), data.join(basis)


def build(job: Job, setting: str, data: pd.DataFrame) -> tuple[bmb.Model, np.ndarray | None]:
    right, given, back = job["formula"].partition("~")[2], job["priors"], None
    second = job["second"]
    if "bs(" in right:
        right, data = _written_out(right, data, "basis")
    if second and "bs(" in second:
        terms, data = _written_out(second.partition("~")[2], data, "second")
        second = f"sigma ~ {terms}"
    if setting == "QR":  # Bambi has no such option, so this is what an expert would do
        x = formulaic.model_matrix(right, data).to_numpy(dtype=float)
        q, r = np.linalg.qr(x)
        scale = np.sqrt(len(x))
        back = np.linalg.inv(r / scale)
        columns = pd.DataFrame(q * scale).add_prefix("q")
        right, given = "0 + " + " + ".join(columns), {"*": (0, 2.5)} if given else {}
        data = columns.join(data.filter(["y", "n"]))
    priors = {
        "common" if key == "*" else key: bmb.Prior("Normal", mu=mean, sigma=sd)
        for key, (mean, sd) in given.items()
    }
    if given:
        shape, rate = job["scale_prior"]
        scale = bmb.Prior("Gamma", alpha=shape, beta=rate)
        if shape == 1:
            scale = bmb.Prior("Exponential", lam=rate)
        if name := {"gaussian": "sigma", "negative_binomial": "alpha"}.get(job["family"]):
            priors[name] = scale
        if "|" in right:
            priors["group_specific"] = bmb.Prior("Normal", mu=0, sigma=scale)
    # Its group effects are never correlated.
    formula = f"{_OUTCOMES.get(job['family'], 'y')} ~ {right.replace('||', '|')}"
    model = bmb.Model(
        bmb.Formula(formula, *filter(None, [second])),
        data,
        family=_FAMILIES.get(job["family"], job["family"]),
        link=job["link"] or {"gamma": "log"}.get(job["family"]),
        priors=priors,
        noncentered=not setting.startswith("centred"),
    )
    return model, back


def fit(job: Job, setting: str, data: pd.DataFrame, n_draws: int, seed: int) -> Fit:
    model, back = build(job, setting, data)
    tree = model.fit(
        inference_method="nutpie",
        chains=4,
        draws=n_draws,
        tune=min(n_draws, job["warmup"]),
        cores=job["cores"],
        random_seed=seed,
        nuts={"adaptation": "low_rank" if "low rank" in setting else "diag"},
        progressbar=False,
        compute_convergence_checks=False,
    )
    return Fit(model, tree, back)


def draws(fit: Fit) -> np.ndarray:
    posterior, back = fit.tree["posterior"], fit.from_rotated
    values = {name: v.to_numpy().reshape(4_000, -1) for name, v in posterior.items()}
    if back is not None:
        values["b"] = np.hstack([values.pop(f"q{n}") for n in range(len(back))]) @ back.T
    return np.hstack(list(values.values()))


def verbs(job: Job, data: pd.DataFrame, fit: Fit, folder: Path) -> Verbs:
    (model, tree, _), interpret, x = fit, bmb.interpret, job["focal"][0]
    grid, picture = grid_of(job, data), folder / "plot.png"
    parameters = list(tree["posterior"])
    shown = [name for name in parameters if "|" not in name or name.endswith("sigma")]

    def plot_trace() -> None:
        az.plot_trace(tree, var_names=shown, backend="matplotlib").savefig(picture, dpi=100)
        pyplot.close("all")

    def load() -> None:
        with az.from_netcdf(folder / "fit.nc") as opened:
            opened.load()

    return {
        "build": lambda: build(job, "diagonal", data)[0].build(),
        "priors only": lambda: model.prior_predictive(4_000, parameters, random_seed=1),
        "quap": lambda: model.fit(inference_method="laplace", draws=4_000),
        "summary": lambda: az.summary(tree, var_names=shown),
        "grid": lambda: interpret.predictions(model, tree, grid),
        "average prediction": lambda: interpret.predictions(model, tree, average_by="all"),
        "average comparison": lambda: interpret.comparisons(
            model, tree, {x: [1.0, 2.0]}, average_by="all"
        ),
        "average slope": lambda: interpret.slopes(model, tree, x, average_by="all"),
        "LOO": lambda: az.loo(model.compute_log_likelihood(tree, inplace=False), reff=1).elpd,
        "plot effect": lambda: interpret.plot_predictions(model, tree, grid).save(picture, dpi=100),
        "plot trace": plot_trace,
        "save": lambda: tree.to_netcdf(folder / "fit.nc"),
        "load": load,
    }
