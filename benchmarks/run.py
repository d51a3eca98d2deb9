"""Time pystan_models beside its peers, and print the tables of docs/performance.md.

Run it with `make benchmark`, on an otherwise idle machine. It fails if a target is missed. Each
measurement replaces its last one in benchmarks/results, so a part can be run again alone.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from . import cold, fits, growth, programs, verbs
from .cases import CASES
from .jobs import HERE
from .tables import tables

RESULTS = HERE / "results"
EVERYONE = ("ours", "bambi", "rstanarm")
# Each part's function, its subjects and its contenders.
PARTS = {
    "fits": (fits.measure, CASES, EVERYONE),
    "verbs": (verbs.measure, verbs.VERBS, EVERYONE),
    "programs": (programs.measure, ["all"], ["ours"]),
    "cold": (cold.measure, ["wells"], EVERYONE),
    "compiles": (cold.compiles, ["all"], ["ours"]),
    "growth": (growth.measure, growth.SIZES, ["ours"]),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS)
    parser.add_argument("--only", nargs="+", metavar="NAME", help="of these cases or sizes")
    parser.add_argument("--contenders", nargs="+", choices=EVERYONE, default=EVERYONE)
    options = parser.parse_args()

    RESULTS.mkdir(exist_ok=True)
    files, has_failed = [], False
    for part, (measure, subjects, contenders) in PARTS.items():
        for name in subjects:
            for contender in contenders:
                files.append(file := RESULTS / f"{part} {name} {contender}.csv")
                is_chosen = part in options.parts and contender in options.contenders
                if not is_chosen or name not in (options.only or subjects):
                    continue
                file.unlink(missing_ok=True)
                start = time.perf_counter()
                try:
                    with tempfile.TemporaryDirectory() as folder:
                        runs = measure(name, contender, Path(folder))
                except ChildProcessError as error:  # the rest takes too long to lose
                    print(file.stem, error, file=sys.stderr)
                    has_failed = True
                    continue
                if runs is not None:
                    defaults = {"contender": contender, "part": part}
                    runs.assign(**{k: v for k, v in defaults.items() if k not in runs}).to_csv(
                        file, index=False
                    )
                    print(f"{file.stem}: {time.perf_counter() - start:.0f} s", file=sys.stderr)
    runs = pd.concat(pd.read_csv(file) for file in files if file.exists())
    text, is_met = tables(runs)
    print(text)
    return 0 if is_met and not has_failed else 1


if __name__ == "__main__":
    sys.exit(main())
