"""How far a coefficient would move with other items and, where they are known, with other raters.

A coefficient is linearised (the delta method): its error is a sum of one term for each item. Raters cut
across items, so their share of the variance comes from the terms of each one's ratings, as in two-way
clustering (Cameron, Gelbach and Miller, 2011):

    variance = sum_items u^2 + max(0, sum_raters (sum_ratings e)^2 - sum_ratings e^2)
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy.special import stdtrit

from dissensus.core.arrays import Floats, Ints
from dissensus.stats.raters.co_ratings import CoRatings

# Fewer items than this give intervals that only look precise.
FEWEST_ITEMS = 10
# Fewer raters than this say next to nothing of the raters who were not asked.
FEWEST_RATERS = 5


@dataclass(frozen=True)
class Coefficient:
    """With its 95% interval, where there are items enough for one."""

    value: float
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True, eq=False)
class Influence:
    """What a coefficient would lose without each item, and without each row of the co-ratings."""

    items: Floats
    ratings: Floats


@dataclass(frozen=True, eq=False)
class Sample:
    """What a study drew at random.

    Attributes:
        items: How many independent items bear on agreement.
        ids: For each item, a number that it shares with the same item in other rounds, if there are any.
    """

    items: int
    co: CoRatings | None = None
    ids: Ints | None = None

    @cached_property
    def raters(self) -> float:
        """Their effective number: one who rated little counts for little."""
        if self.co is None or not len(self.co.row):
            return 0.0
        return float(self.co.shared.sum() ** 2 / (self.co.shared @ self.co.shared))

    @property
    def of_raters(self) -> bool:
        return round(self.raters) >= FEWEST_RATERS

    def coefficient(self, value: float, influence: Influence, least: float = -1.0) -> Coefficient:
        """The interval is symmetric in log(1 - value), since 1 - value is a ratio of two disagreements."""
        if self.items < FEWEST_ITEMS:
            return Coefficient(value)
        by_item = influence.items if self.ids is None else np.bincount(self.ids, influence.items)
        of_raters = 0.0
        if self.co is not None and self.of_raters:
            by_rater = self.co.total(influence.ratings)
            of_raters = float(by_rater @ by_rater - influence.ratings @ influence.ratings)
        short = 1 - value
        half = float(margin(float(by_item @ by_item), self.items, of_raters, self.raters))
        factor = float(np.exp(min(half / short, 50.0))) if short > 0 else 1.0
        return Coefficient(value, min(value, max(least, 1 - short * factor)), max(value, 1 - short / factor))


def margin(
    of_items: Floats | float,
    items: Floats | float,
    of_raters: Floats | float,
    raters: Floats | float,
    tail: float = 0.025,
) -> Floats:
    """Half an interval, from two parts of a variance, each with Student's quantile for its own sample."""
    from_items = stdtrit(items - 1, tail) ** 2 * of_items * items / (items - 1)
    # Raters' terms are squared shifts, whose long tail halves the degrees of freedom.
    from_raters = stdtrit(np.maximum(raters - 1, 1) / 2, tail) ** 2 * np.maximum(of_raters, 0)
    return np.sqrt(from_items + from_raters)


def rank_correlation(first: pl.Series, second: pl.Series, items: int) -> Coefficient | None:
    """Spearman's r. As in Bonett and Wright (2000), atanh(r) has the variance (1 + r^2 / 2) / (n - 3)."""
    # Rounding keeps equal figures tied.
    ranks = [values.round(9).rank().to_numpy() for values in (first, second)]
    if items < FEWEST_ITEMS or not all(map(np.ptp, ranks)):
        return None
    value = float(np.corrcoef(ranks[0], ranks[1])[0, 1])
    half = 1.96 * np.sqrt((1 + value**2 / 2) / (items - 3))
    with np.errstate(divide="ignore"):
        return Coefficient(value, *np.tanh(np.arctanh(value) + np.array([-half, half])).tolist())
