"""The `dissensus` command: the commands of every folder in `jobs`."""

import atexit
import gc
import importlib
import pkgutil
import sys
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


def application(wanted: str = "") -> typer.Typer:
    """With every job's commands or, since that starts sooner, with just those of the job that is `wanted`."""
    app = typer.Typer(
        cls=_Commands,
        callback=_options,
        help="Measure, predict and budget for disagreement among human raters of text. Start with `demo`.",
        no_args_is_help=True,
        add_completion=False,
        # A traceback's local variables would show users' texts.
        pretty_exceptions_enable=False,
    )
    folders = [each.name for each in pkgutil.iter_modules(jobs.__path__) if each.ispkg]
    for job in [wanted] if wanted in folders else folders:
        app.add_typer(importlib.import_module(f"dissensus.jobs.{job}.command").app)
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        terminal.say(f"dissensus {version('dissensus')}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    pass


def main(arguments: Sequence[str] | None = None) -> None:
    if arguments is None:
        arguments = sys.argv[1:]
        # Imports make many objects and next to no garbage. Searching them takes a tenth of a short run.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    with terminal.reporting():
        # On Windows, Typer would expand globs and %NAMES% in every value, quoted or not.
        application(*arguments[:1])(arguments, prog_name="dissensus", windows_expand_args=False)
