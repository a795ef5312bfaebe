"""A rater has one rating of an item. Any others are second opinions, copies, or a sign of a misreading."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from dissensus.core.arrays import Bools, Ints
from dissensus.core.errors import DissensusError
from dissensus.core.messages import COLUMN, option
from dissensus.core.scale import Scale, as_number
from dissensus.reading import hints
from dissensus.reading.assembly.identity import Rows
from dissensus.reading.cells.times import STAMP_COLUMNS, read_times
from dissensus.reading.containers.table import name_key
from dissensus.reading.sheet import Sheet

# Up to this share of the ratings may be dropped as slips. Any more takes the user's word.
FEW = 1 / 20

_STAMP = re.compile(r"(annotation|assignment|submission|response)id$")
_PASS = re.compile(r"(?i)round|session|attempt|pass|status|revision|version|phase|stage|batch")
_SAMPLE_ROWS = 20_000
_MOST_CRITERIA = 20


@dataclass(frozen=True, eq=False)
class Replaced:
    """Positions of the votes that do not count, and of those among them that are real second opinions."""

    replaced: Ints = field(default_factory=lambda: np.array([], dtype=np.int64))
    earlier: Ints = field(default_factory=lambda: np.array([], dtype=np.int64))
    dropped: Counter[str] = field(default_factory=Counter)
    notes: tuple[str, ...] = ()


def find_repeats(votes: pl.DataFrame, rows: Rows, scale: Scale) -> Replaced:
    """`votes` has `row`, `item`, `rater` and `step`."""
    rater = votes["rater"].to_numpy()
    if not len(rater) or rater.max() < 0:
        return Replaced()
    pairs = votes["item"].to_numpy().astype(np.int64) * (int(rater.max()) + 1) + rater
    if "swapped" in votes.columns:
        # Showing a rater both orders of a pair is a design, and no repeat.
        pairs = 2 * pairs + votes["swapped"].to_numpy()
    ordered = (pairs if rater.min() >= 0 else pairs[rater >= 0]).astype(np.min_scalar_type(pairs.max()))
    ordered.sort()
    twice = ordered[1:][ordered[1:] == ordered[:-1]]
    if not len(twice):
        return Replaced()

    involved = votes.select("row", "item", "step", pair=pairs).with_row_index("vote")
    involved = involved.filter(np.isin(pairs, twice) & (rater >= 0))
    involved = involved.join(_describe(rows, involved["row"].unique().to_numpy()), on="row")
    asked, are_ticks = rows.sheets[0].columns.repeats, any(sheet.has_a_row_a_tick for sheet in rows.sheets)
    rule = "highest" if are_ticks else asked or "last"
    is_timed, is_by_level = not involved["time"].has_nulls(), rule in ("highest", "lowest")
    if is_timed and not is_by_level:
        _require_one_order(involved, rows, rule)
    order = ["step"] * is_by_level + ["time"] * is_timed + ["vote"]
    involved = involved.sort(order, descending=rule in ("first", "lowest"))

    def has_later(*alike: str) -> pl.Expr:
        return ~pl.struct("pair", *alike).is_last_distinct()

    replaced = involved.with_columns(
        pl.col("row", "step", "time").last().over("pair").name.prefix("kept_"),
        is_kept=~has_later(),
        is_identical=has_later("content", "step"),
        is_one_submission=(has_later("submission") & pl.col("submission").is_not_null()) | are_ticks,
    ).filter(~pl.col("is_kept"))
    if not asked and not are_ticks:
        _require_a_rule(replaced, votes, rows, scale, is_timed=is_timed)
    # Without a time or a submission's id, a rater who gave the same rating again leaves an identical row.
    # But raters do not always agree with themselves, as a merged export's rows do.
    is_copy = replaced["is_identical"] & (replaced["is_stamped"] | replaced["is_identical"].all())
    is_copy &= ~replaced["is_one_submission"]
    is_repeat = ~is_copy & ~replaced["is_one_submission"]
    dropped = {"same submission": replaced["is_one_submission"], "copy": is_copy, "repeated": is_repeat}
    kept = rule if is_by_level else f"{rule} by time" if is_timed else f"{rule} in the file"
    return Replaced(
        replaced["vote"].to_numpy(),
        # Where the worst of several errors counts, the others are no second opinions.
        replaced.filter(is_repeat & (not is_by_level))["vote"].to_numpy(),
        +Counter({reason: int(which.sum()) for reason, which in dropped.items()}),
        (f"Of a rater's ratings of one item, the {kept} was kept.",) if is_repeat.any() else (),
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


def _require_a_rule(
    replaced: pl.DataFrame, votes: pl.DataFrame, rows: Rows, scale: Scale, *, is_timed: bool
) -> None:
    """A later rating corrects an earlier one, unless some column shows that they are of different things."""
    differing = replaced.filter(pl.col("step") != pl.col("kept_step")).sort("kept_row")
    if differing.is_empty():
        return
    unsettled = differing.filter(pl.col("time") == pl.col("kept_time")) if is_timed else differing
    sheet = rows.locate(differing["kept_row"][0])[0]
    is_unsettled, are_many = (each.height > FEW * votes.height for each in (unsettled, differing))
    apart = _telling_apart(sheet) if is_unsettled or (are_many and replaced.height >= 4) else None
    if apart and not is_unsettled and _PASS.search(apart) and replaced.height < votes.height / 5:
        apart = None
    # Someone who rates again often says the same. The ticks of one answer never do.
    are_ticks = are_many and differing.height == replaced.height >= 10 and _may_be_ticks(sheet)
    if not (is_unsettled or apart or (are_ticks and not scale.ordered)):
        return
    earlier, later = (unsettled if is_unsettled else differing).select("row", "kept_row").row(0)
    raise DissensusError(
        f"Raters rated one item more than once, and differently, in {differing.height:,} of {votes.height:,} "
        f"ratings: see {rows.place(earlier)} and {rows.place(later)}. "
        + "".join(f"{each} " for each in _other_readings(sheet, apart, replaced, rows))
        + f"To keep one rating of each, pass {option(repeats='last')}, or first or lowest; or, if each row "
        f"is an error and the worst counts, {option(repeats='highest')}."
    )


def _other_readings(sheet: Sheet, apart: str | None, replaced: pl.DataFrame, rows: Rows) -> Iterator[str]:
    columns = sheet.columns
    items = columns.item or columns.text
    if columns.layout == "wide":
        rater = dict(zip(["rater"], hints.raters(sheet.table.columns), strict=False))
        yield (
            f"If the columns are criteria and not raters, leave out {option('rating')} and "
            f"{option('layout')}, and pass {option(criteria=','.join(sheet.answers.columns), **rater)}."
        )
    if apart:
        yield f"{apart!r} tells the rows apart."
        # Raters answer nearly every question of an item.
        is_usual = replaced.height >= 0.3 * len(sheet.votes.rows) and not columns.criterion
        if is_usual and sheet.table[apart].head(_SAMPLE_ROWS).n_unique() <= _MOST_CRITERIA:
            yield f"If it says which question a row answers, pass {option(criterion=apart)}."
        yield f"If it tells items apart, pass {option(item=[*items, apart])}."
    elif columns.item and replaced["item"].n_unique() >= 5 and replaced.sort("kept_row")["item"][0] == 0:
        yield (
            f"The ids seem to start afresh at {rows.place(replaced['kept_row'].sort()[0])}. If so, add a "
            f"column that names the batch, and pass {option(item=[*items, COLUMN])}."
        )
    elif _may_be_ticks(sheet):
        yield f"If each row is one of several labels that the rater ticked, pass {option(multiple=True)}."


def _may_be_ticks(sheet: Sheet) -> bool:
    columns = sheet.columns
    is_plain = columns.layout == "long" and not (columns.format or sheet.label_of or sheet.roles.pair)
    return is_plain and any(as_number(name) is None for name in sheet.votes.labels.names.drop_nulls())


def _telling_apart(sheet: Sheet) -> str | None:
    """The unused column with the fewest values that differs among a rater's rows for one item, yet recurs."""
    table, columns, roles = sheet.table, sheet.columns, sheet.roles
    named = [
        *(columns.item or columns.text),
        columns.rater or "",
        *filter(None, [roles.criterion, roles.group]),
        *roles.pair,
    ]
    if columns.format or not table.has(*named):
        return None
    rows = table.frame.head(_SAMPLE_ROWS).unique()
    pairs = [rows.get_column(table.require(name)) for name in dict.fromkeys(named)]
    used = {
        *(each.name for each in pairs),
        *(name for each in roles.answers.values() for name in each.columns),
    }
    found = [
        cells
        for cells in rows.get_columns()[:200]
        if cells.name not in used
        and not re.search(r"(?i)time|date|_at$|seconds", cells.name)
        and cells.n_unique() <= len(cells) / 2
        and pl.DataFrame([*pairs, cells]).n_unique() >= 0.95 * len(cells) > pl.DataFrame(pairs).n_unique()
    ]
    return min(found, key=pl.Series.n_unique).name if found else None


def _require_one_order(involved: pl.DataFrame, rows: Rows, rule: str) -> None:
    """01/02 may be before or after 02/01. That matters only if it changes which rating counts."""
    kept = involved.group_by("pair").agg(
        pl.col("row").min(),
        *(
            pl.col("step").sort_by(time, "vote", descending=rule == "first").last().alias(time)
            for time in ("time", "other_time")
        ),
    )
    if len(unsettled := kept.filter(pl.col("time") != pl.col("other_time"))["row"].sort()):
        raise DissensusError(
            f"{rows.place(unsettled[0])}: this rater rated the item again, and which rating came {rule} "
            "depends on whether the dates put the day or the month first. Save them as YYYY-MM-DD."
        )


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
