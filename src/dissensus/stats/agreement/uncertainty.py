"""How far a coefficient would move with other items and, where they are known, with other raters."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from dissensus.core.arrays import Floats, Ints
from dissensus.core.estimate import Estimate
from dissensus.stats.raters.co_ratings import CoRatings
from dissensus.stats.variance import FEWEST_RATERS, Variance, effective_number

# Fewer items than this give intervals that only look precise.
FEWEST_ITEMS = 10


@dataclass(frozen=True, eq=False)
class Influence:
    """What a coefficient would lose without each item, and without each row of the co-ratings.

    Attributes:
        bias: Where a definition has one that matters. The value keeps it, and its interval stretches by it.
    """

    items: Floats
    ratings: Floats
    bias: float = 0.0


@dataclass(frozen=True, eq=False)
class Sample:
    """What a study drew at random.

    Attributes:
        draws: How many items, or clusters of them, bear on agreement.
        clusters: Each item's, numbered from 0. None where each was drawn alone.
    """

    draws: int
    co: CoRatings | None = None
    clusters: Ints | None = None

    @classmethod
    def of(cls, co: CoRatings) -> Self:
        paired = co.sizes > 1
        draws = paired.sum() if co.clusters is None else np.count_nonzero(np.bincount(co.clusters, paired))
        return cls(int(draws), co, co.clusters)

    @cached_property
    def raters(self) -> float:
        return 0.0 if self.co is None else effective_number(self.co.shared)

    @property
    def of_raters(self) -> bool:
        return round(self.raters) >= FEWEST_RATERS

    def estimate(self, value: float, influence: Influence, least: float = -1.0) -> Estimate:
        """The interval is symmetric in log(1 - value), since 1 - value is a ratio of two disagreements."""
        if self.draws < FEWEST_ITEMS:
            return Estimate(value)
        short, half = 1 - value, float(self._variance(influence).margin())
        factor = float(np.exp(min(half / short, 50.0))) if short > 0 else 1.0
        low, high = 1 - short * factor - max(influence.bias, 0), 1 - short / factor - min(influence.bias, 0)
        return Estimate(value, low, high).within(least, 1)

    def _variance(self, influence: Influence) -> Variance:
        by_cluster = influence.items if self.clusters is None else np.bincount(self.clusters, influence.items)
        if self.co is None or not self.of_raters:
            return Variance(by_cluster, self.draws)
        by_rater, by_cell = self.co.total(influence.ratings), self.co.by_cell(influence.ratings)
        return Variance(by_cluster, self.draws, by_rater, by_cell, self.raters, squared=True)


def rank_correlation(first: pl.Series, second: pl.Series, draws: int) -> Estimate | None:
    """Spearman's r. As in Bonett and Wright (2000), atanh(r) has the variance (1 + r^2 / 2) / (n - 3)."""
    # Rounding keeps equal figures tied.
    ranks = [values.round(9).rank().to_numpy() for values in (first, second)]
    if draws < FEWEST_ITEMS or not all(map(np.ptp, ranks)):
        return None
    value = float(np.corrcoef(ranks[0], ranks[1])[0, 1])
    half = 1.96 * np.sqrt((1 + value**2 / 2) / (draws - 3))
    with np.errstate(divide="ignore"):
        return Estimate(value, *np.tanh(np.arctanh(value) + np.array([-half, half])).tolist())
