"""`dissensus ask`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from dissensus.core.errors import DissensusError
from dissensus.core.options import ReadOptions, scales_by_criterion
from dissensus.jobs.options import Json
from dissensus.jobs.reading_options import with_reading_options
from dissensus.render import terminal

_NAMED_QUESTION = re.compile(r"([\w.-]+)=(.*)", re.DOTALL)
_OF_TEXTS = {"text", "item", "texts", "format", "encoding"}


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
    scale: Annotated[
        list[str],
        typer.Option(
            metavar="LEVELS", help="The answers: a,b,c or 1..5. For one criterion, CRITERION=a,b,c."
        ),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="OUT", help="The verdicts. Run again to resume.")
    ],
    reading: ReadOptions,
    samples: Annotated[
        int, typer.Option(metavar="N", help="Replies a text, where the server gives no log-probabilities.")
    ] = 5,
    max_tokens: Annotated[
        int, typer.Option(metavar="N", help="The longest reply. A model that reasons first needs thousands.")
    ] = 32,
    key_env: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The environment variable with the key. Without it, OPENAI_API_KEY goes only to OpenAI, "
            "this machine or the host in OPENAI_BASE_URL.",
        ),
    ] = None,
    concurrency: Annotated[int, typer.Option(metavar="N", help="Requests at a time.")] = 8,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="How long to wait for a reply.")] = 60,
    retries: Annotated[int, typer.Option(metavar="N", help="How often to repeat a request that fails.")] = 3,
    as_json: Json = False,
) -> None:
    """Get a language model's verdicts on texts, to use with --verdicts."""
    from dissensus.jobs.ask.run import ask

    answers = ask(  # type: ignore[misc]
        files,
        endpoint=endpoint,
        llm=llm,
        question=_by_criterion(question),
        scale=scales_by_criterion(scale),
        output=output,
        samples=samples,
        max_tokens=max_tokens,
        key_env=key_env,
        concurrency=concurrency,
        timeout=timeout,
        retries=retries,
        **reading,
    )
    terminal.note(f"Wrote {output}.")
    if as_json:
        terminal.print_json(answers.to_dict())
    else:
        terminal.say(repr(answers))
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
