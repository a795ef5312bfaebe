"""Rows to batches of items, in flat memory."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import polars as pl

from dissensus.core.errors import DissensusError, warn
from dissensus.core.items import Items
from dissensus.core.options import ReadOptions, Source
from dissensus.core.progress import log
from dissensus.core.schema import Input
from dissensus.reading import hints
from dissensus.reading.assembly.identity import source_rows
from dissensus.reading.cells.strings import tidy
from dissensus.reading.containers import open_batches
from dissensus.reading.containers.table import Table, matching, stack
from dissensus.reading.entries import Entries, TextsFile, read_entries, two_texts
from dissensus.reading.features import Grouping, check_found, one_per_item, read_arrays, read_features
from dissensus.reading.formats.export import Export
from dissensus.reading.formats.registry import check_format, is_by_respondent, recognise
from dissensus.reading.request import Like, Request
from dissensus.reading.roles import Roles, resolve
from dissensus.reading.streaming.expected import (
    check_inputs,
    check_text,
    judges_for,
    kept_columns,
    report_verdicts,
)
from dissensus.reading.streaming.whole import whole_items
from dissensus.reading.study import opened
from dissensus.reading.verdicts.judges import Judges
from dissensus.reading.verdicts.machines import replies_in
from dissensus.reading.verdicts.replies import Replies, read_verdict_files

# Columns that travel with the items until their inputs are complete: a row's position, and a judge's answers.
_ROW, _JUDGE = "\0row", "\0judge "


def iter_items(
    source: Source,
    options: ReadOptions,
    *,
    like: Like = None,
    keep: Sequence[str] = (),
    by_rater: bool = False,
    batch_rows: int = 8192,
) -> Iterator[Items]:
    """Batches of items in input order, with `rater` if asked for, the columns to keep, and the same inputs.

    Plain CSV, TSV, JSON Lines, Parquet and text files take flat memory, unless raters matter: under
    `by_rater`, or where the judges are among them.
    """
    request = Request.of(options, like, keep=keep)
    check_format(request.asked)
    if by_rater:
        return whole_items(source, request, by_rater=True).batches(batch_rows)
    return _Stream(source, request, batch_rows).batches()


class _Stream:
    """An item for each input row, but one for adjacent rows with one id. Rows without ids are numbered."""

    def __init__(self, source: Source, request: Request, batch_rows: int) -> None:
        self.source, self.request, self.batch_rows = source, request, batch_rows
        self.texts_file = TextsFile(request)
        self.rows = self.unmatched = 0
        # A feature keeps the kind that the model, or else the first batch, gave it.
        self.kinds = {each.name: each for each in request.inputs if not each.is_judge}

    def batches(self) -> Iterator[Items]:
        request = self.request
        files = open_batches(
            self.source,
            request.names,
            self.batch_rows,
            request.encoding,
            request.feature_columns,
            request.sheets,
        )
        first, *others = (_exports(batches, request) for batches in files)
        export = next(first)
        roles = resolve(export, request, self.texts_file.table, "inputs")
        check_found(request, [table for table in (export.table, roles.texts) if table is not None])
        replies = read_verdict_files(request, roles.item, has_ids=roles.identity == "id")
        if _has_judges_in_rows(request, roles, replies):
            yield from whole_items(self.source, request, by_rater=False).batches(self.batch_rows)
            return
        items = (each for file in (chain([export], first), *others) for each in self._items(file))
        batches = _rebatch(self._with_arrays(items) if request.arrays else items, self.batch_rows)
        yield from _with_verdicts(batches, judges_for(replies, request), export.table, request)
        if self.unmatched:
            warn(f"Left out {self.unmatched:,} rows with an id that the file of texts lacks.")
        if not self.rows:
            raise DissensusError("There are no texts below the header. Check the input.")

    def _items(self, exports: Iterator[Export]) -> Iterator[Items]:
        held: tuple[Items, str] | None = None
        for export in exports:
            table = export.table
            roles = resolve(export, self.request, self.texts_file.table, "inputs")
            entries = read_entries(table, roles, self.texts_file)
            if held is None or not roles.text:
                check_text(table, roles, self.request)
            if (
                held is None
                and len(table)
                and entries.by != "id"
                and (likely := hints.ids(table.columns[:200]))
            ):
                log.info(f"Rows are numbered. To keep your own ids, pass {hints.either('--item', likely)}.")
            items = self._rows(table, roles, entries)
            if entries.unmatched is not None:
                self.unmatched += int(entries.unmatched.sum())
                items, table = (
                    items.take(~entries.unmatched.to_numpy()),
                    table.take(~entries.unmatched.to_numpy()),
                )
            if len(table):
                items, place = _collapse(items, table, held)
                # The last item may go on in the next batch.
                held = items.take(slice(len(items) - 1, None)), place
                yield items.take(slice(len(items) - 1))
        if held is not None:
            yield held[0]

    def _rows(self, table: Table, roles: Roles, entries: Entries) -> Items:
        positions = pl.Series(np.arange(self.rows, self.rows + len(table)))
        self.rows += len(table)
        numbers = (positions + 1).cast(pl.String)
        ids = tidy(entries.key) if entries.by == "id" else numbers
        columns = {"item": ids.zip_with(ids.is_not_null(), "row " + numbers), "text": entries.text}
        columns |= {"context": entries.context, **kept_columns(table, roles, self.request), _ROW: positions}
        for name in roles.judges:
            columns[_JUDGE + name] = pl.select(pl.concat_list(table[name])).to_series()
        each_row = Grouping(np.arange(len(table)), len(table), table.place)
        features = read_features([(table, roles, entries)], each_row, self.request, self.kinds.values())
        self.kinds |= {name: Input.of(name, values) for name, values in features.items()}
        return Items(pl.DataFrame(columns), features)

    def _with_arrays(self, batches: Iterable[Items]) -> Iterator[Items]:
        """Arrays are in memory already, and only the whole input shows whether theirs are rows or items."""
        if found := list(batches):
            items = Items.concat(found)
            codes = np.searchsorted(items.frame[_ROW].to_numpy(), np.arange(self.rows), side="right") - 1
            arrays = read_arrays(self.request, Grouping(codes, len(items), lambda row: f"position {row}"))
            yield replace(items, features={**items.features, **arrays})


def _exports(batches: Iterator[Table], request: Request) -> Iterator[Export]:
    first = next(batches)
    if recognise(first, request.asked) or is_by_respondent(first, request.asked):
        yield opened(stack([first, *batches]), request)
        return
    seen: dict[str, None] = {}
    for batch in chain([first], batches):
        # A field of JSON Lines may be absent from all of a batch's records.
        absent = {name: batch.get() for name in seen if name not in batch.columns}
        export = opened(batch.adding(absent), request, as_plain=True)
        seen |= dict.fromkeys(export.table.columns)
        yield export


def _has_judges_in_rows(request: Request, roles: Roles, replies: Sequence[Replies]) -> bool:
    """Whether some judge's answers are spread over the rows of the file, by rater or by criterion."""
    elsewhere = [*roles.judges, *(each.judge for each in replies)]
    by_rater = any(not matching(pattern, elsewhere) for pattern in request.judges)
    is_wanted = not request.likes or any(each.is_judge for each in request.inputs)
    return is_wanted and (by_rater or bool(roles.judges and roles.criterion))


