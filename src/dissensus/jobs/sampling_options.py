"""The flags that `sample`, `judges`, `means` and `rank` share."""

from pathlib import Path
from typing import Annotated, Any

import typer

RANDOM = "random"

Samples = Annotated[
    list[str] | None,
    typer.Option(
        "--sample",
        metavar="FILE|random",
        help="A file that `sample` wrote; repeat it for each round. `random` states that the other rated "
        "items were drawn at random.",
    ),
]
Baseline = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="Exit with 1 unless every other is shown to be no worse than this one."
    ),
]
Margin = Annotated[
    float | None,
    typer.Option(metavar="E", help="How far below the baseline still passes, in the figures' own unit."),
]
PageOrTable = Annotated[
    Path | None,
    typer.Option(
        "--output", "-o", metavar="OUT", help="A table (.csv, .jsonl, .parquet, .xlsx) or a page (.html)."
    ),
]


def sample_files(samples: list[str] | None) -> list[Path]:
    """For the inputs that an output must not replace."""
    return [Path(each) for each in samples or () if each != RANDOM]


def exit_by_gate(result: Any) -> None:
    """Given a result with a `gate`, which may be None, or several criteria's."""
    results = result.values() if hasattr(result, "values") else [result]
    if any(each.gate and not each.gate.passes for each in results):
        raise typer.Exit(1)
