"""The runs as Markdown tables, and whether they meet their targets."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

_NAMES = {"bambi": "Bambi"}
# Misses that docs/performance.md explains. They are marked, and do not fail the run.
_KNOWN_LOSSES = (
    *("build, ", "summary, ", "plot effect, ", "plot trace, ", "save, ", "cold start"),
    "compile after `cache warm`: logistic",
)
_KNOWN_TO_GROW_FASTER = ("sample", "build", "quap")
_MOST_GROWTH = 12  # in time or memory, for ten times the rows
# Seconds and megabytes, by task and rows.
_LIMITS = {
    ("`pystan-models --help`", 100): (0.3, np.inf),
    ("`pystan-models fit --out`", 10_000): (3, np.inf),
    ("`pystan-models fit --out`", 1_000_000): (60, 2_000),
    ("average slope", 100_000): (np.inf, 500),
    ("LOO", 100_000): (np.inf, 500),
}

type Line = tuple[list[str], bool]  # its cells, and whether it meets its target


def tables(runs: pd.DataFrame) -> tuple[str, bool]:
    runs = runs.reindex(columns=runs.columns.union(["ess", "setting", "rows"]))
    is_growth = runs["part"] == "growth"
    sizes = sorted(runs["rows"].dropna().unique())
    both = {
        ("task", "ours", "best peer", "which", "ratio", "target"): _against_peers(runs[~is_growth]),
        ("task", *(f"{n:,.0f} rows" for n in sizes), "growth", "memory", "its growth"): _growth(
            runs[is_growth]
        ),
    }
    texts, is_met = [], True
    for heading, made in both.items():
        if lines := list(made):
            rule = ["---" if name in ("task", "which") else "--:" for name in heading]
            rows = ([cells[0] + ("" if ok else " **missed**"), *cells[1:]] for cells, ok in lines)
            texts.append("\n".join(map(_row, [heading, rule, *rows])))
            is_met &= all(ok or _is_known(cells[0]) for cells, ok in lines)
    return "\n\n".join(texts), is_met


def _is_known(task: str) -> bool:
    return task.startswith(_KNOWN_LOSSES) or task in _KNOWN_TO_GROW_FASTER


def _against_peers(runs: pd.DataFrame) -> Iterator[Line]:
    """A fit is judged by its effective draws per second, and the rest by their seconds."""
    runs = runs.assign(rate=runs["ess"].fillna(1) / runs["seconds"]).fillna({"setting": ""})
    for task, own in runs.groupby("task", sort=False):
        medians = own.groupby(["contender", "setting"])[["rate", "seconds"]].median()
        if "ours" not in medians.index or len(medians) == 1:
            continue
        ours, peers = medians.loc["ours"].iloc[0], medians.drop("ours")
        name, setting = best = peers["rate"].idxmax()
        ratio, target = ours["rate"] / peers.loc[best, "rate"], own["target"].iloc[0]
        figures = [
            f"{one['rate']:,.0f}/s ({_figure(one['seconds'])} s)"
            if own["ess"].notna().any()
            else f"{_figure(one['seconds'])} s"
            for one in (ours, peers.loc[best])
        ]
        which = ", ".join(filter(None, [_NAMES.get(name, name), setting]))
        yield (
            [
                str(task),
                *figures,
                which,
                f"{_figure(ratio)}x",
                f"{round(target, 2):g}x",
            ],
            ratio >= target,
        )


def _growth(runs: pd.DataFrame) -> Iterator[Line]:
    for task, own in runs.groupby("task", sort=False):
        used = own.set_index("rows").sort_index()[["seconds", "megabytes"]]
        growth = used.iloc[-1] / used.iloc[-2:].iloc[0]
        is_met = (growth <= _MOST_GROWTH).all() and all(
            (row < _LIMITS.get((task, rows), np.inf)).all() for rows, row in used.iterrows()
        )
        memory = [f"{used['megabytes'].iloc[-1]:,.0f} MB", f"{growth['megabytes']:.1f}x"]
        seconds = map(_figure, used["seconds"])
        yield [str(task), *seconds, f"{growth['seconds']:.1f}x", *memory], bool(is_met)


def _figure(value: float) -> str:
    """Two digits, or all the whole ones."""
    return f"{value:,.{max(0, 1 - int(np.floor(np.log10(value))))}f}"


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
