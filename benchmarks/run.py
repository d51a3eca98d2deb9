"""Time pystan_models, Bambi with nutpie and rstanarm on the same data, one after another.

Run it with `make benchmark`, on an otherwise idle machine. It fails if a target is missed.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

from pystan_models.stan_backend.toolchain import ensure_toolchain

from . import programs, scale, verbs
from .cases import CASES
from .jobs import HERE, run_job


def measure(name: str, contenders: list[str], folder: Path) -> Iterator[dict[str, Any]]:
    """Our fits are short, so they are spread among the peers' to meet the same slow spells."""
    case = CASES[name]
    case.load().to_csv(folder / "data.csv", index=False)
    turns = [(peer, way) for peer in contenders for way in case.settings.get(peer, ())]
    for turn, peer in enumerate(turns or [None]):
        if "ours" in contenders:
            yield from time_fits(name, folder, "ours", "default", first_seed=1 + turn * case.seeds)
        if peer:
            yield from time_fits(name, folder, *peer, first_seed=1)


def time_fits(
    name: str, folder: Path, contender: str, setting: str, first_seed: int
) -> Iterator[dict[str, Any]]:
    job = {"contender": contender, "setting": setting}
    seeds = list(range(first_seed, first_seed + CASES[name].seeds))
    run_job(CASES[name], folder, {}, **job, seeds=seeds, warm_first=True)
    for seed in seeds:
        draws = np.loadtxt(folder / f"draws-{seed}.csv", delimiter=",").reshape(4, 1000, -1)
        ess = array_stats.ess(draws, method="bulk", chain_axis=0, draw_axis=1).min()
        seconds = float((folder / f"seconds-{seed}").read_text())
        print(
            f"{name} {contender} {setting} {seed}: {seconds:.3f} s, ESS {ess:.0f}", file=sys.stderr
        )
        yield {"case": name, **job, "seed": seed, "seconds": seconds, "ess": ess}


def cold_start(contender: str, folder: Path) -> float:
    """Seconds for a whole process that fits wells with nothing compiled."""
    CASES["wells"].load().to_csv(folder / "data.csv", index=False)
    with tempfile.TemporaryDirectory() as empty:
        environment = {
            "CMDSTAN": str(ensure_toolchain().cmdstan),
            "PYSTAN_MODELS_CACHE": empty,
            "PYTENSOR_FLAGS": f"base_compiledir={empty}",
            "NUMBA_CACHE_DIR": empty,
        }
        job = {"contender": contender, "setting": {"bambi": "low_rank"}.get(contender, "QR")}
        return run_job(CASES["wells"], folder, environment, **job, seeds=[1], warm_first=False)


def report(runs: pd.DataFrame) -> bool:
    """Print each setting's medians and our ratios. True if every target is met."""
    runs = runs.assign(ess_per_second=runs["ess"] / runs["seconds"]).drop(columns="seed")
    medians = runs.groupby(["case", "contender", "setting"], sort=False).median()
    print(medians.to_string(float_format="{:,.2f}".format), end="\n\n")
    met = []
    for name, rates in medians["ess_per_second"].groupby("case", sort=False):
        best = rates.groupby("contender").max()
        if "ours" in best and len(best) > 1:
            ratio, target = best["ours"] / best.drop("ours").max(), CASES[name].target
            met.append(ratio >= target)
            print(
                f"{name}: {ratio:.1f}x the better peer (target {target}x)", "MISSED" * (not met[-1])
            )
    return all(met)


def main() -> int:
    everyone = ["ours", "bambi", "rstanarm"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="*", choices=CASES, default=list(CASES))
    parser.add_argument("--contenders", nargs="+", choices=everyone, default=everyone)
    parser.add_argument("--no-cold", action="store_true", help="skip the cold starts")
    parser.add_argument("--no-verbs", action="store_true", help="skip effects and LOO")
    parser.add_argument("--no-scale", action="store_true", help="skip the million rows")
    parser.add_argument("--no-programs", action="store_true", help="skip hand-written programs")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as name:
        folder, is_met = Path(name), True
        runs = [run for case in options.cases for run in measure(case, options.contenders, folder)]
        if runs:
            (HERE / "results").mkdir(exist_ok=True)
            pd.DataFrame(runs).to_csv(HERE / "results" / "runs.csv", index=False)
            is_met = report(pd.DataFrame(runs))
        if not options.no_verbs:
            is_met &= verbs.race(options.contenders, folder) & verbs.at_size(folder)
        if not options.no_programs:
            is_met &= programs.race()
        if not options.no_scale:
            is_met &= scale.million_rows(folder)
        for contender in [] if options.no_cold else options.contenders:
            print(f"cold start, {contender}: {cold_start(contender, folder):.1f} s")
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
