"""A fit as one netCDF file, and back. docs/saving.md describes the format."""

from ..atomic import PathLike
from ..base_fit import BaseFit
from ..errors import Error, FileError
from ..program_fit import ProgramFit
from ..result import Fit
from . import formula_fits, program_fits
from .container import Draft, opened


def file_of(fit: BaseFit, *, log_likelihood: bool, predictive: bool) -> memoryview:
    if isinstance(fit, ProgramFit):  # whose per-row values only Stan could compute again
        draft = Draft(fit.to_arviz())
        return draft.finish({"kind": "program"} | program_fits.record(fit, draft))
    assert isinstance(fit, Fit)
    draft = Draft(fit.to_arviz(log_likelihood, predictive))
    return draft.finish({"kind": "formula"} | formula_fits.record(fit, draft))


def load(path: PathLike) -> Fit | ProgramFit:
    """The fit that `fit.save(path)` wrote. Nothing in it is run, and CmdStan is not needed."""
    with opened(path) as saved:
        kind = program_fits if saved.record["kind"] == "program" else formula_fits
        try:
            fit: Fit | ProgramFit = kind.restore(saved)
        except Error as error:
            raise FileError(f"{path} cannot be opened as a fit. {error}") from error
    return fit._announced()
