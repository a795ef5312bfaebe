"""The flags that say how to read a file, which every command shares."""

import functools
import inspect
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any, overload

import typer

from dissensus.core.options import scales_by_criterion

_READING: dict[str, tuple[Any, str | None, str]] = {
    "text": (list[str], "COLUMN", "The judged text. Repeat it to add context columns."),
    "rating": (
        list[str],
        "COLUMN",
        "The ratings' column or question. Repeat it, or use a glob, for several raters.",
    ),
    "rater": (str, "COLUMN", "Who gave the rating."),
    "item": (list[str], "COLUMN", "What identifies an item. Repeatable."),
    "texts": (Path, "FILE", "A second file with the texts, joined by id."),
    "cluster": (
        str,
        "COLUMN",
        "Items with one value were drawn together: one prompt, passage or conversation.",
    ),
    "pair": (str, "A,B", "The two columns that name what each vote compares."),
    "criterion": (str, "COLUMN", "Which question a row answers."),
    "criteria": (
        list[str],
        "A,B",
        "Columns or questions that each hold a criterion, or the values of --criterion to keep.",
    ),
    "scale": (
        list[str],
        "A,B,C",
        "The levels from low to high, or a range: 0..100. For one of several criteria, CRITERION=A,B,C.",
    ),
    "nominal": (bool, None, "The levels have no order."),
    "multiple": (bool, None, "A rater may tick several labels. Each becomes a yes/no criterion."),
    "camps": (str, "LOW,HIGH", "For opposition: the low camp's last level and the high camp's first."),
    "missing": (list[str], "VALUE", "A value that means no rating. Repeatable; globs too."),
    "repeats": (
        str,
        "RULE",
        "Which of a rater's ratings of one item counts: last, first, highest or lowest.",
    ),
    "round_to": (float, "STEP", "Round numeric ratings to this step."),
    "layout": (str, "NAME", "How the table is arranged, where its columns do not tell."),
    "format": (str, "NAME", "An annotation tool or a published data set."),
    "sheet": (list[str], "NAME", "A workbook's sheet to read. Repeatable; globs too."),
    "encoding": (str, "NAME", "The files' text encoding, if it is not UTF-8."),
    "min_ratings": (int, "N", "Leave out items with fewer ratings."),
    "drop_rater": (list[str], "RATER", "Leave out this rater's ratings. Repeatable."),
    "verdicts": (list[Path], "FILE", "Machines' answers, joined by item. Repeatable."),
    "judge": (list[str], "RATER", "A rater or column that is a machine. Repeatable; globs too."),
    "feature": (list[str], "COLUMN", "An input beside the text. Repeatable; globs too."),
}

Command = Callable[..., None]


@overload
def with_reading_options(command: Command, /) -> Command: ...
@overload
def with_reading_options(*, without: Collection[str]) -> Callable[[Command], Command]: ...
def with_reading_options(command: Command | None = None, /, *, without: Collection[str] = ()) -> Any:
    """Give a command the reading flags, and pass those that were set as its `reading` argument.

    `without` names those that mean nothing to it.
    """
    if command is None:
        return functools.partial(_with_flags, without=without)
    return _with_flags(command, without)


def _with_flags(command: Command, without: Collection[str]) -> Command:
    offered = {name: described for name, described in _READING.items() if name not in without}

    @functools.wraps(command)
    def gather(**given: Any) -> None:
        flags = {name: given.pop(name) for name in offered}
        reading = {name: value for name, value in flags.items() if value is not None and value is not False}
        if "scale" in reading:
            reading["scale"] = scales_by_criterion(reading["scale"])
        if "criteria" in reading:
            reading["criteria"] = ",".join(reading["criteria"])
        command(**given, reading=reading)

    own = [each for each in inspect.signature(command).parameters.values() if each.name != "reading"]
    parameters = own + [_reading_parameter(name, *described) for name, described in offered.items()]
    gather.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    gather.__annotations__ = {each.name: each.annotation for each in parameters}
    return gather


def _reading_parameter(name: str, kind: Any, metavar: str | None, about: str) -> inspect.Parameter:
    flag = "--" + name.replace("_", "-")
    option = typer.Option(flag, metavar=metavar, help=about, rich_help_panel="Reading", show_default=False)
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=False if kind is bool else None,
        annotation=Annotated[kind if kind is bool else kind | None, option],
    )
