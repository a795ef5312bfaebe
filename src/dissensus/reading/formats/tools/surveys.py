"""Qualtrics and Google Forms: a row a respondent, a column an item, and the texts in the header."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import PurePath

import numpy as np
import polars as pl

from dissensus.core.errors import DissensusError
from dissensus.core.schema import Columns
from dissensus.reading.cells.strings import shared_start, tidy
from dissensus.reading.containers.table import Table, matching, name_key
from dissensus.reading.formats.export import Export, Format, choose
from dissensus.reading.layouts.by_rater import turn_respondents
from dissensus.reading.request import Request

# A status is a sum of flags: 1 for a preview, 2 for a test, 8 for spam.
_UNREAL_FLAGS = 1 | 2 | 8
_UNREAL_STATUS = r"(?i)preview|test|spam"
_QUALTRICS_ITEM = re.compile(r"\d+_(.+)|(.+)_\d+")
_GRID_ROW = re.compile(r"(.*?)\s\[(.*)\]", re.DOTALL)
_EMAIL = re.compile(r"(?i)(e-?mail([ -]add?ress?e?)?|username|.*adresse e-mail|.*correo electr.nico)")


def _is_qualtrics(table: Table) -> bool:
    return (
        table.has("ResponseId")
        and len(table) > 0
        and table["ResponseId"][0] != ""
        and (_has_import_ids(table) or table["ResponseId"][0] == "Response ID")
    )


def _has_import_ids(table: Table) -> bool:
    """The third header row, which an xlsx export lacks."""
    return len(table) > 1 and '"ImportId"' in (table["ResponseId"][1] or "")


def _open_qualtrics(table: Table, request: Request) -> Export:
    wording = {
        name: (cell or "").strip() for name, cell in zip(table.columns, table.frame.row(0), strict=True)
    }
    table = table.take(np.arange(1 + _has_import_ids(table), len(table)))
    status = table.get("Status")
    unreal = (status.cast(pl.Int64, strict=False) & _UNREAL_FLAGS) > 0
    table = table.without(unreal | status.str.contains(_UNREAL_STATUS), "preview, test or spam response")
    grids: defaultdict[str, list[str]] = defaultdict(list)
    for name in table.columns:
        if parts := _QUALTRICS_ITEM.fullmatch(name):
            grids[parts[1] or parts[2]].append(name)
    stems = {grid: _stem([wording[name] for name in names], " - ") for grid, names in grids.items()}
    aliases = defaultdict(list)
    for grid, stem in stems.items():
        aliases[stem.removesuffix(" - ").strip()].append(grid)
    asked = [grid for name in _asked(request, "qualtrics") for grid in aliases.get(name) or [name]]
    columns, names = _item_columns(table, grids, asked)
    texts = _without_shared_wording({name: wording[name] for name in columns})
    turned = turn_respondents(table, texts, table[request.flags.rater or "ResponseId"], _kept(request))
    return Export(
        turned,
        ids_restart=True,
        turned_from=Columns(rating=names, layout="respondents", rater=request.flags.rater or "ResponseId"),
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


def _grids(table: Table) -> dict[str, list[str]]:
    grids, spellings = defaultdict(list), dict[str, str]()
    for name in table.columns:
        if parts := _GRID_ROW.fullmatch(name):
            grids[spellings.setdefault(name_key(parts[1]), parts[1].strip())].append(name)
    return grids


def _is_google_forms(table: Table) -> bool:
    if any(map(table.has, ("text", "item", "rating", "ratings"))):
        return False
    # The first column's name is translated with the form.
    starts_with_times = table.frame.to_series(0).head(5).str.contains(r"^\d+[/.-]\d+[/.-]\d+.*\d:\d\d").any()
    has_grid = any(len(rows) > 1 for rows in _grids(table).values())
    return has_grid and (table.has("Timestamp") or bool(starts_with_times))


def _open_google_forms(table: Table, request: Request) -> Export:
    email = request.flags.rater or next(filter(_EMAIL.fullmatch, table.columns), None)
    rows = f"{PurePath(table.name).stem}:" + pl.Series(table.numbers).cast(pl.String)
    raters = tidy(table[email]).zip_with(tidy(table[email]).is_not_null(), rows) if email else rows
    table = table.adding({"rater": raters})
    table = table.without(~raters.str.to_lowercase().is_last_distinct(), "earlier submission")
    columns, names = _item_columns(table, _grids(table), _asked(request, "google-forms"))
    texts = {name: parts[2] if (parts := _GRID_ROW.fullmatch(name)) else name for name in columns}
    turned = turn_respondents(table, texts, table["rater"], _kept(request), ids=list(texts.values()))
    return Export(turned, turned_from=Columns(rating=names, layout="respondents", rater=email))


def _item_columns(
    table: Table, grids: Mapping[str, list[str]], asked: Sequence[str]
) -> tuple[list[str], tuple[str, ...]]:
    """The columns of the grids that were asked for, or of the only one; or any columns, by name or glob."""
    several = [grid for grid, rows in grids.items() if len(rows) > 1]
    if not asked and not several:
        raise DissensusError(
            f"{table.name} has no matrix question. If each item is a question of its own, name their columns "
            "with --rating and a glob, such as --rating 'Q*'."
        )
    columns: list[str] = []
    names = tuple(asked or choose("question", "--rating", several, (), table.name))
    for name in names:
        plain = matching(name, table.columns)
        chosen = (
            [] if plain and name not in grids else choose("question", "--rating", grids, [name], table.name)
        )
        columns += [column for grid in chosen for column in grids[grid]] or plain
    return list(dict.fromkeys(columns)), names


def _asked(request: Request, own_format: str) -> tuple[str, ...]:
    return request.flags.rating or (
        request.remembered.rating if request.remembered.format == own_format else ()
    )


def _kept(request: Request) -> list[str]:
    return [*filter(None, [request.group]), *request.keep]


QUALTRICS = Format(
    "qualtrics", "'ResponseId' and the question wording in row 2", _is_qualtrics, _open_qualtrics
)
GOOGLE_FORMS = Format(
    "google-forms", "'Timestamp' and 'QUESTION [ROW]'", _is_google_forms, _open_google_forms
)
