"""Rows with one id are pooled. The files and the ratings may show that they are of different things."""

import re
from itertools import pairwise

import numpy as np
import polars as pl

from dissensus.core.arrays import Floats, Ints
from dissensus.core.errors import DissensusError
from dissensus.core.messages import listed, option
from dissensus.core.scale import Scale
from dissensus.reading import pairs
from dissensus.reading.assembly.identity import Rows
from dissensus.reading.cells.strings import identify
from dissensus.reading.containers.table import name_key
from dissensus.reading.formats.registry import PLAIN
from dissensus.reading.sheet import Sheet

_SYSTEM = re.compile(r"(system|model|variant|checkpoint)(name|id|version)?")
_ROUNDED = r"^[0-9]([.,][0-9]{1,5})?E\+[0-9]{2}$"
_SAMPLE_ITEMS = 500
_MOST_PARTS = 20


def check_pooling(votes: pl.DataFrame, rows: Rows, scale: Scale) -> None:
    """`votes` has `row`, `item`, `rater` and `step`."""
    rated = [sheet for sheet in rows.sheets if sheet.answers.columns]
    if not votes.height or not rated:
        return
    _check_unused(votes, rows, rated, scale)
    if not all(sheet.roles.text for sheet in rated):
        _check_digits(rated)
        _check_batches(votes, rows, scale)


def pooling_notes(votes: pl.DataFrame, rows: Rows) -> tuple[str, ...]:
    if len(rows.sheets) == 1:
        return ()
    count = _in_several(votes, rows.file_of(votes["row"].to_numpy()))["item"].n_unique()
    return (f"{count:,} items are in more than one file, and their ratings were pooled.",) if count else ()


def _check_unused(votes: pl.DataFrame, rows: Rows, rated: list[Sheet], scale: Scale) -> None:
    sheet = rated[0]
    if sheet.columns.format or sheet.export.turned_from or sheet.origins["item"] == "model":
        return
    if names := [name for name in sheet.unused if all(name in each.table.columns for each in rated)]:
        sample = votes.filter(pl.col("item") < int(votes["item"].to_numpy().min()) + _SAMPLE_ITEMS)
        at = sample["row"].to_numpy()
        cells = {
            name: pl.concat(
                [each.table.frame.get_column(name, default=each.table.get()) for each in rows.sheets]
            ).gather(at)
            for name in names
        }
        _check_sides(sample, cells, sheet, scale)
        for name in names:
            _check_column(sample, cells[name].alias(name), sheet, scale)


def _check_digits(sheets: list[Sheet]) -> None:
    """A spreadsheet saves a long number, such as a post's id, with only its first few digits."""
    for sheet in sheets:
        ids = sheet.entries.key.head(_SAMPLE_ITEMS)
        if sheet.entries.by == "id" and len(cut := ids.str.contains(_ROUNDED).arg_true()):
            raise DissensusError(
                f"{sheet.table.place(cut[0])}: the id {ids[cut[0]]!r} seems to have been rounded by a "
                "spreadsheet, so that different items may share it. Export the ids again as text or, if they "
                f"still tell the items apart, pass {option(format=PLAIN)}."
            )


def _check_batches(votes: pl.DataFrame, rows: Rows, scale: Scale) -> None:
    """A file that is sorted by item, but for a few fresh starts, may be several batches."""
    row, item = votes["row"].to_numpy(), votes["item"].to_numpy()
    starts = np.flatnonzero(item[1:] < item[:-1]) + 1
    is_by_item = len(starts) <= _MOST_PARTS and (item[1:] == item[:-1]).any()
    batches = np.union1d(row[starts] if is_by_item else [], rows.starts[1:-1])
    if not len(batches):
        return
    shared = _in_several(votes, np.searchsorted(batches, row, side="right"))
    if _are_unrelated(shared, scale):
        places = shared.filter(item=shared["item"][0]).unique("part", keep="first", maintain_order=True)[
            "row"
        ]
        raise DissensusError(
            f"{shared['item'].n_unique():,} ids come again in a later batch, and seem to be of other items "
            f"there: see {rows.place(places[0])} and {rows.place(places[1])}. Ratings of one id agree within "
            "a batch, and hardly beyond chance across. If ids start afresh, add a column that names the "
            f"batch, and repeat {option('item')} for it. If they are the same items, pass "
            f"{option(format=PLAIN)}."
        )


