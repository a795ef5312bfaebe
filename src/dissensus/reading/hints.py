"""What a column looks like. This words messages and warnings; it never picks a column."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from dissensus.core.messages import option
from dissensus.core.scale import MAX_LEVELS
from dissensus.reading.containers.table import Table, name_key

_RATER = re.compile(r"(rater|annotator|worker|coder|judge|labell?er|reviewer|respondent|user)s?(id|name)?")
_ID = re.compile(r"(?i:(.*[\s_.-])?(id|uid|uuid|idx|index|key|no|number))|.*[a-z]I[dD]|Unnamed: 0")
_SAMPLE_ROWS = 2_000


def either(keyword: str, names: Sequence[str]) -> str:
    return " or ".join(option(**{keyword: name}) for name in names[:4])


def raters(names: Iterable[str]) -> list[str]:
    return [name for name in names if _RATER.fullmatch(name_key(name))]


def ids(names: Iterable[str]) -> list[str]:
    return [name for name in names if _ID.fullmatch(name) and name.lower() != "no" and not raters([name])]


def texts(table: Table, names: Iterable[str]) -> list[str]:
    wordy = r"^[^\[{]*\p{L}\S*\s+\S+\s+\S"
    return [name for name in names if _share(_sample(table, name).str.contains(wordy)) > 0.5]


def ratings(table: Table, names: Sequence[str]) -> list[str]:
    """Columns of few, short values, or of lists."""

    has_header = not all(name.startswith("column ") for name in table.columns)

    def could_be(name: str) -> bool:
        cells = _sample(table, name)
        is_short = bool((cells.str.len_bytes() < 5).all())
        if not is_short and _share(cells.str.contains(r"^\[|^-?\d+(, ?-?\d+)+$")) > 0.5:
            return True
        values = cells.n_unique()
        # A frame's index is saved as a first column with no name.
        is_index = values == len(cells) and (values > 11 or (name == "column 1" and has_header))
        return values <= MAX_LEVELS and not is_index and (is_short or not texts(table, [name]))

    other = {*ids(names), *raters(names)}
    return [name for name in names if name not in other and could_be(name)]


def look_like_counts(columns: Sequence[pl.Series]) -> bool:
    """Whole numbers whose rows vary and yet nearly all add up to one panel's size."""
    if len(columns) < 2 or len(columns[0]) < 3:
        return False
    numbers = np.column_stack([c.head(_SAMPLE_ROWS).cast(pl.Float64, strict=False) for c in columns])
    if np.isnan(numbers).any() or numbers.min() < 0 or (numbers % 1).any():
        return False
    sums = numbers.sum(axis=1)
    usual = numbers[sums == np.median(sums)]
    return len(usual) >= 0.8 * len(sums) and float((np.ptp(usual, axis=1) > 0).mean()) > 0.5


def _sample(table: Table, name: str) -> pl.Series:
    cells = table[name].head(_SAMPLE_ROWS)
    return cells.filter(cells != "")


def _share(mask: pl.Series) -> float:
    return int(mask.sum()) / max(len(mask), 1)
