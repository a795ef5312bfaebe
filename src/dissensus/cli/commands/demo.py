import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from dissensus.cli import terminal
from dissensus.cli.options import EncoderName
from dissensus.cli.scores import print_training

_BARS = " ▁▂▃▄▅▆▇█"


def demo(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write.")
    ] = Path("dissensus-demo"),
    encoder: EncoderName = None,
) -> None:
    """Audit real ratings, train on them and predict new phrases, in about a minute."""
    from dissensus.tour.lexicon import CREDIT
    from dissensus.tour.run import demo

    terminal.say(CREDIT)
    result = demo(output, encoder=encoder)
    print_training(result.model)

    terminal.say("\nNew phrases, from agreed to contested", "bold")
    columns = result.model.scale.columns
    rows = [
        (
            row["text"],
            _histogram([row[name] for name in columns]),
            f"{row['mean']:+.1f}",
            f"{row['variance']:.2f}",
            f"{row['opposition']:.2f}",
        )
        for row in result.phrases.to_polars().iter_rows(named=True)
    ]
    terminal.print_table(["Phrase", "-4  0  +4", "Mean", "Variance", "Opposition"], rows, left=2)
    terminal.say(f"Open {output / 'report.html'} to see where the raters disagree. Then try your own texts:")
    terminal.say(f"  dissensus predict {shlex.quote(str(output / 'model'))} texts.txt -o predictions.csv")


def _histogram(shares: Sequence[float]) -> str:
    return "".join(_BARS[round(share / max(shares) * (len(_BARS) - 1))] for share in shares)
