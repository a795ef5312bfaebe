"""`dissensus estimate`."""

from pathlib import Path
from typing import Annotated

import typer

from dissensus.cli import terminal
from dissensus.cli.options import Cut, Files, Seed, with_reading_options
from dissensus.core.options import ReadOptions, inputs_of

Output = Annotated[
    Path, typer.Option("--output", "-o", metavar="OUT", help="A .csv, .jsonl, .parquet or .xlsx.")
]
GivenModel = Annotated[
    Path | None,
    typer.Option(
        "--model", metavar="MODEL", help="A folder that `train` wrote. Without it, fit on the files."
    ),
]
Encoders = Annotated[
    list[str] | None,
    typer.Option("--encoder", metavar="NAME", help="As for `train`, where no model is given. Repeatable."),
]
IgnoreRaters = Annotated[
    bool, typer.Option("--ignore-raters", help="Count every rating as it stands, whoever gave it.")
]


@with_reading_options
def estimate(
    files: Files,
    output: Output,
    reading: ReadOptions,
    model: GivenModel = None,
    cut: Cut = None,
    encoder: Encoders = None,
    ignore_raters: IgnoreRaters = False,
    seed: Seed = 0,
) -> None:
    """Estimate each item's distribution from what is known of it and the ratings that it has so far."""
    from dissensus import writing
    from dissensus.workflows.spending.estimate import estimate

    writing.check_table(output, inputs_of(reading, files, model))
    estimates = estimate(
        files, model=model, cut=cut, encoder=encoder, ignore_raters=ignore_raters, seed=seed, **reading
    )
    table = estimates.to_polars()
    writing.write_table(table, output)
    terminal.note(f"Wrote {table.height:,} estimates to {output}.")
