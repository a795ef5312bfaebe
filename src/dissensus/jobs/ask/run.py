"""A language model's verdicts on texts, from any OpenAI-compatible server."""

import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING, Any, Unpack, cast

import numpy as np
import polars as pl

from dissensus.core.criteria import stack
from dissensus.core.digests import job_digest
from dissensus.core.errors import DissensusError, require_extra, warn
from dissensus.core.messages import listed
from dissensus.core.options import Levels, PathArg, ReadOptions, Source, inputs_of
from dissensus.core.outputs import check_file
from dissensus.core.progress import log, track
from dissensus.core.scale import Scale, parse_levels
from dissensus.jobs.ask.journal import Answer, Journal, open_journal
from dissensus.jobs.ask.replies import find_answer, level_shares, prompt_for
from dissensus.reading import iter_items
from dissensus.writing import check_table, write_table

if TYPE_CHECKING:
    from dissensus.jobs.ask.endpoint import Endpoint

_MOST_CONCURRENT = 256
# A run gives up after so many texts in a row fail, or so many first replies name no level.
_MOST_FAILURES = 8
_MOST_UNPARSED = 100
_FEWEST_TO_VARY = 20


@dataclass(frozen=True, eq=False, repr=False)
class Answers:
    """What `ask` returns. With several questions, a text counts once for each.

    Attributes:
        answered: Texts with a verdict.
        failed: Texts that still lack replies, because requests failed or the run gave up.
        unparsed: Replies that named no level, those of earlier runs included.
        requests, tokens_in, tokens_out: What this run paid for.
    """

    table: pl.DataFrame
    texts: int
    answered: int
    failed: int
    unparsed: int
    requests: int
    tokens_in: int
    tokens_out: int

    def __repr__(self) -> str:
        return (
            f"Verdicts on {self.answered:,} of {self.texts:,} texts. Unparsed replies: {self.unparsed:,}. "
            f"This run got {self.requests:,} replies, for {self.tokens_in:,} tokens in and "
            f"{self.tokens_out:,} out."
        )

    def to_polars(self) -> pl.DataFrame:
        """The table that `dissensus ask` writes, fit for `verdicts=`."""
        return self.table

    def to_dict(self) -> dict[str, int]:
        return {name: value for name, value in vars(self).items() if name != "table"}


