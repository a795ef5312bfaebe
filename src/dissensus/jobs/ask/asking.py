"""Each prompt is sent until its replies settle the verdict, and what they then say."""

import asyncio
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import copy_context
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dissensus.core.arrays import Floats
from dissensus.core.progress import Advance, track
from dissensus.core.scale import Scale
from dissensus.jobs.ask.endpoint import Endpoint, RejectedError, RequestError
from dissensus.jobs.ask.journal import Journal
from dissensus.jobs.ask.replies import Reply, after_thoughts, find_answer
from dissensus.jobs.ask.shares import Fork, first_fork, is_enough, level_shares

# Enough for a level; for a level and its reasons; for thoughts.
LIMITS = (32, 512, 4096)
# A run gives up after so many texts in a row fail, or so many first replies are of no use.
_MOST_FAILURES = 8
_MOST_USELESS = 100


@dataclass
class Prompt:
    """One prompt, and what its replies have said so far.

    Attributes:
        request: The digest under which they are kept.
        wanted: How many replies to ask for, where probabilities do not settle it sooner.
        steps: The level that each whole answer named.
        failures: The replies that named none.
        cut_at: The highest limit on tokens that cut a reply short.
    """

    request: str
    words: str
    scale: Scale
    wanted: int
    steps: list[int] = field(default_factory=list)
    forks: list[Fork] = field(default_factory=list)
    failures: list[Reply] = field(default_factory=list)
    cut_at: int = 0

    @property
    def is_done(self) -> bool:
        is_filtered = any(each.ending == "filtered" for each in self.failures)
        return is_filtered or is_enough(self.forks) or len(self.steps) + len(self.failures) >= self.wanted

    @property
    def shares(self) -> Floats | None:
        """Where the server gave probabilities."""
        draws = max(self.wanted - len(self.failures), len(self.forks))
        return level_shares(self.forks, draws) if self.forks else None

    def add(self, reply: Reply) -> None:
        if reply.ending == "cut short":
            self.cut_at = max(self.cut_at, reply.limit)
        elif stated := find_answer(reply, self.scale):
            self.steps.append(stated.step)
            self.forks += filter(None, [first_fork(reply, stated, self.scale)])
        else:
            self.failures.append(reply)

    def add_reading(
        self, reply: str, step: int | None, shares: list[float] | None, cut_at: int | None
    ) -> None:
        """A reply that was stored without its tokens or its ending. Its text is read afresh."""
        stated = find_answer(Reply(reply), self.scale)
        was_misread = step is not None or (shares and not after_thoughts(reply).strip())
        if not stated and (cut_at or was_misread):
            self.cut_at = max(self.cut_at, cut_at or 0)
            return
        self.add(Reply(reply))
        # Its shares were biased where levels start alike, and may be those of a thought.
        starts = {level.casefold()[:2].strip() for level in self.scale.levels}
        are_apart = len(starts) == len(self.scale) and not any(
            each[0] in starts - {each} or each[0] == "-" for each in starts
        )
        if stated and shares and are_apart and shares[stated.step] > 1e-3:
            self.forks.append(Fork(np.array(shares), {}))


@dataclass
class Asking:
    """Requests side by side. `limits` are those on a reply's tokens, to try in turn."""

    server: Endpoint
    journal: Journal
    limits: Sequence[int]
    last_failure: str = ""
    _failures: int = 0
    _useless: int = 0
    _enough: int = 0
    _has_answer: bool = False
    _is_over: bool = False

    def restore(self, prompt: Prompt) -> None:
        for reading in self.journal.readings[prompt.request]:
            prompt.add_reading(**reading)
        for reply in self.journal.replies[prompt.request]:
            prompt.add(reply)
        self._has_answer |= bool(prompt.steps)

    def is_open(self, prompt: Prompt) -> bool:
        return not prompt.is_done and prompt.cut_at < self.limits[-1]

    def work_through(self, prompts: Sequence[Prompt], concurrency: int) -> None:
        # A thread of its own, since a notebook has an event loop already.
        with (
            track("Asking", len(prompts)) as advance,
            track("Tokens used", None) as spend,
            ThreadPoolExecutor(1) as thread,
        ):
            work = self._all(iter(prompts), concurrency, advance, spend)
            try:
                running = thread.submit(copy_context().run, asyncio.run, work)
                # Polars handles signals so that Ctrl-C does not end a wait. It is seen between two.
                while not wait([running], timeout=0.05).done:
                    pass
                running.result()
            finally:
                # After Ctrl-C, the requests under way are paid for, so they still reach the journal.
                self._is_over = True

    async def _all(
        self, waiting: Iterator[Prompt], concurrency: int, advance: Advance, spend: Advance
    ) -> None:
        spent = 0

        async def work() -> None:
            nonlocal spent
            try:
                while not self._is_over and (prompt := next(waiting, None)):
                    await self._one(prompt)
                    advance(1)
                    spend((used := self.server.tokens_in + self.server.tokens_out) - spent)
                    spent = used
            except BaseException:
                self._is_over = True
                raise

        async with self.server:
            ends: list[Any] = await asyncio.gather(
                *(work() for _ in range(concurrency)), return_exceptions=True
            )
        for error in filter(None, ends):
            raise error

    async def _one(self, prompt: Prompt) -> None:
        while self.is_open(prompt) and not self._is_over:
            limit = next(each for each in self.limits if each > prompt.cut_at and each >= self._enough)
            try:
                reply = await self.server.reply_to(prompt.words, limit)
            except RequestError as error:
                self.last_failure = str(error)
                # A server that rejects some texts may take the next, however many stand together.
                if not isinstance(error, RejectedError):
                    self._failures += 1
                    self._is_over |= self._failures >= _MOST_FAILURES
                elif not self._has_answer:
                    self._count_useless()
                return
            self.journal.add(prompt.request, reply)
            prompt.add(reply)
            self._failures = 0
            self._has_answer |= bool(prompt.steps)
            if reply.ending == "whole":
                self._enough = max(self._enough, limit)
            if not self._has_answer and not reply.is_refusal and self._count_useless():
                self.last_failure = f"the first {_MOST_USELESS} replies named no level"

    def _count_useless(self) -> bool:
        self._useless += 1
        self._is_over |= self._useless >= _MOST_USELESS
        return self._is_over
