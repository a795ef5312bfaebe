"""Doubts that one file's columns raise: the header may be data, or a "rater" may be no person."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dissensus.core.arrays import Floats, Ints
from dissensus.core.errors import listed
from dissensus.core.scale import MAX_LEVELS, as_number, level_key
from dissensus.reading.containers.table import filled, matching
from dissensus.reading.containers.vectors import NO_VALUE
from dissensus.reading.formats.export import VOID
from dissensus.reading.layouts.by_level import level_names
from dissensus.reading.layouts.lists import holds_several
from dissensus.reading.request import Request
from dissensus.reading.roles import hints
from dissensus.reading.sheets.sheet import Sheet

_SAMPLE_ROWS = 1_000
_MOST_COLUMNS = 200
_SUMMARY = re.compile(
    r"(?i)(.*[\s_.-])?(total|sum|mean|average|avg|median|majority|consensus|adjudicated|gold|final|sd|std|"
    r"stdev|variance|count|agreement)([\s_.-]\D*)?"
)
_REMARKS = re.compile(r"(?i)(.*[\s_.-])?(note|comment|remark|reason|explanation|rationale|feedback)s?")
_LABEL = re.compile(
    r"(?i)yes|no|maybe|unsure|true|false|positive|negative|neutral|entailment|contradiction|(not?n?[ _-]?)?"
    r"(toxic|offensive|hate|hateful|spam|safe|relevant)"
)


@dataclass(frozen=True, eq=False)
class _Panel:
    """The first rows' cells, a column for each rater or slot: a position in `labels`, or -1."""

    names: list[str]
    codes: Ints
    labels: list[str]

    @property
    def numbers(self) -> Floats:
        values = [as_number(label.replace(",", ".")) for label in self.labels]
        return np.array([*values, None], dtype=float)[self.codes]


def doubts(sheet: Sheet, request: Request) -> Iterator[str]:
    """The likeliest first."""
    if sheet.columns.format:
        return
    if sheet.table.may_lack_header:
        yield _no_header(sheet)
    layout = sheet.columns.layout
    is_settled = layout in (request.flags.layout, request.remembered.layout)
    if layout == "list" and not is_settled:
        yield from _answers_by_item(sheet)
    if layout in ("wide", "slots", "list") and (panel := _panel(sheet)):
        if not is_settled:
            yield from _tallies(sheet, panel, request)
        if layout != "list":
            yield from _no_raters(sheet, panel, request)


def _no_header(sheet: Sheet) -> str:
    table, columns = sheet.table, sheet.columns
    roles = {"--item": columns.item, "--text": columns.text, "--rater": [columns.rater or ""]}
    numbered = [
        hints.flags(flag, [f"column {table.columns.index(name) + 1}" for name in _columns(sheet, names)])
        for flag, names in (roles | {"--rating": columns.rating}).items()
    ]
    return (
        f"The first row of {table.name}, {listed(table.columns, 5)}, was read as its header, but it looks "
        f"like data. If the file has no header, pass {' '.join(filter(None, numbered))}."
    )


def _columns(sheet: Sheet, patterns: Sequence[str]) -> list[str]:
    return [name for each in patterns if each for name in matching(each, sheet.table.columns)]


def _answers_by_item(sheet: Sheet) -> Iterator[str]:
    table, columns = sheet.table, sheet.columns
    rater = columns.rater or next(iter(hints.raters(table.columns[:_MOST_COLUMNS])), None)
    if rater and not columns.item + columns.text and _is_mapping(sheet) and not holds_several(table[rater]):
        yield (
            f"The keys in {listed(columns.rating)} were read as raters, but each row has its own in "
            f"{rater!r}. If the keys are items, pass --layout respondents {hints.flags('--rater', [rater])} "
            f"{hints.flags('--rating', columns.rating)}."
        )


def _is_mapping(sheet: Sheet) -> bool:
    return any(
        sheet.table[name].head(20).str.starts_with("{").any()
        for name in _columns(sheet, sheet.columns.rating)
    )


def _panel(sheet: Sheet) -> _Panel | None:
    votes, layout = sheet.votes, sheet.columns.layout
    size = int(np.searchsorted(votes.rows, votes.rows[:1].sum() + _SAMPLE_ROWS))
    if not size or votes.slots is None:
        return None
    if votes.raters is not None and ((layout == "wide" and not sheet.columns.rater) or _is_mapping(sheet)):
        names, places = votes.raters.names.fill_null("").to_list(), votes.raters.codes[:size]
    else:
        places = votes.slots[:size]
        names = [str(n) for n in range(places.max() + 1)] if layout == "list" else list(sheet.answers.columns)
    if not 1 < len(names) <= _MOST_COLUMNS:
        return None
    used, codes = np.unique(votes.labels.codes[:size], return_inverse=True)
    labels = votes.labels.names.gather(used)
    is_label = filled(labels) & ~labels.str.starts_with(VOID) & ~labels.str.to_lowercase().is_in(NO_VALUE)
    rows = np.unique(votes.rows[:size], return_inverse=True)[1]
    cells = np.full((rows.max() + 1, len(names)), -1, dtype=np.int64)
    cells[rows, places] = np.where(is_label.fill_null(False).to_numpy()[codes], codes, -1)
    return _Panel(names, cells, labels.fill_null("").to_list())


