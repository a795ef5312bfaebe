"""`dissensus judges`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dissensus.core.options import ReadOptions, inputs_of
from dissensus.core.outputs import write_text
from dissensus.jobs.options import Files, Json, check_page
from dissensus.jobs.reading_options import with_reading_options
from dissensus.render import terminal

if TYPE_CHECKING:
    from dissensus.jobs.judges.result import Judges


app = typer.Typer()


@app.command()
@with_reading_options(without=("feature",))
def judges(
    files: Files,
    reading: ReadOptions,
    margin: Annotated[
        float,
        typer.Option(
            metavar="E", help="How far a judge may trail a rater: 0.1 for a crowd, 0.2 for experts."
        ),
    ] = 0.1,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="report.html", help="Write the report, one HTML file."),
    ] = None,
    as_json: Json = False,
    redact: Annotated[
        bool, typer.Option("--redact", help="Leave texts and ids out of the report and the JSON.")
    ] = False,
) -> None:
    """Test whether an LLM judge or a classifier can stand in for a rater. Give it with --verdicts."""
    from dissensus.core.criteria import Criteria
    from dissensus.jobs.judges.run import judges

    if output:
        check_page(output, inputs_of(reading, files))
    result = judges(files, margin=margin, **reading)
    if output:
        from dissensus.render.result import to_html

        write_text(output, to_html(result, redact=redact))
    if as_json:
        if redact:
            result = (
                result.map(lambda each: each.redacted())
                if isinstance(result, Criteria)
                else result.redacted()
            )
        terminal.print_json(result.to_dict())
    elif isinstance(result, Criteria):
        for name, each in result.items():
            terminal.say(f"{name}: {each.answer}", "bold")
            _print_summary(each)
    else:
        terminal.say(result.answer, "bold")
        _print_summary(result)
    if output:
        terminal.note(f"Wrote {output}")
    elif not as_json:
        terminal.note("For each judge's bias, confusion table and worst misses, add -o report.html")


def _print_summary(result: "Judges") -> None:
    from dissensus.jobs.judges import findings
    from dissensus.render.numbers import fixed, percent

    best = next(iter(result.judges.values()))
    form = fixed if best.gap else percent
    rows = []
    for judge in result.judges.values():
        test, found = judge.test, judge.agreement
        figures = fixed(test and test.winning_rate), fixed(test and test.advantage)
        agreement = (
            form(each.value if each else None) for each in (found.judge or found.overall, found.people)
        )
        rows.append(
            [judge.name, findings.standing(judge, result.margin), *figures, *agreement, f"{judge.answered:,}"]
        )
    measures = ("Steps from a rater", "Between raters") if best.gap else ("Matches a rater", "Raters match")
    terminal.print_table(
        ["Judge", "Stands in?", "Winning rate", "Advantage", *measures, "Answered"], rows, left=2
    )
    for line in filter(
        None, [findings.verdict(result, best), *findings.details(result, best), findings.ranking(result)]
    ):
        terminal.say(line)
    terminal.say()
