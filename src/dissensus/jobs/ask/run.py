"""A language model's verdicts on texts, from any OpenAI-compatible server."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack, cast

import numpy as np
import polars as pl

from dissensus.core.criteria import stack
from dissensus.core.digests import job_digest
from dissensus.core.errors import DissensusError, require_extra, warn
from dissensus.core.messages import counted, listed, option
from dissensus.core.options import Levels, PathArg, ReadOptions, Source, inputs_of
from dissensus.core.outputs import check_file
from dissensus.core.progress import log
from dissensus.core.scale import Scale
from dissensus.jobs.ask.journal import open_journal
from dissensus.jobs.ask.prompts import questions_of, read_pairs, read_texts
from dissensus.render.result import Result, reported
from dissensus.writing import check_table, write_table

if TYPE_CHECKING:
    from dissensus.jobs.ask.asking import Prompt

_MOST_CONCURRENT = 256
_FEWEST_TO_VARY = 20


@dataclass(frozen=True, eq=False, repr=False)
class Answers(Result):
    """What `ask` returns. A text counts once for each question, and a pair once for each order.

    Attributes:
        answered: Texts with a verdict.
        refused: Texts with none, which the model or a content filter refused.
        failed: Texts that still lack replies, because requests failed or the run gave up.
        unparsed: Replies that named no level, those of earlier runs included.
        requests, tokens_in, tokens_out: What this run paid for.
    """

    title = "A language model's verdicts"

    table: pl.DataFrame
    texts: int
    answered: int
    refused: int
    failed: int
    unparsed: int
    requests: int
    tokens_in: int
    tokens_out: int

    @property
    def answer(self) -> str:
        refused = f"; {self.refused:,} refused" if self.refused else ""
        return (
            f"Verdicts on {self.answered:,} of {counted(self.texts, 'text')}{refused}. This run got "
            f"{counted(self.requests, 'reply', 'replies')}, for {self.tokens_in:,} tokens in and "
            f"{self.tokens_out:,} out."
        )

    def figures(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if type(value) is int}

    def to_polars(self) -> pl.DataFrame:
        """The table that `dissensus ask` writes, fit for `verdicts=`."""
        return self.table


@reported
def ask(  # type: ignore[misc]
    source: Source,
    *,
    endpoint: str,
    llm: str,
    question: str | Mapping[str, str],
    scale: "Levels | Mapping[str, Levels] | None" = None,
    output: PathArg | None = None,
    samples: int = 5,
    max_tokens: int | None = None,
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
        scale: The levels to choose from; or by criterion, with `*` for the rest. Pairs need none.
        output: The file of verdicts. Replies are kept beside it, so that no later run pays for them again.
        samples: How often to ask about each text, where log-probabilities do not settle its shares.
        max_tokens: The longest reply. Without it, one that is cut short is asked for again, up to 4,096.
        key_env: The environment variable that holds the key. Without it, `OPENAI_API_KEY` is sent to OpenAI
            or to the server in `OPENAI_BASE_URL`, and no key to any other.

    >>> import dissensus
    >>> server = {"endpoint": "http://localhost:8000/v1", "llm": "my-model"}
    >>> answers = dissensus.ask("texts.csv", question="Rude?", scale="no,yes", **server)  # doctest: +SKIP
    >>> dissensus.judges("ratings.csv", verdicts=answers.to_polars())  # doctest: +SKIP
    """
    require_extra("llm", "Asking a language model")
    from dissensus.jobs.ask.asking import LIMITS, Asking, Prompt
    from dissensus.jobs.ask.endpoint import Endpoint

    positive = {"samples": samples, "max_tokens": max_tokens, "concurrency": concurrency, "timeout": timeout}
    for name, value in positive.items():
        if value is not None and not value > 0:
            raise DissensusError(f"{option(name)} must be above 0.")
    if retries < 0:
        raise DissensusError(f"{option('retries')} must be 0 or more.")
    if concurrency > _MOST_CONCURRENT:
        raise DissensusError(f"{option('concurrency')} can be at most {_MOST_CONCURRENT}.")
    reading = cast(ReadOptions, options)
    of_pairs = bool(reading.get("pair"))
    questions = questions_of(question, scale, of_pairs=of_pairs)
    saved = None
    if output is not None:
        inputs = inputs_of(reading, source)
        saved = check_file(f"{check_table(output, inputs)}.replies", inputs)
    server = Endpoint(endpoint, llm, key_env=key_env, timeout=timeout, retries=retries)
    texts = read_pairs(source, reading) if of_pairs else read_texts(source, reading)

    distinct: dict[str, Prompt] = {}
    prompts: dict[str, list[Prompt]] = {name: [] for name in questions}
    for name, asked in questions.items():
        for words in map(asked.prompt, texts.shown.iter_rows(named=True)):
            request = job_digest(llm, words)
            prompts[name].append(distinct.setdefault(request, Prompt(request, words, asked.scale, samples)))
    every = [prompt for each in prompts.values() for prompt in each]
    with open_journal(saved) as journal:
        asking = Asking(server, journal, [max_tokens] if max_tokens else LIMITS)
        for prompt in distinct.values():
            asking.restore(prompt)
        if kept := sum(not asking.is_open(prompt) for prompt in every):
            log.info(f"{saved} has the replies for {counted(kept, 'text')} already. Delete it to ask afresh.")
        if waiting := list(filter(asking.is_open, distinct.values())):
            key = f"the key in {server.key_variable}" if server.key_variable else "no key"
            log.info(f"Sending {counted(len(waiting), 'text')} to {llm} at {server.host}, with {key}.")
            asking.work_through(waiting, concurrency)
    if not any(each.steps or each.failures or each.cut_at for each in every):
        advice = (
            "" if "answered" in asking.last_failure or server.requests else f" Check {option('endpoint')}."
        )
        raise DissensusError(f"No request to {server.host} succeeded: {asking.last_failure}.{advice}")

    with_shares = any(prompt.forks for prompt in every)
    tables = {
        name: _table(texts.names, prompts[name], each.written, with_shares)
        for name, each in questions.items()
    }
    table = stack(tables).insert_column(1, pl.lit(llm).alias("judge"))
    if len(tables) == 1 and "" not in tables:
        table = table.insert_column(2, pl.lit(next(iter(tables))).alias("criterion"))
    if output is not None:
        write_table(table, output)
    failed = sum(map(asking.is_open, every))
    cut = sum(not each.is_done and not asking.is_open(each) for each in every)
    _warn_of(every, cut, asking.limits[-1])
    if failed:
        advice = " Run it again to ask for just those." if saved else ""
        warn(f"{counted(failed, 'text')} got too few replies.{advice}", f"The cause: {asking.last_failure}.")
    return Answers(
        table,
        texts=len(every),
        answered=sum(bool(each.steps) for each in every),
        refused=sum(not each.steps and any(one.is_refusal for one in each.failures) for each in every),
        failed=failed,
        unparsed=sum(len(each.failures) for each in every) + cut,
        requests=server.requests,
        tokens_in=server.tokens_in,
        tokens_out=server.tokens_out,
    )


