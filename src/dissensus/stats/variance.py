"""How far estimates would move with other items and other raters: the one variance behind the intervals.

An estimate is linearised (the delta method), so that its error is a sum of one term u for each item. Weights
are part of those terms. The terms of a cluster are summed, since its items were drawn together. Raters cut
across items, so their share comes from a term e for each rating, as in two-way clustering (Cameron, Gelbach
and Miller, 2011). A cell is one rater's ratings in one cluster:

    variance = sum_clusters (sum u)^2 + max(0, sum_raters (sum e)^2 - sum_cells (sum e)^2)

>>> mean, terms = mean_terms(np.array([1.0, 1, 3, 3]))
>>> Variance.of(terms, clusters=np.array([0, 0, 1, 1])).total.item()
1.0
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self, TypeAlias

import numpy as np
from scipy.special import ndtri, stdtrit

from dissensus.core.arrays import Floats, Hashes, Ints

if TYPE_CHECKING:
    from scipy.sparse import sparray

# Fewer raters than this say next to nothing of the raters who were not asked.
FEWEST_RATERS = 5
# Degrees of freedom at which Student's t is the normal distribution.
MANY = 1e9

# A row a term and a column an estimate. A vector is one estimate's terms.
Terms: TypeAlias = "Floats | sparray"


@dataclass(frozen=True, eq=False)
class Variance:
    """What each independent draw adds to the error of each estimate. With under two clusters, all is NaN.

    Attributes:
        by_cluster: The items' terms, summed in each cluster.
        clusters: How many clusters bear on the estimates, or on each.
        by_rater: The ratings' terms, summed for each rater; None where raters are not allowed for.
        by_cell: The same, summed in each cell. `by_cluster` already holds their noise.
        raters: The effective number of those who bear on the estimates, or on each.
        squared: Whether a rater's term is the square of their shift, as in a coefficient of agreement.
    """

    by_cluster: Terms
    clusters: Floats | Ints | float
    by_rater: "Terms | None" = None
    by_cell: "Terms | None" = None
    raters: Floats | float = 0.0
    squared: bool = False

    @classmethod
    def of(
        cls,
        by_item: Terms,
        clusters: Ints | Hashes | None = None,
        by_rating: "Terms | None" = None,
        raters: Ints | None = None,
        *,
        items: Ints | None = None,
        squared: bool = False,
    ) -> Self:
        """From the terms of the items and, to allow for raters, of the ratings.

        Args:
            clusters: A label for each item. Without them, each was drawn alone.
            raters: Each rating's rater, numbered from 0; negative where unknown.
            items: Each rating's item. Without them, a rater's ratings in one cluster count twice.
        """
        cluster = None if clusters is None else codes(clusters)
        by_cluster = by_item if cluster is None else summed(by_item, cluster)
        if by_rating is None or raters is None or not len(known := np.flatnonzero(raters >= 0)):
            return cls(by_cluster, by_cluster.shape[0])
        by_cell, raters = by_rating[known], raters[known]
        by_rater = summed(by_cell, raters)
        if items is not None:
            within = items[known] if cluster is None else cluster[items[known]]
            by_cell = summed(by_cell, codes(within.astype(np.int64) * by_rater.shape[0] + raters))
        effective = effective_number(np.bincount(raters))
        return cls(by_cluster, by_cluster.shape[0], by_rater, by_cell, effective, squared)

    @property
    def of_clusters(self) -> Floats:
        return powers(self.by_cluster, 2) * _bessel(self.clusters)

    @property
    def of_raters(self) -> Floats:
        if self.by_rater is None:
            return np.zeros_like(self.of_clusters)
        totals, noise = powers(self.by_rater, 2), powers(self.by_cell, 2)
        if self.squared:
            return np.maximum(totals - noise, 0)
        # Three raters often happen to lie close. Taking out all their noise would then leave 88% coverage.
        trusted = ndtri(0.975) / stdtrit(raters_freedom(self.raters), 0.975)
        return np.maximum(totals * _bessel(np.maximum(self.raters, 2)) - trusted * noise, 0)

    @property
    def total(self) -> Floats:
        return self.of_clusters + self.of_raters

    def margin(self, tail: float = 0.025) -> Floats:
        """Half an interval that is alike on both sides."""
        return margin(
            self.of_clusters, self.clusters, self.of_raters, self.raters, tail, squared=self.squared
        )

    def correlation(self, first: Ints, second: Ints) -> Floats:
        """Between pairs of estimates, from the clusters that they share."""
        products = _products(self.by_cluster)
        spreads = np.sqrt(products[first, first] * products[second, second])
        return products[first, second] / np.where(spreads > 0, spreads, 1)

    def covariance(self) -> Floats:
        """Between all the estimates, from the clusters that they share. Its diagonal is `total`."""
        return _products(self.by_cluster) + np.diag(self.total - powers(self.by_cluster, 2))

    def between(self, first: Ints, second: Ints) -> Floats:
        """The variance of each difference between two estimates."""
        a, b = np.sqrt(self.of_clusters[first]), np.sqrt(self.of_clusters[second])
        from_clusters = a**2 + b**2 - 2 * self.correlation(first, second) * a * b
        return from_clusters + self.of_raters_between(first, second)[0]

    def of_raters_between(self, first: Ints, second: Ints) -> tuple[Floats, Floats]:
        """The raters' part of each difference's variance, and their number. A shared lean cancels."""
        if self.by_rater is None:
            return np.zeros(len(first)), np.zeros(len(first))
        shared = _products(self.by_rater)
        products = shared - _products(self.by_cell)
        each = np.broadcast_to(self.raters, len(products))
        raters = np.minimum(each[first], each[second])
        excess = products[first, first] + products[second, second] - 2 * products[first, second]
        if self.squared:
            return np.maximum(excess, 0), raters
        apart, own = shared[first, second] == 0, self.of_raters
        together = np.maximum(excess, 0) * _bessel(np.maximum(raters, 2))
        return np.where(apart, own[first] + own[second], together), raters


def margin(
    of_clusters: Floats | float,
    clusters: Floats | Ints | float,
    of_raters: Floats | float = 0.0,
    raters: Floats | float = 0.0,
    tail: float = 0.025,
    *,
    squared: bool = False,
) -> Floats:
    """Half an interval, from the two parts of a variance, each with Student's quantile for its own sample."""
    from_clusters = stdtrit(clusters - 1, tail) ** 2 * of_clusters
    from_raters = stdtrit(raters_freedom(raters, squared), tail) ** 2 * np.maximum(of_raters, 0)
    return np.sqrt(from_clusters + from_raters)


