"""How far estimates would move with other items and other raters: the one variance behind the intervals.

An estimate is linearised (the delta method), so that its error is a sum of one term u for each item. Weights
are part of those terms. The terms of a cluster are summed, since its items were drawn together. Raters cut
across items, so their share comes from a term e for each rating, as in two-way clustering (Cameron, Gelbach
and Miller, 2011):

    variance = sum_clusters (sum_items u)^2 + max(0, sum_raters (sum_ratings e)^2 - sum_ratings e^2)
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self, TypeAlias

import numpy as np
from scipy.special import stdtrit

from dissensus.core.arrays import Floats, Hashes, Ints

if TYPE_CHECKING:
    from scipy.sparse import sparray

# A row a term and a column an estimate. A vector is one estimate's terms.
Terms: TypeAlias = "Floats | sparray"


@dataclass(frozen=True, eq=False)
class Variance:
    """What each independent draw adds to the error of each estimate.

    Attributes:
        by_cluster: The items' terms, summed in each cluster.
        clusters: For each estimate, how many clusters bear on it.
        by_rater: The ratings' terms, summed for each rater; None where raters are not allowed for.
        by_rating: Those terms themselves, whose own noise `by_cluster` already holds.
        raters: For each estimate, their effective number.
    """

    by_cluster: Terms
    clusters: Floats | float
    by_rater: "Terms | None" = None
    by_rating: "Terms | None" = None
    raters: Floats | float = 0.0

    @classmethod
    def of(
        cls,
        by_item: Terms,
        clusters: Ints | Hashes | None = None,
        by_rating: "Terms | None" = None,
        raters: Ints | None = None,
    ) -> Self:
        """`clusters` labels each item, and `raters` numbers each rating's rater from 0."""
        by_cluster = (
            by_item if clusters is None else summed(by_item, np.unique(clusters, return_inverse=True)[1])
        )
        if by_rating is None or raters is None:
            return cls(by_cluster, by_cluster.shape[0])
        return cls(
            by_cluster,
            by_cluster.shape[0],
            summed(by_rating, raters),
            by_rating,
            effective_number(np.bincount(raters)),
        )

    @property
    def of_clusters(self) -> Floats:
        count = np.where(np.asarray(self.clusters) > 1, self.clusters, np.nan)
        return _squares(self.by_cluster) * count / (count - 1)

    @property
    def of_raters(self) -> Floats:
        if self.by_rater is None:
            return np.zeros_like(self.of_clusters)
        return np.maximum(_squares(self.by_rater) - _squares(self.by_rating), 0)

    @property
    def total(self) -> Floats:
        return self.of_clusters + self.of_raters

    def margin(self, tail: float = 0.025) -> Floats:
        return margin(self.of_clusters, self.clusters, self.of_raters, self.raters, tail)


def margin(
    of_clusters: Floats | float,
    clusters: Floats | float,
    of_raters: Floats | float = 0.0,
    raters: Floats | float = 0.0,
    tail: float = 0.025,
) -> Floats:
    """Half an interval, from the two parts of a variance, each with Student's quantile for its own sample."""
    from_clusters = stdtrit(clusters - 1, tail) ** 2 * of_clusters
    # Raters' terms are squared shifts, whose long tail halves the degrees of freedom.
    from_raters = stdtrit(np.maximum(raters - 1, 1) / 2, tail) ** 2 * np.maximum(of_raters, 0)
    return np.sqrt(from_clusters + from_raters)


def mean_terms(values: Floats, weights: Floats | None = None) -> tuple[float, Floats]:
    """A mean, and what each value adds to its error. A weight is the inverse of the chance of being drawn."""
    shares = np.full(len(values), 1 / len(values)) if weights is None else weights / weights.sum()
    mean = float(shares @ values)
    return mean, shares * (values - mean)


def effective_number(workloads: Floats | Ints) -> float:
    """Kish's: a rater who rated little counts for little."""
    workloads = workloads.astype(float)
    return float(workloads.sum() ** 2 / (workloads @ workloads)) if workloads.any() else 0.0


def summed(terms: Terms, codes: Ints) -> Terms:
    """The rows that share a code, added up."""
    if terms.ndim == 1:
        return np.bincount(codes, terms)
    from scipy.sparse import csr_array

    return csr_array((np.ones(len(codes)), (codes, np.arange(len(codes))))) @ terms


def _squares(terms: Terms) -> Floats:
    return np.asarray((terms * terms).sum(axis=0))
