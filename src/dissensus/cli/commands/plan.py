"""`dissensus plan`."""

from pathlib import Path
from typing import Annotated

import typer

from dissensus.cli import terminal
from dissensus.cli.commands.estimate import Encoders, GivenModel, IgnoreRaters, Output
from dissensus.cli.options import Cut, Files, Json, Seed, with_reading_options
from dissensus.core.errors import DissensusError
from dissensus.core.options import ReadOptions, inputs_of
from dissensus.core.outputs import check_file

_CAP = (
    "No item is taken beyond N ratings. Without it, an item gets at most 10 more, or 3 times the even share."
)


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
    from dissensus.workflows.spending.plan import plan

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
