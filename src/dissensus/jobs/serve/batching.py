"""One thread runs the model. Requests that arrive while it is busy are merged into its next batch."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

import numpy as np

from dissensus.core.items import Items
from dissensus.jobs.serve.schemas import Limits
from dissensus.models.model import CriteriaPredictions, Models

T = TypeVar("T")


class BusyError(Exception):
    """Too many requests are waiting."""


@dataclass(eq=False)
class _Job:
    items: Items
    cut: str | None
    result: Future[CriteriaPredictions] = field(default_factory=Future)

    @cached_property
    def size(self) -> float:
        features = sum(values.estimated_size() for values in self.items.features.values())
        return self.items.frame.estimated_size() + features


class Batcher:
    """An idle model starts at once: no request is held back in the hope of company."""

    def __init__(self, models: Models, limits: Limits) -> None:
        self._models = models
        self._limits = limits
        self._waiting: list[_Job] = []
        self._lock = threading.Lock()
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="model")

    def check_room(self) -> None:
        if len(self._waiting) >= self._limits.waiting_requests:
            raise BusyError

    def submit(self, items: Items, cut: str | None = None) -> Future[CriteriaPredictions]:
        """Cancelling the future gives up its place in the queue."""
        job = _Job(items, cut)
        with self._lock:
            self.check_room()
            self._waiting.append(job)
        job.result.add_done_callback(lambda _: self._withdraw(job))
        self._worker.submit(self._run_next_batch)
        return job.result

    def between_batches(self, work: Callable[[], T]) -> Future[T]:
        """For other numerical work, whose limits on threads would disturb the model's."""
        return self._worker.submit(work)

    def _withdraw(self, job: _Job) -> None:
        with self._lock:
            if job in self._waiting:
                self._waiting.remove(job)

    def _run_next_batch(self) -> None:
        if batch := [job for job in self._take_batch() if job.result.set_running_or_notify_cancel()]:
            self._run(batch)

    def _take_batch(self) -> list[_Job]:
        """The oldest request, and those after it with the same cut, up to the size of the largest request."""
        batch: list[_Job] = []
        texts = size = 0.0
        with self._lock:
            for job in list(self._waiting):
                grown = texts + len(job.items), size + job.size
                fits = grown[0] <= self._limits.texts and grown[1] <= self._limits.body_bytes
                if not batch or (fits and job.cut == batch[0].cut):
                    batch.append(job)
                    self._waiting.remove(job)
                    texts, size = grown
        return batch

    def _run(self, batch: list[_Job]) -> None:
        try:
            items = batch[0].items if len(batch) == 1 else Items.concat([job.items for job in batch])
            predicted = self._models.predict_items(items, cut=batch[0].cut)
        except BaseException as error:  # A panic in Polars or the tokenizer is not an Exception.
            if len(batch) == 1:
                batch[0].result.set_exception(error if isinstance(error, Exception) else RuntimeError())
            else:
                # One request's failure must not become its neighbours'.
                for job in batch:
                    self._run([job])
            return
        start = 0
        for job in batch:
            rows = np.arange(start, start + len(job.items))
            job.result.set_result(
                CriteriaPredictions({name: own.take(rows) for name, own in predicted.items()})
            )
            start += len(job.items)
