"""Recognise a tool's export or a data set, and open it as an export."""

from dataclasses import replace

from dissensus.core.errors import DissensusError
from dissensus.core.messages import listed
from dissensus.reading.cells.inner_items import with_inner_items
from dissensus.reading.cells.nested import reach
from dissensus.reading.containers.table import Table, matching
from dissensus.reading.formats.datasets import DATASETS
from dissensus.reading.formats.export import Asked, Export, Format
from dissensus.reading.formats.respondents import open_respondents
from dissensus.reading.formats.tools import TOOLS

PLAIN = "plain"
FORMATS = {each.name: each for each in (*TOOLS, *DATASETS)}


def check_format(asked: Asked) -> None:
    name = asked.flags.format
    if name and name != PLAIN and name not in FORMATS:
        raise DissensusError(f"There is no format {name!r}. Choose from {listed([*FORMATS, PLAIN], 40)}.")


def recognise(table: Table, asked: Asked) -> Format | None:
    flags = asked.flags
    if flags.format == PLAIN or (flags.layout and not flags.format):
        return None
    if flags.format:
        named = FORMATS[flags.format]
        if (named.fits or named.recognises)(table):
            return named
        # One set of flags serves all of a command's files, and a plain one may be among them.
        if table.has("text") and (asked.has_model or table.has("item", "rating")):
            return None
        raise DissensusError(
            f"{table.name} is not in the format {named.name}, which has {named.needs}. "
            + ("It is plain text." if table.is_lines else f"Its columns are {listed(table.columns, 40)}.")
        )
    # A data set's format recodes its labels, which would surprise whoever names the column themselves.
    own = flags.rating or (() if asked.remembered.format else asked.remembered.rating)
    by_hand = any(matching(name, table.columns) for name in own)
    return next((each for each in (TOOLS if by_hand else FORMATS.values()) if each.recognises(table)), None)


def is_by_respondent(table: Table, asked: Asked) -> bool:
    if asked.flags.layout or table.is_lines:
        return asked.flags.layout == "respondents"
    return asked.remembered.layout == "respondents" and not any(map(table.has, ("text", "rating", "ratings")))


def open_export(table: Table, asked: Asked, *, as_plain: bool = False) -> Export:
    if as_plain:
        export = Export(table)
    elif found := recognise(table, asked):
        export = found.open(table, asked)
        export = replace(export, columns=replace(export.columns, format=found.name))
    elif is_by_respondent(table, asked):
        export = open_respondents(table, asked)
    else:
        export = Export(table)
    named = export.columns
    paths = [*asked.names, *named.text, *export.fields, *named.item, *filter(None, [named.rater])]
    table = reach(export.table, paths + [each.column for each in export.questions.values()])
    if not named.format and not export.turned_from:
        table = _as_asked(table, asked)
    return replace(export, table=table)


def _as_asked(table: Table, asked: Asked) -> Table:
    """What the flags show of a plain table."""
    flags, remembered = asked.flags, asked.remembered
    items = [*(flags.text or remembered.text or ["text"]), *(flags.item or remembered.item)]
    ratings = asked.questions or remembered.rating or ("rating", "ratings")
    table = with_inner_items(table, items, ratings, asked.names)
    # With one rating to a cell, a comma between digits can only be a decimal one.
    return replace(table, has_decimal_commas=True) if flags.layout in ("long", "wide", "slots") else table
