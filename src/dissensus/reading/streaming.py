"""The texts to predict for, a batch at a time. Ratings are never looked at."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
import polars as pl

from dissensus.core.errors import DissensusError, warn
from dissensus.core.options import Source
from dissensus.core.progress import log
from dissensus.reading.assembly.identity import Rows, find_items, source_rows
from dissensus.reading.assembly.people import find_raters
from dissensus.reading.cells.strings import tidy
from dissensus.reading.containers import open_batches, open_tables
from dissensus.reading.containers.table import Table, stack
from dissensus.reading.formats.export import Export
from dissensus.reading.formats.registry import is_by_respondent, open_export, recognise
from dissensus.reading.request import Request
from dissensus.reading.roles import hints
from dissensus.reading.sheets.entries import Entries, TextsFile, no_text, read_entries, two_texts
from dissensus.reading.sheets.sheet import read_sheet

_OWN_NAMES = ("item", "text", "context")


def stream_texts(source: Source, request: Request, batch_rows: int) -> Iterator[pl.DataFrame]:
    """A row for each input row, but one for adjacent rows with one id. Rows without ids are numbered."""
    texts_file = TextsFile(request)
    rows_before = unmatched = 0
    for batches in open_batches(source, request.names, batch_rows):
        held: tuple[pl.DataFrame, str] | None = None
        for export in _studies(batches, request):
            entries = read_entries(export, request, texts_file)
            table = export.table
            if not entries.text_names:
                raise no_text(table)
            if held is None and len(table):
                _check_context(entries, table, request)
                if entries.by != "id" and (likely := hints.ids(table.columns[:200])):
                    log.info(
                        f"Rows are numbered. To keep your own ids, pass {hints.either('--item', likely)}."
                    )
            numbers = pl.Series(np.arange(rows_before + 1, rows_before + len(table) + 1)).cast(pl.String)
            rows_before += len(table)
            ids = tidy(entries.key) if entries.by == "id" else numbers
            columns = {"item": ids.zip_with(ids.is_not_null(), "row " + numbers), "text": entries.text}
            frame = pl.DataFrame(columns | {"context": entries.context} | _kept(table, entries, request))
            if entries.unmatched is not None:
                unmatched += int(entries.unmatched.sum())
                frame, table = frame.filter(~entries.unmatched), table.take(~entries.unmatched.to_numpy())
            if len(table):
                frame, place = _collapse(frame, table, held)
                # The last item may go on in the next batch.
                held = frame.tail(1), place
                yield from frame.head(-1).iter_slices(batch_rows)
        if held is not None:
            yield held[0]
    if unmatched:
        warn(f"Left out {unmatched:,} rows with an id that the file of texts lacks.")
    if not rows_before:
        raise DissensusError("There are no texts below the header. Check the input.")


def rebatch(frames: Iterator[pl.DataFrame], rows: int) -> Iterator[pl.DataFrame]:
    """Batches of exactly `rows`, but for the last."""
    waiting: list[pl.DataFrame] = []
    height = 0
    for frame in frames:
        waiting.append(frame)
        height += frame.height
        while height >= rows:
            both = pl.concat(waiting)
            yield both.head(rows).rechunk()
            waiting, height = [both.slice(rows)], height - rows
    if height:
        yield pl.concat(waiting, rechunk=True)


def texts_by_rater(source: Source, request: Request) -> pl.DataFrame:
    """A row for each item and rater that the input pairs, with a rating or without."""
    texts_file = TextsFile(request)
    studies = [open_export(table, request) for table in open_tables(source, request.names)]
    sheets = [read_sheet(export, request, texts_file, purpose="raters") for export in studies]
    for sheet in sheets:
        if not sheet.entries.text_names:
            raise no_text(sheet.table)
        if sheet.votes.raters is None:
            raise DissensusError(
                f"--by-rater needs raters, and {sheet.table.name} names none. Pass --rater COLUMN."
            )
        _check_context(sheet.entries, sheet.table, request)
    rows = Rows(sheets)
    identity = find_items(rows)
    rater, names = find_raters(sheets)
    row = np.concatenate(
        [sheet.votes.rows + start for sheet, start in zip(sheets, rows.starts, strict=False)]
    )
    pairs = pl.DataFrame({"row": row, "item": identity.codes[row], "rater": rater})
    pairs = pairs.filter(pl.col("item") >= 0, pl.col("rater") >= 0)
    pairs = pairs.unique(["item", "rater"], keep="first", maintain_order=True)
    if not pairs.height:
        raise DissensusError("--by-rater needs raters, and no row names one. Check --rater.")
    frame = identity.items[pairs["item"]].with_columns(rater=names.gather(pairs["rater"]))
    kept = pl.concat([pl.DataFrame(_kept(sheet.table, sheet.entries, request)) for sheet in sheets])
    return (
        frame.hstack(kept.drop("rater", strict=False)[pairs["row"]])
        if set(kept.columns) - {"rater"}
        else frame
    )


def _studies(batches: Iterator[Table], request: Request) -> Iterator[Export]:
    first = next(batches)
    if recognise(first, request) or is_by_respondent(first, request):
        yield open_export(stack([first, *batches]), request)
        return
    seen: dict[str, None] = {}
    for batch in chain([first], batches):
        # A field of JSON Lines may be absent from all of a batch's records.
        absent = {name: batch.get() for name in seen if name not in batch.columns}
        export = open_export(batch.adding(absent), request, as_plain=True)
        seen |= dict.fromkeys(export.table.columns)
        yield export


def _collapse(
    frame: pl.DataFrame, table: Table, held: tuple[pl.DataFrame, str] | None
) -> tuple[pl.DataFrame, str]:
    """One row for each run of an id, from the row that was held back on, and where the last run began."""
    if held:
        frame = pl.concat([held[0], frame])

    def place(position: int) -> str:
        return held[1] if held and position == 0 else table.place(position - bool(held))

    ids = frame["item"]
    starts = ids.ne_missing(ids.shift())
    last_start = place(starts.arg_true()[-1])
    if starts.all():
        return frame, last_start
    run = starts.cum_sum().to_numpy() - 1
    heads = frame.filter(starts)
    first = starts.arg_true().to_numpy().astype(np.int64)
    for name in ("text", "context"):
        source, clash = source_rows(frame[name], run, first)
        if clash:
            raise two_texts(ids[clash[0]], place(clash[0]), place(clash[1]))
        heads = heads.with_columns(frame[name].gather(source))
    return heads, last_start


def _kept(table: Table, entries: Entries, request: Request) -> dict[str, pl.Series]:
    kept = {}
    for name in request.keep:
        column = table.require(name, "--keep")
        is_written = (name == "text" and entries.text_names[:1] == (column,)) or (
            name == "item" and entries.item_names == (column,)
        )
        if not is_written:
            kept[f"input_{name}" if name in _OWN_NAMES else name] = table[column]
    return kept


def _check_context(entries: Entries, table: Table, request: Request) -> None:
    if request.like and request.like.has_context and len(entries.text_names) == 1:
        warn_of_no_context(table.name)


def warn_of_no_context(source: str) -> None:
    warn(
        f"The model was trained with context, and {source} has none, so its predictions may be poorer. "
        "Add a column named 'context', or name one with a second --text."
    )
