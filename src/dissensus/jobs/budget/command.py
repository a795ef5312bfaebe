"""`dissensus estimate`, `plan` and `replay`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from dissensus.core.options import ReadOptions, inputs_of
from dissensus.jobs.delivery import deliver, page, table
from dissensus.jobs.label_studio import LabelStudio, tasks
from dissensus.jobs.options import Cut, Files, Json, Seed
from dissensus.jobs.reading_options import with_reading_options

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
_COST = "With --cut: a miss costs as much as C false alarms."
_CAP = (
    "No item is taken beyond N ratings. Without it, an item gets at most 10 more, or 3 times the even share."
)
MissCost = Annotated[float | None, typer.Option(metavar="C", help=f"{_COST} Without it, 1.")]

app = typer.Typer()


@app.command()
@with_reading_options
def estimate(
    files: Files,
    output: Output,
    reading: ReadOptions,
    model: GivenModel = None,
    cut: Cut = None,
    miss_cost: Annotated[
        float | None, typer.Option(metavar="C", help=f"{_COST} Without it, labels have the best expected F1.")
    ] = None,
    as_json: Json = False,
    encoder: Encoders = None,
    ignore_raters: IgnoreRaters = False,
    seed: Seed = 0,
) -> None:
    """Give each item a label and a distribution, from what is known of it and its ratings so far."""
    from dissensus.jobs.budget.estimate import estimate

    def run() -> Any:
        return estimate(
            files,
            model=model,
            cut=cut,
            miss_cost=miss_cost,
            encoder=encoder,
            ignore_raters=ignore_raters,
            seed=seed,
            **reading,
        )

    deliver(run, inputs_of(reading, files, model), [table(output)], as_json=as_json)


@app.command()
@with_reading_options
def plan(
    files: Files,
    budget: Annotated[int, typer.Option(metavar="N", help="How many more ratings to buy in all.")],
    output: Output,
    reading: ReadOptions,
    model: GivenModel = None,
    cut: Cut = None,
    miss_cost: MissCost = None,
    floor: Annotated[int, typer.Option(metavar="N", help="Every item ends with at least N ratings.")] = 0,
    cap: Annotated[int | None, typer.Option(metavar="N", help=_CAP)] = None,
    label_studio: LabelStudio = None,
    as_json: Json = False,
    encoder: Encoders = None,
    ignore_raters: IgnoreRaters = False,
    seed: Seed = 0,
) -> None:
    """Say how many more ratings each item should get."""
    from dissensus.jobs.budget.plan import plan

    def run() -> Any:
        return plan(
            files,
            budget=budget,
            model=model,
            cut=cut,
            miss_cost=miss_cost,
            floor=floor,
            cap=cap,
            encoder=encoder,
            ignore_raters=ignore_raters,
            seed=seed,
            **reading,
        )

    deliver(run, inputs_of(reading, files, model), [table(output), tasks(label_studio)], as_json=as_json)


@app.command()
@with_reading_options
def replay(
    files: Files,
    reading: ReadOptions,
    cut: Cut = None,
    miss_cost: MissCost = None,
    rounds: Annotated[
        int, typer.Option(metavar="R", help="Plan the budget in this many equal parts, 20 at most.")
    ] = 3,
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
    from dissensus.jobs.budget.replay import replay

    def run() -> Any:
        return replay(
            files,
            cut=cut,
            miss_cost=miss_cost,
            rounds=rounds,
            training=training or None,
            encoder=encoder,
            ignore_raters=ignore_raters,
            seed=seed,
            **reading,
        )

    hint = "For a page with plots, add -o replay.html."
    deliver(run, inputs_of(reading, files, training), [page(output)], as_json=as_json, hint=hint)
