"""Running the studies that were asked for, and writing their pages and an index."""

import os
import tempfile
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from numbers import Integral
from pathlib import Path

import pystan_models as psm

from .. import progress
from ..errors import choices
from .agreement import Ledger
from .page import Page, write_html
from .side_by_side import SEEDS

TITLES = {
    "rugged": "Rugged terrain: an interaction with a category",
    "tulips": "Tulips: an interaction of two numbers",
    "wells": "Wells: slopes of a logistic regression",
    "simpson": "Simpson's paradox: pooling",
}
_DOWNLOADED = ("rugged", "tulips")


@dataclass(frozen=True)
class Outcome:
    pages: list[Path] = field(default_factory=list)  # the studies', and then the index
    disagreements: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)


def reproduce(
    names: Sequence[str],
    out: str | os.PathLike[str],
    *,
    simulated: bool = False,
    pymc: bool = True,
    seed: int = 1,
) -> Outcome:
    """Write a page for each study, with its figures and Stan data beside it, and an index.

    Args:
        names: of "rugged", "tulips", "wells" and "simpson". An empty list means all four.
        out: the folder to write in. It is made if need be.
        simulated: use look-alikes of the rugged and tulips data, which need no download.
        pymc: False leaves out the PyMC fits.
        seed: of every fit.
    """
    names = _known(names)
    if isinstance(seed, bool) or not isinstance(seed, Integral) or not 0 <= seed < SEEDS:
        raise psm.ArgumentError(f"seed must be a whole number from 0 to {SEEDS - 1}, not {seed!r}.")
    folder, without_pymc = _writable(out), _why_no_pymc(is_wanted=pymc)
    outcome, pages, missing = Outcome(), list[Page](), dict[str, str]()
    for name in names:
        is_simulated = simulated and name in _DOWNLOADED
        try:
            data = psm.datasets.load(name, simulated=is_simulated)
        except psm.DownloadError as error:
            missing[name] = str(error)
            outcome.left_out.append(f"The {name} study. {error}")
        else:
            pages.append(Page(name, folder, data, int(seed), without_pymc, Ledger(is_simulated)))
    if not pages:
        raise psm.DownloadError(" ".join(["No study could be made.", *missing.values()]))
    if without_pymc:
        outcome.left_out.append(f"The PyMC fits. {without_pymc}")

    try:
        with progress.bar("Studies", len(pages)) as bar:
            for page in pages:
                outcome.pages.append(_write_study(page))
                outcome.disagreements.extend(
                    f"{page.study}, {check.what}: {check.detail}" for check in page.ledger.failures
                )
                bar.update()
        outcome.pages.append(
            write_html(folder, "index", titles=TITLES, pages=pages, left_out=outcome.left_out)
        )
    except OSError as error:
        if error.filename and Path(error.filename).parent == folder:
            raise _unwritable(error.filename, error) from error
        raise
    return outcome


def _write_study(page: Page) -> Path:
    """The library's warnings go on the page, where the reader of the results will see them."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", psm.ModelWarning)
        context = import_module(f".{page.study}", __package__).run(page)
    ours = [str(w.message) for w in caught if issubclass(w.category, psm.ModelWarning)]
    for other in caught:
        if not issubclass(other.category, psm.ModelWarning):
            warnings.warn_explicit(other.message, other.category, other.filename, other.lineno)
    context |= {"page": page, "title": TITLES[page.study], "warnings": list(dict.fromkeys(ours))}
    return write_html(page.folder, page.study, **context)


def _known(names: Sequence[str]) -> list[str]:
    chosen = [names] if isinstance(names, str) else list(names)
    for name in chosen:
        if name not in list(TITLES):
            raise psm.ArgumentError(
                f"There is no study {name!r}. {choices(name, TITLES, 'studies')}"
            )
    return list(dict.fromkeys(chosen or TITLES))


def _writable(out: str | os.PathLike[str]) -> Path:
    folder = Path(out).expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise _unwritable(folder, error) from error
    return folder


def _unwritable(path: Path, error: OSError) -> psm.ArgumentError:
    return psm.ArgumentError(
        f"Cannot write to {path}: {error.strerror}. Choose a folder that you can write to."
    )


def _why_no_pymc(*, is_wanted: bool) -> str | None:
    if not is_wanted:
        return "They were switched off."
    if find_spec("pymc") is None:
        return "PyMC is not installed. `pystan-models doctor` says how to get it."
    return None
