"""Two raters at a time, on the items that both rated, and who may be copying whom."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import starmap
from typing import Self

import numpy as np
from scipy.special import bdtr

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.stats.raters.co_ratings import CoRatings

# On fewer shared items a kappa is biased, and two raters can match throughout by luck.
FEWEST_SHARED = 20

_MOST_MEETINGS = 4_000_000
_COPYING_ALARMS = 0.01
_MOST_MISMATCH = 0.1
_OF_THE_USUAL_MISMATCH = 0.25


def meetings(item: Ints, most: int = 0, rng: np.random.Generator | None = None) -> tuple[Ints, Ints]:
    """Every two rows of one item, which must be adjacent. Past `most`, those of a sample of the items."""
    first, second = np.hstack([np.zeros((2, 0), np.intp), *_by_distance(_later(item, most, rng))])
    return first, second


def _later(item: Ints, most: int, rng: np.random.Generator | None) -> Ints:
    """How many of the rows below it each row meets."""
    sizes = np.bincount(item)
    later = (sizes.cumsum(dtype=np.int32) - 1).take(item) - np.arange(len(item), dtype=np.int32)
    if rng and later.sum() > most:
        # A panel that would fill the sample by itself meets only its nearest rows.
        later = np.minimum(later, np.maximum(1, most // 100 // sizes[item]))
        later *= (rng.random(len(sizes)) < most / later.sum())[item]
    return later


def _by_distance(later: Ints) -> Iterator[tuple[Ints, Ints]]:
    """The meetings of rows that are one apart, then two, and so on, to spare memory."""
    rows, distance = np.flatnonzero(later), 1
    while len(rows):
        yield rows, rows + distance
        rows, distance = rows.compress(later.take(rows) > distance), distance + 1


@dataclass(frozen=True, eq=False)
class Pairs:
    """The pairs of raters who share items enough, and their meetings: a row for each item that a pair shares.

    Attributes:
        raters: Pairs by two.
        pair: The pair of each meeting. `first` and `second` are its two rows of the co-ratings.
        coverage: The share of all meetings that these pairs hold.
    """

    co: CoRatings
    raters: Ints
    pair: Ints
    first: Ints
    second: Ints
    coverage: float

    @classmethod
    def of(cls, co: CoRatings, seed: int) -> Self | None:
        """A pair takes `FEWEST_SHARED` items or, in a smaller study, half of them."""
        fewest = int(np.clip((np.count_nonzero(co.item[1:] != co.item[:-1]) + 1) // 2, 2, FEWEST_SHARED))
        # A stream of its own: simulated items are often drawn from the plain seed's.
        later = _later(co.item, _MOST_MEETINGS, np.random.default_rng(seed).spawn(1)[0])
        rater, kind = co.rater.astype(np.min_scalar_type(co.raters)), np.min_scalar_type(co.raters**2)

        def key_of(first: Ints, second: Ints) -> Ints:
            one, other = rater.take(first), rater.take(second)
            key: Ints = np.minimum(one, other, dtype=kind) * kind.type(co.raters) + np.maximum(one, other)
            return key

        key = np.concatenate([np.zeros(0, kind), *starmap(key_of, _by_distance(later))])
        in_order = np.sort(key)
        keys = np.unique(in_order[fewest - 1 :][in_order[fewest - 1 :] == in_order[: 1 - fewest]])
        if not len(keys):
            return None
        pair = np.searchsorted(keys, key).clip(max=len(keys) - 1)
        kept = keys[pair] == key
        rows = np.hstack(list(_by_distance(later)), dtype=np.int32)[:, kept]
        first, second = np.where(rater[rows[0]] < rater[rows[1]], rows, rows[::-1])
        raters = np.column_stack(np.divmod(keys.astype(np.intp), co.raters))
        return cls(co, raters, pair[kept], first, second, float(kept.mean()))

    @cached_property
    def shared(self) -> Ints:
        return np.bincount(self.pair)

    @cached_property
    def shares(self) -> tuple[Floats, Floats]:
        """Pairs by levels, for the first rater and the second, on the items that they share."""
        pairs, levels = len(self.raters), self.co.levels
        first, second = (
            np.bincount(self.pair * levels + self.co.step[rows], minlength=pairs * levels).reshape(-1, levels)
            / self.shared[:, None]
            for rows in (self.first, self.second)
        )
        return first, second

    def mean(self, values: Floats | Bools) -> Floats:
        return np.bincount(self.pair, values) / self.shared


def copying(pairs: Pairs) -> tuple[Ints, Floats, Floats]:
    """The pairs who match far more than like-minded raters do, how often they match, and how often others do.

    Like-minded raters set the bar, so that a bloc with a view of its own stays under it, and so do two
    raters who had easy items or who favour one level.
    """
    co, shared = pairs.co, pairs.shared
    differ = co.step[pairs.first] != co.step[pairs.second]
    mismatch, overall = pairs.mean(differ), 1 - co.others_alike.mean()
    closest = np.full(co.raters, overall)
    np.minimum.at(closest, pairs.raters, mismatch[:, None])
    everyone = co.answers.sum(axis=0) / len(co.row)
    by_chance = 1 - (pairs.shares[0] * pairs.shares[1]).sum(axis=1)
    variety = np.minimum(1, by_chance / max(1 - everyone @ everyone, 1e-9))

    sizes = co.sizes
    differing = (sizes**2 - np.einsum("nk,nk->n", co.counts, co.counts)) / 2
    item = co.item[pairs.first]
    other_pairs = (sizes * (sizes - 1) / 2 - 1)[item]
    usual = pairs.mean(
        np.where(other_pairs, (differing[item] - differ) / np.maximum(other_pairs, 1), overall)
    )
    bar = np.minimum(usual, variety * np.quantile(closest[co.shared > 0], 0.75))
    beyond_luck = bdtr(np.rint(mismatch * shared), shared, bar) <= _COPYING_ALARMS / len(shared)
    found = np.flatnonzero(
        beyond_luck & (mismatch <= np.minimum(_MOST_MISMATCH, _OF_THE_USUAL_MISMATCH * bar))
    )
    return found, 1 - mismatch[found], 1 - usual[found]
