"""Two raters at a time, on the items that both rated, and who may be copying whom."""

from dataclasses import dataclass
from functools import cached_property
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
    # Narrow integers halve the memory of the audit's largest arrays.
    sizes, rows = np.bincount(item), np.arange(len(item), dtype=np.int32)
    later = (sizes.cumsum(dtype=np.int32) - 1).repeat(sizes) - rows
    if rng and later.sum() > most:
        # A panel that would fill the sample by itself meets only its nearest rows.
        later = np.minimum(later, np.maximum(1, most // 100 // sizes[item]))
        later *= (rng.random(len(sizes)) < most / later.sum())[item]
    second = np.repeat(rows + 1 + later - later.cumsum(dtype=np.int32), later)
    second += np.arange(len(second), dtype=np.int32)
    return np.repeat(rows, later), second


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
        first, second = meetings(co.item, _MOST_MEETINGS, np.random.default_rng(seed).spawn(1)[0])
        rater = co.rater.astype(np.min_scalar_type(co.raters))
        one, other = rater[first], rater[second]
        key = np.minimum(one, other, dtype=np.min_scalar_type(co.raters**2))
        key *= co.raters
        key += np.maximum(one, other)
        in_order = np.sort(key)
        keys = np.unique(in_order[fewest - 1 :][in_order[fewest - 1 :] == in_order[: 1 - fewest]])
        if not len(keys):
            return None
        pair = np.searchsorted(keys, key).clip(max=len(keys) - 1)
        kept = keys[pair] == key
        first, second = (np.where(one < other, *rows)[kept] for rows in ((first, second), (second, first)))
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
