"""The items to predict for, with their inputs, a batch at a time. Ratings are never looked at."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import polars as pl

from dissensus.core.arrays import Ints
from dissensus.core.errors import DissensusError, warn
from dissensus.core.items import Items
from dissensus.core.messages import COLUMN, counted, listed, option
from dissensus.core.options import ReadOptions, Source
from dissensus.core.progress import log
from dissensus.reading import hints, pairs
from dissensus.reading.assembly.multiple import TICKS
from dissensus.reading.assembly.people import find_raters
from dissensus.reading.cells.strings import first_positions, tidy
from dissensus.reading.containers.sources import open_batches
from dissensus.reading.containers.table import Table, matching, stack
from dissensus.reading.entries import item_ids, no_text
from dissensus.reading.formats.export import Export
from dissensus.reading.formats.registry import check_format, is_by_respondent, recognise
from dissensus.reading.machines import judges_of
from dissensus.reading.receipt import verdict_lines
from dissensus.reading.request import Like, Request
from dissensus.reading.roles import Roles, resolve
from dissensus.reading.sheet import Sheet
from dissensus.reading.study import Reader, ReadFiles, opened
from dissensus.reading.verdicts.files import read_verdict_files
from dissensus.reading.verdicts.judges import Judges
from dissensus.reading.verdicts.replies import Replies

_OWN_NAMES = ("item", "text", "context")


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

    Plain CSV, TSV, JSON Lines, Parquet and text files take flat memory, with an item for each row but one for
    adjacent rows with one id. Where raters matter (under `by_rater`, or if judges are among them) all is read
    at once.
    """
    request = Request.of(options, like, keep=keep)
    check_format(request.asked)
    studies = [Reader(request, "raters").whole(source)] if by_rater else _studies(source, request, batch_rows)
    return _rebatched(_items(studies, request, by_rater=by_rater), batch_rows)


def warn_of_no_context(source: str) -> None:
    warn(
        "The model was trained with context, and these texts have none, so its predictions may be poorer.",
        f"Give {source} a column named 'context', or name one with a second {option('text')}.",
    )


def _studies(source: Source, request: Request, batch_rows: int) -> Iterator[ReadFiles]:
    reader = Reader(request, "inputs")
    files = open_batches(
        source, request.names, batch_rows, request.encoding, request.feature_columns, request.sheets
    )
    exports = chain.from_iterable(_exports(batches, reader) for batches in files)
    first = reader.sheets(next(exports), request)
    if _has_judges_in_rows(first[0], request):
        yield Reader(request, "items").whole(source)
        return
    if first[0].entries.by != "id" and (likely := hints.ids(first[0].table.columns[:200])):
        log.info(f"Rows are numbered. To keep your own ids, pass {hints.either('item', likely)}.")
    sheets = chain([first], (reader.sheets(export, request) for export in exports))
    # Arrays are in memory already, and only the whole input shows whether theirs are rows or items.
    lost = 0
    for batch in [list(sheets)] if request.arrays else ([each] for each in sheets):
        study = reader.read(batch)
        lost += int((study.identity.codes < 0).sum())
        yield study
    if lost:
        cause = "no pair" if request.texts is None else "an id that the file of texts lacks"
        warn(f"Left out {counted(lost, 'row')} with {cause}.")
    if not reader.rows_read:
        raise DissensusError("There are no texts below the header. Check the input.")


def _exports(batches: Iterator[Table], reader: Reader) -> Iterator[Export]:
    """One file's batches, cut between items. A format needs all of its file."""
    request, first = reader.request, next(batches)
    if recognise(first, request.asked) or is_by_respondent(first, request.asked):
        yield opened(stack([first, *batches]), request)
        return
    seen: dict[str, None] = {}
    waiting: list[Table] = []
    for batch in chain([first], batches):
        # A field of JSON Lines may be absent from all of a batch's records.
        absent = {name: batch.get() for name in seen if name not in batch.columns}
        export = opened(batch.adding(absent), request, as_plain=True)
        table = export.table
        seen |= dict.fromkeys(table.columns)
        cut = _last_item(table, resolve(export, request, reader.texts_file.table, "inputs"))
        if cut:
            whole = table if cut == len(table) else table.take(np.arange(cut))
            yield replace(export, table=stack([*waiting, whole]))
            waiting = []
        if cut < len(table) or not len(table):
            waiting.append(table.take(np.arange(cut, len(table))))
    if waiting:
        yield replace(export, table=stack(waiting))


def _last_item(table: Table, roles: Roles) -> int:
    """Where the rows start whose item may go on in the next batch."""
    if roles.identity != "id" or not roles.item or not len(table):
        return len(table)
    ids = item_ids(table, roles.item)
    if (last := tidy(ids[-2:]))[-1] is None or last.n_unique() == 2:
        return len(table) - (last[-1] is not None)
    ids = tidy(ids)
    return int(ids.ne_missing(ids.shift()).arg_true()[-1])


def _has_judges_in_rows(sheet: Sheet, request: Request) -> bool:
    """Whether some judge's answers are spread over the rows of the file, by rater or by criterion."""
    if request.likes and not any(each.is_judge for each in request.inputs):
        return False
    roles = sheet.roles
    unseen = [pattern for pattern in request.judges if not matching(pattern, roles.judges)]
    has_raters = sheet.table.find(*filter(None, [request.flags.rater, request.remembered.rater, "rater"]))
    by_rater = bool(unseen and (has_raters or request.verdicts is None))
    return (
        by_rater
        or bool(roles.judges and roles.criterion)
        or bool(request.likes and sheet.export.machines is not None)
    )


