"""Results go to stdout; progress, receipts and warnings to stderr. Users' text is never read as markup."""

import io
import json
import logging
import math
import os
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property
from time import monotonic
from typing import TYPE_CHECKING, Any, Literal

from dissensus.core import progress
from dissensus.core.errors import DissensusError, DissensusWarning
from dissensus.core.messages import naming_flags
from dissensus.render.blocks import Block, Caution, Cell, Finding, Heading, Note, Table, in_words
from dissensus.render.text import MOST_ROWS

# Rich is loaded on first use. JSON and plain notes need none of it, and it is a tenth of the start.
if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_SECONDS_BETWEEN_LOG_LINES = 30
_WIDEST_INTERVAL = 20


@cache
def _console(*, stderr: bool = False, width: int | None = None) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, width=width, markup=False, highlight=False, emoji=False)


def plain(text: object) -> str:
    """Escape sequences in a rated text must not drive the terminal."""
    return _CONTROL.sub("\ufffd", str(text))


def say(text: str = "", style: str | None = None) -> None:
    _console().print(plain(text), style=style, soft_wrap=True)


def note(text: str, style: str | None = None) -> None:
    if sys.stderr.isatty():
        _console(stderr=True).print(plain(text), style=style, soft_wrap=True)
    else:
        print(plain(text), file=sys.stderr)


def show(blocks: Iterable[Block]) -> None:
    for block in in_words(blocks):
        match block:
            case Heading():
                say(f"\n{block.text}", "bold underline")
            case Finding():
                say(block.headline, "bold")
                if block.detail:
                    say(f"  {block.detail}")
            case Note():
                say(block.text, "dim")
            case Table():
                rows, cut = block.head(MOST_ROWS)
                show([block.caption])
                print_table(block.headers, _fitted(block, rows), left=block.left)
                show([cut])
            case _:
                say(str(block), "yellow" if isinstance(block, Caution) else None)


def _fitted(table: Table, rows: Sequence[Sequence[str | Cell]]) -> Sequence[Sequence[object]]:
    """On a screen that is too narrow, an interval goes under its figure."""
    widths = (max(len(str(cell)) for cell in column) + 3 for column in zip(table.headers, *rows, strict=True))
    if not _console().is_terminal or sum(widths) <= _console().width:
        return rows
    return [[f"{x.text}\n{x.note}".strip() if isinstance(x, Cell) else x for x in row] for row in rows]


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], *, left: int = 1) -> None:
    """The first `left` columns hold words, and the others figures."""
    from rich import box
    from rich.table import Table as RichTable

    table, cells = RichTable(box=box.SIMPLE_HEAD, pad_edge=False), [list(map(plain, row)) for row in rows]
    for position, header in enumerate(headers):
        figures = [] if position < left else [line for row in cells for line in row[position].splitlines()]
        # Words wrap before a figure or an interval does.
        least = min(max(map(len, figures), default=0), _WIDEST_INTERVAL) or None
        justify: Literal["left", "right"] = "left" if position < left else "right"
        table.add_column(plain(header), justify=justify, overflow="fold", min_width=least)
    for row in cells:
        table.add_row(*row)
    # A pipe has no width to fit.
    (_console() if _console().is_terminal else _console(width=240)).print(table)


def print_json(document: object) -> None:
    print(json.dumps(_finite(document), indent=2))


def _finite(value: Any) -> Any:
    """JSON has no NaN: an undefined figure is null."""
    if isinstance(value, dict):
        return {key: _finite(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(inner) for inner in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


class _NoteHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


class _Bars:
    """Nested progress bars, for a terminal."""

    @cached_property
    def bars(self) -> "Progress":
        from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

        columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn())
        return Progress(
            *columns,
            TimeRemainingColumn(),
            console=_console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )

    @contextmanager
    def __call__(self, description: str, total: int | None) -> Iterator[progress.Advance]:
        task = self.bars.add_task(plain(description), total=total)
        self.bars.start()
        try:
            yield lambda steps: self.bars.advance(task, steps)
        finally:
            self.bars.remove_task(task)
            if not self.bars.tasks:
                self.bars.stop()


class _Lines:
    """A line of progress now and then, for a log."""

    def __init__(self) -> None:
        self.last_line = monotonic()

    @contextmanager
    def __call__(self, description: str, total: int | None) -> Iterator[progress.Advance]:
        start, done = monotonic(), 0

        def advance(steps: int) -> None:
            nonlocal done
            done += steps
            if (now := monotonic()) - self.last_line > _SECONDS_BETWEEN_LOG_LINES and done:
                self.last_line = now
                left = total and f" of {total:,}, about {(now - start) * (total / done - 1):.0f} s left"
                note(f"{description}: {done:,}{left or ''}")

        yield advance


@contextmanager
def reporting() -> Iterator[None]:
    """Show the library's notes, warnings and progress while a command runs, and exit with 2 on its errors."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # On Windows, redirected output has a code page, which lacks most of the characters in users' texts.
        sys.stdout.reconfigure(errors="backslashreplace")
    handler = _NoteHandler()
    progress.log.addHandler(handler)
    progress.log.setLevel(logging.INFO)
    with (
        naming_flags(),
        warnings.catch_warnings(),
        progress.showing(_Bars() if sys.stderr.isatty() else _Lines()),
    ):
        warnings.simplefilter("default", DissensusWarning)
        warnings.showwarning = lambda message, *_, **__: note(f"Warning: {message}", "yellow")
        try:
            yield
        except (DissensusError, OSError) as error:
            note(f"Error: {_cause(error)}", "red")
            raise SystemExit(2) from None
        finally:
            progress.log.removeHandler(handler)


@contextmanager
def holding_warnings() -> Iterator[None]:
    """Where stderr shares the summary's screen, a caveat is said once: in the summary, if one comes."""
    try:
        is_shared = os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno())
    except (OSError, ValueError):
        is_shared = False
    held: list[tuple[Any, ...]] = []
    shown = warnings.showwarning

    def hold(message: Warning | str, category: type[Warning], *rest: Any, **_: Any) -> None:
        if is_shared and issubclass(category, DissensusWarning):
            held.append((message, category, *rest))
        else:
            shown(message, category, *rest)

    warnings.showwarning = hold
    try:
        yield
    except BaseException:
        for each in held:
            shown(*each)
        raise
    finally:
        warnings.showwarning = shown


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.strerror}: {error.filename}"
    return str(error)
