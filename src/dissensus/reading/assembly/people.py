"""The raters of all the files, and their attributes."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from dissensus.core.arrays import Ints
from dissensus.core.errors import DissensusError, warn
from dissensus.core.messages import counted, listed, option
from dissensus.core.ratings import ANONYMOUS
from dissensus.reading.cells.strings import first_positions, identify, loosely, tidy
from dissensus.reading.sheet import Sheet


def find_raters(sheets: Sequence[Sheet]) -> tuple[Ints, pl.Series]:
    """Each vote's rater as a position in the ids, or -1."""
    people = [sheet.votes.raters for sheet in sheets]
    spellings = tidy(pl.concat([pl.Series([], dtype=pl.String), *(each.names for each in people if each)]))
    numbers, names = merge_spellings(spellings)
    if len(others := spellings.filter(spellings.is_not_null() & ~spellings.is_in(names.implode()))):
        warn(
            "Some rater ids were taken for other spellings of an earlier one.",
            f"They are {listed(others, 5)}.",
        )
    codes, start = [], 0
    for sheet, each in zip(sheets, people, strict=True):
        codes.append(
            numbers[start:][each.codes] if each else np.full(len(sheet.votes.rows), ANONYMOUS, np.int32)
        )
        start += len(each.names) if each else 0
    return np.concatenate(codes), names


def find_attribute(
    raters: Ints, values: pl.Series | None, ids: pl.Series, column: str
) -> tuple[str | None, ...]:
    """Each rater's value, given one for each vote. Letter case does not tell groups apart."""
    if not len(ids) or values is None:
        raise DissensusError(
            f"{option('group')} needs to know who gave each rating. Name that column with {option('rater')}."
        )
    codes, spellings = identify(values)
    numbers, names = merge_spellings(spellings)
    known = (codes >= 0) & (raters >= 0)
    tally = (
        pl.DataFrame({"rater": raters[known], "group": numbers[codes[known]]})
        .group_by("rater", "group", maintain_order=True)
        .len()
    )
    usual = tally.sort("len", descending=True, maintain_order=True).unique("rater", keep="first")
    torn = tally.filter(pl.col("rater").is_duplicated())["rater"].unique(maintain_order=True)
    if len(torn) > 1 and int(usual["len"].sum()) < 0.95 * int(tally["len"].sum()):
        raise DissensusError(
            f"{column!r} does not describe raters: {len(torn):,} of them have more than one value, such as "
            f"{listed(ids.gather(torn), 3)}. If it describes items, pass {option(by=column)}."
        )
    if len(torn):
        warn(
            f"In a column that describes raters, {counted(len(torn), 'rater')} had several values, and kept "
            "the commonest.",
            f"It is {column!r}.",
        )
    group_of = dict(zip(usual["rater"], names.gather(usual["group"]), strict=True))
    return tuple(group_of.get(rater) for rater in range(len(ids)))


def merge_spellings(spellings: pl.Series) -> tuple[Ints, pl.Series]:
    """Each spelling's position among the names, which keep their first spelling."""
    numbers, _ = identify(loosely(spellings))
    return numbers, spellings.gather(first_positions(numbers))