def _items(studies: Iterable[ReadFiles], request: Request, *, by_rater: bool) -> Iterator[Items]:
    in_files: Judges | None = None
    tally: dict[str, Counter[str]] = {}
    checked: set[str] = set()
    for study in studies:
        items, sheets = study.identity.items, study.rows.sheets
        for sheet in sheets:
            if sheet.table.name not in checked or not sheet.roles.text:
                _check_text(sheet, request)
            checked.add(sheet.table.name)
        is_first = in_files is None
        if in_files is None:
            replies = read_verdict_files(request, sheets[0].roles.item, has_ids=not items.numbered)
            in_files = _judges(replies, items, request)
        own = [_judges(study.replies, items, request)] if study.replies else []
        verdicts = {each.input: each for judges in (*own, in_files) for each in judges.verdicts(items)}
        for judges in own:
            for name, counts in judges.tally().items():
                tally.setdefault(name, Counter()).update(counts)
        items = replace(items, verdicts=tuple(verdicts.values()))
        if is_first:
            _check_inputs(items, request)
        items, rows = _by_rater(study, items) if by_rater else (items, first_positions(study.identity.codes))
        if request.keep:
            kept = pl.concat([pl.DataFrame(_kept_columns(sheet, request)) for sheet in sheets])
            if (kept := kept.drop(items.frame.columns, strict=False)).width:
                items = replace(items, frame=items.frame.hstack(kept[rows]))
        yield items
    if in_files is not None:
        in_files.warn_of_losses()
        for line in verdict_lines(tally | in_files.tally()):
            log.info(f"Verdicts of {line}")


def _judges(replies: Sequence[Replies], items: Items, request: Request) -> Judges:
    """A model's own inputs are all that it can use."""
    scales = {name: schema.scale for name, schema in request.likes.items()}
    request = pairs.on_votes(request) if items.design.is_paired else request
    labels = {name: "" for name, scale in scales.items() if request.multiple and scale == TICKS}
    return judges_of(
        replies, request, scales, {name: name for name in scales}, labels, only_inputs=bool(scales)
    )


def _by_rater(study: ReadFiles, items: Items) -> tuple[Items, Ints]:
    """An item for each rater that the input pairs it with, with a rating or without; and that rater's row."""
    sheets = [sheet for file in study.files for sheet in file]
    if anonymous := [sheet.table.name for sheet in sheets if sheet.votes.raters is None]:
        raise DissensusError(
            f"{option('by_rater')} needs raters, and {anonymous[0]} names none. Pass {option(rater=COLUMN)}."
        )
    rater, names = find_raters(sheets)
    starts = zip(study.files, study.rows.starts, strict=False)
    row = np.concatenate([sheet.votes.rows + start for file, start in starts for sheet in file])
    found = pl.DataFrame({"row": row, "item": study.identity.codes[row], "rater": rater})
    found = found.filter(pl.col("item") >= 0, pl.col("rater") >= 0).sort("row", maintain_order=True)
    found = found.unique(["item", "rater"], keep="first", maintain_order=True)
    if not found.height:
        raise DissensusError(
            f"{option('by_rater')} needs raters, and no row names one. Check {option('rater')}."
        )
    items = items.take(found["item"].to_numpy())
    return replace(items, frame=items.frame.with_columns(rater=names.gather(found["rater"]))), found[
        "row"
    ].to_numpy()


def _rebatched(batches: Iterable[Items], rows: int) -> Iterator[Items]:
    """Batches of exactly `rows`, but for the last. A feature that a later file lacks is missing there."""
    waiting: list[Items] = []
    for batch in batches:
        waiting.append(batch)
        if (height := sum(map(len, waiting))) >= rows:
            both, whole = Items.concat(waiting), height - height % rows
            yield from (
                replace(each, frame=each.frame.rechunk()) for each in both.take(slice(whole)).batches(rows)
            )
            waiting = [both.take(slice(whole, None))]
    if sum(map(len, waiting)):
        yield Items.concat(waiting)


def _check_text(sheet: Sheet, request: Request) -> None:
    schemas, roles = request.likes.values(), sheet.roles
    has_other_inputs = request.features or request.arrays or request.judges or request.verdicts is not None
    needs_text = any(schema.has_text for schema in schemas) if schemas else not has_other_inputs
    if needs_text and not roles.text:
        raise no_text(sheet.table if roles.texts is None else roles.texts)
    if len(sheet.table) and len(roles.text) == 1 and any(schema.has_context for schema in schemas):
        warn_of_no_context(sheet.table.name)


def _check_inputs(items: Items, request: Request) -> None:
    items.require(request.inputs)
    if not request.likes:
        return
    if request.verdicts is not None and not any(each.is_judge for each in request.inputs):
        warn("The model was trained without verdicts, so it ignores them.")
    read = {each.name for each in request.inputs}
    if unused := [name for name in items.features if name not in read]:
        warn(
            "The model was trained without some of the features, so it ignores them.",
            f"They are {listed(unused)}.",
        )


def _kept_columns(sheet: Sheet, request: Request) -> dict[str, pl.Series]:
    table, roles, kept = sheet.table, sheet.roles, {}
    for name in request.keep:
        column = table.require(name, option("keep"))
        if column in table.vectors:
            raise DissensusError(
                f"{option('keep')} cannot copy {name!r}, which is read as a vector. Join it by item."
            )
        if (column,) != {"text": roles.text[:1], "item": roles.item}.get(name):
            kept[f"input_{name}" if name in _OWN_NAMES else name] = table[column]
    return kept