def raters_freedom(raters: Floats | float, squared: bool = False) -> Floats:
    """Degrees of freedom. The long tail of squared shifts halves them."""
    return np.maximum(raters - 1, 1) / (2 if squared else 1)


def mean_terms(values: Floats, weights: Floats | None = None) -> tuple[float, Floats]:
    """A mean, and what each value adds to its error. A weight is the inverse of the chance of being drawn."""
    mean = float(np.average(values, weights=weights))
    return mean, (values - mean) / len(values) if weights is None else (
        values - mean
    ) * weights / weights.sum()


def effective_number(workloads: Floats | Ints) -> float:
    """Kish's: a rater who rated little counts for little."""
    workloads = workloads.astype(float)
    return float(workloads.sum() ** 2 / (workloads @ workloads)) if workloads.any() else 0.0


def codes(labels: Ints | Hashes) -> Ints:
    """Numbers from 0, with no gaps."""
    return np.unique(labels, return_inverse=True)[1]


def summed(terms: Terms, rows: Ints, count: int = 0) -> Terms:
    """The terms that go to each row, added up, in at least `count` rows."""
    if terms.ndim == 1:
        return np.bincount(rows, terms, count)
    from scipy.sparse import csr_array

    shape = max(count, int(rows.max(initial=-1)) + 1), len(rows)
    return csr_array((np.ones(len(rows), terms.dtype), (rows, np.arange(len(rows)))), shape) @ terms


def powers(terms: Terms, exponent: int) -> Floats:
    """Each estimate's sum of squares, or of cubes."""
    if terms.ndim == 1 and exponent == 2:
        return np.asarray(terms @ terms)
    return np.asarray((terms**exponent).sum(axis=0))


def _products(terms: Terms) -> Floats:
    products = terms.T @ terms
    return products if isinstance(products, np.ndarray) else np.asarray(products.toarray())


def _bessel(count: Floats | Ints | float) -> Floats:
    known = np.where(np.asarray(count) > 1, count, np.nan)
    return known / (known - 1)
