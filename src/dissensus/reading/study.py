"""The stages that all criteria share: from tables to sheets, and from the sheets of all files to items."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from dissensus.core.design import SpareColumns
from dissensus.core.errors import DissensusError, warn
from dissensus.core.messages import listed, option
from dissensus.core.options import Source
from dissensus.core.schema import Columns, Input
from dissensus.reading import pairs
from dissensus.reading.assembly.criteria import FileSheets, settle_columns
from dissensus.reading.assembly.identity import Identity, Rows, find_items, find_runs, with_ids
from dissensus.reading.cells.strings import tidy
from dissensus.reading.containers.sources import open_tables
from dissensus.reading.containers.table import Table, matching
from dissensus.reading.containers.vectors import with_vectors
from dissensus.reading.entries import TextsFile, read_entries
from dissensus.reading.features import Grouping, check_found, read_arrays, read_features
from dissensus.reading.formats.export import Export
from dissensus.reading.formats.registry import PLAIN, open_export
from dissensus.reading.formats.tools.label_studio import is_planned
from dissensus.reading.layouts.votes import Coded
from dissensus.reading.machines import without_machines
from dissensus.reading.plausibility.columns import check_lists
from dissensus.reading.request import Request
from dissensus.reading.roles import Purpose, Roles, lists_items, resolve
from dissensus.reading.sheet import Sheet, known_raters, read_sheets
from dissensus.reading.verdicts.replies import Replies


@dataclass(frozen=True, eq=False)
class ReadFiles:
    """Files, or a batch of their rows, read as far as their items. What is left is each criterion's own.

    Attributes:
        files: Their votes are people's alone.
        identity: Its items have their design and features, and no verdicts yet: those need the scales.
        replies: Those of the machines among the files' raters and columns.
    """

    files: Sequence[FileSheets]
    rows: Rows
    identity: Identity
    replies: Sequence[Replies]


class Reader:
    """One command's reading. It takes the files whole, or one batch of rows after another."""

    def __init__(self, request: Request, purpose: Purpose) -> None:
        self.request, self.purpose = request, purpose
        self.texts_file = TextsFile(request)
        self.rows_read = 0
        # A feature keeps the kind that the model, or else the first batch, gave it.
        self._kinds = {each.name: each for each in request.inputs if not each.is_judge}

    def whole(self, source: Source) -> ReadFiles:
        return self.read(self.open(source))

    def open(self, source: Source) -> list[FileSheets]:
        request = self.request
        return self._files(
            open_tables(source, request.names, request.encoding, request.feature_columns, request.sheets)
        )

    def logged_items(self, files: Sequence[FileSheets], replies: Sequence[Replies]) -> Iterator[FileSheets]:
        """A log of verdicts also lists the items, where it names them as the files do."""
        first = files[0][0]
        known = pl.concat([tidy(file[0].entries.key) for file in files]).drop_nulls().unique()
        worded = pl.concat([tidy(file[0].entries.key).filter(file[0].entries.text != "") for file in files])
        has_ids = first.entries.by == "id"
        for log in dict.fromkeys(
            each.table for each in replies if each.may_be_scores and each.table.has("item")
        ):
            item = first.roles.item if has_ids and log.has(*first.roles.item) else ("item",)
            is_told = log.get("system").n_unique() == 1 or matching("system", [*item, self.request.by or ""])
            # The ids that `sample` writes for a log of several systems have the system in them.
            item = ("text",) if not has_ids else item if is_told else (*item, "system")
            if not log.has(*item) or first.entries.by == "row":
                continue
            context = ("context",) * (log.has("context") and (has_ids or len(first.roles.text) > 1))
            text = ("text", *context) * log.has("text")
            table = log.dropping({"rater", "rating", "score", "criterion", "sample", "context"} - {*context})
            table = replace(table, notes=(), dropped={})
            request = replace(self.request, flags=Columns(text, item if has_ids else ()))
            export = Export(table)
            roles = resolve(export, request, None, "list")
            entries = read_entries(table, roles, self.texts_file)
            if 2 * known.is_in(tidy(entries.key).implode()).sum() > len(known):
                # What people saw counts before the tool's idea of the text.
                is_worded = tidy(entries.key).is_in(worded.implode()).fill_null(False) & has_ids
                entries = replace(
                    entries, text=entries.text.set(is_worded, ""), context=entries.context.set(is_worded, "")
                )
                yield read_sheets(export, request, roles, entries, pools_rows=False)

    def sheets(
        self,
        export: Export,
        request: Request,
        purpose: Purpose | None = None,
        planned_from: Roles | None = None,
    ) -> list[Sheet]:
        roles = resolve(export, request, self.texts_file.table, purpose or self.purpose, planned_from)
        entries = read_entries(export.table, roles, self.texts_file)
        return read_sheets(export, request, roles, entries, pools_rows=self.purpose != "inputs")

    def read(self, files: Sequence[FileSheets]) -> ReadFiles:
        request, rows = self.request, Rows([file[0] for file in files])
        is_batch = self.purpose == "inputs"
        identity = find_runs(rows, self.rows_read) if is_batch else find_items(rows)
        if not self.rows_read:
            _check_found(request, rows)
        self.rows_read += len(rows)
        features = _features(rows, identity, request, self._kinds)
        self._kinds |= {name: Input.of(name, values) for name, values in features.items()}
        items = replace(identity.items, features=features)
        if items.design.group is not None:
            items = replace(
                items, design=replace(items.design, group=items.design.group.alias(request.by or ""))
            )
        if not is_batch:
            design = replace(items.design, cluster=_clusters(rows, identity, request))
            items = replace(items, design=design, spare=_columns(rows, identity, _spare))
        identity = replace(identity, items=items)
        files = settle_columns(files, identity.codes, request)
        if identity.swapped is not None:
            files = _with_votes(files, rows, identity, request)
        files, replies = without_machines(files, rows, identity, request, must_find=not is_batch)
        if request.drop_raters and not is_batch:
            files = _without_dropped_raters(files, request.drop_raters)
        return ReadFiles(files, rows, identity, replies)

    def _files(self, tables: Sequence[Table]) -> list[FileSheets]:
        request = self.request
        # An export of the tasks that `plan` wrote may stand beside the files that the plan was made from.
        planned = [
            len(tables) > 1 and request.flags.format != PLAIN and is_planned(table) for table in tables
        ]
        exports = {
            at: opened(table, request) for at, table in enumerate(tables) if all(planned) or not planned[at]
        }
        lists = {at: export for at, export in exports.items() if lists_items(export, request)}
        if len(lists) == len(tables):
            lists = {}
        has_text = request.flags.text and any(
            each.table.has(request.flags.text[0]) for each in lists.values()
        )
        files = {}
        for at, export in exports.items():
            if at not in lists:
                lacks_text = has_text and not export.fields and not export.table.has(request.flags.text[0])
                own = replace(request, flags=replace(request.flags, text=())) if lacks_text else request
                files[at] = self.sheets(export, own)
        pair = request.pair or next((file[0].roles.pair for file in files.values() if file[0].roles.pair), ())
        files |= {
            at: self.sheets(export, replace(request, pair=pair), "list") for at, export in lists.items()
        }
        unflagged = Request(
            Columns(),
            request.likes,
            request.criteria,
            pair=pair,
            multiple=request.multiple,
            repeats=request.repeats,
        )
        earliest = files[min(files)][0].roles
        ordered = [
            files.get(at) or self.sheets(opened(table, unflagged), unflagged, planned_from=earliest)
            for at, table in enumerate(tables)
        ]
        firsts = with_ids([file[0] for file in ordered])
        check_lists(
            [firsts[at] for at in lists], [sheet for sheet in firsts if sheet.answers.columns], request
        )
        return [[first, *file[1:]] for first, file in zip(firsts, ordered, strict=True)]


