"""`dissensus replay`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dissensus.cli import terminal
from dissensus.cli.commands.estimate import Encoders, IgnoreRaters
from dissensus.cli.options import (
    Cut,
    Files,
    Json,
    Seed,
    check_page,
    with_reading_options,
)
from dissensus.core.options import ReadOptions, inputs_of
from dissensus.core.outputs import write_text

if TYPE_CHECKING:
    from dissensus.workflows.spending.replay_result import Replay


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
    from dissensus.report.pages import to_html
    from dissensus.workflows.spending.replay import replay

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
