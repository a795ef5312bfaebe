"""How often each rater gives the right answer, where one is known."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import bdtr

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.core.estimate import Estimate
from dissensus.core.ratings import Ratings
from dissensus.stats.intervals import Bounds, score_interval
from dissensus.stats.variance import Variance, codes, mean_terms

_ALARMS = 0.05
# A rater may fairly be right this much less often than the others.
_FAIR = 0.9


@dataclass(frozen=True, eq=False)
class Checks:
    """A row for each answer to a gold item or a control task. Its `item` is -1 for a control task."""

    raters: int
    item: Ints
    rater: Ints
    right: Bools

    @classmethod
    def of(cls, ratings: Ratings, gold: Ints | None) -> Self | None:
        """`gold` has each item's right step, or -1."""
        controls, item = ratings.controls, ratings.item_index
        right = np.full(len(item), -1) if gold is None else gold[item]
        rows = np.flatnonzero(right >= 0)
        if not len(rows) and controls.is_empty():
            return None
        return cls(
            len(ratings.raters),
            np.r_[item[rows], np.full(controls.height, -1)],
            np.r_[ratings.rater_index[rows], controls["rater"].to_numpy()],
            np.r_[ratings.steps[rows] == right[rows], (controls["step"] == controls["gold"]).to_numpy()],
        )

    @cached_property
    def asked(self) -> Floats:
        return self.total(np.ones(len(self.rater)))

    def total(self, values: Floats | Bools) -> Floats:
        """For each known rater."""
        return np.bincount(self.rater + 1, values, self.raters + 1)[1:].astype(float)

    def accuracy(self) -> Estimate:
        """Of all the answers. The interval allows for other gold items, and for other raters."""
        value, terms = mean_terms(self.right * 1.0)
        # A tool does not say which of its control tasks were the same.
        tasks = codes(np.where(self.item < 0, -1 - np.arange(len(self.item)), self.item))
        variance = Variance.of(np.bincount(tasks, terms), None, terms, self.rater)
        low, high = score_interval(value, variance, Bounds())
        return Estimate(value) if np.isnan(low) else Estimate(value, float(low), float(high))

    def failing(self) -> tuple[Bools, Floats]:
        """Who is right clearly less often than others are on the same items, and how often those are."""
        hits, place = self.total(self.right), self.item + 1
        others = np.bincount(place)[place] - 1
        # One imagined answer, at the overall rate, stands in where nobody else answered.
        expected = (np.bincount(place, self.right)[place] - self.right + self.right.mean()) / (others + 1)
        usual = self.total(expected) / np.maximum(self.asked, 1)
        by_luck = bdtr(hits, self.asked.astype(int), _FAIR * usual)
        return by_luck <= _ALARMS / max(int(np.count_nonzero(self.asked)), 1), usual
