import re
from pathlib import Path
from typing import Annotated

import typer

from dissensus.core.errors import DissensusError, require_extra
from dissensus.core.options import ReadOptions
from dissensus.jobs.delivery import deliver, table
from dissensus.jobs.options import Json, Port, Seed
from dissensus.jobs.reading_options import with_reading_options
from dissensus.render import terminal

survey = typer.Typer(
    help="Ask people, blind, which of two models describes texts better.", no_args_is_help=True
)

_SURVEY_FILE = typer.Argument(metavar="SURVEY", help="A file that `survey create` wrote.", show_default=False)


@survey.command()
@with_reading_options(without=("drop_rater",))
def create(
    first: Annotated[Path, typer.Argument(metavar="FIRST", help="A model folder, such as the baseline.")],
    second: Annotated[Path, typer.Argument(metavar="SECOND", help="The model to set against it.")],
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Files to draw the texts from.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="SURVEY", help="A new file, as survey.db.")
    ],
    reading: ReadOptions,
    count: Annotated[int, typer.Option(min=1, max=100, metavar="N", help="How many texts to draw.")] = 10,
    question: Annotated[
        str, typer.Option(metavar="TEXT", help="What raters were asked, and what the levels mean.")
    ] = "",
    seed: Seed = 0,
) -> None:
    """Draw texts, and store what two models predict for them."""
    from dissensus.jobs.survey.create import create_survey

    made = create_survey(
        (first, second), files, output, count=count, question=question, seed=seed, reading=reading
    )
    texts = len(made.pairs)
    terminal.say(f"Wrote {output}: {texts} text{'s' * (texts != 1)}, {' against '.join(made.models)}.")
    if not question:
        terminal.note("Participants will see the levels unexplained; --question can say what they mean.")
    terminal.note(f"Next: dissensus survey serve {output}")


@survey.command()
def serve(
    file: Annotated[Path, _SURVEY_FILE],
    host: Annotated[str, typer.Option(metavar="H", help="The address to listen on.")] = "127.0.0.1",
    port: Port = 8000,
) -> None:
    """Show the survey to whoever has its link, and store their answers."""
    require_extra("serve", "Serving a survey")
    from dissensus.jobs.survey.app import survey_app
    from dissensus.jobs.survey.store import Survey
    from dissensus.server import listening

    opened = Survey(file)
    opened.check_writable()
    with listening.reserve(host, port) as reserved:
        listening.run(
            survey_app(opened),
            reserved,
            lambda url: terminal.say(f"Participants' link: {url}/{opened.link}/"),
        )


@survey.command()
def results(
    file: Annotated[Path | None, _SURVEY_FILE] = None,
    counts: Annotated[
        str | None,
        typer.Option(metavar="A,B,C", help='In place of a file: totals for each model and "no difference".'),
    ] = None,
    answers: Annotated[Path | None, typer.Option(metavar="OUT", help="Also write a row an answer.")] = None,
    as_json: Json = False,
) -> None:
    """Count the answers, and test whether people prefer one model."""
    from dissensus.jobs.survey.results import results_of, results_of_counts
    from dissensus.jobs.survey.store import Survey

    if file is not None and counts is None:
        written = table(answers, lambda found: found.answers)
        deliver(lambda: results_of(Survey(file)), [file], [written], as_json=as_json)
    elif counts is not None and file is None:
        if answers is not None:
            raise DissensusError("--answers needs a survey file: plain counts hold no single answers.")
        typed = re.fullmatch(r"\s*(\d{1,10})[,;\s]+(\d{1,10})[,;\s]+(\d{1,10})\s*", counts)
        totals = [int(count) for count in typed.groups()] if typed else []
        deliver(lambda: results_of_counts(totals), [], as_json=as_json)
    else:
        raise DissensusError("Give either a survey file or its totals, as in --counts 118,198,44.")


app = typer.Typer()
app.add_typer(survey, name="survey")
