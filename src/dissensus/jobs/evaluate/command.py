from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dissensus.core.errors import DissensusError
from dissensus.core.options import ReadOptions, inputs_of
from dissensus.core.outputs import write_text
from dissensus.jobs.options import Cut, Json, Seed, check_page
from dissensus.jobs.reading_options import with_reading_options
from dissensus.jobs.scores import print_scores
from dissensus.render import terminal

if TYPE_CHECKING:
    from dissensus.jobs.evaluate.result import Evaluation


app = typer.Typer()


@app.command()
@with_reading_options
def evaluate(
    paths: Annotated[
        list[Path], typer.Argument(metavar="[MODEL] FILE...", help="A model folder, then rating files.")
    ],
    predictions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Score these predictions, in place of a model's.")
    ] = None,
    cut: Cut = None,
    max_miss: Annotated[
        float | None,
        typer.Option(
            metavar="RATE",
            help="With --cut: find what can be cleared, missing at most this share of such items.",
        ),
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
    from dissensus.core.criteria import Criteria
    from dissensus.jobs.evaluate.run import evaluate
    from dissensus.models.model import open_models

    if output is not None:
        check_page(output, inputs_of(reading, paths, predictions))
    if predictions is None and len(paths) < 2:
        raise DissensusError("Give a model and then the ratings, or the ratings and --predictions FILE.")
    if predictions is not None and (paths[0] / "manifest.json").is_file():
        raise DissensusError(f"{paths[0]} is a model. Score either a model or --predictions, not both.")
    predictor, files = (predictions, paths) if predictions else (open_models(paths[0]), paths[1:])
    result = evaluate(predictor, files, cut=cut, max_miss=max_miss, seed=seed, **reading)

    if output is not None:
        from dissensus.render.result import to_html

        write_text(output, to_html(result))
        terminal.note(f"Wrote {output}")
    if json:
        terminal.print_json(result.to_dict())
    elif isinstance(result, Criteria):
        for name, one in result.items():
            terminal.say(f"\n{name}", "bold underline")
            _print(one)
    else:
        _print(result)


def _print(result: "Evaluation") -> None:
    if result.scores:
        print_scores(result, result.ceiling)
    if result.routing:
        terminal.say(str(result.routing), "bold")
