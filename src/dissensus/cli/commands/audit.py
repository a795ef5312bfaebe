from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dissensus.cli import terminal
from dissensus.cli.options import Files, Json, check_page, inputs_of, with_reading_options
from dissensus.core.errors import DissensusError
from dissensus.core.options import ReadOptions
from dissensus.core.outputs import write_text

if TYPE_CHECKING:
    from dissensus.workflows.audit.result import Audit


@with_reading_options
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
        str | None, typer.Option(metavar="COLUMN", help="Compare groups of raters by this attribute.")
    ] = None,
    redact: Annotated[
        bool, typer.Option("--redact", help="Leave texts and ids out of the report, the JSON and the tables.")
    ] = False,
    *,
    reading: ReadOptions,
) -> None:
    """Show where raters disagree, and how much of it is real."""
    from dissensus.workflows.audit.run import audit
    from dissensus.writing import write_table

    _check_outputs(output, [items, raters], inputs_of(reading, files))
    result = audit(files, group=group, **reading)
    if redact:
        result = result.redacted()
    if output:
        from dissensus.report.audit import audit_page

        write_text(output, audit_page(result))
    for path, table in ((items, result.items), (raters, result.raters)):
        if path:
            write_table(table, path)
    if raters and result.raters.is_empty():
        terminal.note(f"The ratings are anonymous, so {raters} has no rows.", "yellow")

    if as_json:
        terminal.print_json(result.to_dict())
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


def _print_summary(result: "Audit") -> None:
    from dissensus.workflows.audit.findings import agreement_rows, alpha_notes

    for finding in result.findings:
        terminal.say(finding.headline, "bold")
        terminal.say(f"  {finding.detail}")
    if result.alpha["nominal"] is None:
        return
    terminal.print_table(["Agreement", "Value", "95% interval"], agreement_rows(result.agreement))
    for note in alpha_notes(result.agreement, result.ratings.scale):
        terminal.say(note)
