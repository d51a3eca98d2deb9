"""Independent work: fits here or on the user's executor, and arithmetic on this machine's cores."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial
from itertools import batched

from . import arguments, progress
from .errors import ArgumentError

_MOST_THREADS = 8  # more would only queue for the interpreter
_JOBS_PER_TURN, _TURNS_AHEAD = 4, 8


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
) -> Iterator[Result]:
    """In the order of the jobs. After an error or Ctrl-C, those that are queued are cancelled."""
    if executor is None:
        yield from progress.bar(description, count, iterable=map(work, jobs))
        return
    # Dask's `map` takes no iterator, and would look inside the arguments for tasks of its own.
    futures = deque(executor.submit(partial(work, job)) for job in jobs)
    try:
        for _ in progress.bar(description, iterable=range(count)):
            yield futures[0].result()
            futures.popleft()
    finally:
        for future in futures:
            future.cancel()


def in_threads[Job, Result](work: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
    """In order, for short jobs in NumPy. Few are begun at a time, so Ctrl-C need not wait."""
    threads = min(arguments.cores_or_available(None), _MOST_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        for turns in batched(batched(jobs, _JOBS_PER_TURN), _TURNS_AHEAD * threads):
            for results in pool.map(lambda turn: list(map(work, turn)), turns):
                yield from results
