"""One Python contender on one case, in a process of its own. contender.R is its twin.

Usage: python -m benchmarks.contender JOB.json
For each seed it writes the seconds taken and the draws, chain by chain, beside the job. It then
times the job's verbs on the last fit, and writes their seconds and its own peak memory.
"""

import json
import sys
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

# What can be asked of a fit once the clock has stopped: "draws", and each verb.
type Reader = dict[str, Callable[[], Any]]


def grid_of(job: dict[str, Any]) -> dict[str, Any]:
    return dict(zip(job["focal"], (np.linspace(1, 5, 50), [0.0, 1.0, 2.0]), strict=True))


def ours(job: dict[str, Any], data: pd.DataFrame, seed: int, draws: int) -> Reader:
    import pystan_models as psm

    priors = {key: f"normal({mean}, {sd})" for key, (mean, sd) in job["priors"].items()}
    shape, rate = job["scale_prior"]
    scales = {"gaussian": ["sigma"], "negative_binomial": ["shape"]}.get(job["family"], [])
    for key in scales + ["sd(*)"] * ("|" in job["formula"]):
        priors[key] = f"exponential({rate})" if shape == 1 else f"gamma({shape}, {rate})"
    model = psm.Model(job["formula"], data, family=job["family"], priors=priors)
    fit = model.sample(chains=4, draws=draws, cores=job["cores"], seed=seed)
    x = job["focal"][0]
    return {
        "draws": lambda: fit.draws().to_numpy(),
        "slope": lambda: fit.slopes(x, average_by=True).summary(),
        "comparison": lambda: fit.comparisons({x: [1, 2]}, average_by=True).summary(),
        "grid": lambda: fit.predictions(grid_of(job)).summary(),
        "loo": lambda: fit.loo(r_eff=1).elpd,
    }


def bambi(job: dict[str, Any], data: pd.DataFrame, seed: int, draws: int) -> Reader:
    import arviz as az
    import bambi as bmb

    formula, given, back = job["formula"], job["priors"], None
    if job["setting"] == "QR":  # Bambi has no such option, so this is what an expert would do
        import formulaic

        x = formulaic.model_matrix(formula.partition("~")[2], data).to_numpy()
        q, r = np.linalg.qr(x)
        scale = np.sqrt(len(x))
        back = np.linalg.inv(r / scale)
        columns = pd.DataFrame(q * scale).add_prefix("q")
        formula, given = "y ~ 0 + " + " + ".join(columns), {"*": (0, 2.5)}
        data = columns.assign(y=data["y"])
    priors = {
        "common" if key == "*" else key: bmb.Prior("Normal", mu=mean, sigma=sd)
        for key, (mean, sd) in given.items()
    }
    shape, rate = job["scale_prior"]
    scale = bmb.Prior("Gamma", alpha=shape, beta=rate)
    if shape == 1:
        scale = bmb.Prior("Exponential", lam=rate)
    if name := {"gaussian": "sigma", "negative_binomial": "alpha"}.get(job["family"]):
        priors[name] = scale
    if "|" in formula:
        priors["group_specific"] = bmb.Prior("Normal", mu=0, sigma=scale)
    model = bmb.Model(
        formula.replace("||", "|"),  # its group effects are never correlated
        data,
        family=job["family"].replace("_", ""),
        priors=priors,
        noncentered=not job["setting"].startswith("centred"),
    )
    tree = model.fit(
        inference_method="nutpie",
        chains=4,
        draws=draws,
        tune=min(draws, job["warmup"]),
        cores=job["cores"],
        random_seed=seed,
        nuts={"adaptation": "low_rank" if "low_rank" in job["setting"] else "diag"},
        progressbar=False,
        compute_convergence_checks=False,
    )

    def read() -> np.ndarray:
        values = {n: v.to_numpy().reshape(4 * draws, -1) for n, v in tree["posterior"].items()}
        if back is not None:
            values["b"] = np.hstack([values.pop(f"q{n}") for n in range(len(back))]) @ back.T
        return np.hstack(list(values.values()))

    x, interpret = job["focal"][0], bmb.interpret
    return {
        "draws": read,
        "slope": lambda: interpret.slopes(model, tree, x, average_by="all"),
        "comparison": lambda: interpret.comparisons(model, tree, {x: [1.0, 2.0]}, average_by="all"),
        "grid": lambda: interpret.predictions(model, tree, grid_of(job)),
        "loo": lambda: az.loo(model.compute_log_likelihood(tree, inplace=False), reff=1).elpd,
    }


def peak_megabytes() -> float:
    """Linux's own count for this process. getrusage's would include the parent's."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def main(job_file: Path) -> None:
    job = json.loads(job_file.read_text())
    data = pd.read_csv(job["data"])
    fit = {"ours": ours, "bambi": bambi}[job["contender"]]
    if job["warm_first"]:
        fit(job, data, 0, 30)
    for seed in job["seeds"]:
        start = time.perf_counter()
        read = fit(job, data, seed, 1000)
        job_file.with_name(f"seconds-{seed}").write_text(str(time.perf_counter() - start))
        np.savetxt(job_file.with_name(f"draws-{seed}.csv"), read["draws"](), delimiter=",")
    if job["verbs"]:
        seconds = {v: timeit.repeat(read[v], number=1, repeat=job["repeats"]) for v in job["verbs"]}
        result = {"seconds": seconds, "megabytes": peak_megabytes()}
        job_file.with_name("verbs.json").write_text(json.dumps(result))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
