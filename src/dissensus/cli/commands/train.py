from pathlib import Path
from typing import Annotated

import typer

from dissensus.cli import terminal
from dissensus.cli.options import (
    EncoderName,
    Files,
    Scheduler,
    Seed,
    Settings,
    Workers,
    parse_settings,
    with_reading_options,
)
from dissensus.cli.scores import print_training
from dissensus.core.options import ReadOptions
from dissensus.models.registry import DEFAULT_METHOD, METHODS


@with_reading_options
def train(
    files: Files,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The folder to save to.")],
    validation: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="More ratings, to stop early on or, for mixture, to train on."),
    ] = None,
    method: Annotated[
        str, typer.Option(metavar="NAME", help=f"One of {', '.join(METHODS)}.")
    ] = DEFAULT_METHOD,
    encoder: EncoderName = None,
    seed: Seed = 0,
    settings: Settings = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    *,
    reading: ReadOptions,
) -> None:
    """Train a model that predicts how raters will split on a new text."""
    from dissensus.workflows.modelling.train import train

    model = train(
        files,
        validation=validation,
        method=method,
        encoder=encoder,
        seed=seed,
        settings=parse_settings(settings),
        output=output,
        workers=workers,
        scheduler=scheduler,
        **reading,
    )
    print_training(model)
    terminal.note(f"Saved the model to {output}")
