"""How many cores to use, and ways to use them."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")


def thread_count() -> int:
    """`OMP_NUM_THREADS` if it is set, as in numpy and torch; otherwise every core that we may run on."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    if limit.isdecimal() and int(limit) > 0:
        return int(limit)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def side_jobs() -> Iterator[Callable[[Callable[[], Any]], Future[Any]]]:
    """Yield a function that starts a job beside the block's own work or, on one core, sees it through."""

    def start(job: Callable[[], Any]) -> Future[Any]:
        future = pool.submit(job)
        if thread_count() == 1:
            wait([future])
        return future

    with ThreadPoolExecutor(thread_count()) as pool:
        yield start


def thread_map(function: Callable[[T], R], jobs: Iterable[T]) -> Iterator[R]:
    """In order. For numpy, scipy and onnxruntime calls, which release the interpreter lock."""
    jobs = list(jobs)
    if len(jobs) < 2 or thread_count() == 1:
        yield from map(function, jobs)
        return
    pool = ThreadPoolExecutor(thread_count())
    try:
        yield from pool.map(function, jobs)
    finally:
        # On Ctrl-C, do not wait for the jobs that have not started.
        pool.shutdown(cancel_futures=True)
