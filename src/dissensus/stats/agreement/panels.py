"""The coefficients of agreement that need only each item's counts, on complete and incomplete designs.

Each is 1 - D / E. D is the mean distance between two ratings of one item, and E that of two ratings by
chance. They differ in the distance, in what chance means, and in how much a large panel weighs.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from dissensus.core.arrays import Floats, Ints
from dissensus.core.scale import Scale
from dissensus.stats.agreement.uncertainty import Influence, Sample
from dissensus.stats.patterns import Patterns

# From panels' sizes to their weights in a mean.
Weight = Callable[[Floats], Floats]


def distances(places: Floats | None, levels: int) -> Floats:
    """Levels by levels: the squared difference of their places or, without any, whether they differ."""
    return 1 - np.eye(levels) if places is None else (places[:, None] - places) ** 2


class Panels:
    """The distinct rows of counts, with a cell for each level that a row holds.

    A coefficient comes with its influence, which is worked out once a row and once a cell.
    """

    def __init__(self, patterns: Patterns, scale: Scale, sample: Sample | None = None) -> None:
        self.patterns, self.scale = patterns, scale
        self.sizes = patterns.sizes.astype(float)
        self.paired = patterns.frequency * (self.sizes > 1)
        self.sample = sample or Sample(int(self.paired.sum()))
        self.row, self.level = np.nonzero(patterns.counts)
        self.count = patterns.counts[self.row, self.level].astype(float)
        self.counts = csr_array((self.count, (self.row, self.level)), patterns.counts.shape)
        self.steps = np.arange(len(scale), dtype=float)

    @property
    def typical_size(self) -> float:
        """The k of an analysis of variance with unequal panels: (N - sum(n^2) / N) / (items - 1)."""
        total = self.paired @ self.sizes
        return float((total - self.paired @ self.sizes**2 / total) / (self.paired.sum() - 1))

    def chance(self) -> float:
        totals = self.paired @ self.counts
        return float(totals @ (totals - 1) / (totals.sum() * (totals.sum() - 1)))

    def pair_agreement(self) -> tuple[float, Influence]:
        return self._ratio(None, _each_rating, _each_rating, 1.0, 0 * self.steps)

    def alpha(self, kind: str) -> tuple[float, Influence]:
        """Krippendorff (2004): E is over all pairs of ratings, and each rating weighs the same.

        A distance is 0 or 1 (nominal), or a squared difference of steps (interval) or mid-ranks (ordinal).
        """
        shares = self._shares(_each_rating)
        places = {"nominal": None, "interval": self.steps, "ordinal": shares.cumsum() - shares / 2}[kind]
        slope = 2 * distances(places, len(shares)) @ shares
        total = self.paired @ self.sizes
        expected = shares @ slope / 2 * total / (total - 1)
        if kind == "ordinal":
            assert places is not None
            slope = slope + self._through_ranks(places, shares, expected)
        return self._ratio(places, _each_rating, _each_rating, expected, slope)

    def fleiss_kappa(self) -> tuple[float, Influence]:
        """Fleiss (1971), for unequal panels as in Gwet (2014): E = 1 - sum(p^2), and items weigh alike."""
        shares = self._shares(_each_item)
        return self._ratio(None, _each_paired_item, _each_item, 1 - float(shares @ shares), -2 * shares)

    def gwet_ac(self, *, weighted: bool) -> tuple[float, Influence]:
        """Gwet (2008, 2014): E = 1 - sum(w) / (K (K - 1)) sum(p (1 - p)), for weights w = 1 - distance."""
        levels, shares = len(self.scale), self._shares(_each_item)
        places = self.steps / (levels - 1) if weighted else None
        credit = (1 - distances(places, levels)).sum() / (levels * (levels - 1))
        expected = 1 - credit * (1 - shares @ shares)
        return self._ratio(places, _each_paired_item, _each_item, expected, 2 * credit * shares)

    def intraclass_correlation(self) -> tuple[float, Influence]:
        """Shrout and Fleiss's (1979) one-way ICC(1,1) = (MSB - MSW) / (MSB + (k - 1) MSW)."""
        means = self.counts @ self.steps / np.maximum(self.sizes, 1)
        grand = self._shares(_each_rating) @ self.steps
        between = self.paired @ (self.sizes * (means - grand) ** 2) / (self.paired.sum() - 1)
        within = self._mean(self._apart(self.steps)[0], _each_degree_of_freedom) / 2
        expected = 2 * (within + (between - within) / self.typical_size)
        slope = 2 * (self.steps - grand) ** 2
        return self._ratio(self.steps, _each_degree_of_freedom, _each_rating, expected, slope)

    def _ratio(
        self, places: Floats | None, in_d: Weight, in_e: Weight, expected: float, slope: Floats
    ) -> tuple[float, Influence]:
        """1 - D / E, where `slope` is E's gradient in the levels' shares and `in_d`, `in_e` weigh a panel."""
        sizes, frequency = self.sizes, self.patterns.frequency
        apart, apart_without = self._apart(places)
        observed = self._mean(apart, in_d)
        slope = slope - slope @ self._shares(in_e)
        sloped = self.counts @ slope

        def term(size: Floats, distance: Floats, slopes: Floats) -> Floats:
            of_d = in_d(size) * (distance - observed) / (frequency @ in_d(sizes))
            of_e = in_e(size) * slopes / np.maximum(size, 1) / (frequency @ in_e(sizes))
            return (observed / expected * of_e - of_d) / expected

        by_row = term(sizes, apart, sloped)
        without = term(sizes[self.row] - 1, apart_without, sloped[self.row] - slope[self.level])
        by_cell = by_row[self.row] - without
        influence = Influence(by_row.take(self.patterns.of_item), by_cell.take(self._cells))
        return float(1 - observed / expected), influence

    def _apart(self, places: Floats | None) -> tuple[Floats, Floats]:
        """The mean distance in each row, and what it would be without one rating from each cell."""
        sizes = self.sizes[self.row]
        if places is None:
            to_others = sizes - self.count
        else:
            own, sums, squares = places[self.level], self.counts @ places, self.counts @ places**2
            to_others = sizes * own**2 - 2 * own * sums[self.row] + squares[self.row]
        total = np.bincount(self.row, self.count * to_others, len(self.sizes))
        without = (total[self.row] - 2 * to_others) / np.maximum((sizes - 1) * (sizes - 2), 1)
        return total / np.maximum(self.sizes * (self.sizes - 1), 1), without

    def _through_ranks(self, ranks: Floats, shares: Floats, expected: float) -> Floats:
        """The mid-ranks move with the shares, and D and E with them. This is that, as a slope of E alone."""
        observed = self._mean(self._apart(ranks)[0], _each_rating)
        if observed < 1e-15:
            return 0 * ranks
        sizes = self.sizes[self.row]
        from_panel = sizes * ranks[self.level] - (self.counts @ ranks)[self.row]
        weight = self.paired[self.row] * self.count / np.maximum(sizes - 1, 1) / (self.paired @ self.sizes)
        of_d = np.bincount(self.level, weight * from_panel, len(ranks))
        by_rank = 4 * (shares * (ranks - shares @ ranks) - of_d * expected / observed)
        return by_rank[::-1].cumsum()[::-1] - by_rank / 2

    def _mean(self, values: Floats, weight: Weight) -> float:
        return float(np.average(values, weights=self.patterns.frequency * weight(self.sizes)))

    def _shares(self, weight: Weight) -> Floats:
        totals = (self.patterns.frequency * weight(self.sizes) / np.maximum(self.sizes, 1)) @ self.counts
        return totals / totals.sum()

    @cached_property
    def _cells(self) -> Ints:
        """The cell of each row of the co-ratings."""
        if (co := self.sample.co) is None:
            return np.zeros(0, np.intp)
        number = (self.patterns.counts > 0).cumsum() - 1
        return number.take((self.patterns.of_item * co.levels).take(co.item) + co.step)


def _each_rating(sizes: Floats) -> Floats:
    return sizes * (sizes > 1)


def _each_degree_of_freedom(sizes: Floats) -> Floats:
    return np.maximum(sizes - 1, 0)


def _each_paired_item(sizes: Floats) -> Floats:
    return (sizes > 1).astype(float)


def _each_item(sizes: Floats) -> Floats:
    return (sizes > 0).astype(float)
