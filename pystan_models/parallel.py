"""Independent fits, one after another or on the user's executor."""

from collections.abc import Callable, Iterable
from concurrent.futures import Executor

from . import progress
from .errors import ArgumentError


def cores_for(executor: Executor | None) -> int | None:
    """For each fit. An executor spreads the fits over the cores itself."""
    if executor is not None and not isinstance(executor, Executor):
        raise ArgumentError(
            f"executor must be a concurrent.futures.Executor, not a {type(executor).__name__}. "
            "For Dask, pass client.get_executor()."
        )
    return None if executor is None else 1


def each[Job, Result](
    work: Callable[[Job], Result],
    jobs: Iterable[Job],
    count: int,
    executor: Executor | None,
    description: str,
) -> Iterable[Result]:
    """In the order of the jobs. After an error or Ctrl-C, those that are queued are cancelled."""
    results = map(work, jobs) if executor is None else executor.map(work, jobs)
    return progress.bar(description, count, iterable=results)
