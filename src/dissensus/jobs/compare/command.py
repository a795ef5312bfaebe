from pathlib import Path
from typing import Annotated

import typer

from dissensus.core.options import ReadOptions
from dissensus.jobs.delivery import Output, deliver
from dissensus.jobs.options import Files, Json, parse_settings
from dissensus.jobs.reading_options import with_reading_options

app = typer.Typer()


@app.command()
@with_reading_options
def compare(
    files: Files,
    reading: ReadOptions,
    validation: Annotated[
        Path | None, typer.Option(metavar="FILE", help="With --test: a fixed split, trained on FILE...")
    ] = None,
    test: Annotated[Path | None, typer.Option(metavar="FILE", help="The fixed split's test part.")] = None,
    methods: Annotated[
        str | None, typer.Option(metavar="A,B", help="By default, mixture and the paper's six objectives.")
    ] = None,
    encoder: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME|FOLDER|none", help="For every method. Repeat it to give mixture several."),
    ] = None,
    seeds: Annotated[
        int, typer.Option(metavar="N", help="How many splits, or trainings on a fixed one.")
    ] = 5,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY=VALUE",
            help="A setting for every method that has it, or METHOD.KEY=VALUE for one. Repeatable.",
        ),
    ] = None,
    json: Json = False,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="DIR",
            help="Write tables, figures and a report. Give it again to resume.",
        ),
    ] = None,
) -> None:
    """Train several methods on the same splits, and tell which differences between them are real."""
    from dissensus.jobs.compare.folder import write_study
    from dissensus.jobs.compare.run import compare

    deliver(
        lambda: compare(
            files,
            validation=validation,
            test=test,
            methods=methods,
            encoder=encoder,
            seeds=seeds,
            settings=parse_settings(settings),
            workspace=output,
            **reading,
        ),
        files,
        # The run checks the folder, which is its workspace too.
        [Output(output, lambda *_: None, write_study)],
        as_json=json,
    )
