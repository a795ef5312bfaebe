from pathlib import Path
from typing import Annotated

import typer

from dissensus.core.errors import DissensusError
from dissensus.core.options import ReadOptions, inputs_of
from dissensus.jobs.delivery import deliver, page
from dissensus.jobs.options import Cut, Json, Seed
from dissensus.jobs.reading_options import with_reading_options

app = typer.Typer()


@app.command()
@with_reading_options
def evaluate(
    paths: Annotated[
        list[Path], typer.Argument(metavar="[MODEL] FILE...", help="A model folder, then rating files.")
    ],
    predictions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Score these predictions, in place of a model's.")
    ] = None,
    cut: Cut = None,
    max_miss: Annotated[
        float | None,
        typer.Option(
            metavar="RATE",
            help="With --cut: find what can be cleared, missing at most this share of such items.",
        ),
    ] = None,
    by: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Also score each dialect, source or identity term apart."),
    ] = None,
    json: Json = False,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="REPORT.html", help="Also write a page with figures."),
    ] = None,
    seed: Seed = 0,
    *,
    reading: ReadOptions,
) -> None:
    """Score a model, or anyone's predictions, against ratings."""
    from dissensus.jobs.evaluate.run import evaluate
    from dissensus.models.model import open_models

    if predictions is None and len(paths) < 2:
        raise DissensusError("Give a model and then the ratings, or the ratings and --predictions FILE.")
    if predictions is not None and (paths[0] / "manifest.json").is_file():
        raise DissensusError(f"{paths[0]} is a model. Score either a model or --predictions, not both.")
    files = paths if predictions else paths[1:]
    deliver(
        lambda: evaluate(
            predictions or open_models(paths[0]),
            files,
            cut=cut,
            max_miss=max_miss,
            by=by,
            seed=seed,
            **reading,
        ),
        inputs_of(reading, paths, predictions),
        [page(output)],
        as_json=json,
    )