def opened(table: Table, request: Request, *, as_plain: bool = False) -> Export:
    """A format may bring out fields that hold vectors."""
    export = open_export(table, request.asked, as_plain=as_plain)
    return replace(export, table=with_vectors(export.table, request.feature_columns))


def _check_found(request: Request, rows: Rows) -> None:
    """One file may lack a column that another has."""
    roles, first = [sheet.roles for sheet in rows.sheets], rows.sheets[0].table
    if request.by and not any(each.group for each in roles):
        raise first.lacks(request.by, option("by"))
    if request.cluster and not any(each.cluster for each in roles):
        raise first.lacks(request.cluster, option("cluster"))
    if request.pair and not any(each.pair for each in roles):
        raise first.lacks(request.pair[first.has(request.pair[0])], option("pair"))
    check_found(
        request,
        [each for sheet in rows.sheets for each in (sheet.table, sheet.roles.texts) if each is not None],
    )


def _with_votes(
    files: Sequence[FileSheets], rows: Rows, identity: Identity, request: Request
) -> list[FileSheets]:
    """Each answer as the side that it favours, in the order in which its rater saw them."""
    design = identity.items.design
    assert design.first is not None and design.second is not None and identity.swapped is not None
    sides = [each.extend_constant(None, 1) for each in (design.first, design.second)]
    graded = pairs.graded_levels(request)

    def parsed(sheet: Sheet, start: int) -> Sheet:
        row = sheet.votes.rows + start
        one, other = (each.gather(identity.codes[row]) for each in sides)
        same = pl.Series(~identity.swapped[row])  # type: ignore[index]
        labels = sheet.votes.labels.cells
        votes = pairs.as_shown(labels, one.zip_with(same, other), other.zip_with(same, one))
        if graded:
            votes = labels.zip_with(
                labels.str.strip_chars().str.to_lowercase().is_in(graded).fill_null(True), votes
            )
        return replace(sheet, votes=replace(sheet.votes, labels=Coded.of(votes), offered=()))

    return [
        [parsed(sheet, int(start)) for sheet in file] for file, start in zip(files, rows.starts, strict=False)
    ]


