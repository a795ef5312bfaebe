from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dissensus.core.errors import DissensusError
from dissensus.core.options import ReadOptions, inputs_of
from dissensus.core.outputs import write_text
from dissensus.jobs.options import Files, Json, check_page
from dissensus.jobs.reading_options import with_reading_options
from dissensus.render import terminal

if TYPE_CHECKING:
    from dissensus.jobs.audit.criteria import Audits
    from dissensus.jobs.audit.result import Audit
    from dissensus.jobs.audit.sentences import TextTable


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
        str | None, typer.Option(metavar="COLUMN", help="Compare agreement by batch, language or round.")
    ] = None,
    redact: Annotated[
        bool, typer.Option("--redact", help="Leave texts and ids out of the report, the JSON and the tables.")
    ] = False,
    *,
    reading: ReadOptions,
) -> None:
    """Show where raters disagree, and how much of it is real."""
    from dissensus.jobs.audit.criteria import Audits
    from dissensus.jobs.audit.run import audit
    from dissensus.writing import write_table

    _check_outputs(output, [items, raters], inputs_of(reading, files))
    result = audit(files, group=group, by=by, **reading)
    if redact:
        result = result.redacted()
    if output:
        from dissensus.render.result import to_html

        write_text(output, to_html(result, redact=redact))
    if items:
        write_table(result.to_polars() if isinstance(result, Audits) else result.items, items)
    if raters:
        write_table(result.raters, raters)
    if raters and result.raters.is_empty():
        terminal.note(f"The ratings are anonymous, so {raters} has no rows.", "yellow")

    if as_json:
        terminal.print_json(result.to_dict())
    elif isinstance(result, Audits):
        _print_criteria(result)
    else:
        _print_summary(result)
    if written := [str(path) for path in (output, items, raters) if path]:
        terminal.note(f"Wrote {', '.join(written)}")
    elif not as_json:
        terminal.note("For every item and rater, add -o report.html")


def _check_outputs(page: Path | None, tables: list[Path | None], inputs: list[Path]) -> None:
    from dissensus.writing import check_table

    paths = [check_table(table, inputs) for table in tables if table]
    if page:
        paths.append(check_page(page, inputs, "For a table, use --items."))
    if len({path.resolve() for path in paths}) < len(paths):
        raise DissensusError("--items and --raters name the same file. Give each its own.")


def _print_criteria(results: "Audits") -> None:
    from dissensus.jobs.audit import tables

    terminal.say(results.summary, "bold")
    _print_table(tables.criteria_table(results))
    _print_table(tables.correlations_table(results))
    for name, result in results.items():
        terminal.say(f"\n== {name} ==", "bold")
        _print_summary(result, explained=name == next(reversed(list(results))))


def _print_summary(result: "Audit", *, explained: bool = True) -> None:
    from dissensus.jobs.audit import tables
    from dissensus.jobs.audit.findings import alpha_notes, why_others_differ
    from dissensus.jobs.audit.sentences import step_size, variance_unit

    agreement, scale = result.agreement, result.ratings.scale
    for finding in result.findings:
        terminal.say(finding.headline, "bold")
        terminal.say(f"  {finding.detail}")
    if result.alpha["nominal"] is None:
        return
    if result.parts:
        _print_table(tables.parts_table(result.parts))
        _print_table(tables.differences_table(result.parts))
    _print_table(tables.alpha_table(agreement))
    for note in alpha_notes(agreement, scale):
        terminal.say(note)
    _print_table(tables.others_table(agreement))
    if explained:
        terminal.say(why_others_differ(agreement, scale))
    if step_size(scale):
        terminal.say(variance_unit(scale))


def _print_table(table: "TextTable") -> None:
    if table.rows:
        terminal.print_table(table.headers, table.rows, left=table.left)