def _table(names: pl.DataFrame, prompts: Sequence["Prompt"], scale: Scale, with_shares: bool) -> pl.DataFrame:
    """A row for a text's probabilities or for each of its samples, and for each failure; else a blank one."""
    rows: list[tuple[int, str | None, Any]] = []
    blank = np.full(len(scale), np.nan)
    for at, prompt in enumerate(prompts):
        own: list[tuple[str | None, Any]] = [(None, prompt.shares)]
        if not prompt.forks:
            own = [
                (None, np.eye(len(scale))[step]) if with_shares else (scale.levels[step], blank)
                for step in prompt.steps
            ]
        for reply in prompt.failures:
            kind = "filtered" if reply.ending == "filtered" else "refused" if reply.is_refusal else "no level"
            own.append((f"({kind})", blank))
        rows += [(at, *each) for each in own or [(None, blank)]]
    places, ratings, shares = zip(*rows, strict=True)
    table = names[list(places)]
    if with_shares:
        table = table.hstack(pl.DataFrame(np.array(shares), scale.columns, orient="row").fill_nan(None))
    if any(ratings) or not with_shares:
        table = table.with_columns(rating=pl.Series(ratings, dtype=pl.String))
    return table


def _warn_of(prompts: Sequence["Prompt"], cut: int, limit: int) -> None:
    if failures := [reply for each in prompts for reply in each.failures]:
        examples = dict.fromkeys(reply.text or f"({reply.ending}, with no text)" for reply in failures)
        warn(
            f"{counted(len(failures), 'reply', 'replies')} named no level: each counts as a wrong answer.",
            f"For example: {listed(examples, 3)}",
        )
    if cut:
        warn(
            f"For {counted(cut, 'text')}, a reply was cut short at {limit:,} tokens. A higher "
            f"{option('max_tokens')} asks for those again."
        )
    sampled = [each.steps for each in prompts if len(each.steps) > 1]
    if len(sampled) >= _FEWEST_TO_VARY and all(len(set(each)) == 1 for each in sampled):
        warn(
            f"Every text got the same answer each time. The server may not sample: {option(samples=1)} would "
            "cost less."
        )
