from pathlib import Path
from typing import Annotated

import typer

from dissensus.core.options import ReadOptions, inputs_of
from dissensus.core.process import loading_meanwhile, tune_for_arrays
from dissensus.jobs.delivery import deliver, page, table
from dissensus.jobs.options import Files, Json
from dissensus.jobs.reading_options import with_reading_options
from dissensus.render import terminal

app = typer.Typer()


@app.command()
@with_reading_options(without=("verdicts", "feature"))
def audit(
    files: Files,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="report.html", help="Write the report, one HTML file."),
    ] = None,
    as_json: Json = False,
    items: Annotated[
        Path | None, typer.Option(metavar="OUT", help="Write a table with a row an item.")
    ] = None,
    raters: Annotated[
        Path | None, typer.Option(metavar="OUT", help="Write a table with a row a rater.")
    ] = None,
    group: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Compare groups of raters by this attribute. Repeatable."),
    ] = None,
    by: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Compare batches, versions or rounds, in level and agreement."),
    ] = None,
    gold: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Right answers to some items, to give each rater's accuracy."),
    ] = None,
    redact: Annotated[
        bool, typer.Option("--redact", help="Leave texts and ids out of the report, the JSON and the tables.")
    ] = False,
    *,
    reading: ReadOptions,
) -> None:
    """Show where raters disagree, and how much of it is real."""
    tune_for_arrays()
    from dissensus.core.criteria import Criteria
    from dissensus.jobs.audit.run import audit

    outputs = [
        page(output, "For a table, use --items."),
        table(items, lambda result: result.to_polars() if isinstance(result, Criteria) else result.items),
        table(raters, lambda result: result.raters),
    ]
    with loading_meanwhile(["dissensus.jobs.audit.analysis"]):
        result = deliver(
            lambda: audit(files, group=group, by=by, gold=gold, **reading),
            inputs_of(reading, [*files, *filter(None, [gold])]),
            outputs,
            as_json=as_json,
            redact=redact,
            hint="For every item and rater, add -o report.html",
        )
    if raters and result.raters.is_empty():
        terminal.note(f"The ratings are anonymous, so {raters} has no rows.", "yellow")
