"""One rater's last rating of an item counts. Earlier ones are second opinions, or only copies."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from dissensus.core.arrays import Bools, Ints
from dissensus.core.errors import DissensusError
from dissensus.reading.assembly.identity import Rows
from dissensus.reading.cells.times import STAMP_COLUMNS, read_times
from dissensus.reading.containers.table import name_key

_STAMP = re.compile(r"(annotation|assignment|submission|response)id$")


@dataclass(frozen=True, eq=False)
class Repeats:
    """Positions of the votes that do not count, and of those among them that are real earlier ratings."""

    replaced: Ints
    earlier: Ints
    dropped: Counter[str]
    notes: tuple[str, ...] = ()


def find_repeats(votes: pl.DataFrame, rows: Rows) -> Repeats:
    """`votes` has `row`, `item`, `rater` and `step`."""
    rater = votes["rater"].to_numpy()
    nothing = np.array([], dtype=np.int64)
    if not len(rater) or rater.max() < 0:
        return Repeats(nothing, nothing, Counter())
    pairs = votes["item"].to_numpy().astype(np.int64) * (int(rater.max()) + 1) + rater
    ordered = np.sort(pairs if rater.min() >= 0 else pairs[rater >= 0])
    twice = ordered[1:][ordered[1:] == ordered[:-1]]
    if not len(twice):
        return Repeats(nothing, nothing, Counter())

    involved = (
        votes.with_columns(pair=pairs).with_row_index("vote").filter(np.isin(pairs, twice) & (rater >= 0))
    )
    involved = involved.join(_describe(rows, involved["row"].unique().to_numpy()), on="row")
    is_timed = not involved["time"].has_nulls()
    if is_timed:
        _require_one_order(involved, rows)
    involved = involved.sort(["time", "vote"] if is_timed else "vote")

    def has_later(*alike: str) -> pl.Expr:
        return ~pl.struct("pair", *alike).is_last_distinct()

    replaced = involved.with_columns(
        is_last=~has_later(),
        is_identical=has_later("content", "step"),
        is_one_submission=has_later("submission") & pl.col("submission").is_not_null(),
    ).filter(~pl.col("is_last"))
    # Without a time or a submission's id, a rater who gave the same rating again leaves an identical row.
    # But raters do not always agree with themselves, as a merged export's rows do.
    is_copy = replaced["is_identical"] & (replaced["is_stamped"] | replaced["is_identical"].all())
    is_copy &= ~replaced["is_one_submission"]
    is_earlier = ~is_copy & ~replaced["is_one_submission"]
    dropped = {
        "same submission": int(replaced["is_one_submission"].sum()),
        "copy": int(is_copy.sum()),
        "repeated": int(is_earlier.sum()),
    }
    kept = "the latest by time" if is_timed else "the last in the file"
    notes = (f"Of a rater's ratings of one item, {kept} was kept.",) if is_earlier.any() else ()
    return Repeats(
        replaced["vote"].to_numpy(), replaced.filter(is_earlier)["vote"].to_numpy(), +Counter(dropped), notes
    )


def _require_one_order(involved: pl.DataFrame, rows: Rows) -> None:
    """01/02 may be before or after 02/01. That matters only if it changes which rating counts."""
    last = involved.group_by("pair").agg(
        pl.col("row").min(),
        *(pl.col("step").sort_by(time, "vote").last().alias(time) for time in ("time", "other_time")),
    )
    if len(unsettled := last.filter(pl.col("time") != pl.col("other_time"))["row"].sort()):
        raise DissensusError(
            f"{rows.place(unsettled[0])}: this rater rated the item again, and which rating came last "
            "depends on whether the dates put the day or the month first. Save them as YYYY-MM-DD."
        )


def copied_rows(rows: Rows, codes: Ints) -> Bools:
    """Rows that hold all of an item's anonymous ratings and repeat an earlier row, id and all."""
    copies = np.zeros(len(rows), dtype=bool)
    whole_items = all(
        sheet.entries.by == "id" and sheet.votes.raters is None and not sheet.votes.blanks_count
        for sheet in rows.sheets
    )
    if whole_items and len(codes) > codes.max(initial=-1) + 1:
        suspects = np.flatnonzero((np.bincount(codes + 1)[codes + 1] > 1) & (codes >= 0))
        described = _describe(rows, suspects)
        copies[described.filter(~pl.col("content").is_first_distinct())["row"].to_numpy()] = True
    return copies


def _describe(rows: Rows, wanted: Ints) -> pl.DataFrame:
    """For some rows: a hash of all their cells, their submission and their time."""
    wanted, parts = np.sort(wanted), []
    files = rows.file_of(wanted)
    for file, sheet in enumerate(rows.sheets):
        own = wanted[files == file]
        table = sheet.table.take(own - rows.starts[file])
        cells = pl.DataFrame([table.frame.get_column(name).fill_null("") for name in sorted(table.columns)])
        stamps = [name for name in table.columns if _STAMP.search(name_key(name))]
        parts.append(
            pl.DataFrame(
                {
                    "row": pl.Series(own, dtype=pl.Int32),
                    "content": cells.hash_rows(),
                    "submission": table.get(*filter(None, [sheet.export.submission])),
                    **read_times(sheet.table, own - rows.starts[file]),
                }
            ).with_columns(is_stamped=bool(stamps) or any(map(table.has, STAMP_COLUMNS)))
        )
    return pl.concat(parts)
