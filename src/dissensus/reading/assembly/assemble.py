"""Several files' votes to one `Ratings`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from dissensus.core.arrays import Bools, Ints
from dissensus.core.errors import DissensusError, warn
from dissensus.core.items import Items
from dissensus.core.messages import listed
from dissensus.core.ratings import Raters, Ratings, Receipt
from dissensus.reading.assembly.identity import Identity, Rows, overlap
from dissensus.reading.assembly.levels import Steps
from dissensus.reading.assembly.people import find_groups, find_raters
from dissensus.reading.assembly.repeats import copied_rows, find_repeats
from dissensus.reading.cells.strings import distinct
from dissensus.reading.sheet import Sheet


def assemble(sheets: Sequence[Sheet], identity: Identity, levels: Steps) -> Ratings:
    """`sheets` has one criterion's from each file."""
    _check_one_question(sheets)
    rows = Rows(sheets)
    units, codes = _covered(sheets, identity)
    rater, names = find_raters(sheets)
    dropped = sum((Counter(sheet.table.dropped) for sheet in sheets), Counter[str]()) + levels.dropped

    row = np.concatenate(
        [sheet.votes.rows + int(start) for sheet, start in zip(sheets, rows.starts, strict=False)]
    )
    item, step = codes[row], np.concatenate(levels.steps)
    counted = step >= 0
    if (identity.codes < 0).any():
        dropped += _homeless(rows, row[counted & (item < 0)])
        counted &= item >= 0
    pooling = overlap(rows, row, item, counted)
    if (copies := copied_rows(rows, codes)).any():
        dropped["copy"] += int((counted & copies[row]).sum())
        counted &= ~copies[row]

    columns = {"row": row, "item": item, "rater": rater, "step": step}
    if not len(names) and all(sheet.votes.slots is not None for sheet in sheets):
        columns["slot"] = _slots(sheets, row, item, counted, pooled=len(units) < len(rows))
    votes = pl.DataFrame(columns).cast(pl.Int32)
    if (seconds := _seconds(sheets)) is not None:
        votes = votes.with_columns(seconds=seconds)
    votes = votes if counted.all() else votes.filter(counted)
    repeats = find_repeats(votes, rows)
    earlier = votes[repeats.earlier].select("item", "rater", "step")
    if len(repeats.replaced):
        votes = votes[np.delete(np.arange(votes.height), repeats.replaced)]

    attributes = {}
    for group in {name: None for sheet in sheets for name in sheet.groups}:
        values = [sheet.groups.get(group, sheet.table.get().gather(sheet.votes.rows)) for sheet in sheets]
        attributes[group] = find_groups(rater, pl.concat(values), len(names), group)
    notes = (
        *(note for sheet in sheets for note in sheet.notes),
        *identity.notes,
        *pooling,
        *levels.notes,
        *repeats.notes,
    )
    first = next((sheet for sheet in sheets if sheet.columns.rating), sheets[0])
    receipt = Receipt(
        tuple(sheet.table.name for sheet in sheets),
        first.columns,
        dict(+(dropped + repeats.dropped)),
        tuple(dict.fromkeys(notes)),
        origins=first.origins,
    )
    people = Raters(tuple(names), attributes)
    return Ratings(levels.scale, units, votes.drop("row"), people, earlier, receipt, first.criterion)


def with_enough_ratings(ratings: Ratings, least: int) -> Ratings:
    """Leave out items with fewer ratings, and then raters with none."""
    if least and (kept := ratings.rated(least)) is not ratings:
        lost = {"too few ratings": ratings.table.height - kept.table.height}
        note = f"Left out {len(ratings) - len(kept):,} items with fewer than {least} ratings."
        dropped = dict(Counter(ratings.receipt.dropped) + Counter(lost))
        ratings = replace(
            kept, receipt=replace(kept.receipt, dropped=dropped, notes=(*kept.receipt.notes, note))
        )
    if not ratings.raters:
        return ratings
    active = np.bincount(ratings.rater_index + 1, minlength=len(ratings.raters) + 1)[1:] > 0
    if active.all():
        return ratings
    # The last entry is where an anonymous rating's -1 lands.
    number = np.append(np.cumsum(active, dtype=np.int32) - 1, np.int32(-1))
    return replace(
        ratings,
        table=ratings.table.with_columns(rater=number[ratings.rater_index]),
        repeats=ratings.repeats.with_columns(rater=number[ratings.repeats["rater"].to_numpy()]),
        people=ratings.people.keep(active),
    )


def _covered(sheets: Sequence[Sheet], identity: Identity) -> tuple[Items, Ints]:
    """The items that a criterion has rows for, in the order of those rows; and each row's, or -1."""
    if all(sheet.covered is None for sheet in sheets):
        return identity.items, identity.codes
    covered = np.concatenate(
        [
            np.ones(len(sheet.table), dtype=bool) if sheet.covered is None else sheet.covered
            for sheet in sheets
        ]
    )
    covered &= identity.codes >= 0
    codes = np.full(len(covered), -1, dtype=np.int32)
    codes[covered], chosen = distinct(pl.Series(identity.codes[covered]))
    is_all = np.array_equal(chosen, np.arange(len(identity.items)))
    return identity.items if is_all else identity.items.take(chosen.to_numpy()), codes


def _seconds(sheets: Sequence[Sheet]) -> pl.Series | None:
    found = [sheet.seconds() for sheet in sheets]
    some = next((each for each in found if each is not None), None)
    if some is None:
        return None
    pairs = zip(sheets, found, strict=True)
    return pl.concat([some.clear(len(sheet.votes.rows)) if each is None else each for sheet, each in pairs])


def _check_one_question(sheets: Sequence[Sheet]) -> None:
    """Each of a tool's files may have answers to only one question, and yet not to the same one."""
    asked = {sheet.columns.rating for sheet in sheets if sheet.columns.format == sheets[0].columns.format} - {
        ()
    }
    if sheets[0].columns.format and len(asked) > 1:
        names = sorted(name for each in asked for name in each)
        raise DissensusError(
            f"The files answer different questions: {listed(names)}. Choose one with --rating, or read "
            "them all with --criteria."
        )


def _homeless(rows: Rows, lost: Ints) -> Counter[str]:
    """Count, and warn of, the ratings on rows that belong to no item."""
    if not len(lost):
        return Counter()
    entries = rows.sheets[0].entries
    if any(sheet.entries.unmatched is not None for sheet in rows.sheets):
        reason, cause = "no text", "an id that the file of texts lacks"
    else:
        reason, cause = ("no item id", "no item id") if entries.by == "id" else ("no text", "no text")
    some, where = ("1 rating", "at") if len(lost) == 1 else (f"{len(lost):,} ratings", "the first at")
    warn(f"Dropped {some} with {cause}, {where} {rows.place(int(lost[0]))}.")
    return Counter({reason: len(lost)})


def _slots(sheets: Sequence[Sheet], row: Ints, item: Ints, counted: Bools, *, pooled: bool) -> Ints:
    slots = np.concatenate([sheet.votes.slots for sheet in sheets if sheet.votes.slots is not None])
    if not pooled:
        return slots
    # An item that has several rows numbers its slots on from one to the next.
    frame = pl.DataFrame({"item": item, "row": row, "slot": slots, "counted": counted})
    running = (pl.col("counted").cum_sum().cast(pl.Int64) - 1).over("item")
    is_pooled = pl.col("row").n_unique().over("item") > 1
    return frame.select(pl.when(is_pooled).then(running).otherwise("slot")).to_series().to_numpy()
