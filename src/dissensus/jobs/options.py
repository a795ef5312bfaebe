"""Arguments and flags that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from dissensus.core.errors import DissensusError

Files = Annotated[list[Path], typer.Argument(metavar="FILE...", help="Rating files.", show_default=False)]
ModelFolder = Annotated[Path, typer.Argument(metavar="MODEL", help="A folder that `train` wrote.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Seed = Annotated[int, typer.Option(min=0, metavar="N", help="The same seed gives the same result.")]
Cut = Annotated[
    str | None, typer.Option(metavar="LEVEL", help="The decision: do most raters choose this level or above?")
]
EncoderName = Annotated[
    str | None,
    typer.Option("--encoder", metavar="NAME|FOLDER|none", help="A model on the Hugging Face Hub or on disk."),
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a method's setting. Repeatable."),
]
Workers = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Start a local Dask cluster of N processes.")
]
Port = Annotated[int, typer.Option(min=0, max=65535, metavar="P", help="The port; 0 takes any free one.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Use the Dask cluster at this address.")
]


def parse_settings(pairs: list[str] | None) -> dict[str, str]:
    for pair in pairs or []:
        if "=" not in pair:
            raise DissensusError(f"--set takes KEY=VALUE, not {pair!r}.")
    return dict(pair.split("=", 1) for pair in pairs or [])
