"""The one parallel layer: seeded tasks whose results do not depend on the number of workers."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from coenos import progress
from coenos.errors import InputError

Seed = int | np.random.SeedSequence | np.random.Generator | None
Team = Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_blas_limited: ContextVar[bool] = ContextVar("coenos_blas_limited", default=False)


def count_workers(n_jobs: int | None) -> int:
    """The number of workers: None and -1 mean every core."""
    if n_jobs is None or n_jobs == -1:
        import joblib

        return int(joblib.cpu_count())
    if n_jobs < 1:
        raise InputError(f"jobs is {n_jobs}; give 1 or more, or leave it out to use every core.")
    return n_jobs


def generator(seed: Seed) -> np.random.Generator:
    """The random generator for a user's seed."""
    if isinstance(seed, int | np.integer) and seed < 0:
        raise InputError(f"seed is {seed}; give a whole number of 0 or more.")
    return np.random.default_rng(seed)


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Hold BLAS to one thread, since its sums round differently when it splits them.

    Finding the libraries takes milliseconds, so wrap a whole fit: inner uses are then free.
    """
    if _blas_limited.get():
        yield
        return
    token = _blas_limited.set(True)
    try:
        with threadpool_limits(1):
            yield
    finally:
        _blas_limited.reset(token)


def stream_tasks(
    function: Callable[[_Item], _Result],
    items: Sequence[_Item],
    *,
    n_jobs: int | None,
    description: str | None = None,
) -> Iterator[_Result]:
    """Yield ``function(item)`` for each item, in order. Threads do the work by default."""
    workers = min(count_workers(n_jobs), max(len(items), 1))
    task = partial(_run_task, function)
    with single_threaded_blas(), progress.step(description, len(items)) as advance:
        for result in map(task, items) if workers == 1 else _on_workers(task, items, workers):
            advance()
            yield result


def run_tasks(
    function: Callable[[_Item], _Result],
    items: Sequence[_Item],
    *,
    n_jobs: int | None,
    description: str | None = None,
) -> list[_Result]:
    """``[function(item) for item in items]``, in parallel."""
    return list(stream_tasks(function, items, n_jobs=n_jobs, description=description))


def run_seeded(
    function: Callable[[_Item, np.random.Generator], _Result],
    items: Sequence[_Item],
    *,
    seed: Seed,
    n_jobs: int | None,
    description: str | None = None,
) -> list[_Result]:
    """Like `run_tasks`, giving each task a generator of its own, spawned from ``seed``.

    Examples
    --------
    >>> draw = lambda item, rng: int(rng.integers(1000))
    >>> run_seeded(draw, "abc", seed=1, n_jobs=1) == run_seeded(draw, "abc", seed=1, n_jobs=2)
    True
    """
    pairs = list(zip(items, generator(seed).spawn(len(items)), strict=True))
    return run_tasks(lambda pair: function(*pair), pairs, n_jobs=n_jobs, description=description)


def _on_workers(
    task: Callable[[_Item], _Result], items: Sequence[_Item], workers: int
) -> Iterator[_Result]:
    import joblib

    parallel = joblib.Parallel(workers, prefer="threads", return_as="generator")
    yield from parallel(joblib.delayed(task)(item) for item in items)


def _run_task(function: Callable[[_Item], _Result], item: _Item) -> _Result:
    # A worker thread starts with an empty context, but its caller has limited BLAS already.
    token = _blas_limited.set(True)
    try:
        with progress.shown_by(None):
            return function(item)
    finally:
        _blas_limited.reset(token)


def serial(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """The team of one, for code that already runs inside a task."""
    return [function(item) for item in items]


@contextmanager
def thread_team(n_jobs: int | None) -> Iterator[Team]:
    """Yield a ``map`` over threads, for millisecond steps that share arrays in place.

    joblib polls for results, which costs more than such a step takes.
    """
    workers = count_workers(n_jobs)
    with single_threaded_blas(), ThreadPoolExecutor(workers) as pool:

        def team(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
            return list(pool.map(function, items)) if len(items) > 1 else serial(function, items)

        yield team if workers > 1 else serial
