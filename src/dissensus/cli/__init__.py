"""The `dissensus` command: parse, call, print."""

from collections.abc import Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from dissensus.cli import terminal
from dissensus.cli.commands.ask import ask
from dissensus.cli.commands.audit import audit
from dissensus.cli.commands.cache import cache
from dissensus.cli.commands.compare import compare
from dissensus.cli.commands.convert import convert
from dissensus.cli.commands.demo import demo
from dissensus.cli.commands.estimate import estimate
from dissensus.cli.commands.evaluate import evaluate
from dissensus.cli.commands.judges import judges
from dissensus.cli.commands.means import means
from dissensus.cli.commands.plan import plan
from dissensus.cli.commands.predict import predict
from dissensus.cli.commands.replay import replay
from dissensus.cli.commands.serve import serve
from dissensus.cli.commands.survey import survey
from dissensus.cli.commands.train import train


class _Commands(TyperGroup):
    """Typer would show a switch as `--json <bool>`, and `FILE...` with its dots twice."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        commands: list[Any] = [self]
        for command in commands:
            commands += getattr(command, "commands", {}).values()
            for parameter in command.get_params(ctx):
                if getattr(parameter, "is_flag", False):
                    parameter.metavar = ""
                elif parameter.nargs == -1 and parameter.metavar:
                    parameter.metavar = parameter.metavar.removesuffix("...")
        return super().parse_args(ctx, args)


app = typer.Typer(
    cls=_Commands,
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
    judges,
    means,
    ask,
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


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        terminal.say(f"dissensus {version('dissensus')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    pass


def main(arguments: Sequence[str] | None = None) -> None:
    with terminal.reporting():
        app(arguments, prog_name="dissensus")
