"""The first round of a study in which an item's first ratings decided whether it got more."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from dissensus.core.arrays import Ints
from dissensus.core.errors import DissensusError, warn
from dissensus.core.messages import counted, option
from dissensus.core.ratings import ANONYMOUS, Ratings
from dissensus.jobs.sampling_options import RANDOM
from dissensus.reading import order_of
from dissensus.stats.looks import Looks, telling_sizes
from dissensus.stats.patterns import Patterns

_SEED = 0
_ONE_SIZE = 0.95

UNKNOWN_ORDER = (
    "The items with more ratings are unlike the rest, as when flagged items get a second look or a "
    "tie-breaker is called, and nothing shows which ratings came first."
)


@dataclass(frozen=True, eq=False)
class FirstRound:
    """
    Attributes:
        size: How many ratings an item had before anything was decided.
        ratings: Those alone. None where they cannot be told from the others.
        has_raters: False where only their levels can be told, so that no rater may be judged by them.
        places: Of each of the study's ratings in its item, from 0.
    """

    size: int
    ratings: Ratings | None
    has_raters: bool = False
    places: Ints | None = None

    def warn(self, consequence: str) -> None:
        """With one rating an item, no rater is judged anyway."""
        how = "a second look at flagged items" if self.size == 1 else "a tie-breaker"
        inferred = (
            " The rows are not in the order of rating, so that round is inferred from the rule that was "
            "followed, and no rater is judged by it. A column `timestamp` would tell who gave it."
        )
        warn(
            f"The items with more than {counted(self.size, 'rating')} are unlike the rest, as with {how}. "
            f"{consequence}{inferred * (not self.has_raters and self.size > 1)}"
        )


def first_round(ratings: Ratings, patterns: Patterns | None = None) -> FirstRound | None:
    """None where chance, or the study's parts, can explain which items have more ratings."""
    ordered = ratings.scale.ordered
    for size, is_gross in telling_sizes(patterns or Patterns.of(ratings.counts), ordered):
        if _goes_by_part(ratings):
            break
        looks = Looks(ratings.counts, ratings.item_index, ratings.steps, ordered, size)
        if found := _places(ratings, looks, is_gross):
            places, has_raters = found
            table = ratings.table.filter(places < size)
            return FirstRound(size, replace(ratings, table=table), has_raters, places)
        if is_gross:
            return FirstRound(size, None)
    return None


def without_second_looks(ratings: Ratings, may_pool: bool, *, judges_raters: bool = False) -> Ratings:
    """The first round. Where it cannot be told, the run stops, unless it `may_pool` all the ratings."""
    if (first := first_round(ratings)) is None or (first.ratings is None and may_pool):
        return ratings
    if first.ratings is None:
        raise DissensusError(
            f"{UNKNOWN_ORDER} That would bias the figures. Add a column `timestamp`, or give the first round "
            f"by itself. If no rating decided on more, add {option(sample=RANDOM)}."
        )
    first.warn("That would bias the figures, so the later ratings are left out.")
    if first.has_raters or first.size == 1 or not judges_raters:
        return first.ratings
    return replace(first.ratings, table=first.ratings.table.with_columns(rater=pl.lit(ANONYMOUS, pl.Int32)))


def is_in_order_given(ratings: Ratings) -> bool:
    """Whether each item's rows stand together, sorted neither by level nor by rater."""
    same, keys = np.diff(ratings.item_index) == 0, [ratings.steps]
    if np.count_nonzero(~same) >= np.count_nonzero(ratings.sizes):
        return False
    if ratings.raters:
        names = pl.Series(ratings.raters)
        # As a table's columns are, as words, or as numbers.
        orders = np.arange(len(names)), names.rank(), names.str.zfill(max(map(len, names))).rank()
        keys += [np.asarray(each)[ratings.rater_index] for each in orders]
    return all(np.isin([-1, 1], np.sign(np.diff(each)[same])).all() for each in keys)


def _places(ratings: Ratings, looks: Looks, is_gross: bool) -> tuple[Ints, bool] | None:
    """Each rating's place in its item, and whether that is its real one."""
    rule, drawn = looks.rule(np.random.default_rng(_SEED)) or (None, None)
    times = order_of(ratings)
    if times is not None and looks.is_timed(times):
        places = looks.places(times)
        if looks.follows(rule, places) if rule else is_gross or looks.decided(places):
            return places, True
    in_file = looks.places(np.zeros(len(looks.item)))
    is_sorted = looks.is_sorted(in_file)
    if rule is None or drawn is None:
        return (in_file, True) if not is_sorted and looks.decided(in_file) else None
    # Those who only review have all their ratings on the items that went on.
    rater = ratings.rater_index + 1
    reviews = np.bincount(rater, looks.stopped[looks.item]) == 0
    for places in [in_file] * (not is_sorted) + [looks.places(1 * reviews[rater])] * bool(
        reviews[rater].any()
    ):
        if looks.follows(rule, places):
            return places, True
    return drawn, False


def _goes_by_part(ratings: Ratings) -> bool:
    """Whether each part has its own size of panel."""
    if (part := ratings.units.design.group) is None:
        return False
    sizes = pl.DataFrame({"part": part, "n": ratings.counts.sum(axis=1)}).filter(pl.col("n") > 0)
    usual = sizes.group_by("part", "n").len().group_by("part").agg(pl.max("len"), all=pl.sum("len"))
    return bool((usual["len"] >= _ONE_SIZE * usual["all"]).all())