def ask(  # type: ignore[misc]
    source: Source,
    *,
    endpoint: str,
    llm: str,
    question: str | Mapping[str, str],
    scale: "Levels | Mapping[str, Levels]",
    output: PathArg | None = None,
    samples: int = 5,
    max_tokens: int = 32,
    key_env: str | None = None,
    concurrency: int = 8,
    timeout: float = 60,
    retries: int = 3,
    **options: Unpack[ReadOptions],
) -> Answers:
    """Send each text to a language model, and collect its verdicts.

    Args:
        endpoint: The server's address, such as `http://localhost:8000/v1`. Texts go nowhere else.
        llm: The model's name there, which becomes the judge's.
        question: One question, or one for each criterion by its name.
        scale: The levels to choose from; or by criterion, with `*` for the rest.
        output: The file of verdicts. Replies are kept beside it, so that no later run pays for them again.
        samples: How often to ask about each text, where the server gives no log-probabilities.
        key_env: The environment variable that holds the key. Without it, `OPENAI_API_KEY` is sent to OpenAI,
            to this machine or to the host in `OPENAI_BASE_URL`, and no key to any other.

    >>> import dissensus
    >>> server = {"endpoint": "http://localhost:8000/v1", "llm": "my-model"}
    >>> answers = dissensus.ask("texts.csv", question="Rude?", scale="no,yes", **server)  # doctest: +SKIP
    >>> dissensus.judges("ratings.csv", verdicts=answers.to_polars())  # doctest: +SKIP
    """
    require_extra("llm", "Asking a language model")
    from dissensus.jobs.ask.endpoint import Endpoint

    if min(samples, max_tokens, concurrency) < 1 or retries < 0 or not timeout > 0:
        raise DissensusError(
            "--samples, --max-tokens, --concurrency and --timeout must be above 0; --retries 0 or more."
        )
    if concurrency > _MOST_CONCURRENT:
        raise DissensusError(f"--concurrency can be at most {_MOST_CONCURRENT}.")
    questions, reading = _questions(question, scale), cast(ReadOptions, options)
    saved = None
    if output is not None:
        inputs = inputs_of(reading, source)
        saved = check_file(f"{check_table(output, inputs)}.replies", inputs)
    server = Endpoint(endpoint, llm, key_env=key_env, max_tokens=max_tokens, timeout=timeout, retries=retries)

    with closing(server), open_journal(saved, max_tokens) as journal:
        items = _read_texts(source, reading)
        jobs = {
            criterion: [_Job(llm, asked, levels, *row) for row in items.select("text", "context").iter_rows()]
            for criterion, (asked, levels) in questions.items()
        }
        every = [job for each in jobs.values() for job in each]
        run = _Run(server, journal, samples, max_tokens)
        waiting = list({job.request: job for job in every if not run.is_done(job)}.values())
        if kept := sum(run.is_done(job) for job in every):
            log.info(f"{kept:,} texts have their replies in {saved} already. Delete it to ask afresh.")
        if waiting:
            key = f"the key in {server.key_variable}" if server.key_variable else "no key"
            log.info(f"Sending {len(waiting):,} texts to {llm} at {server.host}, with {key}.")
            run.work_through(waiting, concurrency)

    replies = [journal.answers[job.request] for job in every]
    if not any(replies):
        raise DissensusError(f"No request to {server.host} succeeded: {run.last_failure}. Check --endpoint.")
    with_shares = any(answer.shares for each in replies for answer in each)
    tables = {name: _table(items["item"], each, journal, with_shares) for name, each in jobs.items()}
    table = stack(tables).insert_column(1, pl.lit(llm).alias("judge"))
    if len(tables) == 1 and "" not in tables:
        table = table.insert_column(2, pl.lit(next(iter(tables))).alias("criterion"))
    if output is not None:
        write_table(table, output)
    unparsed = [answer for each in replies for answer in each if not answer.is_parsed]
    failed = sum(not run.is_done(job) for job in every)
    _warn_of(unparsed, failed, run.last_failure, resumable=saved is not None)
    sampled = [each for each in replies if len(each) > 1]
    if len(sampled) >= _FEWEST_TO_VARY and all(
        len({answer.reply for answer in each}) == 1 for each in sampled
    ):
        warn(
            "Every text got the same reply each time. The server may not sample: --samples 1 would cost less."
        )
    answered = sum(any(answer.is_parsed for answer in each) for each in replies)
    return Answers(
        table, len(every), answered, failed, len(unparsed), run.requests, run.tokens_in, run.tokens_out
    )


@dataclass
class _Job:
    llm: str
    question: str
    scale: Scale
    text: str
    context: str
    request: str = field(init=False)

    def __post_init__(self) -> None:
        self.request = job_digest(self.llm, self.prompt)

    @property
    def prompt(self) -> str:
        return prompt_for(self.question, self.scale, self.text, self.context)


@dataclass
class _Run:
    """Requests side by side, and what they have cost."""

    server: "Endpoint"
    journal: Journal
    samples: int
    max_tokens: int
    requests: int = 0
    parsed: int = 0
    tokens_in: int = 0
    tokens_out: int = 0
    last_failure: str = ""
    stop: threading.Event = field(default_factory=threading.Event)
    lock: threading.Lock = field(default_factory=threading.Lock)

    def is_done(self, job: _Job) -> bool:
        answers = self.journal.answers[job.request]
        return len(answers) >= self.samples or any(answer.shares for answer in answers)

    def work_through(self, jobs: Sequence[_Job], concurrency: int) -> None:
        from dissensus.jobs.ask.endpoint import RequestError

        waiting = iter(jobs)
        running: set[Future[None]] = set()
        failures = shown = 0
        with (
            ThreadPoolExecutor(concurrency) as pool,
            track("Asking", len(jobs)) as advance,
            track("Tokens used", None) as count_tokens,
        ):
            try:
                while failures < _MOST_FAILURES and (self.parsed or self.requests < _MOST_UNPARSED):
                    running |= {
                        pool.submit(self._ask, job) for job in islice(waiting, concurrency - len(running))
                    }
                    if not running:
                        return
                    done, running = wait(running, return_when=FIRST_COMPLETED)
                    for future in done:
                        try:
                            future.result()
                            failures = 0
                        except RequestError as error:
                            failures, self.last_failure = failures + 1, str(error)
                    advance(len(done))
                    used = self.tokens_in + self.tokens_out
                    count_tokens(used - shown)
                    shown = used
                if failures < _MOST_FAILURES:
                    self.last_failure = f"the first {_MOST_UNPARSED} replies named no level"
            finally:
                # Requests under way are paid for, so they still reach the journal.
                self.stop.set()

    def _ask(self, job: _Job) -> None:
        while not self.is_done(job) and not self.stop.is_set():
            reply = self.server.reply_to(job.prompt)
            found = find_answer(reply.text, job.scale, cut_short=reply.cut_short)
            shares = level_shares(reply.tokens, job.scale, cut_short=reply.cut_short)
            cut_at = self.max_tokens if reply.cut_short and not found and not shares else None
            step = found[0] if found else None
            answer = Answer(request=job.request, reply=reply.text, step=step, shares=shares, cut_at=cut_at)
            self.journal.add(answer)
            with self.lock:
                self.requests += 1
                self.parsed += answer.is_parsed
                self.tokens_in += reply.tokens_in
                self.tokens_out += reply.tokens_out


