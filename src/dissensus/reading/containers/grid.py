"""What CSV files and sheets share: a header somewhere near the top, and rows that are not data."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, zip_longest

import numpy as np
import polars as pl

from dissensus.core.errors import DissensusError, warn
from dissensus.core.messages import listed, option
from dissensus.core.scale import as_number
from dissensus.reading import limits
from dissensus.reading.containers.table import Table, filled, matching, name_key

SAMPLE_ROWS = 30
Row = Sequence[str | None]

# A table that was copied from a chat or a README ends with its code fence.
_NOTHING = r"^\s*(```)?\s*$"
_NEVER_DATA = ("item", "text", "context", "rater", "rating", "ratings", "id")
_TOTAL = re.compile(r"\s*(grand )?(totals?|sums?):?\s*", re.IGNORECASE)
_AVERAGE = re.compile(r"\s*(averages?|avg|means?):?\s*", re.IGNORECASE)


@dataclass(frozen=True)
class Header:
    """A row that may be the header: how many of its cells are `known` names, and how many are `filled`.

    Attributes:
        is_like_data: Its cells are like those below them.
        is_refused: Columns are asked for by their number, where this row would give them other names.
    """

    position: int
    cells: tuple[str, ...]
    known: int
    filled: int
    is_like_data: bool = False
    is_refused: bool = False


def find_header(rows: Sequence[Row], names: Sequence[str]) -> Header | None:
    """The first row with content, unless a later one shows it to be a title."""
    best = None
    keys = set(map(name_key, names))
    globs = [name for name in names if "*" in name and name != "*"]
    longest = 2 * max(map(len, names)) + 20
    for position, row in enumerate(rows):
        cells = tuple((cell or "").removeprefix("\ufeff").strip() for cell in row)
        words = [cell for cell in cells if cell]
        if not words:
            continue
        short = [word for word in words if len(word) < longest]
        named = {word for word in short if name_key(word) in keys}
        known = len(named.union(*(matching(glob, short) for glob in globs)))
        if len(words) == 1 and name_key(words[0]) in ("rating", "ratings"):
            known = 0  # as likely a title
        if (
            best is None
            or (known > best.known and (len(words) > best.filled or known > 1))
            or (best.known == 0 and len(words) >= 2 * best.filled)
        ):
            best = Header(position, cells, known, len(words))
        if best.known > 1 and best.filled > 2:
            break
    if best is None or any(cell.lower() in _NEVER_DATA for cell in best.cells):
        return best
    numbered = [int(parts[1] or 1) - 1 for key in keys if (parts := re.fullmatch(r"column(?:(\d+)|\*)", key))]
    is_refused = not best.known and any(cell for at in numbered for cell in best.cells[at : at + 1])
    is_like_data = best.filled > 1 and _is_like(best.cells, rows[best.position + 1 :])
    return replace(best, is_like_data=is_like_data, is_refused=is_refused)


def _is_like(first: Sequence[str], below: Sequence[Row]) -> bool:
    """Levels or raters' numbers in a header are all different, and one column may be named for its label."""
    others = [row for row in below if tuple((cell or "").strip() for cell in row) != tuple(first)]
    numbers, recurring, is_in_range = [], 0, True
    for cell, column in zip(first[:200], zip_longest(*others), strict=False):
        values = {value.strip() for value in column if value} - {""}
        own = [number for value in values if (number := as_number(value)) is not None]
        if (number := as_number(cell)) is not None:
            numbers.append(number)
            is_in_range &= bool(own) and min(own) - 1 <= number <= max(own) + 1
        elif cell and own and len(own) == len(values):
            return False
        else:
            recurring += cell in values and len(values) > 1
    if not numbers:
        return recurring > 1 and 2 * recurring >= len(first)
    has_words = len(numbers) < sum(map(bool, first))
    return has_words and is_in_range and bool(recurring or len(set(numbers)) < max(len(numbers), 2))


def is_data(header: Header, source: str) -> bool:
    """Whether the table starts without a header."""
    if header.is_refused or (header.is_like_data and not header.known):
        return True
    numbers = [number for cell in header.cells if (number := as_number(cell)) is not None]
    if len(numbers) < header.filled or header.known:
        return False
    if len(set(numbers)) < len(numbers) or len(numbers) == 1:
        return True
    # Levels and numbered raters count up, and a frame's index has no name.
    if all(high - low == 1 for low, high in pairwise(numbers)) or not header.cells[0]:
        return False
    raise DissensusError(
        f"{source} starts with {listed(header.cells)}, which could be ratings or the columns' names. "
        "Add a header row with a word in it or, if they are ratings, name columns as in "
        f"{option(rating='column 1')}."
    )


