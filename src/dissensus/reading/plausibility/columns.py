"""Doubts that one file's columns raise: the header may be data, or the "raters" may be no people."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from dissensus.core.errors import DissensusError, warn
from dissensus.core.messages import listed, option
from dissensus.core.scale import as_number, level_key
from dissensus.reading import hints
from dissensus.reading.containers.table import Table
from dissensus.reading.formats.registry import PLAIN
from dissensus.reading.layouts.by_level import level_names
from dissensus.reading.layouts.lists import holds_several
from dissensus.reading.plausibility.summaries import RaterMatrix, find_summaries, is_mapping, panel_of
from dissensus.reading.request import Request
from dissensus.reading.sheet import Sheet

_COUNTS = re.compile(r"(?i)count|tally|frequenc|distribution|histogram")
_RATING = re.compile(r"(?i)(rating|label|score|vote|annotation|judge?ment|answer)s?")
_LABEL = re.compile(
    r"(?i)yes|no|maybe|unsure|true|false|positive|negative|neutral|entailment|contradiction|(not?n?[ _-]?)?"
    r"(toxic|offensive|hate|hateful|spam|safe|relevant)"
)


def check_columns(sheets: Sequence[Sheet], request: Request) -> None:
    """Before the sheets are put on one scale, which a column of averages or remarks would make fail."""
    for sheet in sheets:
        layout = sheet.columns.layout
        if sheet.columns.format or layout == "respondents" or sheet.label_of:
            continue
        may_lack_header = sheet.table.may_lack_header or (layout == "long" and _are_named_as_cells(sheet))
        if may_lack_header and request.flags.format != PLAIN and not request.like:
            raise _no_header(sheet)
        is_settled = layout in (request.flags.layout, request.remembered.layout)
        if layout == "list" and not is_settled:
            _answers_by_item(sheet)
        if layout in ("wide", "slots", "list") and (panel := panel_of(sheet)):
            if not is_settled and _are_tallies(sheet, panel):
                raise _tallies(sheet, panel, request)
            if layout != "list":
                _no_raters(sheet, panel, request)


def check_lists(lists: Sequence[Sheet], rated: Sequence[Sheet], request: Request) -> None:
    """A list of wholly new items, with a column such as `label` on the scale, may be ratings after all."""
    if not lists or not rated or request.flags.format == PLAIN:
        return
    labels = {level_key(name or "") for sheet in rated for name in sheet.votes.labels.names}
    keys = pl.concat([sheet.entries.key for sheet in rated]).implode()
    for sheet in lists:
        table = sheet.table
        for name in (
            name for name in table.columns if name not in sheet.roles.taken and _RATING.fullmatch(name)
        ):
            own = set(map(level_key, table[name].head(2_000).drop_nulls().unique()))
            if own and own <= labels and not sheet.entries.key.is_in(keys).any():
                raise DissensusError(
                    f"{table.name} has no column {listed(rated[0].columns.rating)}, and {name!r} may hold "
                    "its ratings. If so, rename that. If the file only lists items, pass "
                    f"{option(format=PLAIN)}."
                )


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


def _no_header(sheet: Sheet) -> DissensusError:
    table, roles = sheet.table, sheet.roles
    texts = roles.text if roles.texts is None else ()
    used = {"item": roles.item, "text": texts, "rater": roles.raters, "rating": sheet.answers.columns}
    numbered = {
        keyword: [f"column {table.columns.index(name) + 1}" for name in names]
        for keyword, names in used.items()
        if names
    }
    return DissensusError(
        f"The first row of {table.name}, {listed(table.columns, 5)}, looks like data. If the file has no "
        f"header, pass {option(**numbered)}. If that is its header, pass {option(format=PLAIN)}."
    )


def _answers_by_item(sheet: Sheet) -> None:
    table, columns = sheet.table, sheet.columns
    rater = next(iter([*sheet.roles.raters, *hints.raters(table.columns[:200])]), None)
    if rater and not sheet.roles.naming and is_mapping(sheet) and not holds_several(table[rater]):
        raise DissensusError(
            f"The keys in {listed(columns.rating)} would be read as raters, but each row has its own in "
            f"{rater!r}. If the keys are items, pass "
            f"{option(layout='respondents', rater=rater, rating=columns.rating)}. If they are raters, pass "
            f"{option(layout='list')}."
        )


def _are_tallies(sheet: Sheet, panel: RaterMatrix) -> bool:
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


def _tallies(sheet: Sheet, panel: RaterMatrix, request: Request) -> DissensusError:
    where, as_ratings = listed(sheet.columns.rating), option(layout=sheet.columns.layout)
    if np.nansum(panel.numbers % 1):
        return DissensusError(
            f"The numbers in {where} look like shares of votes. Multiply them by the number of raters, and "
            f"read them as counts. If they are ratings, pass {as_ratings}."
        )
    levels: dict[str, object] = {}
    if sheet.columns.layout == "list" and not is_mapping(sheet):
        levels["scale"] = ",".join(panel.names)
    elif not request.known_scale and not request.nominal and None in map(as_number, level_names(panel.names)):
        levels["nominal"] = True
    return DissensusError(
        f"The numbers in {where} look like counts of votes. If they count votes, pass "
        f"{option(layout='counts', **levels)}. If they are ratings, pass {as_ratings}."
    )


def _no_raters(sheet: Sheet, panel: RaterMatrix, request: Request) -> None:
    """A column that the user named is a rater's, whatever it looks like."""
    named = [*request.flags.rating, *request.remembered.rating]
    causes = find_summaries(panel, named)
    if not causes or not (people := [name for name in panel.names if name not in causes]):
        return
    found = "; ".join(f"{name!r} {cause}" for name, cause in causes.items())
    particulars = f"In {sheet.table.name}, {found}. To read only the others, pass {option(rating=people)}."
    if any(name not in named for name in causes):
        raise DissensusError(
            f"A column may be no rater's. {particulars} If all are raters, pass {option(rating=panel.names)}."
        )
    warn("A column that was named as a rater's may be none.", particulars)
