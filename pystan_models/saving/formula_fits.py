"""The fit of a formula. Its model is built again from the text, by the parser that users meet."""

import json
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import one_blas_thread
from ..errors import FileError, listing
from ..model import Model
from ..result import Fit
from ..spec.building import specify
from ..spec.families import find_family, find_link
from ..spec.inputs import Options, UsedData
from ..spec.layout import layout_of
from ..spec.parsing import parse_formulas
from . import samples
from .container import Draft, Saved
from .values import viewed

_OPTIONS = ("priors", "trials", "weights", "success", "reference", "dropna")
_OF_DATA = ("n_incomplete", "n_weightless", "missing_outcome", "is_simulated")
_FORMULAS = ("formula", "second_formula")


def record(fit: Fit, draft: Draft) -> dict[str, Any]:
    spec, frame = fit._spec, fit._spec.data.frame
    draft.attrs.update(zip(_FORMULAS, spec.options.formula.texts, strict=False))
    draft.attrs["stan_code"] = fit.run.stan_code or fit.model.stan_code
    return {
        "options": draft.pack({name: getattr(spec.options, name) for name in _OPTIONS}),
        # Defaults too, so that a change in how they are chosen cannot reach a saved fit.
        "priors": draft.pack({name: prior.arguments for name, prior in spec.priors.items()}),
        "distributions": [prior.name for prior in spec.priors.values()],
        "data": draft.pack({name: getattr(spec.data, name) for name in _OF_DATA}),
        "rows": draft.pack(frame.index),
        "columns": [_column(str(name), column, draft) for name, column in frame.items()],
    } | samples.record(fit._draws, fit.diagnostics, layout_of(spec), draft)


def _column(name: str, column: pd.Series, draft: Draft) -> dict[str, Any]:
    """Into the group `data`, in a form that other readers of netCDF can use."""

    def add(values: np.ndarray, **attrs: str) -> dict[str, str]:
        return draft.add(values, "data", name, "obs", attrs)

    if column.dtype == "category":
        levels = column.cat.categories
        codes = add(column.cat.codes.to_numpy(), levels=json.dumps(list(map(str, levels))))
        ordered = bool(column.cat.ordered)
        return {"name": name, "values": codes, "levels": draft.pack(levels), "ordered": ordered}
    values = column.to_numpy()
    if values.dtype.kind in "if":
        return {"name": name, "values": add(values)}
    attrs = {"units": "microseconds since 1970-01-01"} if values.dtype.kind == "M" else {}
    stored = add(values.view(f"i{values.itemsize}"), **attrs)
    return {"name": name, "values": viewed(stored, values.dtype)}


def restore(saved: Saved) -> Fit:
    attrs, record = saved.attrs, saved.record
    family = find_family(attrs["family"])
    formula = parse_formulas([attrs[name] for name in _FORMULAS if name in attrs], family)

    columns = {
        column["name"]: pd.Categorical.from_codes(
            column["values"], column["levels"], column["ordered"]
        )
        if "levels" in column
        else column["values"]
        for column in record["columns"]
    }
    frame = pd.DataFrame(columns, record["rows"], copy=False)
    options = Options(formula, family, find_link(family, attrs["link"]), **record["options"])
    with one_blas_thread():
        spec = specify(options, UsedData(frame, **record["data"]))

    draws, diagnostics = samples.restore(saved)
    names = tuple(spec.parameters.names_with_effects)
    if names != draws.names:
        raise FileError(
            f"Its formula has the parameters {listing(names, 5)}, but its draws are of "
            f"{listing(draws.names, 5)}. Use another copy, or fit the model again."
        )
    priors = {
        name: replace(spec.priors[name], name=distribution, arguments=values)
        for (name, values), distribution in zip(
            record["priors"].items(), record["distributions"], strict=True
        )
    }
    return Fit(Model._of(replace(spec, priors=priors)), draws, diagnostics)
