"""Recognise a tool's export or a data set, and open it as an export."""

from dataclasses import replace

from dissensus.core.errors import DissensusError, warn
from dissensus.core.messages import listed
from dissensus.reading.cells.paths import reach
from dissensus.reading.containers.table import Table, matching
from dissensus.reading.formats.datasets import DATASETS
from dissensus.reading.formats.export import Asked, Export, Format
from dissensus.reading.formats.logs import LOGS
from dissensus.reading.formats.plain import open_plain
from dissensus.reading.formats.respondents import open_respondents
from dissensus.reading.formats.tools import TOOLS

PLAIN = "plain"
FORMATS = {each.name: each for each in (*LOGS, *TOOLS, *DATASETS)}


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
    # Paths into a log's own nesting ask for it as it stands.
    by_path = any("." in name and table.has(name.partition(".")[0]) for name in own)
    candidates = (*(() if by_path else LOGS), *TOOLS, *(() if by_hand else DATASETS))
    return next((each for each in candidates if each.recognises(table)), None)


def is_by_respondent(table: Table, asked: Asked) -> bool:
    if asked.flags.layout or table.is_lines:
        return asked.flags.layout == "respondents"
    return asked.remembered.layout == "respondents" and not any(map(table.has, ("text", "rating", "ratings")))


def open_export(table: Table, asked: Asked, *, as_plain: bool = False) -> Export:
    if not as_plain and (found := recognise(table, asked)):
        export = found.open(table, asked)
        export = replace(export, columns=replace(export.columns, format=found.name))
    elif not as_plain and is_by_respondent(table, asked):
        export = open_respondents(table, asked)
    else:
        if not asked.flags.format and not asked.judges and any(each.recognises(table) for each in LOGS):
            warn(
                "A log was read by its columns, so any machines in it count as raters.",
                f"Without the options that name columns, {table.name} tells them from people.",
            )
        return open_plain(table, asked)
    named = export.columns
    paths = [*asked.names, *named.text, *export.fields, *named.item, *filter(None, [named.rater])]
    paths += [each.column for each in export.questions.values()]
    return replace(export, table=reach(export.table, paths))
