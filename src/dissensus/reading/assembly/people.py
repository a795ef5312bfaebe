"""The raters of all the files, and their groups."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from dissensus.core.arrays import Ints
from dissensus.core.errors import DissensusError, warn
from dissensus.core.messages import listed
from dissensus.core.ratings import ANONYMOUS
from dissensus.reading.cells.strings import first_positions, identify, loosely, tidy
from dissensus.reading.sheet import Sheet


def find_raters(sheets: Sequence[Sheet]) -> tuple[Ints, pl.Series]:
    """Each vote's rater as a position in the ids, or -1."""
    people = [sheet.votes.raters for sheet in sheets]
    spellings = tidy(pl.concat([pl.Series([], dtype=pl.String), *(each.names for each in people if each)]))
    numbers, names = merge_spellings(spellings)
    if len(others := spellings.filter(spellings.is_not_null() & ~spellings.is_in(names.implode()))):
        warn(f"Rater ids were taken for other spellings of an earlier one: {listed(others, 5)}.")
    codes, start = [], 0
    for sheet, each in zip(sheets, people, strict=True):
        codes.append(
            numbers[start:][each.codes] if each else np.full(len(sheet.votes.rows), ANONYMOUS, np.int32)
        )
        start += len(each.names) if each else 0
    return np.concatenate(codes), names


def find_groups(raters: Ints, values: pl.Series, count: int, column: str) -> tuple[str | None, ...]:
    """Each of `count` raters' value, given one for each vote. Letter case does not tell groups apart."""
    if not count:
        raise DissensusError("--group needs to know who gave each rating. Name that column with --rater.")
    codes, spellings = identify(values)
    numbers, names = merge_spellings(spellings)
    known = (codes >= 0) & (raters >= 0)
    tally = (
        pl.DataFrame({"rater": raters[known], "group": numbers[codes[known]]})
        .group_by("rater", "group", maintain_order=True)
        .len()
    )
    usual = tally.sort("len", descending=True, maintain_order=True).unique("rater", keep="first")
    if torn := tally.filter(pl.col("rater").is_duplicated())["rater"].n_unique():
        warn(f"{torn:,} raters have more than one value of {column!r}. Each keeps the commonest.")
    group_of = dict(zip(usual["rater"], names.gather(usual["group"]), strict=True))
    return tuple(group_of.get(rater) for rater in range(count))


def merge_spellings(spellings: pl.Series) -> tuple[Ints, pl.Series]:
    """Each spelling's position among the names, which keep their first spelling."""
    numbers, _ = identify(loosely(spellings))
    return numbers, spellings.gather(first_positions(numbers))
