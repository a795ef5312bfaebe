"""`dissensus rank`."""

from typing import Annotated

import typer

from dissensus.core.options import ReadOptions, inputs_of
from dissensus.jobs.delivery import deliver, page_or_table
from dissensus.jobs.options import Files, Json
from dissensus.jobs.reading_options import with_reading_options
from dissensus.jobs.sampling_options import Baseline, Margin, PageOrTable, Samples, exit_by_gate, sample_files

app = typer.Typer()


@app.command()
@with_reading_options(without=("camps", "min_ratings", "multiple"))
def rank(
    files: Files,
    reading: ReadOptions,
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="A leaderboard for each language, topic or week.")
    ] = None,
    sample: Samples = None,
    baseline: Baseline = None,
    margin: Margin = None,
    output: PageOrTable = None,
    as_json: Json = False,
) -> None:
    """Rank systems from votes on pairs. With --verdicts on more battles, fewer votes will do."""
    from dissensus.jobs.rank.run import rank

    result = deliver(
        lambda: rank(files, by=by, sample=sample, baseline=baseline, margin=margin, **reading),
        inputs_of(reading, files, sample_files(sample)),
        [page_or_table(output)],
        as_json=as_json,
        hint="For the forest plot, the table of wins and every difference, add -o rank.html",
    )
    exit_by_gate(result)
