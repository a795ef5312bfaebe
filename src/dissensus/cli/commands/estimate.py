"""`dissensus estimate`."""

from pathlib import Path
from typing import Annotated

import typer

from dissensus.cli import terminal
from dissensus.cli.options import Cut, EncoderName, Files, Seed, inputs_of, with_reading_options
from dissensus.core.options import ReadOptions

Output = Annotated[
    Path, typer.Option("--output", "-o", metavar="OUT", help="A .csv, .jsonl, .parquet or .xlsx.")
]
GivenModel = Annotated[
    Path | None,
    typer.Option(
        "--model", metavar="MODEL", help="A folder that `train` wrote. Without it, fit on the files."
    ),
]


@with_reading_options
def estimate(
    files: Files,
    output: Output,
    reading: ReadOptions,
    model: GivenModel = None,
    cut: Cut = None,
    encoder: EncoderName = None,
    seed: Seed = 0,
) -> None:
    """Estimate each item's distribution from its text and the ratings that it has so far."""
    from dissensus import writing
    from dissensus.workflows.spending.estimate import estimate

    writing.check_table(output, inputs_of(reading, files, model))
    estimates = estimate(files, model=model, cut=cut, encoder=encoder, seed=seed, **reading)
    writing.write_table(estimates.to_polars(), output)
    terminal.note(f"Wrote {len(estimates):,} estimates to {output}.")
