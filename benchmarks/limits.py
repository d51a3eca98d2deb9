"""How long input past each limit takes to be refused. Run `python -m benchmarks.limits`."""

import sys
import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd

import pystan_models as psm

MOST_SECONDS = 2
N_ROWS = 1_000_000


def _joined(count: int, sign: str = " + ", pattern: str = "x{}") -> str:
    return sign.join(map(pattern.format, range(count)))


def _cases() -> Iterator[tuple[str, Callable[[], object]]]:
    rng, row = np.random.default_rng(1), np.arange(N_ROWS)
    data = pd.DataFrame(rng.normal(size=(N_ROWS, 3)), columns=["y", "x", "z"])
    data = data.assign(id=row, g=row % 3_000, h=row % 29, label=[f"p{n}" for n in row])
    formulas = {
        "24,000 characters": "x + " * 6_000 + "x",
        "26 terms to the power 9": f"({_joined(26)})**9",
        "40 predictors joined by *": _joined(40, " * "),
        "2,000 predictors joined by /": _joined(2_000, " / "),
        "9,000 brackets": "I" + "(" * 9_000 + "x" + ")" * 9_000,
        "1,000 group terms": _joined(1_000, pattern="(1 | x{})"),
        "11 factors crossed": _joined(11, ":", "I(x > 0.{}1)"),
        "3,000 x 3,000 levels": "C(g) * C(g + 1)",
        "a million labels as a factor": "C(label)",
        "two splines of 500 columns": "bs(x, df=500) + bs(z, df=500)",
        "100 polynomials of degree 20": _joined(100, pattern="poly(x + {}, 20)"),
        "57 columns that vary": "(C(h) + C(h):x | g)",
        "29 million group effects": "(C(h) | id)",
    }
    for name, right in formulas.items():
        yield name, partial(psm.Model, f"y ~ {right}", data)

    model = psm.Model("y ~ x + z", data)
    fit = model.quap(seed=1)
    large = fit.predictions({"x": range(500_000), "z": [0, 1]})
    yield "a long prior", partial(model.with_priors, {"x": f"normal({'1, ' * 10**6})"})
    yield "a long prior key", partial(model.with_priors, {"x" * 10**6: "normal(0, 1)"})
    yield "10 billion draws", partial(model.sample, chains=1_000, draws=10**7)
    yield "rows x draws for ArviZ", fit.to_arviz
    yield "a billion values", partial(fit.predictions, {"x": range(10**9)})
    yield "two axes of a million", partial(fit.predictions, dict.fromkeys("xz", range(10**6)))
    yield "a grid in every row", partial(fit.predictions, {"x": range(2_000)}, others="observed")
    yield "pairs of 1,000 values", partial(fit.comparisons, {"x": range(1_000)})
    yield "contrasts of 500,000 values", partial(large.contrast, "x")
    yield "a hypothesis on a million estimates", partial(large.hypothesis, "b1 > b2")


def refusals() -> bool:
    """True if each is within the limit. The data have a million rows."""
    seconds = {}
    for name, attempt in _cases():
        start = time.perf_counter()
        try:
            attempt()
        except psm.Error:
            seconds[name] = time.perf_counter() - start
        else:
            sys.exit(f"{name} was not refused")
    table = pd.Series(seconds)
    print(table.to_string(float_format="{:.3f} s".format), end="\n\n")
    is_met = bool(table.max() < MOST_SECONDS)
    print(f"slowest: {table.idxmax()}, {table.max():.2f} s", "MISSED" * (not is_met))
    return is_met


if __name__ == "__main__":
    sys.exit(not refusals())
