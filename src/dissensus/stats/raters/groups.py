"""Do groups of raters differ by more than the same people would under shuffled labels?"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.sparse import csc_array, csr_array

from dissensus.core.arrays import Floats, Ints
from dissensus.core.errors import DissensusError
from dissensus.core.messages import listed, option
from dissensus.core.ratings import Ratings
from dissensus.stats.raters.co_ratings import CoRatings
from dissensus.stats.raters.pairs import meetings

MOST_GROUPS = 100
SHUFFLES = 999

_MOST_PAIRS = 100_000
_CELLS_AT_ONCE = 300_000


@dataclass(frozen=True, eq=False)
class Groups:
    """Two questions: does a group rate higher overall, and do its members see the same items alike?

    Attributes:
        table: A row a group. `gap` is its mean distance above co-raters in steps or, on a nominal scale, how
            much more often than co-raters it picks `level`. 95% of shuffles give a gap from `chance_low` to
            `chance_high`. `p_value` allows for the number of groups.
        within: The mean distance between two raters of one item who share a group: in steps or, on a nominal
            scale, as the share of pairs that differ. `between` is that of raters from different groups.
        p_closer: How often shuffled groups are as much closer within than between.
        ungrouped: Raters whose attribute is blank. They count only as co-raters.
        least_p: The smallest p that either test could have given, with so few ways to shuffle these raters.
        widest_gap: On an ordered scale, the mean steps between a rater of the highest group and one of the
            lowest, on the same item.
    """

    table: pl.DataFrame
    within: float | None
    between: float | None
    p_closer: float | None
    ungrouped: int
    least_p: float
    widest_gap: float | None


def compare_groups(ratings: Ratings, column: str, co: CoRatings, seed: int) -> Groups:
    labels = ratings.people.attributes[column]
    names = sorted({label for label in labels if label is not None})
    if not 2 <= len(names) <= MOST_GROUPS:
        raise DissensusError(
            f"{option('group')} needs from 2 to {MOST_GROUPS} groups of raters, and {listed([column])} holds "
            f"{len(names):,}{': ' if names else ''}{listed(names, 5)}. Name a rater attribute with a few "
            "values, such as an age band."
        )
    number = {name: position for position, name in enumerate(names)}
    group = np.array([-1 if label is None else number[label] for label in labels])
    members = np.flatnonzero(group >= 0)
    rng = np.random.default_rng(seed)
    sums = np.column_stack([co.shared, _excess(ratings, co)])[members]
    first, second, above, distance, beyond_item = _pairs(ratings, co, group, rng)

    def gaps(assigned: Ints) -> Floats:
        """Assignments by groups by levels."""
        rows = assigned[:, members] + len(names) * np.arange(len(assigned))[:, None]
        starts = len(assigned) * np.arange(len(members) + 1)
        totals = csc_array((np.ones(rows.size), rows.T.ravel(), starts)) @ sums
        with np.errstate(invalid="ignore"):
            return (totals[:, 1:] / totals[:, :1]).reshape(len(assigned), len(names), -1)

    by_level, together = gaps(group[None])[0], group[first] == group[second]
    # Two raters are together or apart on all of their items at once.
    couples, couple = np.unique(first * co.raters + second, return_inverse=True)
    (one, other), of_couple = np.divmod(couples, co.raters), np.bincount(couple, beyond_item)
    gap, chance_gaps, chance_closeness = by_level.max(axis=1), list[Floats](), list[float]()
    for shuffled in _shuffles(group, co.pools, max(1, _CELLS_AT_ONCE // (len(couples) + len(group))), rng):
        chance_gaps.extend(gaps(shuffled).max(axis=2))
        chance_closeness.extend((shuffled.take(one, axis=1) == shuffled.take(other, axis=1)) @ of_couple)
    low, high = np.quantile(chance_gaps, [0.025, 0.975], axis=0)
    p_values, least_p = _adjusted_p(gap, np.array(chance_gaps), two_sided=ratings.scale.ordered)
    table = pl.DataFrame(
        {
            "group": names,
            "raters": np.bincount(group[members]),
            "n_shared": np.bincount(group[members], sums[:, 0]).astype(int),
            "level": pl.Series(ratings.scale.levels).gather(by_level.argmax(axis=1)),
            "gap": gap,
            "chance_low": low,
            "chance_high": high,
            "p_value": p_values,
        }
    ).fill_nan(None)
    both = together.any() and not together.all()
    closeness = np.array([beyond_item @ together, *chance_closeness])
    ranked = np.argsort(gap)[: np.count_nonzero(~np.isnan(gap))]
    side = np.bincount(ranked[[0, -1]], [-1, 1], len(names)) if len(ranked) else np.zeros(len(names))
    across = side[group[first]] * side[group[second]] < 0
    has_gap = ratings.scale.ordered and across.any()
    return Groups(
        table.drop("level") if ratings.scale.ordered else table,
        float(distance[together].mean()) if together.any() else None,
        None if together.all() else float(distance[~together].mean()),
        float(np.mean(closeness <= closeness[0] + 1e-9)) if both else None,
        ungrouped=len(group) - len(members),
        least_p=min(least_p, float(np.mean(closeness <= closeness.min() + 1e-9))),
        widest_gap=float((above * side[group[first]])[across].mean()) if has_gap else None,
    )


def _excess(ratings: Ratings, co: CoRatings) -> Floats:
    """Each rater's summed steps above co-raters or, on a nominal scale, their extra picks of each level."""
    if ratings.scale.ordered:
        return co.total(co.step - co.others_mean)
    everyone = csr_array((1 / co.others, (co.rater, co.item)), (co.raters, len(ratings))) @ ratings.counts
    own = csr_array((1 + 1 / co.others, (co.rater, co.step)), everyone.shape)
    return own.toarray() - everyone


