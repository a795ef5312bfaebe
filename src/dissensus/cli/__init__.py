"""The `dissensus` command: parse, call, print."""

from collections.abc import Sequence

import typer

from dissensus.cli import terminal
from dissensus.cli.commands.audit import audit
from dissensus.cli.commands.cache import cache
from dissensus.cli.commands.compare import compare
from dissensus.cli.commands.convert import convert
from dissensus.cli.commands.demo import demo
from dissensus.cli.commands.estimate import estimate
from dissensus.cli.commands.evaluate import evaluate
from dissensus.cli.commands.plan import plan
from dissensus.cli.commands.predict import predict
from dissensus.cli.commands.replay import replay
from dissensus.cli.commands.serve import serve
from dissensus.cli.commands.survey import survey
from dissensus.cli.commands.train import train

app = typer.Typer(
    help="Measure, predict and budget for disagreement among human raters of text.",
    no_args_is_help=True,
    add_completion=False,
    # A traceback's local variables would show users' texts.
    pretty_exceptions_enable=False,
)
for _command in (
    demo,
    convert,
    audit,
    train,
    predict,
    evaluate,
    compare,
    estimate,
    plan,
    replay,
    serve,
    cache,
):
    app.command()(_command)
app.add_typer(survey, name="survey")


def main(arguments: Sequence[str] | None = None) -> None:
    with terminal.reporting():
        app(arguments, prog_name="dissensus")
