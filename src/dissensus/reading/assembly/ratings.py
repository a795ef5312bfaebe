"""Several files' votes on one criterion to one `Ratings`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from dissensus.core.arrays import Bools, Ints
from dissensus.core.distinct import distinct
from dissensus.core.errors import DissensusError, warn
from dissensus.core.items import Items
from dissensus.core.messages import counted, listed, option
from dissensus.core.ratings import Raters, Ratings, Receipt
from dissensus.core.scale import Scale
from dissensus.reading.assembly.identity import Identity, Rows, end_to_end
from dissensus.reading.assembly.levels import Steps
from dissensus.reading.assembly.people import find_attribute, find_raters
from dissensus.reading.assembly.pooling import check_pooling, pooling_notes
from dissensus.reading.assembly.repeats import FEW, copied_rows, find_repeats
from dissensus.reading.cells.strings import loosely
from dissensus.reading.formats.registry import PLAIN
from dissensus.reading.request import Request, criterion_key
from dissensus.reading.sheet import Sheet


def assemble(sheets: Sequence[Sheet], identity: Identity, levels: Steps, request: Request) -> Ratings:
    """`sheets` has one criterion's from each file."""
    _check_one_question(sheets)
    rows = Rows(sheets)
    units, codes = _covered(sheets, identity)
    rater, names = find_raters(sheets)
    dropped = sum((Counter(sheet.table.dropped) for sheet in sheets), Counter[str]()) + levels.dropped

    row, sizes = rows.of_votes(), [len(sheet.votes.rows) for sheet in sheets]
    item, step = codes[row], np.concatenate(levels.steps)
    counts = step >= 0
    if (identity.codes < 0).any():
        dropped += _without_items(rows, row[counts & (item < 0)], int(counts.sum()))
        counts &= item >= 0
    if (copies := copied_rows(rows, codes)).any():
        dropped["copy"] += int((counts & copies[row]).sum())
        counts &= ~copies[row]

    columns = {"row": row, "item": item, "rater": rater, "step": step}
    if not len(names) and all(sheet.votes.slots is not None for sheet in sheets):
        columns["slot"] = _slots(sheets, row, item, counts, pooled=len(units) < len(rows))
    votes = pl.DataFrame(columns).cast(pl.Int32)
    if identity.swapped is not None:
        turned = pl.when("swapped").then(len(levels.scale) - 1 - pl.col("step")).otherwise("step")
        votes = votes.with_columns(swapped=identity.swapped[row]).with_columns(step=turned)
    for name, read in {"seconds": Sheet.seconds, "time": Sheet.times}.items():
        if (values := end_to_end(list(map(read, sheets)), sizes)) is not None:
            votes = votes.with_columns(values.alias(name))
    votes = votes if counts.all() else votes.filter(counts)

    repeats = find_repeats(votes, rows, levels.scale)
    earlier = votes[repeats.earlier].select("item", "rater", "step")
    if len(repeats.replaced):
        votes = votes[np.delete(np.arange(votes.height), repeats.replaced)]
    if request.flags.format != PLAIN:
        check_pooling(votes, rows, levels.scale)

    attributes = {
        name: find_attribute(
            rater, end_to_end([one.attributes.get(name) for one in sheets], sizes), names, name
        )
        for name in {name: None for sheet in sheets for name in sheet.attributes}
    }
    notes = (
        *(note for sheet in sheets for note in sheet.notes),
        *identity.notes,
        *pooling_notes(votes, rows),
        *levels.notes,
        *repeats.notes,
    )
    first = next((sheet for sheet in sheets if sheet.columns.rating), sheets[0])
    text = first.columns.text or next((sheet.columns.text for sheet in sheets if sheet.columns.text), ())
    design = {name: cells.name for name, cells in units.design.columns.items()}
    pair = (design["first"], design["second"]) if units.design.is_paired else ()
    receipt = Receipt(
        tuple(sheet.table.name for sheet in sheets),
        replace(first.columns, text=text, cluster=design.get("cluster"), pair=pair),
        dict(+(dropped + repeats.dropped)),
        tuple(dict.fromkeys(notes)),
        origins=first.origins,
    )
    people = Raters(tuple(names), attributes)
    ratings = Ratings(
        levels.scale, units, votes.drop("row"), people, earlier, receipt, first.criterion, first.label_of
    )
    controls = [found for sheet in sheets if (found := _controls(sheet, names, levels.scale)) is not None]
    return with_enough_ratings(replace(ratings, controls=pl.concat([ratings.controls, *controls])), 0)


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
    number = np.append(np.where(active, np.cumsum(active, dtype=np.int32) - 1, -1), np.int32(-1))

    def renumbered(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.with_columns(rater=number[rows["rater"].to_numpy()])

    return replace(
        ratings,
        table=renumbered(ratings.table),
        repeats=renumbered(ratings.repeats),
        controls=renumbered(ratings.controls).filter(pl.col("rater") >= 0),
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
    codes[covered], own = distinct(pl.Series(identity.codes[covered]))
    # Items that only the verdicts name have no row, and await ratings on every criterion.
    chosen = np.append(own, np.arange(identity.codes.max(initial=-1) + 1, len(identity.items)))
    is_all = np.array_equal(chosen, np.arange(len(identity.items)))
    return identity.items if is_all else identity.items.take(chosen), codes


def _controls(sheet: Sheet, raters: pl.Series, scale: Scale) -> pl.DataFrame | None:
    answers = sheet.export.controls
    if answers is None or sheet.label_of or not sheet.answers.names:
        return None
    own = criterion_key(sheet.answers.names[0])
    answers = answers.filter(
        pl.Series([criterion_key(name or own) == own for name in answers["criterion"]], dtype=pl.Boolean)
    )

    def steps(labels: pl.Series) -> pl.Series:
        known = {label: scale.find(label) for label in labels.drop_nulls().unique()}
        return pl.Series([known.get(label) for label in labels], dtype=pl.Int32)

    number = {name: position for position, name in enumerate(loosely(raters))}
    rater = pl.Series([number.get(name) for name in loosely(answers["rater"])], dtype=pl.Int32)
    found = pl.DataFrame(
        {"rater": rater, "step": steps(answers["rating"]).fill_null(-1), "gold": steps(answers["gold"])}
    )
    return found.filter(answers["rating"].is_not_null()).drop_nulls()


def _check_one_question(sheets: Sequence[Sheet]) -> None:
    """Each of a tool's files may have answers to only one question, and yet not to the same one."""
    tool = sheets[0].columns.format
    asked = {sheet.columns.rating for sheet in sheets if sheet.columns.format == tool} - {()}
    if tool and len(asked) > 1:
        names = sorted(name for each in asked for name in each)
        raise DissensusError(
            f"The files answer different questions: {listed(names)}. Choose one with {option('rating')}, or "
            f"read them all with {option('criteria')}."
        )


def _without_items(rows: Rows, lost: Ints, total: int) -> Counter[str]:
    """Count the ratings on rows that belong to no item. A few are slips, and many are a mistake."""
    if not len(lost):
        return Counter()
    sheet, at = rows.locate(int(lost[0]))
    entries, some, where = sheet.entries, counted(len(lost), "rating"), sheet.table.place(at)
    if entries.unmatched is not None:
        warn(f"Dropped {some} with an id that the file of texts lacks.", f"The first is at {where}.")
        return Counter({"no text": len(lost)})
    is_named = entries.by == "row" or (entries.key[at] or "").strip()
    reason = "no pair" if is_named else "no item id" if entries.by == "id" else "no text"
    if len(lost) > max(1, FEW * total):
        raise DissensusError(
            f"{some} of {total:,} have {reason}, the first at {where}. Fill that in on every row, or delete "
            f"those rows. If another column says what was rated, name it with "
            f"{option('pair' if is_named else 'item')}."
        )
    warn(f"Dropped {some} with {reason}.", f"The first is at {where}.")
    return Counter({reason: len(lost)})


def _slots(sheets: Sequence[Sheet], row: Ints, item: Ints, counts: Bools, *, pooled: bool) -> Ints:
    slots = np.concatenate([sheet.votes.slots for sheet in sheets if sheet.votes.slots is not None])
    if not pooled:
        return slots
    # An item that has several rows numbers its slots on from one to the next.
    frame = pl.DataFrame({"item": item, "row": row, "slot": slots, "counts": counts})
    running = (pl.col("counts").cum_sum().cast(pl.Int64) - 1).over("item")
    is_pooled = pl.col("row").n_unique().over("item") > 1
    return frame.select(pl.when(is_pooled).then(running).otherwise("slot")).to_series().to_numpy()
