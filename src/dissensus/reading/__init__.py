"""Files and frames to `Ratings`: the one reader behind every command.

A container (CSV, JSON, ...) yields a `Table` of strings. A format (a tool or a data set) may rearrange it,
and says what it knows as an `Export`. The chosen columns and a layout turn that into a `Sheet` of votes, and
the sheets of all the files are assembled on one scale.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import polars as pl

from dissensus.core.criteria import Criteria
from dissensus.core.errors import DissensusError, listed, warn
from dissensus.core.items import Items
from dissensus.core.options import ReadOptions, Source
from dissensus.core.progress import log
from dissensus.core.ratings import Ratings
from dissensus.core.scale import Scale
from dissensus.reading.assembly.assemble import assemble, with_enough_ratings
from dissensus.reading.assembly.levels import final_scale
from dissensus.reading.containers import open_tables
from dissensus.reading.containers.table import stack
from dissensus.reading.formats.registry import PLAIN, check_format, open_export
from dissensus.reading.formats.tools.label_studio import is_planned
from dissensus.reading.receipt import receipt_lines
from dissensus.reading.request import STANDARD_NAMES, Like, Request, chosen_criteria
from dissensus.reading.sheets.entries import TextsFile
from dissensus.reading.sheets.planned import read_planned
from dissensus.reading.sheets.sheet import Purpose, read_sheet
from dissensus.reading.sheets.unrated import noting_unused_texts, with_ids
from dissensus.reading.streaming import rebatch, stream_texts, texts_by_rater, warn_of_no_context

__all__ = [
    "as_ratings",
    "chosen_criteria",
    "iter_items",
    "read",
    "read_criteria",
    "read_table",
    "receipt_lines",
]


def read(
    source: Source,
    *,
    group: str | Sequence[str] | None = None,
    by: str | None = None,
    **options: Unpack[ReadOptions],
) -> Any:
    """Read ratings from a file, several files, or a pandas or Polars frame."""
    groups = [group] if isinstance(group, str) else group or ()
    return read_criteria(source, options, keep_unrated=True, groups=groups, by=by).unwrapped()


def read_criteria(
    source: "Source | Ratings | Criteria[Ratings]",
    options: ReadOptions,
    *,
    like: Like = None,
    keep_unrated: bool = False,
    groups: Sequence[str] = (),
    by: str | None = None,
) -> Criteria[Ratings]:
    """What a workflow was given, as each criterion's ratings. `like` holds a model's schema for each."""
    request = Request.of(options, like, groups=groups, by=by)
    given = chosen_criteria(source, options) if isinstance(source, Criteria) else {"": source}
    found = [_one(each, request.about(name), keep_unrated) for name, each in given.items()]
    return Criteria({each.criterion: each for each in found})


def as_ratings(
    source: "Source | Ratings | Criteria[Ratings]",
    options: ReadOptions,
    *,
    like: Like = None,
    keep_unrated: bool = False,
    groups: Sequence[str] = (),
    by: str | None = None,
    command: str = "This command",
    group: str | None = None,
) -> Ratings:
    """The one criterion that a command takes."""
    groups = [group] if group else groups
    found = read_criteria(source, options, like=like, keep_unrated=keep_unrated, groups=groups, by=by)
    return found.only(command)


def _one(source: "Source | Ratings", request: Request, keep_unrated: bool) -> Ratings:
    like = request.like
    check_format(request)
    may_be_unrated = keep_unrated and like is not None
    ratings = _adapt(source, request) if isinstance(source, Ratings) else _read(source, request, keep_unrated)
    if not len(ratings) or not (ratings.table.height or may_be_unrated):
        dropped = ", ".join(f"{count:,} {reason}" for reason, count in ratings.receipt.dropped.items())
        raise DissensusError(
            f"There are no ratings in {', '.join(ratings.receipt.files[:3]) or 'the input'}"
            f"{f' (dropped: {dropped})' if dropped else ''}. Check the file and the reading options."
        )
    if not isinstance(source, Ratings):
        log.info("\n".join(receipt_lines(ratings)))
        columns = ratings.receipt.columns
        if len(ratings) == 1 and columns.item and not columns.format:
            warn(f"There is only one item. Check that {listed(columns.item)} identifies items.")
    if like and like.has_context and ratings.has_text and not ratings.has_context:
        warn_of_no_context(", ".join(ratings.receipt.files[:3]) or "the input")
    return ratings if keep_unrated else ratings.rated()


def iter_items(
    source: Source,
    options: ReadOptions,
    *,
    like: Like = None,
    keep: Sequence[str] = (),
    by_rater: bool = False,
    batch_rows: int = 8192,
) -> Iterator[Items]:
    """Batches of `item`, `text`, `context`, `rater` if asked for, and the columns to keep, in input order.

    Plain CSV, TSV, JSON Lines, Parquet and text files take flat memory, unless `by_rater`.
    """
    request = Request.of(options, like, keep=keep)
    check_format(request)
    if by_rater:
        return Items(texts_by_rater(source, request)).batches(batch_rows)
    return map(Items, rebatch(stream_texts(source, request, batch_rows), batch_rows))


def read_table(source: Source) -> pl.DataFrame:
    """Any container as a table of strings."""
    return stack(open_tables(source, STANDARD_NAMES)).frame


def _read(source: Source, request: Request, keep_unrated: bool) -> Ratings:
    texts_file = TextsFile(request)
    tables = list(open_tables(source, request.names))
    purpose: Purpose = "ratings"
    if keep_unrated and (request.like or len(tables) > 1):
        purpose = "items" if request.like else "some ratings"
    planned = [len(tables) > 1 and request.flags.format != PLAIN and is_planned(table) for table in tables]
    sheets = {
        place: read_sheet(open_export(table, request), request, texts_file, purpose=purpose)
        for place, table in enumerate(tables)
        if all(planned) or not planned[place]
    }
    earlier = sheets[min(sheets)]
    in_order = [
        sheets[place] if place in sheets else read_planned(table, request, earlier, purpose)
        for place, table in enumerate(tables)
    ]
    ratings = assemble(with_ids(in_order), request)
    if keep_unrated and texts_file.table is not None and not request.min_ratings:
        ratings = noting_unused_texts(ratings, texts_file.table)
    return ratings


def _adapt(ratings: Ratings, request: Request) -> Ratings:
    """Ratings that were read before, on the scale that is asked for now."""
    if request.group and request.group not in ratings.people.attributes:
        raise DissensusError(f"These ratings have no groups. Read them with group={request.group!r}.")
    own = ratings.scale
    unordered = Scale(own.levels, ordered=False) if request.nominal else own
    scale = final_scale(request.scale or unordered, request)
    if scale != own:
        steps = np.array(
            [-1 if (step := scale.find(level)) is None else step for level in own.levels], np.int32
        )
        if strays := [own.levels[step] for step in np.flatnonzero((steps < 0) & ratings.counts.any(axis=0))]:
            raise DissensusError(f"The ratings {listed(strays)} are not on the scale ({scale}).")
        repeats = ratings.repeats.with_columns(step=steps[ratings.repeats["step"].to_numpy()])
        table = ratings.table.with_columns(step=steps[ratings.steps])
        ratings = replace(ratings, scale=scale, table=table, repeats=repeats.filter(pl.col("step") >= 0))
    return with_enough_ratings(ratings, request.min_ratings) if request.min_ratings else ratings