def _collapse(items: Items, table: Table, held: tuple[Items, str] | None) -> tuple[Items, str]:
    """One item for each run of an id, from the item that was held back on, and where the last run began."""
    if held:
        items = Items.concat([held[0], items])

    def place(position: int) -> str:
        return held[1] if held and position == 0 else table.place(position - bool(held))

    frame, ids = items.frame, items.frame["item"]
    starts = ids.ne_missing(ids.shift())
    last_start = place(starts.arg_true()[-1])
    if starts.all():
        return items, last_start
    run = starts.cum_sum().to_numpy().astype(np.int64) - 1
    heads = frame.filter(starts)
    first = starts.arg_true().to_numpy().astype(np.int64)
    for name in ("text", "context"):
        source, clash = source_rows(frame[name], run, first)
        if clash:
            raise two_texts(ids[clash[0]], place(clash[0]), place(clash[1]))
        heads = heads.with_columns(frame[name].gather(source))
    if judges := [name for name in frame.columns if name.startswith(_JUDGE)]:
        answers = frame.group_by(pl.Series(run), maintain_order=True).agg(pl.col(judges).explode().unique())
        heads = heads.with_columns(answers.select(judges))
    runs = Grouping(run, len(first), place)
    return Items(
        heads, {name: one_per_item(name, each, runs) for name, each in items.features.items()}
    ), last_start


def _rebatch(batches: Iterable[Items], rows: int) -> Iterator[Items]:
    """Batches of exactly `rows`, but for the last. A feature that a later file lacks is missing there."""
    waiting: list[Items] = []
    for batch in batches:
        waiting.append(batch)
        if (height := sum(map(len, waiting))) >= rows:
            both, whole = Items.concat(waiting), height - height % rows
            yield from both.take(slice(whole)).batches(rows)
            waiting = [both.take(slice(whole, None))]
    if sum(map(len, waiting)):
        yield Items.concat(waiting)


def _with_verdicts(
    batches: Iterable[Items], judges: Judges, table: Table, request: Request
) -> Iterator[Items]:
    tally: dict[str, Counter[str]] = {}
    for number, batch in enumerate(batches):
        columns = [name for name in batch.frame.columns if name.startswith(_JUDGE)]
        in_columns = judges_for([each for name in columns for each in _replies(batch, name, table)], request)
        verdicts = {each.input: each for source in (in_columns, judges) for each in source.verdicts(batch)}
        for name, counts in in_columns.tally().items():
            tally.setdefault(name, Counter()).update(counts)
        items = Items(batch.frame.drop(_ROW, *columns).rechunk(), batch.features, tuple(verdicts.values()))
        if not number:
            check_inputs(items, request)
        yield items
    report_verdicts(judges, tally)


def _replies(items: Items, column: str, table: Table) -> Iterator[Replies]:
    cells = items.frame.select(code=pl.row_index().cast(pl.Int64), criterion=pl.lit(""), rating=column)
    return replies_in(column.removeprefix(_JUDGE), cells.explode("rating"), items, table)
