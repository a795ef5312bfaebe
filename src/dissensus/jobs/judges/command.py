"""`dissensus judges`."""

from pathlib import Path
from typing import Annotated

import typer

from dissensus.core.options import ReadOptions, inputs_of
from dissensus.jobs import delivery
from dissensus.jobs.options import Files, Json
from dissensus.jobs.reading_options import with_reading_options
from dissensus.jobs.sampling_options import Samples, sample_files

app = typer.Typer()


@app.command()
@with_reading_options(without=("feature",))
def judges(
    files: Files,
    reading: ReadOptions,
    margin: Annotated[
        float,
        typer.Option(
            metavar="E", help="How far a judge may trail a rater: 0.1 for a crowd, 0.2 for experts."
        ),
    ] = 0.1,
    by: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Show where a judge differs by this column: a system, a week."),
    ] = None,
    cut: Annotated[
        str | None,
        typer.Option(metavar="LEVEL", help="Judge the decision alone: this level or above, or not."),
    ] = None,
    sample: Samples = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="report.html", help="Write the report, one HTML file."),
    ] = None,
    as_json: Json = False,
    redact: Annotated[
        bool, typer.Option("--redact", help="Leave texts and ids out of the report and the JSON.")
    ] = False,
) -> None:
    """Say how good an LLM judge or a classifier is, and if it can stand in for a rater. Give --verdicts."""
    from dissensus.jobs.judges.run import judges

    delivery.deliver(
        lambda: judges(files, margin=margin, by=by, cut=cut, sample=sample, **reading),
        inputs_of(reading, files, sample_files(sample)),
        [delivery.page(output)],
        as_json=as_json,
        redact=redact,
        hint="For each judge's bias, confusion table and worst misses, add -o report.html",
    )
