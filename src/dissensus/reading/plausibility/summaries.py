"""Columns beside the raters' that are no person's: a sheet's formulas, and its remarks."""

import math
import re
import statistics
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass

import numpy as np

from dissensus.core.arrays import Floats, Ints
from dissensus.core.scale import as_number, level_key
from dissensus.reading.containers.vectors import NO_VALUE
from dissensus.reading.layouts.votes import VOID
from dissensus.reading.sheet import Sheet

_NAME = re.compile(
    r"(?i)(.*[\s_.-])?(total|sum|mean|average|avg|median|majority|consensus|adjudicated|gold|final|sd|std|"
    r"stdev|variance|count|agreement|notes?|comments?|remarks?|reason|explanation|rationale)([\s_.-]\D*)?"
)
_FORMULAS: dict[str, Callable[[list[float]], float]] = {
    "sum": sum,
    "mean": statistics.fmean,
    "median": statistics.median,
    "maximum": max,
    "minimum": min,
    "count": len,
    "variance": lambda cells: _squares(cells) / (len(cells) - 1),
    "standard deviation": lambda cells: math.sqrt(_squares(cells) / (len(cells) - 1)),
    "rounded mean": statistics.fmean,
}
# Rows on which the others differ, which it takes to rule out that a rater matched their median by luck.
_TELLING_ROWS = 30
_SAMPLE_ROWS = 500
_MOST_COLUMNS = 200


@dataclass(frozen=True, eq=False)
class RaterMatrix:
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


def panel_of(sheet: Sheet) -> RaterMatrix | None:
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
    return RaterMatrix(names, labels, codes, values[codes])


def find_summaries(panel: RaterMatrix, named: Container[str]) -> dict[str, str]:
    """Why each is thought to be none. A column that the user `named` is not doubted for its name."""
    causes = {
        name: "is named for a summary or for remarks"
        for name, codes in zip(panel.names, panel.codes.T, strict=True)
        if name not in named and _NAME.fullmatch(name) and (codes >= 0).any()
    }
    if len(causes) > len(panel.names) - 2:
        causes = {}  # as in `ana final`, `ben final`
    # They stand at a sheet's edges, often several together.
    for at in dict.fromkeys([*range(len(panel.names))[:-5:-1], 0]):
        others = [n for n, name in enumerate(panel.names) if n != at and name not in causes]
        before = [n for n in others if n < at]
        for columns in dict.fromkeys(map(tuple, (others, before, before[:-1]))):
            if len(columns) > 1 and (formula := _formula(panel.numbers[:, at], panel.numbers[:, columns])):
                causes[panel.names[at]] = f"is the {formula} of other columns"
        if len(others) > 1 and (cause := _of_words(panel, at, others)):
            causes[panel.names[at]] = cause
    return causes


def _formula(own: Floats, others: Floats) -> str | None:
    """One that gives numbers which no rater used gives itself away in a few rows."""
    rows = np.flatnonzero(~np.isnan(own) & (np.sum(~np.isnan(others), axis=1) > 1))

    def holds(name: str, row: int) -> bool:
        cells = [cell for cell in others[row].tolist() if not math.isnan(cell)]
        return abs(own[row] - _FORMULAS[name](cells)) <= (0.5 if name == "rounded mean" else 0.051)

    # Row by row, since a rater departs from every formula within the first few.
    name = next((name for name in _FORMULAS if all(holds(name, row) for row in rows.tolist())), None)
    if not name or len(rows) < 3 or np.ptp(own[rows]) == 0:
        return None
    differing = np.sum(np.nanmax(others[rows], axis=1) > np.nanmin(others[rows], axis=1))
    is_told = others.shape[1] > 2 and differing >= _TELLING_ROWS
    has_own_numbers = name != "rounded mean" and np.isin(own[rows], others, invert=True).sum() > 1
    return name if is_told or has_own_numbers else None


def _squares(cells: list[float]) -> float:
    mean = statistics.fmean(cells)
    return sum((cell - mean) * (cell - mean) for cell in cells)


def _of_words(panel: RaterMatrix, at: int, others: Sequence[int]) -> str | None:
    rows = panel.codes[:, at] >= 0
    own, theirs = panel.codes[rows, at], panel.codes[:, others]
    words = np.unique(own[np.isnan(panel.numbers[rows, at])])
    if not len(words) or 2 * len(words) <= len(np.unique(own)):
        return None
    beside_numbers = not np.isnan(panel.numbers[:, others][theirs >= 0]).any()
    if np.isin(words, theirs).mean() < 0.5 and (len(words) > 2 or rows.mean() <= 0.5 or beside_numbers):
        is_shared = (np.intersect1d(theirs[:, 0], theirs[:, 1:]) >= 0).any()
        return "has words that the others do not use" if is_shared else None
    agreeing, sizes = (theirs[rows] == own[:, None]).sum(axis=1), (theirs[rows] >= 0).sum(axis=1)
    most = np.max([(theirs[rows] == code).sum(axis=1) for code in words[:20]], axis=0)
    is_majority = len(others) > 2 and (agreeing >= most).all() and (agreeing < sizes).sum() >= _TELLING_ROWS
    return "is the majority of other columns" if is_majority else None
