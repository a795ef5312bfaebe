"""Agreement over all the items, where only the flagged ones were rated again."""

from dataclasses import dataclass, field, replace

import numpy as np

from dissensus.core.arrays import Bools, Ints
from dissensus.core.estimate import Estimate
from dissensus.core.ratings import Ratings
from dissensus.stats.agreement.coefficients import Agreement, agreement
from dissensus.stats.agreement.panels import Panels
from dissensus.stats.agreement.uncertainty import Influence, Sample
from dissensus.stats.patterns import Patterns

_SLIPS = 0.02
# Where half of the ratings on flagged items are by those who only review, `_overlap` is about a half.
_ONE_POOL = 0.8


def flagged_agreement(ratings: Ratings, places: Ints, clusters: Ints | None) -> Agreement | None:
    """Among raters of one pool, as many would flag an item second as flagged it first and were overruled.

    So each overruled flag stands for one passed item that a second rater would have flagged alike, and they
    would have passed the rest. None unless one level alone passes an item, and the same people do both jobs.

    Args:
        places: Each rating's place in its item, from 0.
    """
    item, step, rows = ratings.item_index, ratings.steps, np.arange(len(ratings))
    first, second = np.full((2, len(ratings)), -1)
    for place, steps in enumerate((first, second)):
        steps[item[places == place]] = step[places == place]
    once = second < 0
    level = np.bincount(first[once]).argmax()
    passed, overruled = np.flatnonzero(once & (first == level)), np.flatnonzero(second == level)
    overruled, slips = overruled[first[overruled] != level], (once != (first == level)).sum()
    if slips > _SLIPS * (~once).sum() or len(overruled) >= len(passed) or _overlap(ratings, once) < _ONE_POOL:
        return None
    second[passed] = level
    second[passed[: len(overruled)]] = first[overruled]
    counts = np.zeros_like(ratings.counts)
    for steps in (first, second):
        counts[rows, steps] += steps >= 0
    draws = len(ratings) if clusters is None else len(np.unique(clusters))
    sample = _Mirrored(draws, None, clusters, overruled=overruled, passed=passed)
    return replace(agreement(Panels(Patterns.of(counts), ratings.scale, sample)), items=int((~once).sum()))


def _overlap(ratings: Ratings, once: Bools) -> float:
    """The share of passed items in the other work of flagged items' raters, over that in everyone's."""
    rater, passed = ratings.rater_index, once[ratings.item_index]
    if (rater < 0).any():
        return 0.0
    own, others = np.bincount(rater, passed)[rater[~passed]], np.bincount(rater)[rater[~passed]] - 1
    return float((own / np.maximum(others, 1)).sum() / max((others > 0).sum(), 1) / passed.mean())


@dataclass(frozen=True, eq=False)
class _Mirrored(Sample):
    """The first of the `passed` items mirror the `overruled` ones, which therefore bear their influence."""

    overruled: Ints = field(kw_only=True)
    passed: Ints = field(kw_only=True)

    def estimate(self, value: float, influence: Influence, least: float = -1.0) -> Estimate:
        items, plain = influence.items.copy(), influence.items[self.passed[-1]]
        items[self.overruled] += items[self.overruled] - plain
        items[self.passed] = plain
        return super().estimate(value, replace(influence, items=items), least)
