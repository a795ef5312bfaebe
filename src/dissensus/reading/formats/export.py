"""What a format knows about a table. A plain table is an export of which nothing is known."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from dissensus.core.arrays import Ints
from dissensus.core.errors import DissensusError
from dissensus.core.messages import listed, option
from dissensus.core.options import Source
from dissensus.core.scale import Scale
from dissensus.core.schema import Columns
from dissensus.reading.cells.strings import loosely
from dissensus.reading.containers.table import Table, as_frame, matching

# Keeps a question's column apart from a field of the same name.
ANSWER = "answer to "
SECONDS = "seconds per rating"


@dataclass(frozen=True, eq=False)
class Asked:
    """As much of the reading options as a format may act on.

    Attributes:
        remembered: Where the files that a model was trained on kept each thing.
        criteria: The names or globs of those to read.
        carried: Columns to keep, where they exist, when a table is rearranged.
        names: Every column name that could matter.
        scale_of: A criterion's scale, where the user or a model states it.
    """

    flags: Columns = field(default_factory=Columns)
    remembered: Columns = field(default_factory=Columns)
    criteria: tuple[str, ...] = ()
    by: str | None = None
    carried: tuple[str, ...] = ()
    names: Sequence[str] = ()
    judges: tuple[str, ...] = ()
    has_model: bool = False
    texts: "Source | None" = None
    encoding: str | None = None
    multiple: bool = False
    scale_of: Callable[[str], Scale | None] = lambda _: None

    @property
    def questions(self) -> tuple[str, ...]:
        """The names or globs of the questions to read, whichever way they were asked for."""
        return self.flags.rating or self.criteria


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
        item_parts: Columns that tell items apart together with the id, such as a nested record's system.
        machines: For each row of a log, whether a machine gave its rating.
        controls: A row for each answer to a control task: `rater`, `criterion`, `rating` and `gold`.
        pair: The columns that name the two things that a vote compares.
        doubt: Why its ratings cannot be read until an option settles it. Its texts can.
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
    item_parts: tuple[str, ...] = ()
    machines: pl.Series | None = None
    controls: pl.DataFrame | None = None
    pair: tuple[str, ...] = ()
    doubt: str | None = None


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
    open: Callable[[Table, Asked], Export]
    fits: Callable[[Table], bool] | None = None


def objects(value: Any) -> list[dict[str, Any]]:
    """The objects in what should be a list of them."""
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def reasons(statuses: pl.Series, counted: Iterable[str]) -> pl.Series:
    """An export's `void`: each status, in lower case, but for those whose work counts."""
    return loosely(statuses).replace(dict.fromkeys([*counted, ""]))


def choose(what: str, keyword: str, names: Iterable[str], asked: Iterable[str], source: str) -> list[str]:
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
        f"Choose with {' or '.join(option(**{keyword: name}) for name in names[:4])}."
    )


def with_records(table: Table, records: Sequence[Mapping[str, Any]]) -> Table:
    """Add the fields of one record for each row."""
    return table.adding({cells.name: cells for cells in as_frame(records, table.name)})


def expanded(table: Table, records: Sequence[Sequence[Mapping[str, Any]]], drop: Sequence[str]) -> Table:
    """Repeat each row for each of its records. One that has none stays, as an item with no rating."""
    rows = np.repeat(np.arange(len(table)), [max(len(each), 1) for each in records])
    return with_records(
        table.dropping(drop).take(rows), [record for each in records for record in each or [{}]]
    )


def questions_of(table: Table, minor: Container[str] = ()) -> dict[str, Question]:
    """The `minor` ones are read only when they are named."""
    names = [name.removeprefix(ANSWER) for name in table.columns if name.startswith(ANSWER)]
    return {name: Question(f"{ANSWER}{name}", is_main=name not in minor) for name in names}


def per_rating(seconds: pl.Series, ratings: Ints | int) -> pl.Series:
    """A page's time, shared equally among the ratings on it."""
    return (seconds.cast(pl.Float64, strict=False) / np.maximum(ratings, 1)).cast(pl.String)
