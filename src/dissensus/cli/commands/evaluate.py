from pathlib import Path
from typing import Annotated

import typer

from dissensus.cli import terminal
from dissensus.cli.options import Json, Seed, check_page, inputs_of, with_reading_options
from dissensus.cli.scores import print_scores
from dissensus.core.errors import DissensusError
from dissensus.core.options import ReadOptions
from dissensus.core.outputs import write_text


@with_reading_options
def evaluate(
    paths: Annotated[
        list[Path], typer.Argument(metavar="[MODEL] FILE...", help="A model folder, then rating files.")
    ],
    predictions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Score these predictions, in place of a model's.")
    ] = None,
    json: Json = False,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="REPORT.html", help="Also write a page with figures."),
    ] = None,
    seed: Seed = 0,
    *,
    reading: ReadOptions,
) -> None:
    """Score a model, or anyone's predictions, against ratings."""
    from dissensus.models.model import load
    from dissensus.workflows.evaluate.run import evaluate

    if output is not None:
        check_page(output, inputs_of(reading, paths, predictions))
    if predictions is not None:
        if (paths[0] / "manifest.json").is_file():
            raise DissensusError(f"{paths[0]} is a model. Score either a model or --predictions, not both.")
        result = evaluate(predictions, paths, seed=seed, **reading)
    elif len(paths) > 1:
        result = evaluate(load(paths[0]), paths[1:], seed=seed, **reading)
    else:
        raise DissensusError("Give a model and then the ratings, or the ratings and --predictions FILE.")

    if json:
        terminal.print_json(result.to_dict())
    else:
        print_scores(result, result.ceiling.scores)
        if result.ceiling.scores:
            terminal.say(f"Noise ceiling: {result.ceiling.assumption}", "dim")
        if result.ceiling.warning:
            terminal.say(result.ceiling.warning, "yellow")
    if output is not None:
        from dissensus.report.evaluation import evaluation_page

        write_text(output, evaluation_page(result))
        terminal.note(f"Wrote {output}")
