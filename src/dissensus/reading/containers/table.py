"""A table of strings that remembers where each row stands in the user's file."""

import json
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from pathlib import PurePath
from typing import Any, Self

import numpy as np
import polars as pl

from dissensus.core.arrays import Bools, Ints
from dissensus.core.errors import DissensusError
from dissensus.core.messages import listed, option
from dissensus.reading import limits

_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_BETWEEN_WORDS = re.compile(r"[\s_]+|(?<=[a-z])-(?=[a-z])")


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """What `WorkerId`, `worker_id` and `Worker ID` have in common."""
    return _BETWEEN_WORDS.sub("", unicodedata.normalize("NFKC", name).casefold())


def matching(pattern: str, names: Iterable[str]) -> list[str]:
    """The names that a flag means: the exact one, else those spelled alike, else a glob's."""
    names = list(names)
    if pattern in names:
        return [pattern]
    key = name_key(pattern)
    alike = [name for name in names if name_key(name) == key]
    if alike or not any(mark in pattern for mark in "*?["):
        return alike
    glob = pattern.casefold()
    return [name for name in names if fnmatchcase(name.casefold(), glob)] or [
        name for name in names if fnmatchcase(name_key(name), key)
    ]


def as_cell(value: object) -> str | None:
    """Any value as a table holds it. A whole number is spelled `4`, whatever its type."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return None if math.isnan(value) else str(int(value)) if value.is_integer() else str(value)
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, ensure_ascii=False, default=_plain)
    return as_cell(value.tolist()) if hasattr(value, "tolist") else str(value)


def as_column(name: str, values: Iterable[object]) -> pl.Series:
    cells = [value if type(value) is str else as_cell(value) for value in values]
    try:
        return pl.Series(name, cells, dtype=pl.String)
    except (UnicodeEncodeError, TypeError):
        # Half an emoji, left where a text was cut to length, has no UTF-8 form.
        mended = [cell and _LONE_SURROGATE.sub("\ufffd", cell) for cell in cells]
        return pl.Series(_LONE_SURROGATE.sub("\ufffd", name), mended, dtype=pl.String)


def as_frame(records: Sequence[Mapping[str, Any]], source: str) -> pl.DataFrame:
    names = {name: None for record in records for name in record}
    if len(names) > limits.COLUMNS or len(names) * len(records) > limits.CELLS:
        raise DissensusError(
            f"{source} has {len(names):,} different fields in {len(records):,} records; the limits are "
            f"{limits.COLUMNS:,} fields and {limits.CELLS:,} cells. Give each rating a record of its own."
        )
    return pl.DataFrame([as_column(name, (record.get(name) for record in records)) for name in names])


def filled(cells: pl.Series) -> pl.Series:
    return cells.str.contains(r"\S").fill_null(False)


@dataclass(frozen=True, eq=False)
class Table:
    """Every cell is a string or null; lists and objects are held as JSON.

    Attributes:
        numbers: For each row, its number as the user sees it, counted in `unit`s.
        twins: Column names that the header has more than once. Later ones are named `name (2)`.
        is_lines: The file is plain text, whose lines are the one column, `text`.
        separator: What stands between the cells of a delimited file.
        is_keyed: The file is a mapping, whose keys are the column `item`.
        index: The rows' keys as they were read, where the file maps each column to its cells by number.
        has_siblings: It is one of several files, or from a folder or a zip.
        may_lack_header: The row that names the columns looks like those below it.
        dropped: Rows that were left out, by reason.
        vectors: The values of columns that hold a feature's vectors, and so are empty in `frame`.
        orders: The levels, from low to high, of columns whose type has them.
        is_matrix: The source is a bare matrix of items by raters, whose columns are numbered from 1.
        sheet: Its name, where several of a workbook's are read.
        about: What a log says of the run as a whole.
    """

    name: str
    frame: pl.DataFrame
    numbers: Ints
    unit: str = "row"
    twins: frozenset[str] = frozenset()
    is_lines: bool = False
    separator: str = ""
    is_keyed: bool = False
    index: tuple[str, ...] = ()
    has_siblings: bool = False
    may_lack_header: bool = False
    has_decimal_commas: bool = False
    dropped: Mapping[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    vectors: Mapping[str, pl.Series] = field(default_factory=dict)
    orders: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    is_matrix: bool = False
    sheet: str = ""
    about: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # Polars takes these names for patterns. With a space they are plain, and `find` ignores it.
        names = self.frame.columns
        if patterns := {name: f"{name} " for name in names if name == "*" or name[:1] + name[-1:] == "^$"}:
            columns = [cells.alias(patterns.get(cells.name, cells.name)) for cells in self.frame]
            object.__setattr__(self, "frame", pl.DataFrame(columns))

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, name: str) -> pl.Series:
        return self.frame.get_column(
            name if name in self._by_key.get(name_key(name), ()) else self.require(name)
        )

    @property
    def stem(self) -> str:
        """The file's name without its extensions, and with the sheet's where it has several."""
        path = self.name.removesuffix(f", sheet {self.sheet!r}")
        return " ".join(filter(None, [PurePath(path.removesuffix(".gz")).stem, self.sheet]))

    @cached_property
    def columns(self) -> list[str]:
        return self.frame.columns

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        alike: dict[str, list[str]] = {}
        for name in self.columns:
            alike.setdefault(name_key(name), []).append(name)
        return alike

    def has(self, *names: str) -> bool:
        return all(name_key(name) in self._by_key for name in names)

    def find(self, *names: str) -> str | None:
        """The table's spelling of the first of these names that it has."""
        for name in names:
            alike = self._by_key.get(name_key(name), [])
            found = [name] if name in alike else alike
            if len(found) > 1 or self.twins.intersection(found):
                raise DissensusError(
                    f"{self.name} has more than one column named {name!r}. Rename all but one or, if each "
                    f"holds a rating, pass {option(rating=f'{name}*')}."
                )
            if found:
                return found[0]
        return None

    def require(self, name: str, flag: str | None = None) -> str:
        found = self.find(name)
        if found is None:
            raise self.lacks(name, flag)
        return found

    def lacks(self, name: str, flag: str | None = None) -> DissensusError:
        return DissensusError(
            f"{self.name} has no column {name!r}{f' for {flag}' if flag else ''}. "
            f"Its columns are {listed(self.columns, 40)}."
        )

    def get(self, *names: str) -> pl.Series:
        """The first of these columns that exists, or else nulls."""
        found = self.find(*names)
        return self[found] if found else pl.Series(dtype=pl.String).clear(len(self))

    def with_twins(self, names: Iterable[str]) -> list[str]:
        """These columns, each followed by the later ones that the header gives the same name."""
        alike: dict[str, list[str]] = {}
        for name in self.columns if self.twins else ():
            alike.setdefault(self.as_headed(name), []).append(name)
        return list(dict.fromkeys(each for name in names for each in alike.get(name, [name])))

    def as_headed(self, name: str) -> str:
        first = re.sub(r" \(\d+\)$", "", name)
        return first if first in self.twins else name

    def place(self, position: int) -> str:
        return f"{self.name}, {self.unit} {self.numbers[position]}"

    def take(self, which: Ints | Bools | slice) -> Self:
        positions = np.arange(len(self))[which]
        vectors = {name: values[positions] for name, values in self.vectors.items()}
        return replace(self, frame=self.frame[positions], numbers=self.numbers[positions], vectors=vectors)

    def without(self, mask: pl.Series | Bools, reason: str) -> Self:
        unwanted = np.asarray(mask.fill_null(False) if isinstance(mask, pl.Series) else mask)
        if not unwanted.any():
            return self
        dropped = Counter(self.dropped) + Counter({reason: int(unwanted.sum())})
        return replace(self.take(~unwanted), dropped=dropped)

    def adding(self, columns: Mapping[str, pl.Series | Sequence[str | None]]) -> Self:
        added = [pl.Series(name, cells, dtype=pl.String) for name, cells in columns.items()]
        return replace(self, frame=self.frame.with_columns(added))

    def dropping(self, names: Container[str]) -> Self:
        return replace(self, frame=pl.DataFrame([cells for cells in self.frame if cells.name not in names]))

    def noting(self, note: str) -> Self:
        return replace(self, notes=(*self.notes, note))


def stack(parts: Sequence[Table]) -> Table:
    """The batches of one file as one table."""
    if len(parts) == 1:
        return parts[0]
    return replace(
        parts[0],
        frame=pl.concat([part.frame for part in parts], how="diagonal"),
        numbers=np.concatenate([part.numbers for part in parts]),
        dropped=sum((Counter(part.dropped) for part in parts), Counter()),
        notes=tuple(dict.fromkeys(note for part in parts for note in part.notes)),
        vectors={name: _stacked(parts, name) for name in {name for part in parts for name in part.vectors}},
    )


def _stacked(parts: Sequence[Table], name: str) -> pl.Series:
    have = [part for part in parts if name in part.vectors and part.vectors[name].count()]
    first = (have or [part for part in parts if name in part.vectors])[0].vectors[name]
    if other := next((part for part in have if part.vectors[name].dtype != first.dtype), None):
        raise DissensusError(
            f"From {other.place(0)} on, the vectors in {name!r} have another length. They must be of one."
        )
    return pl.concat([part.vectors[name] if part in have else first.clear(len(part)) for part in parts])


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)
