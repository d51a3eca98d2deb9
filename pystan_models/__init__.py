"""Bayesian regression with interactions, on Stan."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import (
    ArgumentError,
    DataError,
    DataWarning,
    DiagnosticsWarning,
    DownloadError,
    Error,
    FileError,
    FormulaError,
    MissingPackageError,
    ModelWarning,
    PriorError,
    ProgramError,
    SamplingError,
    ToolchainError,
)

if TYPE_CHECKING:
    from . import datasets
    from .calibration import Calibration, calibrate
    from .criterion import Criterion
    from .crosschecking import Crosscheck, crosscheck
    from .dag import Dag
    from .estimates import Estimates
    from .many import fit_many
    from .model import Model
    from .model_comparison import compare, plot_compare, plot_interaction
    from .pooling import Simpsons, simpsons
    from .program import StanProgram
    from .program_fit import ProgramFit
    from .result import Fit
    from .saving import load
    from .table.read import read_table

__all__ = [
    "ArgumentError",
    "Calibration",
    "Criterion",
    "Crosscheck",
    "Dag",
    "DataError",
    "DataWarning",
    "DiagnosticsWarning",
    "DownloadError",
    "Error",
    "Estimates",
    "FileError",
    "Fit",
    "FormulaError",
    "MissingPackageError",
    "Model",
    "ModelWarning",
    "PriorError",
    "ProgramError",
    "ProgramFit",
    "SamplingError",
    "Simpsons",
    "StanProgram",
    "ToolchainError",
    "calibrate",
    "compare",
    "crosscheck",
    "datasets",
    "fit_many",
    "load",
    "plot_compare",
    "plot_interaction",
    "read_table",
    "simpsons",
]

# Loaded on first use, so that the command's help need not import pandas.
_HOMES = {
    "Calibration": ".calibration",
    "calibrate": ".calibration",
    "Crosscheck": ".crosschecking",
    "crosscheck": ".crosschecking",
    "fit_many": ".many",
    "Criterion": ".criterion",
    "Dag": ".dag",
    "Estimates": ".estimates",
    "Fit": ".result",
    "Model": ".model",
    "ProgramFit": ".program_fit",
    "StanProgram": ".program",
    "Simpsons": ".pooling",
    "simpsons": ".pooling",
    "load": ".saving",
    "compare": ".model_comparison",
    "plot_compare": ".model_comparison",
    "plot_interaction": ".model_comparison",
    "read_table": ".table.read",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(_HOMES[name], __name__), name)
    if name == "datasets":
        return import_module(".datasets", __name__)
    if name == "__version__":
        return import_module("importlib.metadata").version("pystan-models")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
