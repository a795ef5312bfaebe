"""A sample of a file that has several ratings in a row, as a matrix."""

from dataclasses import dataclass

import numpy as np

from dissensus.core.arrays import Floats, Ints
from dissensus.core.scale import as_number, level_key
from dissensus.reading.containers.vectors import NO_VALUE
from dissensus.reading.layouts.votes import VOID
from dissensus.reading.sheet import Sheet

_SAMPLE_ROWS = 500
_MOST_COLUMNS = 200


@dataclass(frozen=True, eq=False)
class Panel:
    """A column for each rater, key or slot.

    Attributes:
        codes: Each cell's position in `labels`, or -1 where it has none.
        numbers: NaN where a cell has no number.
    """

    names: list[str]
    labels: list[str]
    codes: Ints
    numbers: Floats


def is_mapping(sheet: Sheet) -> bool:
    cells = [cell for name in sheet.answers.columns[:1] for cell in sheet.table[name].head(20).to_list()]
    return any(cell.startswith("{") for cell in cells if cell)


def panel_of(sheet: Sheet) -> Panel | None:
    votes = sheet.votes
    if not len(votes.rows) or votes.slots is None:
        return None
    size = int(np.searchsorted(votes.rows, votes.rows[0] + _SAMPLE_ROWS))
    places, names = votes.slots[:size], list(sheet.answers.columns)
    if sheet.columns.layout == "list":
        names = [str(slot) for slot in range(places.max() + 1)]
        if votes.raters is not None and is_mapping(sheet):
            places, names = votes.raters.codes[:size], votes.raters.names.fill_null("").to_list()
    if not 1 < len(names) <= _MOST_COLUMNS:
        return None
    used, spellings = np.unique(votes.labels.codes[:size], return_inverse=True)
    keys = [level_key(label or "") for label in votes.labels.names.gather(used)]
    labels = list(dict.fromkeys(key for key in keys if key not in NO_VALUE and not key.startswith(VOID)))
    position = {label: code for code, label in enumerate(labels)}
    rows = np.unique(votes.rows[:size], return_inverse=True)[1]
    codes = np.full((rows.max() + 1, len(names)), -1, dtype=np.int64)
    codes[rows, places] = np.array([position.get(key, -1) for key in keys])[spellings]
    values = np.array([*(as_number(label.replace(",", ".")) for label in labels), None], dtype=float)
    return Panel(names, labels, codes, values[codes])