def _tallies(sheet: Sheet, panel: _Panel, request: Request) -> Iterator[str]:
    """Raters agree more than they offset each other, so rows of one sum are counts or shares of votes."""
    numbers, where = panel.numbers, listed(sheet.columns.rating)
    if np.isnan(numbers[panel.codes >= 0]).any() or len(panel.names) > MAX_LEVELS or (numbers < 0).any():
        return
    is_mapping = sheet.columns.layout == "list" and _is_mapping(sheet)
    is_bare_list = sheet.columns.layout == "list" and not is_mapping
    if is_bare_list and (
        np.isnan(numbers).any() or sheet.votes.raters is not None or (numbers.min() > 0 and len(numbers) < 10)
    ):
        return
    numbers = np.nan_to_num(numbers)
    sums = numbers.sum(axis=1)
    usual = numbers[np.isclose(sums, np.median(sums), atol=0.02)]
    has_one_sum = len(usual) >= max(3, 0.8 * len(sums)) and len(np.unique(usual, axis=0)) > 1
    are_labels = all(map(_LABEL.fullmatch, panel.names)) and is_mapping
    if not (are_labels or (has_one_sum and (np.ptp(usual, axis=1) > 0).mean() > 0.5)):
        return
    if (numbers % 1).any():
        yield (
            f"The rows of {where} add up to one number, as shares of votes do, but each share was read as a "
            "rating. Multiply them by the number of raters, and read them as counts."
        )
        return
    counts = "--layout counts"
    if is_bare_list:
        counts += f" --scale {','.join(panel.names)}"
    elif not request.known_scale and not request.nominal and None in map(as_number, level_names(panel.names)):
        counts += " --nominal"
    yield (
        f"The numbers in {where} look like counts of votes, but each was read as one rating. If they count "
        f"votes, pass {counts}. If they are ratings, pass --layout {sheet.columns.layout}."
    )


def _no_raters(sheet: Sheet, panel: _Panel, request: Request) -> Iterator[str]:
    named = [*request.flags.rating, *request.remembered.rating]
    numbers, causes = panel.numbers, {}
    for at, name in enumerate(panel.names):
        has_odd_name = _SUMMARY.fullmatch(name) or _REMARKS.fullmatch(name)
        if has_odd_name and name not in named and (panel.codes[:, at] >= 0).any():
            causes[name] = "is named for a summary or for remarks"
    if len(causes) > len(panel.names) - 2:
        causes = {}  # as in `gold_ana`, `gold_ben`
    # A sheet's summaries stand at its edges, and one that is found is no part of those further in.
    for at in dict.fromkeys([*range(len(panel.names))[:-5:-1], 0]):
        others = [n for n, name in enumerate(panel.names) if n != at and name not in causes]
        before = [n for n in others if n < at]
        for columns in {tuple(others), tuple(before), tuple(before[:-1])}:
            if len(columns) > 1 and (cause := _computed(numbers[:, at], numbers[:, columns])):
                causes[panel.names[at]] = f"is the {cause} of other columns"
        if len(others) > 1 and (cause := _apart(panel, at, others)):
            causes[panel.names[at]] = cause
    if causes and (people := [name for name in panel.names if name not in causes]):
        found = "; ".join(f"{name!r} {cause}" for name, cause in causes.items())
        yield (
            f"In {sheet.table.name}, a column that was read as a rater's may be none: {found}. "
            f"To read only the others, pass {hints.flags('--rating', people)}."
        )


def _computed(own: Floats, others: Floats) -> str | None:
    """A rater could match the median by luck, where a sum or a fraction gives itself away in a few rows."""
    rows = ~np.isnan(own) & (np.sum(~np.isnan(others), axis=1) > 1)
    own, others = own[rows], others[rows]
    if len(own) < 3:
        return None
    is_no_level = ~np.isin(own, others)
    telling = np.nanmax(others, axis=1) > np.nanmin(others, axis=1)
    if is_no_level.sum() < 2 and (telling.sum() < 30 or others.shape[1] < 3):
        return None
    summaries: dict[str, Callable[..., Any]] = {
        "sum": np.nansum,
        "mean": np.nanmean,
        "median": np.nanmedian,
        "standard deviation": lambda cells, axis: np.nanstd(cells, axis=axis, ddof=1),
    }
    for name, summary in summaries.items():
        if np.allclose(own, summary(others, axis=1), atol=0.051, rtol=0):
            return name
    return (
        "rounded mean"
        if np.allclose(own, np.nanmean(others, axis=1), atol=0.5, rtol=0) and telling.sum() >= 30
        else None
    )


def _apart(panel: _Panel, at: int, others: Sequence[int]) -> str | None:
    """Words that nobody else uses, or always the word that most others chose."""
    keys = np.array([*map(level_key, panel.labels), ""])[panel.codes]
    own, theirs = keys[:, at], keys[:, others]
    words = {word for word in own if word and as_number(word) is None}
    if 2 * len(words) <= len(set(own) - {""}):
        return None
    is_rare = 2 * (own != "").sum() <= len(own)
    if 2 * len(words - set(theirs.ravel())) > len(words) and (len(words) > 2 or is_rare):
        shared = set(theirs[:, 0]) & set(theirs[:, 1:].ravel()) - {""}
        return "has words that the others do not use" if shared else None
    agreeing = (theirs == own[:, None]).sum(axis=1)[own != ""]
    sizes = (theirs != "").sum(axis=1)[own != ""]
    is_majority = len(others) > 2 and (2 * agreeing >= sizes).all() and (agreeing < sizes).sum() >= 30
    return "is the majority of other columns" if is_majority else None
