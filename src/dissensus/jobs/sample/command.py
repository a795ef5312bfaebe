"""`dissensus sample`."""

from pathlib import Path
from typing import Annotated

import typer

from dissensus.core.options import ReadOptions, inputs_of
from dissensus.jobs.delivery import Output, deliver
from dissensus.jobs.label_studio import LabelStudio, tasks
from dissensus.jobs.options import Files, Json, Seed
from dissensus.jobs.reading_options import with_reading_options
from dissensus.jobs.sampling_options import Samples, sample_files

app = typer.Typer()


@app.command()
@with_reading_options(without=("camps", "min_ratings"))
def sample(
    files: Files,
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="OUT", help="The drawn items: a .csv, .jsonl, .parquet or .xlsx."
        ),
    ],
    reading: ReadOptions,
    budget: Annotated[
        int | None, typer.Option(metavar="N", help="How many more items to have rated.")
    ] = None,
    precision: Annotated[
        float | None,
        typer.Option(metavar="E", help="Or draw as many as it takes for intervals of plus or minus E."),
    ] = None,
    by: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="The systems, languages or weeks that each get a mean."),
    ] = None,
    cut: Annotated[
        str | None,
        typer.Option(metavar="LEVEL", help="Draw for the share of ratings at this level or above."),
    ] = None,
    sample: Samples = None,
    label_studio: LabelStudio = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Draw the items that people should rate next, for `means` or `rank`."""
    from dissensus.jobs.sample import run
    from dissensus.writing import check_table

    deliver(
        lambda: run.sample(
            files, budget=budget, precision=precision, by=by, cut=cut, sample=sample, seed=seed, **reading
        ),
        inputs_of(reading, files, sample_files(sample)),
        [Output(output, check_table, lambda result, path: result.write(path)), tasks(label_studio)],
        as_json=as_json,
    )
