"""Everything but sampling, beside the peers."""

from pathlib import Path

import pandas as pd

from .cases import CASES
from .jobs import run_job

_EFFECTS = ("grid", "average prediction", "average comparison", "average slope")
_PLOTS = ("plot effect", "plot trace", "plot predictive")
_CRITERIA = ("WAIC", "LOO", "K-fold", "R2")
_FITTING = ("build", "priors only", "quap", "summary")
VERBS = {
    "wells": (*_FITTING, *_EFFECTS, *_CRITERIA, *_PLOTS, "save", "load"),
    "exam": ("average slope", "LOO", "save", "load"),
}
_TARGETS = {("wells", "average slope"): 10}


def measure(name: str, contender: str, folder: Path) -> pd.DataFrame:
    case = CASES[name]
    case.load().to_csv(folder / "data.csv", index=False)
    setting = case.rstanarm[0] if contender == "rstanarm" else "diagonal"
    options = {"contender": contender, "setting": setting, "verbs": VERBS[name], "patience": 600}
    runs = run_job(case, folder, **options, warms=False, repeats=5, seconds=1)
    verb, _, way = (column for _, column in runs["setting"].str.partition("/").items())
    targets = [_TARGETS.get((name, one), 2) for one in verb]
    return runs.assign(task=verb + f", `{name}`", setting=way, target=targets)
