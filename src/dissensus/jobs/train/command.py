from pathlib import Path
from typing import Annotated

import typer

from dissensus.core.options import ReadOptions
from dissensus.jobs.options import (
    Files,
    Scheduler,
    Seed,
    Settings,
    Workers,
    parse_settings,
)
from dissensus.jobs.reading_options import with_reading_options
from dissensus.models.registry import DEFAULT_METHOD, METHODS
from dissensus.render import terminal

app = typer.Typer()


@app.command()
@with_reading_options
def train(
    files: Files,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The folder to save to.")],
    validation: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="More ratings. mixture trains on them too; other methods stop early on them."
        ),
    ] = None,
    method: Annotated[
        str, typer.Option(metavar="NAME", help=f"One of {', '.join(METHODS)}.")
    ] = DEFAULT_METHOD,
    encoder: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME|FOLDER",
            help="toxicity or sentiment adds a related classifier; static and none are quicker. Or a model "
            "on the Hugging Face Hub or on disk. Repeatable.",
        ),
    ] = None,
    distil: Annotated[
        Path | None,
        typer.Option(
            metavar="CORPUS",
            help="Unrated texts like the rated ones, on which a slower model teaches this one: the default "
            "teaches --encoder static or none, and --encoder toxicity or sentiment teaches the default.",
        ),
    ] = None,
    group: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN", help="Learn how groups of raters differ, for `predict --jury`. Repeatable."
        ),
    ] = None,
    seed: Seed = 0,
    settings: Settings = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    *,
    reading: ReadOptions,
) -> None:
    """Train a model that predicts how raters will split on a new text."""
    from dissensus.jobs.train.run import train
    from dissensus.models.model import open_models

    with terminal.holding_warnings():
        model = train(
            files,
            validation=validation,
            method=method,
            encoder=encoder,
            distil=distil,
            group=group or (),
            seed=seed,
            settings=parse_settings(settings),
            output=output,
            workers=workers,
            scheduler=scheduler,
            **reading,
        )
    terminal.show(open_models(model).summary())
    terminal.note(f"Saved the model to {output}")