def _questions(question: str | Mapping[str, str], scale: Any) -> dict[str, tuple[str, Scale]]:
    asked = {"": question} if isinstance(question, str) else question
    scales = scale if isinstance(scale, Mapping) else {"*": scale}
    if strays := scales.keys() - {"*", *asked}:
        raise DissensusError(f"--scale names {listed(sorted(strays))}, and no --question does.")
    if not asked or not all(words.strip() for words in asked.values()):
        raise DissensusError("--question is empty. Ask what the raters were asked.")
    questions = {}
    for name, words in asked.items():
        levels: Any = scales.get(name, scales.get("*", ()))
        levels = levels.levels if isinstance(levels, Scale) else parse_levels(levels)
        if len(levels) < 2:
            raise DissensusError(f"List two levels or more{f' for {name!r}' if name else ''}: --scale a,b,c.")
        questions[name] = words, Scale(levels)
    return questions


def _read_texts(source: Source, options: ReadOptions) -> pl.DataFrame:
    frames = [batch.frame.select("item", "text", "context") for batch in iter_items(source, options)]
    rows = pl.concat(frames)
    items = rows.filter(pl.col("text").str.strip_chars() != "").unique(maintain_order=True)
    if items.is_empty():
        raise DissensusError("Every text is empty. Check --text.")
    if (repeated := items["item"].filter(items["item"].is_duplicated())).len():
        raise DissensusError(
            f"The items {listed(repeated.unique(maintain_order=True), 3)} each have several texts, and a "
            "verdict names only its item. Repeat --item with each column that it takes to tell them apart."
        )
    if empty := rows["item"].n_unique() - items.height:
        warn(f"Left out {empty:,} items that have no text.")
    return items


def _table(ids: pl.Series, jobs: Sequence[_Job], journal: Journal, with_shares: bool) -> pl.DataFrame:
    """A row for an item's probabilities or for each of its samples; a blank one where there is no verdict."""
    scale = jobs[0].scale
    rows: list[tuple[int, Answer | None]] = []
    for at, job in enumerate(jobs):
        answers = journal.answers[job.request]
        rows += [(at, each) for each in [one for one in answers if one.shares] or answers] or [(at, None)]
    table = ids.gather([at for at, _ in rows]).to_frame()
    steps = [answer and answer.step for _, answer in rows]
    if not with_shares:
        return table.with_columns(rating=pl.Series(scale.levels).gather(pl.Series(steps, dtype=pl.Int32)))
    shares = np.full((len(rows), len(scale)), np.nan)
    for row, (_, answer) in enumerate(rows):
        if answer and answer.is_parsed:
            shares[row] = answer.shares or np.arange(len(scale)) == answer.step
    return table.hstack(pl.DataFrame(shares, scale.columns, orient="row").fill_nan(None))


def _warn_of(unparsed: list[Answer], failed: int, cause: str, *, resumable: bool) -> None:
    if unparsed:
        examples = listed(dict.fromkeys(answer.reply for answer in unparsed), 3)
        cut = sum(answer.cut_at is not None for answer in unparsed)
        advice = (
            f" {cut:,} of them were cut short: a higher --max-tokens asks for those again." if cut else ""
        )
        warn(f"{len(unparsed):,} replies named no level, and give no verdict: {examples}.{advice}")
    if failed:
        advice = " Run it again to ask for just those." if resumable else ""
        warn(f"{failed:,} texts still lack replies: {cause}.{advice}")
