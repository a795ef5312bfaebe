import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from dissensus.jobs.options import EncoderName
from dissensus.render import terminal

_BARS = " ▁▂▃▄▅▆▇█"


app = typer.Typer()


@app.command()
def demo(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write.")
    ] = Path("dissensus-demo"),
    encoder: EncoderName = None,
) -> None:
    """Audit real ratings, train on them and predict held-out words, in about a minute."""
    from dissensus.jobs.demo.lexicon import CREDIT
    from dissensus.jobs.demo.run import RULE, demo
    from dissensus.stats.shares import shares_of, unbiased_variance

    terminal.say(CREDIT)
    result = demo(output, encoder=encoder)
    terminal.show(result.model.summary())

    terminal.say(f"\n{RULE}", "bold")
    counts, scale = result.observed.counts, result.model.scale
    observed = zip(counts, shares_of(counts) @ scale.values, unbiased_variance(counts), strict=True)
    rows = [
        (
            row["text"],
            _histogram(seen),
            _histogram([row[name] for name in scale.columns]),
            f"{mean:+z.1f}",
            f"{row['mean']:+z.1f}",
            f"{variance:.2f}",
            f"{row['variance']:.2f}",
        )
        for row, (seen, mean, variance) in zip(result.phrases.to_polars().to_dicts(), observed, strict=True)
    ]
    headers = [
        "Word",
        "People\n-4  0  +4",
        "Model\n-4  0  +4",
        "Mean:\npeople",
        "\nmodel",
        "Variance:\npeople",
        "\nmodel",
    ]
    terminal.print_table(headers, rows, left=3)
    terminal.say("It learnt no word that starts as these do, so they are harder than those scored above.")
    terminal.say(
        f"Open {output / 'report.html'} to see where the raters disagree. Then try words of your own:"
    )
    terminal.say(f"  dissensus predict {shlex.quote(str(output / 'model'))} words.txt -o predictions.csv")


def _histogram(shares: Sequence[float]) -> str:
    return "".join(_BARS[round(share / max(shares) * (len(_BARS) - 1))] for share in shares)
