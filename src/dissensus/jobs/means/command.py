"""`dissensus means`."""

from pathlib import Path
from typing import Annotated

import typer

from dissensus.core.options import ReadOptions, inputs_of
from dissensus.jobs.delivery import deliver, page_or_table
from dissensus.jobs.options import Files, Json
from dissensus.jobs.reading_options import with_reading_options
from dissensus.jobs.sampling_options import Baseline, Margin, PageOrTable, Samples, exit_by_gate, sample_files

app = typer.Typer()


@app.command()
@with_reading_options(without=("camps", "min_ratings"))
def means(
    files: Files,
    reading: ReadOptions,
    model: Annotated[
        Path | None, typer.Option("--model", metavar="MODEL", help="A folder that `train` wrote, to help.")
    ] = None,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="A mean for each system, language or week.")
    ] = None,
    cut: Annotated[
        str | None, typer.Option(metavar="LEVEL", help="Give the share of ratings at this level or above.")
    ] = None,
    sample: Samples = None,
    baseline: Baseline = None,
    margin: Margin = None,
    output: PageOrTable = None,
    as_json: Json = False,
) -> None:
    """Estimate the mean that people would give, from a few rated items and verdicts on all."""
    from dissensus.jobs.means.run import means

    result = deliver(
        lambda: means(
            files, model=model, by=by, cut=cut, sample=sample, baseline=baseline, margin=margin, **reading
        ),
        inputs_of(reading, files, model, sample_files(sample)),
        [page_or_table(output)],
        as_json=as_json,
        hint=f"For the forest plot{' and every difference' if by else ''}, add -o means.html",
    )
    exit_by_gate(result)
