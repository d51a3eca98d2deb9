"""`predictions`, `comparisons` and `slopes`."""

import csv
from contextlib import suppress
from typing import Any

import numpy as np

import pystan_models as psm

from ..arguments import one_of, whole_number
from ..effects.predictors import MAX_GRID, POINTS_IN_RANGE, Predictor
from ..spec.expression import ELEMENTWISE
from ..table.dates import as_numbers
from .given import READING, Options, by_key, refuse_any, take
from .output import Output
from .results import show_estimates
from .status import DONE


def predictions(options: Options) -> int:
    return _effect("predictions", options)


def comparisons(options: Options) -> int:
    return _effect("comparisons", options)


def slopes(options: Options) -> int:
    return _effect("slopes", options)


def _effect(verb: str, options: Options) -> int:
    file, reading = options.pop("fit"), take(options, *READING)
    output, fit = Output(options, [file, options.get("newdata") or file]), psm.load(file)
    ask = getattr(fit, verb)  # which a hand-written program's fit refuses
    assert isinstance(fit, psm.Fit)
    focal = [_settings(fit, verb, options.pop("focal"))] if "focal" in options else []
    if "conditional" in options:
        options["conditional"] = _settings(fit, "--conditional", options["conditional"])
    if "newdata" in options:
        options["newdata"] = psm.read_table(options["newdata"], **reading)
    else:
        refuse_any(reading, "is for reading --newdata")
    if options.get("average_by") in ([], ["all"]):
        options["average_by"] = True
    if "transform" in options:
        options["transform"] = ELEMENTWISE[one_of("--transform", options["transform"], ELEMENTWISE)]
    if "group_effects" in options:
        options["group_effects"] = _ways(fit, options["group_effects"])
    columns, statements = options.pop("contrast", ()), options.pop("hypothesis", None)
    style = take(options, "points")
    if "plot" not in output.files:
        refuse_any(style, "is for --plot")

    estimates = ask(*focal, **options)
    for column in columns:
        estimates = estimates.contrast(column)
    estimates = estimates.hypothesis(statements) if statements else estimates
    show_estimates(estimates, output, **style)
    return DONE


def _ways(fit: psm.Fit, texts: list[str]) -> Any:
    ways = by_key("--group-effects", [text.rpartition("=")[::2] for text in texts])
    if list(ways) == [""]:
        return ways[""]
    usual = ways.pop("", None)
    return {grouping.name: usual for grouping in fit.model.spec.groupings if usual} | ways


def _settings(fit: psm.Fit, flag: str, texts: list[str]) -> dict[str, Any]:
    spec, pairs = fit.model.spec, []
    for text in texts:
        # Either side may hold an equals sign, so the model's own names decide.
        known = (str(n) for n in spec.data.frame if f"{text}=".startswith(f"{n}="))
        name = max(known, key=len, default=text.partition("=")[0])
        predictor = Predictor(spec, name)
        pairs.append((name, None if text == name else _values(predictor, text[len(name) + 1 :])))
    return by_key(flag, pairs)


def _values(predictor: Predictor, text: str) -> Any:
    """One value or rule by itself, or a list."""
    if predictor.column.dtype == "category" and text in predictor.column.cat.categories.tolist():
        return text
    if ".." in text and predictor.levels is None:
        return _evenly_spaced(predictor, text)
    words = next(csv.reader([text.replace("\n", " ")], skipinitialspace=True))
    values = [word if predictor.column.dtype == "category" else _number(word) for word in words]
    return values[0] if len(values) == 1 else values


def _evenly_spaced(predictor: Predictor, text: str) -> list[Any]:
    parts = list(map(_number, text.split("..")))
    if len(parts) > 3 or "..." in text:
        raise psm.ArgumentError(
            f"Write FROM..TO or FROM..TO..COUNT, as in 0..0.5..6, not {text!r}."
        )
    count = whole_number("COUNT", parts[2], 2, MAX_GRID) if parts[2:] else POINTS_IN_RANGE
    ends = as_numbers(predictor.as_column(predictor.checked(parts[:2])))
    return predictor.at(np.linspace(ends[0], ends[-1], count))


def _number(word: str) -> Any:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(word)
    return word
