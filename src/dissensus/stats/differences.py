"""Differences between estimates: their 95% intervals, and which are clear, allowing for their number."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from scipy.special import stdtr, stdtrit

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.core.estimate import Estimate
from dissensus.stats.multiplicity import Method, adjusted
from dissensus.stats.variance import MANY, Variance, margin, raters_freedom


@dataclass(frozen=True, eq=False)
class Differences:
    """A value a pair of estimates: the first less the second.

    Attributes:
        first: The place of each pair's first estimate among all, and `second` that of the other.
        freedom: The intervals' degrees of freedom.
        method: How `clear` allows for the number of pairs.
    """

    first: Ints
    second: Ints
    difference: Floats
    low: Floats
    high: Floats
    freedom: Floats | float = MANY
    method: Method = "bh"

    @classmethod
    def of(cls, pairs: Sequence[tuple[int, int, Estimate]], method: Method = "bh") -> Self:
        """From differences that have each been estimated already, as on the items that both sides have."""
        places = np.array([pair[:2] for pair in pairs], int).reshape(-1, 2).T
        ends = np.array([(each.value, each.low, each.high) for *_, each in pairs]).reshape(-1, 3).T
        return cls(places[0], places[1], ends[0], ends[1], ends[2], method=method)

    @property
    def p(self) -> Floats:
        """Two-sided. It is 0.05 where the interval just reaches zero, so that the two never disagree."""
        towards_zero = np.where(self.difference > 0, self.difference - self.low, self.high - self.difference)
        statistic = stdtrit(self.freedom, 0.975) * np.abs(self.difference) / np.maximum(towards_zero, 1e-12)
        return 2 * stdtr(self.freedom, -statistic)

    @property
    def tested(self) -> Bools:
        return np.isfinite(self.low) & np.isfinite(self.high)

    @property
    def clear(self) -> Bools:
        return adjusted(self.p, self.method) <= 0.05

    def to_polars(self, names: pl.Series) -> pl.DataFrame:
        """With `higher` for the first's name and `lower` for the second's."""
        ends = {name: getattr(self, name) for name in ("difference", "low", "high", "clear")}
        return pl.DataFrame({"higher": names[self.first], "lower": names[self.second], **ends}).fill_nan(None)


def differences(
    values: Floats,
    variance: Variance,
    pairs: tuple[Ints, Ints] | None = None,
    *,
    margins: Floats | None = None,
    floor: Floats | float = 0.0,
    method: Method = "bh",
) -> Differences:
    """The differences between estimates whose errors may share clusters and raters.

    With a margin a on the one side, b on the other and a correlation r from shared clusters, the difference's
    margin is sqrt(a^2 + b^2 - 2 r a b) (Zou and Donner, Statistics in Medicine 27, 2008). That is the paired
    t interval where margins are alike on both sides, and keeps their skew where not. Raters then add to it.

    Args:
        pairs: The places of the firsts and of the seconds. By default, all that have intervals, higher first.
        margins: A row for down and a row for up, as `score_margins` gives. By default, Student's.
        floor: For each estimate, the least margin that a difference with it may have.
    """
    clusters = np.broadcast_to(variance.clusters, len(values))
    first, second = pairs or every_pair(np.where(clusters > 1, values, np.nan))
    down, up = [margin(variance.of_clusters, clusters)] * 2 if margins is None else margins
    correlation, floors = variance.correlation(first, second), np.broadcast_to(floor, len(values))
    of_raters, raters = variance.of_raters_between(first, second)
    from_raters = margin(0.0, 2, of_raters, raters, squared=variance.squared)

    def combined(a: Floats, b: Floats) -> Floats:
        least = np.maximum(floors[first], floors[second])
        return np.sqrt(np.maximum(a**2 + b**2 - 2 * correlation * a * b, least**2))

    below, above = combined(down[first], up[second]), combined(up[first], down[second])
    freedom = _freedom_of_sum(
        below * above,
        np.minimum(clusters[first], clusters[second]) - 1.0,
        from_raters**2,
        raters_freedom(raters, variance.squared),
    )
    gap = values[first] - values[second]
    low, high = gap - np.hypot(below, from_raters), gap + np.hypot(above, from_raters)
    return Differences(first, second, gap, low, high, freedom, method)


def every_pair(values: Floats) -> tuple[Ints, Ints]:
    """The places of the higher and of the lower, for all values but NaN."""
    ranked = np.argsort(-values, kind="stable")[: np.count_nonzero(~np.isnan(values))]
    higher, lower = np.triu_indices(len(ranked), 1)
    return ranked[higher], ranked[lower]


def across_splits(differences: Floats, test_to_training: float) -> Estimate:
    """The mean difference over two or more random splits of one data set.

    The splits share items, so their differences agree more than fresh samples' would, and a plain paired
    t interval is too narrow. This is Nadeau and Bengio's correction (Machine Learning 52, 2003).
    """
    splits = len(differences)
    variance = (1 / splits + test_to_training) * differences.var(ddof=1)
    return _t_interval(differences.mean(), variance, splits - 1)


def on_one_test_set(differences: Floats, influences: Floats) -> Estimate:
    """The mean difference over training seeds, given what each test text adds to its error.

    Both the choice of items and the luck of training add variance; one seed can show only the first.
    """
    seeds, texts = len(differences), len(influences)
    if texts < 2:
        return Estimate(float(differences.mean()))
    from_items = float(Variance.of(influences).total)
    from_seeds = differences.var(ddof=1) / seeds if seeds > 1 else 0.0
    freedom = _freedom_of_sum(from_items, texts - 1, from_seeds, max(seeds - 1, 1))
    return _t_interval(differences.mean(), from_items + from_seeds, float(freedom))


def _t_interval(mean: float, variance: float, degrees_of_freedom: float) -> Estimate:
    half = stdtrit(degrees_of_freedom, 0.975) * np.sqrt(variance)
    return Estimate(float(mean), float(mean - half), float(mean + half))


def _freedom_of_sum(
    first: Floats | float, its_freedom: Floats | float, second: Floats | float, their_freedom: Floats | float
) -> Floats:
    """Welch and Satterthwaite's degrees of freedom for a sum of two estimated variances."""
    share = second / np.maximum(first + second, 1e-300)
    return np.asarray(1 / ((1 - share) ** 2 / np.maximum(its_freedom, 1) + share**2 / their_freedom))
