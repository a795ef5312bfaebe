"""Items that are to be rated, as tasks for Label Studio."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dissensus.core.errors import DissensusError
from dissensus.core.options import PathArg
from dissensus.core.outputs import atomic_file, check_file
from dissensus.jobs.delivery import Output

if TYPE_CHECKING:
    import polars as pl

LabelStudio = Annotated[
    Path | None, typer.Option(metavar="TASKS.json", help="Also write a Label Studio import file.")
]


def tasks(path: Path | None) -> Output:
    """For a result that has `write_label_studio(path)`."""

    def check(path: Path, inputs: Sequence[Path]) -> None:
        if check_file(path, inputs).suffix.lower() != ".json":
            raise DissensusError(f"Label Studio goes by the extension. End {path} with .json.")

    return Output(path, check, lambda result, path: result.write_label_studio(path))


def write_tasks(items: "pl.DataFrame", path: PathArg) -> None:
    """A task for each row. Leave out what a model thinks of an item, which could sway its raters."""
    with atomic_file(path) as draft:
        items.to_struct("data").to_frame().write_json(draft)
