"""Google Forms: a row a submission, and a column `question [row]` for each row of a grid."""

import re
from collections import defaultdict

from dissensus.reading.cells.strings import tidy
from dissensus.reading.containers.table import Table, name_key
from dissensus.reading.formats.export import Asked, Export, Format
from dissensus.reading.formats.respondents import by_row
from dissensus.reading.formats.tools.grids import Survey, turn

_GRID_ROW = re.compile(r"(.*?)\s\[(.*)\]", re.DOTALL)
_EMAIL = re.compile(r"(?i)(e-?mail([ -]add?ress?e?)?|username|.*adresse e-mail|.*correo electr.nico)")


def _grids(table: Table) -> dict[str, list[str]]:
    grids, spellings = defaultdict(list), dict[str, str]()
    for name in table.columns:
        if parts := _GRID_ROW.fullmatch(name):
            grids[spellings.setdefault(name_key(parts[1]), parts[1].strip())].append(name)
    return grids


def _fits(table: Table) -> bool:
    # The first column's name is translated with the form.
    starts_with_times = table.frame.to_series(0).head(5).str.contains(r"^\d+[/.-]\d+[/.-]\d+.*\d:\d\d").any()
    return table.has("Timestamp") or bool(starts_with_times)


def _recognises(table: Table) -> bool:
    if any(map(table.has, ("text", "item", "rating", "ratings"))):
        return False
    return any(len(rows) > 1 for rows in _grids(table).values()) and _fits(table)


def _open(table: Table, asked: Asked) -> Export:
    email = asked.flags.rater or next(filter(_EMAIL.fullmatch, table.columns), None)
    bookkeeping = frozenset(filter(None, [table.columns[0], email, "rater"]))
    rows = by_row(table)
    raters = tidy(table[email]).zip_with(tidy(table[email]).is_not_null(), rows) if email else rows
    table = table.adding({"rater": raters})
    table = table.without(~raters.str.to_lowercase().is_last_distinct(), "earlier submission")
    survey = Survey("google-forms", table, email, table["rater"], _grids(table), bookkeeping=bookkeeping)
    return turn(survey, asked, _texts, texts_are_ids=True)


def _texts(columns: list[str]) -> dict[str, str]:
    return {name: parts[2] if (parts := _GRID_ROW.fullmatch(name)) else name for name in columns}


FORMAT = Format("google-forms", "'Timestamp' and a column for each item", _recognises, _open, fits=_fits)
