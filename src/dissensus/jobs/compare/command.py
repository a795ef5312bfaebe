"""`dissensus compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dissensus.core.options import ReadOptions
from dissensus.jobs.options import Files, Json, parse_settings
from dissensus.jobs.reading_options import with_reading_options
from dissensus.render import terminal

if TYPE_CHECKING:
    from dissensus.jobs.compare.result import Comparison

_SIGNS = {"best": "*", "tied": "~"}


app = typer.Typer()


@app.command()
@with_reading_options
def compare(
    files: Files,
    reading: ReadOptions,
    validation: Annotated[
        Path | None, typer.Option(metavar="FILE", help="With --test: a fixed split, trained on FILE...")
    ] = None,
    test: Annotated[Path | None, typer.Option(metavar="FILE", help="The fixed split's test part.")] = None,
    methods: Annotated[
        str | None, typer.Option(metavar="A,B", help="By default, mixture and the paper's six objectives.")
    ] = None,
    encoder: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME|FOLDER|none", help="For every method. Repeat it to give mixture several."),
    ] = None,
    seeds: Annotated[
        int, typer.Option(metavar="N", help="How many splits, or trainings on a fixed one.")
    ] = 5,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY=VALUE",
            help="A setting for every method that has it, or METHOD.KEY=VALUE for one. Repeatable.",
        ),
    ] = None,
    json: Json = False,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="DIR",
            help="Write tables, figures and a report. Give it again to resume.",
        ),
    ] = None,
) -> None:
    """Train several methods on the same splits, and tell which differences between them are real."""
    from dissensus.jobs.compare.run import compare as run_study

    result = run_study(
        files,
        validation=validation,
        test=test,
        methods=methods,
        encoder=encoder,
        seeds=seeds,
        settings=parse_settings(settings),
        workspace=output,
        **reading,
    )
    if output is not None:
        from dissensus.jobs.compare.page import PAGE, write_study

        write_study(result, output)
        terminal.note(f"Wrote {output / PAGE}, with tables and figures beside it.")
    if json:
        terminal.print_json(result.to_dict())
    else:
        _print(result)


def _print(result: "Comparison") -> None:
    from dissensus.jobs.compare.tables import difference_tables, reference_row, score_tables
    from dissensus.stats.scoring.meaning import explained

    terminal.say(result.design)
    for table in score_tables(result):
        rows = [
            [row, *(f"{cell.text or '-'}{_SIGNS.get(cell.mark, ' ')}" for cell in cells)]
            for row, cells in table.rows.items()
        ]
        terminal.print_table(["Method", *table.headers], rows)
    terminal.say("* The best mean.  ~ Not clearly worse than the best.")
    terminal.say("The constant gives every text one answer. The ceiling knows each item's true shares.")
    for sentence in explained(result.not_judged):
        terminal.say(sentence)
    reference = reference_row(result)
    for table in difference_tables(result, reference, headline=True):
        rows = [
            [row, *(f"{cell.text} ({cell.note})" if cell.text else "-" for cell in cells)]
            for row, cells in table.rows.items()
        ]
        terminal.print_table([f"Less {reference}", *table.headers], rows)
    terminal.say(result.interval_method)
    terminal.say(result.answer, "bold")
