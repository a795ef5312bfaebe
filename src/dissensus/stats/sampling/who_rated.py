"""What the raters add to the variance of groups' means.

Some raters rate higher than others. That cancels between groups that the same people rated in the same
measure, and passes for a difference between groups that had raters of their own.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import lsqr

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.stats.variance import FEWEST_RATERS, MANY, Variance, codes, effective_number

# A rater ties a group to their other groups by so many of its ratings, or by this share of them.
_TYING_RATINGS, _TYING_SHARE = 3, 0.2


@dataclass(frozen=True, eq=False)
class WhoRated:
    """A value a rating: its rater (negative if unknown), group, cluster and share in the group's mean."""

    raters: Ints
    groups: Ints
    clusters: Ints
    shares: Floats
    count: int

    @cached_property
    def by_group(self) -> Floats:
        """The effective number of each group's known raters."""
        work = self._by_rater(self.shares)
        return np.asarray(work.sum(axis=0) ** 2 / np.maximum((work**2).sum(axis=0), 1e-300))

    @cached_property
    def pools(self) -> Ints:
        """One number for groups that are tied by shared raters, directly or through other groups."""
        ties = (self._by_rater(np.ones(len(self.raters))) >= _TYING_RATINGS) + (
            self._by_rater(self.shares) >= _TYING_SHARE
        )
        graph = sparse.block_array([[None, ties.T], [ties, None]])
        return codes(connected_components(graph, directed=False)[1][: self.count])

    @cached_property
    def is_fixed(self) -> bool:
        """Whether all groups share a panel that is too small to stand for other raters."""
        few = round(effective_number(np.bincount(self.raters[self.raters >= 0]))) < FEWEST_RATERS
        return few and len(set(self.pools[self.by_group > 0])) == 1

    def confounded(self, first: Ints, second: Ints) -> Bools:
        """The pairs with no rater in common, of which a side had just one."""
        fewer = np.minimum(self.by_group[first], self.by_group[second])
        return (self.pools[first] != self.pools[second]) & (fewer.round() == 1)

    def added_to(self, variance: Variance, residuals: Floats) -> Variance:
        """`residuals` are the ratings less what their group's mean and the predictions expect."""
        tilt = self._tilt(residuals)
        if self.is_fixed:
            return replace(variance, by_rater=tilt[None], by_cell=0 * tilt[None], raters=MANY)
        rows = np.arange(len(residuals))
        terms = self.shares * (residuals + tilt[self.groups])
        by_rating = sparse.csr_array((terms, (rows, self.groups)), (len(rows), self.count))
        found = Variance.of(variance.by_cluster, None, by_rating, self.raters, items=self.clusters)
        raters = np.where(self.by_group > 0, self.by_group, MANY)
        return replace(found, clusters=variance.clusters, raters=raters)

    def _tilt(self, residuals: Floats) -> Floats:
        """How far each group's mean is raised by an uneven mix of the raters that it shares with others.

        Residuals about the group's own mean hide that. It comes from residual = rater - tilt + noise.
        """
        known = np.flatnonzero(self.raters >= 0)
        columns = np.column_stack([self.groups[known], self.count + self.raters[known]]).ravel()
        design = sparse.csr_array((np.ones(len(columns)), columns, np.arange(0, len(columns) + 1, 2)))
        shares, groups = self.shares[known], self.groups[known]
        leans = lsqr(design, residuals[known], damp=0.3, iter_lim=100)[0][self.count + self.raters[known]]
        tilt = np.bincount(groups, shares * leans, self.count)
        in_pool = np.bincount(self.pools, tilt) / np.bincount(self.pools, self.by_group > 0).clip(1)
        return np.where(self.by_group > 0, tilt - in_pool[self.pools], 0)

    def _by_rater(self, values: Floats) -> sparse.csr_array:
        known = self.raters >= 0
        shape = int(self.raters.max()) + 1, self.count
        return sparse.csr_array((values[known], (self.raters[known], self.groups[known])), shape)