def under_header(source: str, header: Header, body: pl.DataFrame, first_number: int) -> Table:
    """Name the columns of `body`, which starts at row `first_number`, and leave out its empty rows."""
    if body.width > limits.COLUMNS:
        raise DissensusError(
            f"{source} has {body.width:,} columns; the limit is {limits.COLUMNS:,}. Give each rating a row."
        )
    headless = is_data(header, source)
    names = [f"column {number}" for number in range(1, body.width + 1)]
    seen: Counter[str] = Counter()
    for position, name in enumerate(() if headless else header.cells[: body.width]):
        seen[name] += 1
        names[position] = (name if seen[name] == 1 else f"{name} ({seen[name]})") if name else names[position]
    if len(set(names)) < len(names):
        raise DissensusError(f"{source} repeats a column's name: {listed(header.cells)}. Rename one.")
    table = Table(
        source,
        pl.DataFrame([cells.alias(name) for name, cells in zip(names, body, strict=True)]),
        np.arange(first_number, first_number + body.height),
        twins=frozenset(name for name, times in seen.items() if name and times > 1),
        may_lack_header=header.is_like_data and not headless,
    )
    if headless and header.is_like_data and not header.is_refused and first_number == header.position + 1:
        warn(
            "A file seems to have no header.",
            f"The columns of {source} are 'column 1', 'column 2' and so on.",
        )
    if headless:
        table = table.noting(f"The first row of {source} was read as data: it has no header.")
    elif header.position:
        table = table.noting(f"The header of {source} is in row {header.position + 1}.")
    elif all(as_number(cell) is not None for cell in header.cells if cell):
        table = table.noting(f"The first row of {source}, {listed(header.cells)}, was read as its header.")
    table = _without_empty_rows(table)
    return table if headless else _without_header_copies(table, header)


def without_trimmings(table: Table) -> Table:
    """Leave out a whole table's unnamed empty columns, and a last row that sums up those above it."""
    unnamed = [name for name in table.columns if re.fullmatch(r"column \d+", name)]
    empty = {name for name in unnamed if not filled(table[name]).any()}
    table = table.dropping(empty)
    if len(table) < 3:
        return table
    is_total, is_average = (
        any(label.fullmatch(cell or "") for cell in table.frame.row(-1)) for label in (_TOTAL, _AVERAGE)
    )
    for cells in table.frame if is_total or is_average else ():
        numbers = cells.cast(pl.Float64, strict=False)
        last, above = numbers[-1], numbers[:-1].drop_nulls().to_numpy()
        if not last or not len(above) or last in above:
            continue
        # "mean" is also a word that people rate, so a whole number proves nothing. Averages get rounded.
        if (is_total and np.isclose(last, above.sum())) or (
            is_average and last % 1 and np.isclose(last, above.mean(), atol=0.05)
        ):
            return table.without(np.arange(len(table)) == len(table) - 1, "totals row")
    return table


def _without_empty_rows(table: Table) -> Table:
    last = table.frame.to_series(-1)
    # White space sorts before "!", and a comparison is many times quicker than `starts_with`.
    blank = last < "!"
    # In a table of one column, a quoted empty text is a row, and an empty line is not.
    empty = (blank if table.frame.width > 1 else blank & (last != "")).fill_null(True).arg_true()
    for cells in table.frame:
        if len(empty):
            empty = empty.filter(cells.gather(empty).str.contains(_NOTHING).fill_null(True))
    return table.take(np.delete(np.arange(len(table)), empty.to_numpy())) if len(empty) else table


def _without_header_copies(table: Table, header: Header) -> Table:
    """Files that were joined end to end bring their headers along."""
    named = [(cells, name) for cells, name in zip(table.frame, header.cells, strict=False) if name]
    if len(named) < 2 or not header.known:
        return table
    copies = named[-1][0] == named[-1][1]
    for cells, name in named[:-1] if copies.any() else []:
        copies &= cells.str.strip_chars("\ufeff ") == name
    return table.without(copies, "repeated header")
