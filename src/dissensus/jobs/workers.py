"""Run parts of a job on Dask: a local cluster, or one that is already running."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, TypeVar

from dissensus.core.errors import DissensusError, require_extra
from dissensus.core.messages import names_flags, naming_flags, option
from dissensus.encoders import Encoder

T = TypeVar("T")
R = TypeVar("R")

_SECONDS_TO_CONNECT = 20


@contextmanager
def connect(workers: int | None, scheduler: str | None) -> Iterator[Any]:
    """A Dask client."""
    if workers is not None and scheduler is not None:
        raise DissensusError(
            f"Give {option('workers')} for a local cluster or {option('scheduler')} for a running one, "
            "not both."
        )
    if workers is not None and workers < 1:
        raise DissensusError(f"{option('workers')} must be at least 1.")
    require_extra("dask", "Running on a cluster")
    from distributed import Client, LocalCluster

    with ExitStack() as stack:
        if scheduler is None:
            # Dask's own defaults would listen on every interface.
            local = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                processes=True,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                silence_logs=logging.ERROR,
            )
            scheduler = stack.enter_context(local).scheduler_address
        try:
            client = stack.enter_context(Client(scheduler, timeout=_SECONDS_TO_CONNECT, set_as_default=False))
            client.wait_for_workers(1, timeout=_SECONDS_TO_CONNECT)
        except (OSError, ValueError) as error:
            raise DissensusError(
                f"No Dask scheduler with a worker answered at {scheduler}. Check the address, and that "
                f"`dask scheduler` and `dask worker` are running. ({error})"
            ) from None
        yield client


def ordered_map(client: Any, function: Callable[[T], R], jobs: Iterable[T]) -> Iterator[R]:
    """Results in order, with a few jobs a worker in flight. Dask reruns the jobs of a worker that dies."""
    from distributed import KilledWorker

    pending: deque[Any] = deque()
    try:
        for job in jobs:
            # Bound to the function, the job is opaque to Dask, which would otherwise look for keys inside it.
            pending.append(client.submit(partial(_speaking, names_flags(), function, job), pure=False))
            while len(pending) > 3 * max(1, sum(client.nthreads().values())):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    except KilledWorker:
        raise DissensusError(
            "Several workers in turn died on the same part. Give each more memory, then run this again."
        ) from None


def _speaking(with_flags: bool, function: Callable[[T], R], job: T) -> R:
    """A worker's messages name options as the front end's do."""
    with naming_flags(with_flags):
        return function(job)


@contextmanager
def encoding_on_cluster(
    encoders: Sequence[Encoder], workers: int | None, scheduler: str | None
) -> Iterator[None]:
    if workers is None and scheduler is None:
        yield
        return
    with connect(workers, scheduler) as client:
        for encoder in encoders:
            encoder.remote = partial(ordered_map, client)
        try:
            yield
        finally:
            for encoder in encoders:
                encoder.remote = None
