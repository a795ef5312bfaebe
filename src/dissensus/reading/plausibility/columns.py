"""Doubts that one file's columns raise: the header may be data, or the "raters" may be no people."""

import re
from collections.abc import Iterator

import numpy as np

from dissensus.core.messages import listed
from dissensus.core.scale import as_number
from dissensus.reading import hints
from dissensus.reading.containers.table import Table
from dissensus.reading.layouts.by_level import level_names
from dissensus.reading.layouts.lists import holds_several
from dissensus.reading.plausibility.panel import Panel, is_mapping, panel_of
from dissensus.reading.plausibility.summaries import find_summaries
from dissensus.reading.request import Request
from dissensus.reading.sheet import Sheet

_COUNTS = re.compile(r"(?i)count|tally|frequenc|distribution|histogram")
_LABEL = re.compile(
    r"(?i)yes|no|maybe|unsure|true|false|positive|negative|neutral|entailment|contradiction|(not?n?[ _-]?)?"
    r"(toxic|offensive|hate|hateful|spam|safe|relevant)"
)


def doubts(sheet: Sheet, request: Request) -> Iterator[str]:
    """The likeliest first."""
    layout = sheet.columns.layout
    if sheet.columns.format or layout == "respondents":
        return
    if sheet.table.may_lack_header or (layout == "long" and _are_named_as_cells(sheet)):
        yield _no_header(sheet)
    is_settled = layout in (request.flags.layout, request.remembered.layout)
    if layout == "list" and not is_settled:
        yield from _answers_by_item(sheet)
    if layout in ("wide", "slots", "list") and (panel := panel_of(sheet)):
        if not is_settled and _are_tallies(sheet, panel):
            yield _tallies(sheet, panel, request)
        if layout != "list":
            yield from _no_raters(sheet, panel, request)


def _are_named_as_cells(sheet: Sheet) -> bool:
    """The ratings' column is named as a rating, and the items' or raters' as an id: `w1` over `w2`."""
    table, names = sheet.table, sheet.answers.columns
    if not names or table.unit != "row" or table.columns == list(map(str, range(len(table.columns)))):
        return False
    is_rating = as_number(names[0]) is not None or names[0] in table[names[0]].head(100)
    return is_rating and any(
        _is_like_its_cells(table, name) for name in (*sheet.roles.naming, *sheet.roles.raters)
    )


def _is_like_its_cells(table: Table, name: str) -> bool:
    return re.sub(r"\d+", "0", name) in table[name].head(1_000).str.replace_all(r"\d+", "0")


def _no_header(sheet: Sheet) -> str:
    table, roles = sheet.table, sheet.roles
    texts = roles.text if roles.texts is None else ()
    used = {"--item": roles.item, "--text": texts, "--rater": roles.raters, "--rating": sheet.answers.columns}
    numbered = [
        hints.flags(flag, [f"column {table.columns.index(name) + 1}" for name in names])
        for flag, names in used.items()
        if names
    ]
    return (
        f"The first row of {table.name}, {listed(table.columns, 5)}, was read as its header, but it looks "
        f"like data. If the file has no header, pass {' '.join(numbered)}."
    )


def _answers_by_item(sheet: Sheet) -> Iterator[str]:
    table, columns = sheet.table, sheet.columns
    rater = next(iter([*sheet.roles.raters, *hints.raters(table.columns[:200])]), None)
    if rater and not sheet.roles.naming and is_mapping(sheet) and not holds_several(table[rater]):
        yield (
            f"The keys in {listed(columns.rating)} were read as raters, but each row has its own in "
            f"{rater!r}. If the keys are items, pass --layout respondents {hints.flags('--rater', [rater])} "
            f"{hints.flags('--rating', columns.rating)}."
        )


def _are_tallies(sheet: Sheet, panel: Panel) -> bool:
    """Raters agree more than they offset each other, so rows of one sum are counts or shares of votes."""
    numbers = panel.numbers
    if np.isnan(numbers[panel.codes >= 0]).any() or (numbers < 0).any():
        return False
    if is_mapping(sheet):
        if _COUNTS.search(sheet.answers.columns[0]) or all(map(_LABEL.fullmatch, panel.names)):
            return True
    elif sheet.columns.layout == "list":
        # A few short lists of ratings may well have one sum, where counts would have a zero.
        has_few = len(numbers) < 10 and numbers.min() > 0
        if has_few or np.isnan(numbers).any() or sheet.votes.raters is not None:
            return False
    sums = np.nansum(numbers, axis=1)
    usual = np.nan_to_num(numbers[np.isclose(sums, np.median(sums), atol=0.02)])
    if np.nansum(numbers % 1) and not np.isclose(np.median(sums), [1, 100], rtol=0.02).any():
        return False
    least = 2 if np.median(sums) >= 10 and is_mapping(sheet) else 3
    has_one_sum = len(usual) >= max(least, 0.8 * len(sums)) and bool((usual != usual[0]).any())
    return has_one_sum and (np.ptp(usual, axis=1) > 0).mean() > 0.5


def _tallies(sheet: Sheet, panel: Panel, request: Request) -> str:
    where, layout = listed(sheet.columns.rating), sheet.columns.layout
    if np.nansum(panel.numbers % 1):
        return (
            f"The numbers in {where} look like shares of votes, but each was read as one rating. Multiply "
            "them by the number of raters, and read them as counts. If they are ratings, pass "
            f"--layout {layout}."
        )
    counts = "--layout counts"
    if layout == "list" and not is_mapping(sheet):
        counts += f" --scale {','.join(panel.names)}"
    elif not request.known_scale and not request.nominal and None in map(as_number, level_names(panel.names)):
        counts += " --nominal"
    return (
        f"The numbers in {where} look like counts of votes, but each was read as one rating. If they count "
        f"votes, pass {counts}. If they are ratings, pass --layout {layout}."
    )


def _no_raters(sheet: Sheet, panel: Panel, request: Request) -> Iterator[str]:
    causes = find_summaries(panel, named=[*request.flags.rating, *request.remembered.rating])
    if causes and (people := [name for name in panel.names if name not in causes]):
        found = "; ".join(f"{name!r} {cause}" for name, cause in causes.items())
        yield (
            f"In {sheet.table.name}, a column that was read as a rater's may be none: {found}. "
            f"To read only the others, pass {hints.flags('--rating', people)}."
        )
