"""What a format knows about a table. A plain table is an export of which nothing is known."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from shlex import quote
from typing import Any

import polars as pl

from dissensus.core.errors import DissensusError
from dissensus.core.messages import listed
from dissensus.core.schema import Columns
from dissensus.reading.cells.strings import loosely
from dissensus.reading.containers.table import Table, matching
from dissensus.reading.request import Request


@dataclass(frozen=True)
class Question:
    """A column of answers, or a glob for several.

    Attributes:
        offered: Labels that raters could choose, even if nobody did.
        scale: The levels from low to high, where the format says.
        recode: Each published label's level, where the two differ.
        is_main: False for a data set's further questions, which are read only when they are named.
    """

    column: str
    offered: tuple[str, ...] = ()
    scale: tuple[str, ...] = ()
    recode: Mapping[str, str] = field(default_factory=dict)
    is_main: bool = True


@dataclass(frozen=True, eq=False)
class Export:
    """A table, and the format's own defaults for reading it.

    Attributes:
        fields: The columns that may be the text, where the project chose their names.
        questions: By the names that `--rating` takes.
        void: For each row, the reason why its rating does not count, or null.
        submission: A column in which equal cells mark rows that a rater sent together.
        seconds: A column with the seconds that each row's rating took, where the tool records them.
        ids_restart: Each of the format's files numbers its items afresh.
        texts: The format's own second file of texts.
        turned_from: The user's own columns, where a row a respondent was turned into the standard ones.
    """

    table: Table
    columns: Columns = field(default_factory=Columns)
    fields: tuple[str, ...] = ()
    questions: Mapping[str, Question] = field(default_factory=dict)
    void: pl.Series | None = None
    submission: str | None = None
    seconds: str | None = None
    ids_restart: bool = False
    texts: Table | None = None
    turned_from: Columns | None = None


@dataclass(frozen=True)
class Format:
    """A tool's export or a published data set.

    Attributes:
        needs: What a table must have, for a user to read.
        recognises: Whether a table is surely in this format.
        fits: Whether it can be, where that takes less: enough if the user names the format.
    """

    name: str
    needs: str
    recognises: Callable[[Table], bool]
    open: Callable[[Table, Request], Export]
    fits: Callable[[Table], bool] | None = None


def objects(value: Any) -> list[dict[str, Any]]:
    """The objects in what should be a list of them."""
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def reasons(statuses: pl.Series, counted: Iterable[str]) -> pl.Series:
    """An export's `void`: each status, in lower case, but for those whose work counts."""
    return loosely(statuses).replace(dict.fromkeys([*counted, ""]))


def choose(what: str, flag: str, names: Iterable[str], asked: Iterable[str], source: str) -> list[str]:
    """Those of `names` that were asked for, or else the only one."""
    names, asked = list(names), list(asked)
    for pattern in asked:
        if not matching(pattern, names):
            raise DissensusError(f"{source} has no {what} {pattern!r}. It has {listed(names, 40) or 'none'}.")
    if asked:
        return list(dict.fromkeys(name for pattern in asked for name in matching(pattern, names)))
    if len(names) == 1:
        return names
    if not names:
        raise DissensusError(f"{source} has no {what}. Check that the export includes the answers.")
    raise DissensusError(
        f"{source} has more than one {what}: {listed(names, 40)}. "
        f"Choose with {' or '.join(f'{flag} {quote(name)}' for name in names[:4])}."
    )
