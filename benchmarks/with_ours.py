"""A job, done with pystan_models."""

from pathlib import Path

import numpy as np
import pandas as pd

import pystan_models as psm

from .contender import Job, Verbs, grid_of


def build(job: Job, data: pd.DataFrame) -> psm.Model:
    priors = {key: f"normal({mean}, {sd})" for key, (mean, sd) in job["priors"].items()}
    shape, rate = job["scale_prior"]
    scales = {"gaussian": ["sigma"], "negative_binomial": ["shape"]}.get(job["family"], [])
    for key in scales + ["sd(*)"] * ("|" in job["formula"]) if priors else ():
        priors[key] = f"exponential({rate})" if shape == 1 else f"gamma({shape}, {rate})"
    formulas = [text for text in (job["formula"], job["second"]) if text]
    trials = "n" if job["family"] == "binomial" else None
    options = {"family": job["family"], "link": job["link"], "priors": priors, "trials": trials}
    return psm.Model(formulas, data, **options)


def fit(job: Job, setting: str, data: pd.DataFrame, n_draws: int, seed: int) -> psm.Fit:
    return build(job, data).sample(chains=4, draws=n_draws, cores=job["cores"], seed=seed)


def draws(fit: psm.Fit) -> np.ndarray:
    return fit.draws().to_numpy()


def verbs(job: Job, data: pd.DataFrame, fit: psm.Fit, folder: Path) -> Verbs:
    (x, by), grid, picture = job["focal"], grid_of(job, data), folder / "plot.png"
    return {
        "build": lambda: build(job, data),
        "priors only": lambda: fit.model.sample(prior_only=True, seed=1),
        "quap": lambda: fit.model.quap(seed=1),
        "summary": fit.summary,
        "grid": lambda: fit.predictions(grid).summary(),
        "average prediction": lambda: fit.predictions(average_by=True).summary(),
        "average comparison": lambda: fit.comparisons({x: [1, 2]}, average_by=True).summary(),
        "average slope": lambda: fit.slopes(x, average_by=True).summary(),
        "WAIC": lambda: fit.waic().elpd,
        "LOO": lambda: fit.loo(r_eff=1).elpd,
        "K-fold": lambda: fit.kfold(10).elpd,
        "R2": lambda: fit.bayes_r2().summary(),
        "prior sensitivity": fit.prior_sensitivity,
        "plot effect": lambda: fit.predictions(grid).plot(points=False).savefig(picture, dpi=100),
        "plot interaction": lambda: fit.plot_interaction(x, by).savefig(picture, dpi=100),
        "plot trace": lambda: fit.plot_trace().savefig(picture, dpi=100),
        "plot predictive": lambda: fit.plot_predictive().savefig(picture, dpi=100),
        "save": lambda: fit.save(folder / "fit.nc"),
        "load": lambda: psm.load(folder / "fit.nc"),
        "report": lambda: fit.report(folder / "report.html"),
    }
