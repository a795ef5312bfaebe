"""All of a command's files, read as far as their items. What is left is each criterion's own."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from dissensus.core.design import Design, SpareColumns
from dissensus.core.errors import DissensusError, warn
from dissensus.core.messages import listed, option
from dissensus.core.options import Source
from dissensus.core.schema import Columns
from dissensus.reading.assembly.criteria import File, settle_columns
from dissensus.reading.assembly.identity import Identity, Rows, find_items
from dissensus.reading.containers import open_tables
from dissensus.reading.containers.table import Table, matching
from dissensus.reading.containers.vectors import with_vectors
from dissensus.reading.entries import TextsFile, read_entries
from dissensus.reading.features import Grouping, check_found, read_arrays, read_features
from dissensus.reading.formats.export import Export
from dissensus.reading.formats.registry import PLAIN, open_export
from dissensus.reading.formats.tools.label_studio import is_planned
from dissensus.reading.request import Request
from dissensus.reading.roles import Purpose, Roles, resolve
from dissensus.reading.sheet import Sheet, read_sheets
from dissensus.reading.unrated import with_ids
from dissensus.reading.verdicts.machines import replies_of_columns, replies_of_raters, votes_by
from dissensus.reading.verdicts.replies import Replies, read_verdict_files


@dataclass(frozen=True, eq=False)
class Study:
    """
    Attributes:
        files: Their votes are people's alone.
        identity: Its items have their features, and no verdicts yet: those need the scales.
        texts: The file of `--texts`.
    """

    files: Sequence[File]
    rows: Rows
    identity: Identity
    replies: Sequence[Replies]
    texts: Table | None


def read_study(source: Source, request: Request, purpose: Purpose) -> Study:
    tables = open_tables(source, request.names, request.encoding, request.feature_columns, request.sheets)
    if purpose == "some ratings" and len(tables) == 1:
        purpose = "ratings"
    texts_file = TextsFile(request)
    files = _read_files(tables, request, texts_file, purpose)
    rows = Rows([file[0] for file in files])
    identity = find_items(rows)
    parts = identity.items.design.group
    if request.by and parts is None:
        raise rows.sheets[0].table.lacks(request.by, "--by")
    files = settle_columns(files, identity.codes, request)
    replies: list[Replies] = []
    if request.judges:
        files, replies = _without_machines(files, rows, identity, request)
    roles = files[0][0].roles
    replies += read_verdict_files(request, roles.item, has_ids=roles.identity == "id")
    if request.drop_raters:
        files = _without_dropped_raters(files, request.drop_raters)
    items = replace(
        identity.items,
        features=_features(rows, identity, request),
        design=Design(
            None if parts is None else parts.alias(request.by or ""), _clusters(rows, identity, request)
        ),
        spare=_columns(rows, identity, _spare),
        numbered=roles.identity != "id",
    )
    return Study(files, rows, replace(identity, items=items), replies, texts_file.table)


def opened(table: Table, request: Request, *, as_plain: bool = False) -> Export:
    """A format may bring out fields that hold vectors."""
    export = open_export(table, request.asked, as_plain=as_plain)
    return replace(export, table=with_vectors(export.table, request.feature_columns))


def _read_files(
    tables: Sequence[Table], request: Request, texts_file: TextsFile, purpose: Purpose
) -> list[File]:
    def read(export: Export, planned_from: Roles | None = None) -> list[Sheet]:
        roles = resolve(export, request, texts_file.table, purpose, planned_from)
        return read_sheets(export, request, roles, read_entries(export.table, roles, texts_file))

    # An export of the tasks that `plan` wrote may stand beside the files that the plan was made from.
    planned = [len(tables) > 1 and request.flags.format != PLAIN and is_planned(table) for table in tables]
    earlier = {
        place: read(opened(table, request))
        for place, table in enumerate(tables)
        if all(planned) or not planned[place]
    }
    unflagged = Request(Columns(), request.likes, request.criteria)
    files = [
        earlier.get(place) or read(opened(table, unflagged), earlier[min(earlier)][0].roles)
        for place, table in enumerate(tables)
    ]
    return [
        [first, *file[1:]] for first, file in zip(with_ids([file[0] for file in files]), files, strict=True)
    ]


def _without_machines(
    files: Sequence[File], rows: Rows, identity: Identity, request: Request
) -> tuple[list[File], list[Replies]]:
    people: list[File] = []
    replies: list[Replies] = []
    found: set[str] = set()
    for number, file in enumerate(files):
        codes = identity.codes[rows.starts[number] : rows.starts[number + 1]]
        replies += replies_of_columns(file[0], identity.items, codes)
        found.update(pattern for pattern in request.judges if matching(pattern, file[0].roles.judges))
        sheets = []
        for sheet in file:
            by_machines, patterns = votes_by(sheet, request.judges)
            found |= patterns
            replies += replies_of_raters(sheet, by_machines, identity.items, codes)
            sheets.append(sheet.keeping(~by_machines) if patterns else sheet)
        people.append(sheets)
    if not request.likes and (unknown := [pattern for pattern in request.judges if pattern not in found]):
        raise DissensusError(
            f"--judge names raters or columns of the ratings that are machines, and {files[0][0].table.name} "
            f"has none called {listed(unknown)}. {_known_raters(files)}"
        )
    return people, replies


def _without_dropped_raters(files: Sequence[File], names: Sequence[str]) -> list[File]:
    found: set[str] = set()

    def without(sheet: Sheet) -> Sheet:
        unwanted, patterns = votes_by(sheet, names)
        found.update(patterns)
        return sheet.dropping(unwanted, "dropped rater")

    kept: list[File] = [list(map(without, file)) for file in files]
    if unknown := [name for name in names if name not in found]:
        warn(f"{files[0][0].table.name} has no rater {listed(unknown)} to drop. {_known_raters(files)}")
    return kept


def _known_raters(files: Sequence[File]) -> str:
    raters = files[0][0].votes.raters
    return f"Its raters are {listed(raters.names.drop_nulls())}." if raters else "Its ratings are anonymous."


def _spare(roles: Roles, table: Table) -> list[str]:
    used = {*roles.taken, *roles.text}.union(*(each.columns for each in roles.answers.values()))
    used -= {roles.cluster, *(roles.item if len(roles.item) > 1 else ())} - {roles.part, *roles.text}
    return [name for name in table.columns if name not in used]


def _columns(
    rows: Rows, identity: Identity, names: Callable[[Roles, Table], Container[str | None]]
) -> SpareColumns:
    tables = []
    for sheet, codes in zip(rows.sheets, np.split(identity.codes, rows.starts[1:-1]), strict=True):
        for table, own in ((sheet.table, None), (sheet.roles.texts, sheet.entries.text_rows)):
            wanted = () if table is None else names(sheet.roles, table)
            if table is not None and (cells := [each for each in table.frame if each.name in wanted]):
                positions = (
                    np.arange(len(table), dtype=np.int32) if own is None else own.fill_null(0).to_numpy()
                )
                tables.append((pl.DataFrame(cells), positions, codes))
    return SpareColumns(tuple(tables), len(identity.items))


def _clusters(rows: Rows, identity: Identity, request: Request) -> pl.Series | None:
    name = next((sheet.roles.cluster for sheet in rows.sheets if sheet.roles.cluster), None)
    if request.cluster and not name:
        raise rows.sheets[0].table.lacks(request.cluster, option("cluster"))
    found = _columns(rows, identity, lambda roles, _: [roles.cluster]).get(name) if name else None
    if request.cluster and found is None:
        raise DissensusError(f"An item has two values of {name!r}, and a cluster holds whole items.")
    return found


def _features(rows: Rows, identity: Identity, request: Request) -> Mapping[str, pl.Series]:
    if not request.feature_names and not request.arrays:
        return {}
    check_found(
        request,
        [table for sheet in rows.sheets for table in (sheet.table, sheet.roles.texts) if table is not None],
    )
    grouping = Grouping(identity.codes, len(identity.items), rows.place)
    files = [(sheet.table, sheet.roles, sheet.entries) for sheet in rows.sheets]
    return read_features(files, grouping, request, request.inputs) | read_arrays(request, grouping)
