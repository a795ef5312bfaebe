"""Qualtrics: under the columns' names, a row with their wording and, except in xlsx, one with their ids."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np
import polars as pl

from dissensus.reading.cells.strings import shared_start
from dissensus.reading.containers.table import Table, filled
from dissensus.reading.formats.export import SECONDS, Asked, Export, Format, per_rating
from dissensus.reading.formats.respondents import Survey, by_row, turn
from dissensus.reading.layouts.votes import one_answer

# A status is a sum of flags: 1 for a preview, 2 for a test, 8 for spam.
_UNREAL_FLAGS = 1 | 2 | 8
_UNREAL_STATUS = r"(?i)preview|test|spam"
_ITEM = re.compile(r"\d+[_ ](.+)|(.+)[_ ]\d+")
_IMPORT_ID = re.compile(r"""\{\s*["']ImportId["']\s*:\s*["']([^"']*)""")
_QUESTION_ID = re.compile(r"(\w+_)?QID\d+")
_TIMING = r"(first|last)[ _]click|page[ _]submit|click[ _]count"
# By its id or its name: timings, display orders, a score's band, and what is known of the browser or a file.
_BOOKKEEPING = re.compile(
    rf"(?i:[_ -]({_TIMING}|nps_group|browser|version|os|operating system|resolution|file_\w+)$)|_DO(_|$)|^DO-"
)
_TIMING_WORDING = re.compile(rf"(?i)- ?({_TIMING})$")
_STANDARD = re.compile(
    r"(Start|End|Recorded)Date|Status|IPAddress|Progress|Duration \(in seconds\)|Finished|ResponseId"
    r"|Recipient\w+|ExternalReference|Location(Lat|Long)itude|DistributionChannel|UserLanguage"
)
_WORDED_AS = {
    "ResponseId": ("Response ID", "ResponseID"),
    "V1": ("ResponseID",),
    "StartDate": ("Start Date",),
}


def _recognises(table: Table) -> bool:
    """The wording is in the account's language, and the columns' names and the responses' ids are not."""
    is_response = table.get("ResponseId").head(3).str.starts_with("R_").to_list()
    return len(table) > 0 and (
        bool(_import_ids(table))
        or (is_response[:1] == [False] and is_response[-1] is True)
        or any(table.has(name) and table[name][0] in words for name, words in _WORDED_AS.items())
    )


def _import_ids(table: Table) -> dict[str, str]:
    cells = zip(table.columns, table.frame.row(1), strict=True) if len(table) > 1 else ()
    return {name: found[1] for name, cell in cells if (found := _IMPORT_ID.match(cell or ""))}


def _open(table: Table, asked: Asked) -> Export:
    wording = {
        name: (cell or "").strip().removesuffix(" - Selected Choice")
        for name, cell in zip(table.columns, table.frame.row(0), strict=True)
    }
    ids = _import_ids(table)
    bookkeeping = _bookkeeping(ids, wording)
    # A question that allows several answers may have a column for each choice.
    ticks = {name: ids[name] for name in ids if "choiceId" in table[name][1] and name not in bookkeeping}
    typed = {name for name in wording if ids.get(name, name).endswith("TEXT") or name.endswith("_TEXT")}
    table = table.take(np.arange(1 + bool(ids), len(table)))
    status = table.get("Status")
    unreal = (status.cast(pl.Int64, strict=False) & _UNREAL_FLAGS) > 0
    unreal |= status.str.contains(_UNREAL_STATUS) | table.get("DistributionChannel").is_in(
        ["preview", "test"]
    )
    table = table.without(unreal, "preview, test or spam response")
    if asked.multiple:
        table, wording = _with_ticks_joined(table, ticks, wording)

    grids: defaultdict[str, list[str]] = defaultdict(list)
    for name in table.columns:
        headed = table.as_headed(name)
        if (parts := _ITEM.fullmatch(headed)) and name not in bookkeeping and name not in ticks:
            grids[(parts[1] or parts[2]) + name.removeprefix(headed)].append(name)
    aliases = defaultdict(list)
    for grid, names in grids.items():
        aliases[_stem([wording[name] for name in names], " - ").removesuffix(" - ").strip()].append(grid)
    if (duration := table.find("Duration (in seconds)")) and (
        items := [n for n in wording if n not in bookkeeping]
    ):
        answers = np.sum([filled(table[name]).to_numpy() for name in items], axis=0)
        table = table.adding({SECONDS: per_rating(table[duration], answers)})
    response_ids = [name for name in wording if ids.get(name) == "_recordId" or wording[name] == "ResponseID"]
    rater = asked.flags.rater or table.find("ResponseId", *response_ids)
    raters = table[rater] if rater else by_row(table)
    survey = Survey(
        "qualtrics", table, rater, raters, grids, aliases, bookkeeping, frozenset({*typed, *ticks}), wording
    )
    return turn(survey, asked, lambda names: _without_shared_wording({name: wording[name] for name in names}))


def _with_ticks_joined(
    table: Table, ticks: Mapping[str, str], wording: Mapping[str, str]
) -> tuple[Table, dict[str, str]]:
    """One column for each question that has one for each choice. `ticks` gives those columns' questions."""
    groups: defaultdict[str, list[str]] = defaultdict(list)
    for name, question in ticks.items():
        groups[question].append(name)
    wording = dict(wording)
    for names in groups.values():
        stem = _stem([wording[name] for name in names], " - ")
        labels = [wording.pop(name)[len(stem) :] for name in names]
        rows = zip(*(filled(table[name]) & ~table[name].is_in(["0", "-99"]) for name in names), strict=True)
        joined = names[0].rpartition("_")[0] or names[0]
        table = table.dropping(names).adding(
            {joined: [one_answer(list(compress(labels, row))) for row in rows]}
        )
        wording[joined] = stem.removesuffix(" - ").removesuffix(" - Selected Choice")
    return table, wording


def _bookkeeping(ids: Mapping[str, str], wording: Mapping[str, str]) -> frozenset[str]:
    """Without the ids, embedded data is known only by Qualtrics' own prefix."""
    has_ids = any(map(_QUESTION_ID.match, ids.values()))
    return frozenset(
        name
        for name, words in wording.items()
        if (not _QUESTION_ID.match(ids.get(name, "")) if has_ids else name.startswith("Q_") and words == name)
        or _BOOKKEEPING.search(ids.get(name, "") if has_ids else name)
        or _TIMING_WORDING.search(words)
        or _STANDARD.fullmatch(name)
    )


def _stem(wordings: Sequence[str], dash: str) -> str:
    """The question that a matrix puts before each row. A row's own text may have dashes too."""
    shared = shared_start([wording.replace("\u2013", "-") for wording in wordings])
    cut = shared.find(dash) if len(set(wordings)) == 1 else shared.rfind(dash)
    return shared[: cut + len(dash)] if cut >= 0 else ""


def _without_shared_wording(wording: Mapping[str, str]) -> dict[str, str]:
    start = _stem(list(wording.values()), " - ")
    # A looped question has its text first, and the question after it.
    end = "" if start else _stem([each[::-1] for each in wording.values()], " - ")[::-1]
    return {name: each[len(start) : len(each) - len(end)] for name, each in wording.items()}


FORMAT = Format("qualtrics", "the questions' wording in row 2", _recognises, _open)
