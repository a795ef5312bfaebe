"""`dissensus estimate`, `plan` and `replay`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dissensus.core.errors import DissensusError
from dissensus.core.options import ReadOptions, inputs_of
from dissensus.core.outputs import check_file, write_text
from dissensus.jobs.options import (
    Cut,
    Files,
    Json,
    Seed,
    check_page,
)
from dissensus.jobs.reading_options import with_reading_options
from dissensus.render import terminal

Output = Annotated[
    Path, typer.Option("--output", "-o", metavar="OUT", help="A .csv, .jsonl, .parquet or .xlsx.")
]
GivenModel = Annotated[
    Path | None,
    typer.Option(
        "--model", metavar="MODEL", help="A folder that `train` wrote. Without it, fit on the files."
    ),
]
Encoders = Annotated[
    list[str] | None,
    typer.Option("--encoder", metavar="NAME", help="As for `train`, where no model is given. Repeatable."),
]
IgnoreRaters = Annotated[
    bool, typer.Option("--ignore-raters", help="Count every rating as it stands, whoever gave it.")
]


app = typer.Typer()


@app.command()
@with_reading_options
def estimate(
    files: Files,
    output: Output,
    reading: ReadOptions,
    model: GivenModel = None,
    cut: Cut = None,
    encoder: Encoders = None,
    ignore_raters: IgnoreRaters = False,
    seed: Seed = 0,
) -> None:
    """Estimate each item's distribution from what is known of it and the ratings that it has so far."""
    from dissensus import writing
    from dissensus.jobs.budget.estimate import estimate

    writing.check_table(output, inputs_of(reading, files, model))
    estimates = estimate(
        files, model=model, cut=cut, encoder=encoder, ignore_raters=ignore_raters, seed=seed, **reading
    )
    table = estimates.to_polars()
    writing.write_table(table, output)
    terminal.note(f"Wrote {table.height:,} estimates to {output}.")


_CAP = (
    "No item is taken beyond N ratings. Without it, an item gets at most 10 more, or 3 times the even share."
)


@app.command()
@with_reading_options
def plan(
    files: Files,
    budget: Annotated[int, typer.Option(metavar="N", help="How many more ratings to buy in all.")],
    output: Output,
    reading: ReadOptions,
    model: GivenModel = None,
    cut: Cut = None,
    floor: Annotated[int, typer.Option(metavar="N", help="Every item ends with at least N ratings.")] = 0,
    cap: Annotated[int | None, typer.Option(metavar="N", help=_CAP)] = None,
    label_studio: Annotated[
        Path | None, typer.Option(metavar="TASKS.json", help="Also write a Label Studio import file.")
    ] = None,
    as_json: Json = False,
    encoder: Encoders = None,
    ignore_raters: IgnoreRaters = False,
    seed: Seed = 0,
) -> None:
    """Say how many more ratings each item should get."""
    from dissensus import writing
    from dissensus.jobs.budget.plan import plan

    inputs = inputs_of(reading, files, model)
    writing.check_table(output, inputs)
    if label_studio is not None and check_file(label_studio, inputs).suffix.lower() != ".json":
        raise DissensusError(f"Label Studio goes by the extension. End {label_studio} with .json.")
    result = plan(
        files,
        budget=budget,
        model=model,
        cut=cut,
        floor=floor,
        cap=cap,
        encoder=encoder,
        ignore_raters=ignore_raters,
        seed=seed,
        **reading,
    )
    writing.write_table(result.to_polars(), output)
    terminal.note(f"Wrote the plan to {output}.")
    if label_studio is not None:
        result.write_label_studio(label_studio)
        terminal.note(f"Wrote the Label Studio tasks to {label_studio}.")
    if as_json:
        terminal.print_json(result.to_dict())
    else:
        terminal.say(result.summary())
        terminal.note(
            "These are the model's own expectations. `dissensus replay` tests them on real ratings."
        )


if TYPE_CHECKING:
    from dissensus.jobs.budget.replay_result import Replay


@app.command()
@with_reading_options
def replay(
    files: Files,
    reading: ReadOptions,
    cut: Cut = None,
    rounds: Annotated[int, typer.Option(metavar="R", help="Plan the budget in this many equal parts.")] = 3,
    training: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Learn from this file, not from half of the items. Repeatable."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="REPORT.html", help="Write a page with the plots."),
    ] = None,
    as_json: Json = False,
    encoder: Encoders = None,
    ignore_raters: IgnoreRaters = False,
    seed: Seed = 0,
) -> None:
    """Test on items with many ratings how many `estimate` and `plan` would have saved."""
    from dissensus.core.criteria import Criteria
    from dissensus.jobs.budget.replay import replay
    from dissensus.render.result import to_html

    if output is not None:
        check_page(output, inputs_of(reading, files, training))
    result = replay(
        files,
        cut=cut,
        rounds=rounds,
        training=training or None,
        encoder=encoder,
        ignore_raters=ignore_raters,
        seed=seed,
        **reading,
    )
    if output is not None:
        write_text(output, to_html(result))
        terminal.note(f"Wrote the report to {output}.")
    if as_json:
        terminal.print_json(result.to_dict())
    elif isinstance(result, Criteria):
        for name, each in result.items():
            terminal.say(f"\n{name}", "bold underline")
            _print(each)
    else:
        _print(result)


def _print(result: "Replay") -> None:
    terminal.say(result.measure, "bold")
    terminal.print_table(*result.error_table())
    if result.has_savings:
        terminal.say(f"To match {result.reference}, with 95% intervals over items", "bold")
        terminal.print_table(*result.saving_table())
    terminal.say(f"Training took {result.setup.training_ratings:,} ratings of other items.")
    for line in result.verdict():
        terminal.say(line)
