from pathlib import Path
from typing import Annotated

import typer

from dissensus.jobs.options import EncoderName
from dissensus.render import terminal

app = typer.Typer()


@app.command()
def demo(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write.")
    ] = Path("dissensus-demo"),
    encoder: EncoderName = None,
) -> None:
    """Audit real ratings, train on them and predict held-out words, in under a minute."""
    from dissensus.jobs.demo.run import demo

    terminal.show(demo(output, encoder=encoder).summary())
