"""Inputs that must be read whole, since an item's raters may stand anywhere in them."""

from dataclasses import replace

import numpy as np
import polars as pl

from dissensus.core.errors import DissensusError
from dissensus.core.items import Items
from dissensus.core.options import Source
from dissensus.reading.assembly.people import find_raters
from dissensus.reading.cells.strings import first_positions
from dissensus.reading.request import Request
from dissensus.reading.streaming.expected import (
    check_inputs,
    check_text,
    judges_for,
    kept_columns,
    report_verdicts,
)
from dissensus.reading.study import Study, read_study


def whole_items(source: Source, request: Request, *, by_rater: bool) -> Items:
    study = read_study(source, request, "raters" if by_rater else "items")
    items = _all_items(study, request)
    return _pairs(study, items, request) if by_rater else _with_kept(study, items, request)


def _all_items(study: Study, request: Request) -> Items:
    for sheet in study.rows.sheets:
        check_text(sheet.table, sheet.roles, request)
    judges, items = judges_for(study.replies, request), study.identity.items
    items = replace(items, verdicts=judges.verdicts(items))
    check_inputs(items, request)
    report_verdicts(judges)
    return items


def _pairs(study: Study, items: Items, request: Request) -> Items:
    """A row for each item and rater that the input pairs, with a rating or without."""
    sheets = [sheet for file in study.files for sheet in file]
    if anonymous := [sheet.table.name for sheet in sheets if sheet.votes.raters is None]:
        raise DissensusError(f"--by-rater needs raters, and {anonymous[0]} names none. Pass --rater COLUMN.")
    rater, names = find_raters(sheets)
    starts = zip(study.files, study.rows.starts, strict=False)
    row = np.concatenate([sheet.votes.rows + start for file, start in starts for sheet in file])
    pairs = pl.DataFrame({"row": row, "item": study.identity.codes[row], "rater": rater})
    pairs = pairs.filter(pl.col("item") >= 0, pl.col("rater") >= 0).sort("row", maintain_order=True)
    pairs = pairs.unique(["item", "rater"], keep="first", maintain_order=True)
    if not pairs.height:
        raise DissensusError("--by-rater needs raters, and no row names one. Check --rater.")
    items = items.take(pairs["item"].to_numpy())
    items = replace(items, frame=items.frame.with_columns(rater=names.gather(pairs["rater"])))
    return _with_kept(study, items, request, pairs["row"])


def _with_kept(study: Study, items: Items, request: Request, rows: pl.Series | None = None) -> Items:
    """Each item gets the cells of its row, which is its first unless `rows` says."""
    kept = pl.concat(
        [pl.DataFrame(kept_columns(sheet.table, sheet.roles, request)) for sheet in study.rows.sheets]
    )
    kept = kept.drop(items.frame.columns, strict=False)
    if not kept.width:
        return items
    positions = first_positions(study.identity.codes) if rows is None else rows
    return replace(items, frame=items.frame.hstack(kept[positions]))