def _pairs(
    ratings: Ratings, co: CoRatings, group: Ints, rng: np.random.Generator
) -> tuple[Ints, Ints, Ints, Floats, Floats]:
    """Pairs of grouped raters of one item, or a sample.

    Who they are, the first's steps above the second, their distance, and that less the item's mean.
    """
    rows = np.flatnonzero(group[co.rater] >= 0)
    rows = rows[np.argsort(co.item[rows] + rng.random(len(rows)), kind="stable")]
    first, second = (rows[each] for each in meetings(co.item[rows], _MOST_PAIRS, rng))
    above = co.step[first] - co.step[second]
    distance = (np.abs(above) if ratings.scale.ordered else above != 0).astype(float)
    of_item = co.item[first]
    item_mean = np.bincount(of_item, distance)[of_item] / np.bincount(of_item)[of_item]
    return co.rater[first], co.rater[second], above, distance, distance - item_mean


def _shuffles(group: Ints, pools: Ints, batch: int, rng: np.random.Generator) -> Iterator[Ints]:
    """Labels move between whole raters, and only within a pool: ratings by one person are not independent."""
    members = np.flatnonzero(group >= 0)
    members = members[np.argsort(pools[members], kind="stable")]
    for start in range(0, SHUFFLES, batch):
        shuffled = np.tile(group.astype(np.int8), (min(batch, SHUFFLES - start), 1))
        order = np.argsort(pools[members] + rng.random((len(shuffled), len(members))))
        shuffled[:, members] = group[members][order]
        yield shuffled


def _adjusted_p(gap: Floats, by_chance: Floats, *, two_sided: bool) -> tuple[Floats, float]:
    """How often any group of a shuffle stands out as much (Westfall and Young's maximum statistic).

    Then the same for the shuffle that stands out most.
    """
    every = np.vstack([gap, by_chance])
    spread = every.std(axis=0)
    scores = np.nan_to_num((every - every.mean(axis=0)) / np.where(spread > 1e-12, spread, np.inf))
    scores = np.abs(scores) if two_sided else scores
    most = scores.max(axis=1)
    p_values = (most[:, None] >= scores[0] - 1e-9).mean(axis=0)
    return np.where(spread > 1e-12, p_values, np.nan), float(np.mean(most >= most.max() - 1e-9))
