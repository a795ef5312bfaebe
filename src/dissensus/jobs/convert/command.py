"""`dissensus convert`."""

from pathlib import Path
from typing import Annotated

import typer

from dissensus.core.options import ReadOptions, inputs_of
from dissensus.jobs.options import Files
from dissensus.jobs.reading_options import with_reading_options
from dissensus.render.terminal import note

Output = Annotated[
    Path, typer.Option("--output", "-o", metavar="OUT", help="A .csv, .jsonl, .parquet or .xlsx file.")
]


app = typer.Typer()


@app.command()
@with_reading_options(without=("verdicts", "feature"))
def convert(files: Files, output: Output, reading: ReadOptions) -> None:
    """Turn any rating file into a tidy table, with a row a rating."""
    from dissensus.reading import read_criteria
    from dissensus.writing import check_table, write_table

    check_table(output, inputs_of(reading, files))
    table = read_criteria(files, reading, both_orders=True).to_polars()
    write_table(table, output)
    note(f"Wrote {table.height:,} ratings to {output}")
