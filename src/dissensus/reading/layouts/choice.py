"""Which layout a table has, and its votes in that layout."""

import re
from collections.abc import Sequence

import polars as pl

from dissensus.core.errors import DissensusError
from dissensus.core.messages import listed, option
from dissensus.core.scale import Scale, as_number
from dissensus.reading import hints
from dissensus.reading.containers.table import Table, name_key
from dissensus.reading.layouts import by_level, by_rater, lists
from dissensus.reading.layouts.votes import RatingCells, one_each

_SLOT = re.compile(
    r"(rating|label|score|vote|annotation|judge?ment|answer|response|slot|column)s?[.#-]?(\d+|\(\d+\))?"
)


def detect_layout(
    table: Table,
    ratings: Sequence[str],
    raters: Sequence[str],
    scale: Scale | None,
    *,
    multiple: bool = False,
) -> str:
    if multiple and len(ratings) == 1 and not raters and name_key(ratings[0]) != "ratings":
        return "list" if table[ratings[0]].head(2_000).str.contains(r"^\s*(\[\s*[\[{]|\{)").any() else "long"
    if multiple and len(ratings) > 1 and by_level.are_ticks(table, ratings):
        return "one-hot"
    if len(ratings) == 1:
        return "list" if lists.holds_lists(table, ratings[0], raters, scale) else "long"
    if len(raters) == 1:
        return "one-hot"
    if raters:
        return "wide"
    if scale and by_level.are_levels(ratings, scale):
        is_worded = any(as_number(level) is None for level in scale.levels)
        if is_worded or hints.look_like_counts([table[name] for name in ratings]):
            return "counts"
    return "slots" if all(_SLOT.fullmatch(name_key(name)) for name in ratings) else "wide"


def read_votes(
    layout: str,
    table: Table,
    ratings: Sequence[str],
    raters: Sequence[str],
    scale: Scale | None,
    *,
    multiple: bool = False,
) -> RatingCells:
    """With `multiple`, each answer stays as it is written, and a rater's blank is one too."""
    if layout in ("long", "list") and len(ratings) > 1:
        raise DissensusError(f"{option(layout=layout)} takes one column of ratings, not {listed(ratings)}.")
    if layout not in ("wide", "slots") and len(raters) > 1:
        raise DissensusError(
            f"{option('rater')} matches {listed(raters)}, and {option(layout=layout)} takes one column."
        )
    rater = raters[0] if raters else None
    if layout == "list":
        return lists.read_lists(table, ratings[0], rater, scale, multiple=multiple)
    if layout == "counts":
        if multiple:
            raise DissensusError(
                f"{option('multiple')} needs each rater's answer, and counts do not say who ticked nothing."
            )
        if len(ratings) == 1:
            table = lists.spread(table, ratings[0], scale)
            ratings = table.columns
        return by_level.read_counts(table, ratings, scale)
    if layout == "one-hot":
        return by_level.read_one_hot(table, ratings, rater, scale)
    if layout == "long":
        votes = by_rater.read_long(table[ratings[0]], table[rater] if rater else None)
    else:
        votes = by_rater.read_wide(table, ratings, raters, anonymous=layout == "slots", with_blanks=multiple)
    return votes if multiple else one_each(votes, table, scale)


def of_raters(layout: str, table: Table, votes: RatingCells, column: str) -> pl.Series:
    """For each vote, its rater's value in a column."""
    if layout == "list":
        return lists.beside(table, votes, column)
    if layout in ("long", "one-hot"):
        return table[column].gather(votes.rows)
    raise DissensusError(
        f"{option('group')} needs a column that describes each rating's rater, which the {layout} layout "
        "has no place for. Give each rating a row."
    )
