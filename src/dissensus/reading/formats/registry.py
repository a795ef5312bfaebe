"""Recognise a tool's export or a data set, and open it as an export."""

from dataclasses import replace
from pathlib import PurePath

import polars as pl

from dissensus.core.errors import DissensusError, listed
from dissensus.core.schema import Columns
from dissensus.reading.cells.nested import reach
from dissensus.reading.containers.table import Table, matching
from dissensus.reading.formats.datasets import DATASETS
from dissensus.reading.formats.export import Export, Format, choose
from dissensus.reading.formats.tools import TOOLS
from dissensus.reading.layouts.by_rater import turn_respondents
from dissensus.reading.request import Request
from dissensus.reading.roles import hints

PLAIN = "plain"
FORMATS = {each.name: each for each in (*TOOLS, *DATASETS)}


def check_format(request: Request) -> None:
    name = request.flags.format
    if name and name != PLAIN and name not in FORMATS:
        raise DissensusError(f"There is no format {name!r}. Choose from {listed([*FORMATS, PLAIN], 40)}.")


def recognise(table: Table, request: Request) -> Format | None:
    flags = request.flags
    if flags.format == PLAIN or (flags.layout and not flags.format):
        return None
    if flags.format:
        named = FORMATS[flags.format]
        if named.recognises(table):
            return named
        # One set of flags serves all of a command's files, and a plain one may be among them.
        if table.has("text") and (request.like or table.has("item", "rating")):
            return None
        raise DissensusError(
            f"{table.name} is not in the format {named.name}, which has {named.needs}. "
            + ("It is plain text." if table.is_lines else f"Its columns are {listed(table.columns, 40)}.")
        )
    # A data set's format recodes its labels, which would surprise whoever names the column themselves.
    own = flags.rating or (() if request.remembered.format else request.remembered.rating)
    by_hand = any(matching(name, table.columns) for name in own)
    return next((each for each in (TOOLS if by_hand else FORMATS.values()) if each.recognises(table)), None)


def is_by_respondent(table: Table, request: Request) -> bool:
    if request.flags.layout or table.is_lines:
        return request.flags.layout == "respondents"
    return request.remembered.layout == "respondents" and not any(
        map(table.has, ("text", "rating", "ratings"))
    )


def open_export(table: Table, request: Request, *, as_plain: bool = False) -> Export:
    if as_plain:
        export = Export(table)
    elif found := recognise(table, request):
        export = found.open(table, request)
        export = replace(export, columns=replace(export.columns, format=found.name))
    elif is_by_respondent(table, request):
        export = _respondents(table, request)
    else:
        export = Export(table)
    named = export.columns
    paths = [*request.names, *named.text, *export.fields, *named.item, *filter(None, [named.rater])]
    return replace(
        export, table=reach(export.table, paths + [each.column for each in export.questions.values()])
    )


def _respondents(table: Table, request: Request) -> Export:
    flags, remembered = request.flags, request.remembered
    rater = (
        table.require(flags.rater, "--rater")
        if flags.rater
        else table.find(remembered.rater or "rater", "rater")
    )
    kept = [table.require(name) for name in filter(None, [request.group, *request.keep])]
    free = [name for name in table.columns if name != rater and name not in kept]
    asked = flags.rating or tuple(name for name in remembered.rating if matching(name, free))
    if not asked and (doubtful := sorted(set(free) - set(hints.ratings(table, free)), key=free.index)):
        raise DissensusError(
            f"In {table.name}, {listed(doubtful)} may not be an item's column. Name the items' columns with "
            "--rating and a glob, or the respondents' with --rater."
        )
    columns = choose("column", "--rating", free, asked or ["*"], table.name)
    raters = (
        table[rater] if rater else f"{PurePath(table.name).stem}:" + pl.Series(table.numbers).cast(pl.String)
    )
    turned = turn_respondents(table, dict(zip(columns, columns, strict=True)), raters, kept)
    return Export(turned, turned_from=Columns(rating=asked or ("*",), rater=rater, layout="respondents"))