def _without_dropped_raters(files: Sequence[FileSheets], names: Sequence[str]) -> list[FileSheets]:
    found: set[str] = set()

    def without(sheet: Sheet) -> Sheet:
        unwanted, patterns = sheet.votes_by(names)
        found.update(patterns)
        return sheet.dropping(unwanted, "dropped rater")

    kept: list[FileSheets] = [list(map(without, file)) for file in files]
    if unknown := [name for name in names if name not in found]:
        first = files[0][0]
        warn(
            "A rater to drop was not found.",
            f"{first.table.name} has no rater {listed(unknown)}. {known_raters(first)}",
        )
    return kept


def _spare(roles: Roles, table: Table) -> list[str]:
    used = {*roles.taken, *roles.text}.union(*(each.columns for each in roles.answers.values()))
    used -= {roles.cluster, *(roles.item if len(roles.item) > 1 else ())} - {roles.group, *roles.text}
    return [name for name in table.columns if name not in used]


def _columns(
    rows: Rows, identity: Identity, names: Callable[[Roles, Table], Container[str | None]]
) -> SpareColumns:
    tables = []
    for sheet, codes in zip(rows.sheets, rows.by_file(identity.codes), strict=True):
        for table, own in ((sheet.table, None), (sheet.roles.texts, sheet.entries.text_rows)):
            wanted = () if table is None else names(sheet.roles, table)
            if table is not None and (cells := [each for each in table.frame if each.name in wanted]):
                positions = (
                    np.arange(len(table), dtype=np.int32) if own is None else own.fill_null(0).to_numpy()
                )
                tables.append((pl.DataFrame(cells), positions, codes))
    return SpareColumns(tuple(tables), len(identity.items))


def _clusters(rows: Rows, identity: Identity, request: Request) -> pl.Series | None:
    """A column that is merely named `cluster` may describe raters, and is then none of the design."""
    name = next((sheet.roles.cluster for sheet in rows.sheets if sheet.roles.cluster), None)
    if name is None:
        return None
    own = _columns(rows, identity, lambda roles, _: [roles.cluster])
    # Two files may spell the column differently.
    own = replace(
        own, tables=tuple((cells.to_series().to_frame(name), at, items) for cells, at, items in own.tables)
    )
    found = own.get(name)
    if found is None and request.cluster:
        naming = rows.sheets[0].roles.naming
        raise DissensusError(
            f"Some item has two values of {name!r}, and a cluster holds whole items. If those are two items, "
            f"pass {option(item=[*naming, name])}."
        )
    return found


def _features(
    rows: Rows, identity: Identity, request: Request, kinds: Mapping[str, Input]
) -> dict[str, pl.Series]:
    if not request.feature_names and not request.arrays:
        return {}
    # A feature of a pair, such as the first answer's length, is that of the item's own order.
    codes = identity.codes if identity.swapped is None else np.where(identity.swapped, -1, identity.codes)
    grouping = Grouping(codes, len(identity.items), rows.place)
    files = [(sheet.table, sheet.roles, sheet.entries) for sheet in rows.sheets]
    return read_features(files, grouping, request, kinds.values()) | read_arrays(request, grouping)
