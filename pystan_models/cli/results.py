"""`summary`, `compare`, `crosscheck` and `report`, which read saved fits."""

import sys
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

import pystan_models as psm

from ..arguments import one_of
from ..base_fit import BaseFit
from ..criteria.comparison import heading
from ..fit.display import Page
from .given import Options, by_key, refuse_any
from .output import MOST_ROWS_ON_A_TERMINAL, Output
from .status import DISAGREED, DONE


def summary(options: Options) -> int:
    output, fit = Output(options, [options["fit"]]), psm.load(options.pop("fit"))
    if statements := options.pop("hypothesis", None):
        refuse_any(options, "does not go with --hypothesis")
        show_estimates(fit.hypothesis(statements), output)
    else:
        output.plot(partial(fit.plot_forest, **output.intervals))
        show_parameters(fit, output, **options)
    return DONE


def show_parameters(fit: BaseFit, output: Output, *, groups: bool = False) -> None:
    asked: Options = output.intervals | {"groups": groups}
    output.show(partial(fit._page, **asked), partial(fit.summary, **asked))


def show_estimates(estimates: psm.Estimates, output: Output, **style: Any) -> None:
    def table() -> pd.DataFrame:
        rows = estimates.summary(**output.intervals)
        if not estimates._quantities.is_per_row:
            return rows
        return rows.set_axis(rows.index.to_flat_index().rename("row"))

    output.plot(partial(estimates.plot, **output.intervals, **style))
    output.show(partial(estimates._page, **output.intervals, most=MOST_ROWS_ON_A_TERMINAL), table)


def compare(options: Options) -> int:
    files = list(dict.fromkeys(options.pop("fits")))
    output, stems = Output(options, files), [Path(file).stem for file in files]
    names = stems if len(set(stems)) == len(files) else files
    fits: dict[str, Any] = dict(zip(names, map(psm.load, files), strict=True))
    if options.pop("refit", False):
        one_of("With --refit, --ic", options.get("ic", "loo"), ["loo"])
        fits = {name: fit.loo(refit=True) for name, fit in fits.items()}
    table = psm.compare(fits, **options)
    output.plot(partial(psm.plot_compare, table))
    output.show(partial(_ranking, table), lambda: table)
    return DONE


def _ranking(table: pd.DataFrame) -> Page:
    facts, texts = table.attrs, table.drop(columns="warning").map("{:,.1f}".format)
    texts["weight"] = table["weight"].map("{:.2f}".format)
    texts["warning"] = table["warning"].map({True: "yes", False: ""})
    note = f"diff is from the best, and dse is its standard error. Weights: {facts['method']}."
    return Page([heading(table)], texts, [note])


def crosscheck(options: Options) -> int:
    file = options.pop("fit")
    output = Output(options, [file, options.get("against") or file])
    names = {
        ours: theirs or None for ours, theirs in by_key("--name", options.pop("names", ())).items()
    }
    check = psm.crosscheck(psm.load(file), names=names, **options)
    output.show(check._page, lambda: check.table.rename_axis("parameter"))
    if output.format != "table":
        print(f"Cross-check {check.verdict}.", *check.reasons, file=sys.stderr)
    output.plot(check.plot)
    return DONE if check.passed else DISAGREED


def report(options: Options) -> int:
    file = options["fit"]
    fit = psm.load(file)
    options.setdefault("out", str(Path(file).with_suffix(".html")))
    Output(options, [file]).write("out", fit.report)
    return DONE
