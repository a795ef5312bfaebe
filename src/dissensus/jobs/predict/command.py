from pathlib import Path
from typing import Annotated

import typer

from dissensus.core.options import ReadOptions
from dissensus.jobs.options import Cut, ModelFolder, Scheduler, Workers
from dissensus.jobs.reading_options import with_reading_options
from dissensus.render import terminal

app = typer.Typer()


@app.command()
@with_reading_options(without=("drop_rater",))
def predict(
    model: ModelFolder,
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Tables, or .txt files with a text a line.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="OUT", help="A .csv, .jsonl, .parquet or .xlsx file.")
    ],
    keep: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Copy a column through. Repeatable.")
    ] = None,
    cut: Cut = None,
    by_rater: Annotated[bool, typer.Option("--by-rater", help="Predict for each row's named rater.")] = False,
    jury: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN=VALUE[:WEIGHT]", help="Predict for a mix of groups of raters. Repeatable."
        ),
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    *,
    reading: ReadOptions,
) -> None:
    """Predict each text's rating distribution, variance and opposition."""
    from dissensus.jobs.predict.run import predict

    rows = predict(
        model,
        files,
        output,
        keep=keep or (),
        cut=cut,
        by_rater=by_rater,
        jury=jury or (),
        workers=workers,
        scheduler=scheduler,
        **reading,
    )
    terminal.note(f"Wrote {rows:,} rows to {output}")
