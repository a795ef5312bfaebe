"""`dissensus means`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dissensus.core.options import ReadOptions, inputs_of
from dissensus.core.outputs import check_file, write_text
from dissensus.jobs.options import Files, Json
from dissensus.jobs.reading_options import with_reading_options
from dissensus.render import terminal

if TYPE_CHECKING:
    from dissensus.jobs.means.result import Means

_MOST_ROWS = 60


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
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="OUT", help="A table (.csv, .jsonl, .parquet, .xlsx) or a page (.html)."
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Estimate the mean that people would give, from a random few rated items and verdicts on all."""
    from dissensus.core.criteria import Criteria
    from dissensus.jobs.means.result import ASSUMPTION
    from dissensus.jobs.means.run import means
    from dissensus.writing import check_table, write_table

    is_page = output is not None and output.suffix.lower() in (".html", ".htm")
    if output:
        (check_file if is_page else check_table)(output, inputs_of(reading, files, model))
    result = means(files, model=model, by=by, cut=cut, **reading)
    if output and is_page:
        from dissensus.render.result import to_html

        write_text(output, to_html(result))
    elif output:
        write_table(result.to_polars(), output)
    if as_json:
        terminal.print_json(result.to_dict())
    else:
        for name, each in (result if isinstance(result, Criteria) else {"": result}).items():
            terminal.say(f"{name}: {each.answer}" if name else each.answer, "bold")
            _print_summary(each)
        terminal.say(ASSUMPTION)
    if output:
        terminal.note(f"Wrote {output}")
    elif not as_json:
        terminal.note(f"For the forest plot{' and every difference' if by else ''}, add -o means.html")


def _print_summary(result: "Means") -> None:
    table = result.in_reading_order()
    keys = {
        key: head for key, head in (("group", result.by), ("level", "Level")) if key in table.columns and head
    }
    answers = {"Estimate": "", "Ratings alone": "human_"} if result.helpers else {"Estimate": ""}
    rows = []
    for row in table.head(_MOST_ROWS).to_dicts():
        rows.append([*(row[key] for key in keys), f"{row['rated']:,} of {row['items']:,}"])
        for of in answers.values():
            rows[-1] += [result.figure(row[f"{of}mean"]), result.span(row[f"{of}low"], row[f"{of}high"])]
    heads = [head for name in answers for head in (name, "95% interval")]
    terminal.print_table([*keys.values(), "Items rated", *heads], rows, left=len(keys))
    if table.height > _MOST_ROWS:
        terminal.say(f"These are the first {_MOST_ROWS} of {table.height:,} rows. For all, add -o means.csv")
    for line in filter(None, [result.comparison, result.gain]):
        terminal.say(line)
    terminal.say()