def _check_sides(votes: pl.DataFrame, cells: dict[str, pl.Series], sheet: Sheet, scale: Scale) -> None:
    """A vote for `A` means two things where an item's rows have the sides in both orders."""
    if sheet.roles.pair or not pairs.are_votes(pl.Series(scale.levels).gather(votes["step"])):
        return
    for names in pairwise(cells):
        one, other = (pairs.side_key(cells[name]) for name in names)
        shown = votes.select("item", one=one, other=other).filter(one != other).unique()
        if shown.join(shown, left_on=["item", "one", "other"], right_on=["item", "other", "one"]).height:
            raise DissensusError(
                f"Rows of one item have {listed(names)} in both orders. If those are the sides that the "
                f"votes compare, pass {option(pair=','.join(names))}. If not, pass {option(format=PLAIN)}."
            )


def _check_column(votes: pl.DataFrame, cells: pl.Series, sheet: Sheet, scale: Scale) -> None:
    """An unused column may name the system whose answer was rated, or the question that was asked."""
    name, naming, (codes, values) = cells.name, sheet.roles.naming, identify(cells)
    is_system = bool(_SYSTEM.fullmatch(name_key(name)) and sheet.roles.item and not sheet.roles.text)
    if not naming or len(values) < 2 or (len(values) > _MOST_PARTS and not is_system):
        return
    shared = _in_several(votes.filter(codes >= 0), codes[codes >= 0])
    if shared.is_empty():
        return
    is_named = shared["rater"].to_numpy().min() >= 0
    # Groups of raters may well disagree: that is a finding.
    describes_raters = is_named and shared.n_unique(["rater", "part"]) == shared["rater"].n_unique()
    if is_system or (not describes_raters and _are_unrelated(shared, scale)):
        readings = [f"If it tells items apart, pass {option(item=[*naming, name])}."]
        if not is_system and not sheet.roles.criterion:
            readings.append(f"If it says which question a row answers, pass {option(criterion=name)}.")
        if is_system and not is_named:
            readings.append(f"If it says who rated, pass {option(rater=name)}.")
        elif is_system and describes_raters:
            readings.append(f"If some raters are machines, name them with {option('judge')}.")
        raise DissensusError(
            f"Rows of one item differ in {name!r} ({listed(values, 3)})"
            f"{'' if is_system else ', and their ratings go with it'}. {' '.join(readings)} To pool the "
            f"rows, pass {option(format=PLAIN)}."
        )


def _in_several(votes: pl.DataFrame, parts: Ints) -> pl.DataFrame:
    """The votes on items that are in more than one part."""
    found = votes.select("row", "item", "rater", "step", part=parts)
    return found.filter(pl.col("part").min().over("item") < pl.col("part").max().over("item"))


def _are_unrelated(votes: pl.DataFrame, scale: Scale) -> bool:
    """Whether an id's ratings are alike within a part, and say next to nothing of those in another.

    This is a nested analysis of variance, after each part's own mean is taken out.
    """
    votes = votes.filter(pl.col("item").rank("dense") <= _SAMPLE_ITEMS)
    item, part = (np.unique(votes[name].to_numpy(), return_inverse=True)[1] for name in ("item", "part"))
    cell = np.unique(item * len(part) + part, return_inverse=True)[1]
    items, cells = item.max(initial=0) + 1, cell.max(initial=0) + 1
    if items < 10 or votes.height - cells < 10:
        return False
    steps = votes["step"].to_numpy()
    values = steps[:, None].astype(float) if scale.ordered else np.eye(len(scale))[steps]

    def means(groups: Ints) -> Floats:
        sums = np.column_stack([np.bincount(groups, column) for column in values.T])
        return (sums / np.bincount(groups)[:, None])[groups]

    values = values - means(part)
    freedom = np.array([votes.height - cells, cells - items, items - 1])
    squares = [
        np.square(each).sum() for each in (values - means(cell), means(cell) - means(item), means(item))
    ]
    within, across, between = squares / freedom
    # Five standard errors of the ratio's logarithm.
    is_sure = across > within * np.exp(5 * np.sqrt(2 / freedom[0] + 2 / freedom[1])) + 1e-9
    # Two groups of raters with opposite views leave the items' means alike.
    return bool(is_sure and between > across / 4 and across - within > 3 * (between - across) * items / cells)
