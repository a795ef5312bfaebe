"""The `dissensus` command: the commands of every folder in `jobs`."""

import importlib
import pkgutil
from collections.abc import Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from dissensus import jobs
from dissensus.render import terminal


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
for _job in pkgutil.iter_modules(jobs.__path__):
    if _job.ispkg:
        app.add_typer(importlib.import_module(f"dissensus.jobs.{_job.name}.command").app)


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
        # On Windows, Typer would expand globs and %NAMES% in every value, quoted or not.
        app(arguments, prog_name="dissensus", windows_expand_args=False)
