"""`dissensus ask`."""

import re
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from dissensus.core.errors import DissensusError
from dissensus.core.options import ReadOptions, scales_by_criterion
from dissensus.jobs.delivery import deliver
from dissensus.jobs.options import Json
from dissensus.jobs.reading_options import with_reading_options
from dissensus.render import terminal

_NAMED_QUESTION = re.compile(r"([\w.-]+)=(.*)", re.DOTALL)
_OF_TEXTS = {"text", "item", "texts", "format", "encoding", "sheet", "pair"}


app = typer.Typer()


@app.command()
@with_reading_options(without=ReadOptions.__optional_keys__ - _OF_TEXTS)
def ask(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Files with texts.", show_default=False)
    ],
    endpoint: Annotated[
        str, typer.Option(metavar="URL", help="An OpenAI-compatible API, such as http://localhost:8000/v1.")
    ],
    llm: Annotated[str, typer.Option(metavar="NAME", help="The model's name on that server.")],
    question: Annotated[
        list[str],
        typer.Option(
            metavar="TEXT", help="What to ask of each text. For several criteria, repeat CRITERION=TEXT."
        ),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="OUT", help="The verdicts. Run again to resume.")
    ],
    reading: ReadOptions,
    scale: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LEVELS",
            help="The answers: a,b,c or 1..5. For one criterion, CRITERION=a,b,c. With --pair, "
            "A,tie,B unless given.",
        ),
    ] = None,
    samples: Annotated[
        int,
        typer.Option(metavar="N", help="Replies a text, where log-probabilities do not settle its shares."),
    ] = 5,
    max_tokens: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="The longest reply. Without it, 32 at first; a reply that is cut short is asked for "
            "again, up to 4,096.",
        ),
    ] = None,
    key_env: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The environment variable with the key. Without it, OPENAI_API_KEY goes only to OpenAI "
            "or to the server in OPENAI_BASE_URL.",
        ),
    ] = None,
    concurrency: Annotated[int, typer.Option(metavar="N", help="Requests at a time.")] = 8,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="How long to wait for a whole reply.")
    ] = 60,
    retries: Annotated[int, typer.Option(metavar="N", help="How often to repeat a request that fails.")] = 3,
    as_json: Json = False,
) -> None:
    """Get a language model's verdicts on texts, or on pairs in both orders, to use with --verdicts."""
    from dissensus.jobs.ask.run import ask

    run = partial(  # type: ignore[misc]
        ask,
        files,
        endpoint=endpoint,
        llm=llm,
        question=_by_criterion(question),
        scale=scales_by_criterion(scale or ()),
        output=output,
        samples=samples,
        max_tokens=max_tokens,
        key_env=key_env,
        concurrency=concurrency,
        timeout=timeout,
        retries=retries,
        **reading,
    )
    answers = deliver(run, files, as_json=as_json)
    terminal.note(f"Wrote {output}")
    if answers.failed:
        raise typer.Exit(1)


def _by_criterion(questions: list[str]) -> dict[str, str]:
    parsed = ((_NAMED_QUESTION.fullmatch(each), each) for each in questions)
    by_name = {named[1] if named else "": named[2] if named else each for named, each in parsed}
    if len(by_name) < len(questions) or (len(by_name) > 1 and "" in by_name):
        raise DissensusError(
            "Give each of several questions its own one-word name: --question 'rude=Is it rude?'"
        )
    return by_name
