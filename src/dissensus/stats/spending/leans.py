"""Count a panel's ratings as the whole pool's: take out how this panel leans, and keep how it is split.

A rater's log shares are the item's plus a lean: one slope along an ordered scale, or a liking for each
category. Leans are learnt only from differences between raters of the same item, so a rater who drew harsher
items does not seem harsher. No rater is given less weight than another.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import softmax

from dissensus.core.arrays import Floats, Ints
from dissensus.core.predictions import Mixture
from dissensus.core.ratings import ANONYMOUS, Ratings
from dissensus.stats.dirichlet.posterior import expected_shares
from dissensus.stats.raters.offsets import solve_offsets
from dissensus.stats.spending.forecast import of_posterior

# Raters count as alike unless they differ by this many standard errors.
_EVIDENCE = 2.0
_TINY = 1e-9
# Rounded so, most items of a large study still have the same counts as others, and are worked out once.
_PARTS_OF_A_RATING = 32


@dataclass(frozen=True, eq=False)
class Leans:
    """Raters by levels: what each adds to an item's log shares. Weighed by workload, they add up to 0."""

    by_rater: Floats

    @classmethod
    def fit(cls, ratings: Ratings, prior: Mixture) -> Self | None:
        """None unless the ratings show that raters differ."""
        items, raters, steps = _named(ratings)
        if not len(items):
            return None
        shares = of_posterior(expected_shares, prior, ratings.counts)
        pool, levels, ordered = len(ratings.raters), len(ratings.scale), ratings.scale.ordered
        codes = np.arange(levels, dtype=float)[:, None] if ordered else np.eye(levels)
        spreads = shares @ codes**2 - (shares @ codes) ** 2
        rated = sparse.csr_array((np.ones(len(items)), (raters, items)), shape=(pool, len(shares)))
        sizes = np.maximum(np.bincount(items, minlength=len(shares)), 1)
        leans = np.zeros((pool, codes.shape[1]))
        for column, code in enumerate(codes.T):
            gaps = code[steps] - (np.bincount(items, code[steps], len(shares)) / sizes)[items]
            leans[:, column] = _shrunken(rated, sizes, spreads[:, column], gaps, raters)
        if not leans.any():
            return None
        if not ordered:
            # Each category was fitted against the rest, which counts its log odds twice when there are two.
            leans *= 1 - shares.mean(axis=0)
        workload = rated.sum(axis=1)
        return cls((leans - workload @ leans / workload.sum()) @ codes.T)

    def as_pool(self, ratings: Ratings, prior: Mixture) -> Floats:
        """Fractional counts with the same totals."""
        counts, (items, raters, _) = ratings.counts, _named(ratings)
        rated = sparse.csr_array((np.ones(len(items)), (items, raters)), (len(counts), len(self.by_rater)))
        lean = rated @ self.by_rater / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        # The estimate came partly from this panel, so the two stand on either side of it.
        logs = np.log(np.maximum(of_posterior(expected_shares, prior, counts), _TINY))
        panel, pool = softmax(logs + lean / 2, axis=1), softmax(logs - lean / 2, axis=1)
        below = (_by_quantile if ratings.scale.ordered else _by_excess)(counts, panel, pool)
        return np.diff(np.round(below * _PARTS_OF_A_RATING), axis=1) / _PARTS_OF_A_RATING


def _named(ratings: Ratings) -> tuple[Ints, Ints, Ints]:
    named = ratings.rater_index != ANONYMOUS
    return ratings.item_index[named], ratings.rater_index[named], ratings.steps[named]


def _shrunken(rated: sparse.csr_array, sizes: Ints, spreads: Floats, gaps: Floats, raters: Ints) -> Floats:
    """Best linear unbiased predictions in: rating = the item's level + its spread * the rater's lean + noise.

    The items' levels are fixed effects. The leans' variance comes from the method of moments.
    """
    pool = rated.shape[0]
    totals, noise = np.bincount(raters, gaps, pool).astype(float), np.bincount(raters, gaps**2, pool)
    information = rated @ (spreads * (1 - 1 / sizes))
    useful = information > _TINY
    excess = (totals**2 - noise)[useful] / information[useful]
    # With alike raters, a total's square varies by the products of its terms.
    null = 2 * (noise**2 - np.bincount(raters, gaps**4, pool))[useful] / information[useful] ** 2
    if not useful.any() or excess.sum() <= _EVIDENCE * np.sqrt(max(null.sum(), _TINY)):
        return np.zeros(pool)
    return solve_offsets(rated.T, sizes, totals, information.sum() / excess.sum(), spreads)


def _by_quantile(counts: Ints, panel: Floats, pool: Floats) -> Floats:
    """Each rating goes to the levels whose quantiles in the pool are its own in the panel."""
    # Rows are set apart along one axis, so that one call interpolates them all.
    rows = 2.0 * np.arange(len(counts))[:, None]
    below = np.interp(_running(pool) + rows, (_running(panel) + rows).ravel(), _running(counts).ravel())
    below[:, 0], below[:, -1] = 0, counts.sum(axis=1)
    return np.maximum.accumulate(below, axis=1)


def _by_excess(counts: Ints, panel: Floats, pool: Floats) -> Floats:
    """Part of each category that the panel favours goes to those that it shuns."""
    kept = counts * np.minimum(pool / panel, 1.0)
    lacking = np.maximum(pool - panel, 0.0)
    moved = (counts - kept).sum(axis=1, keepdims=True)
    return _running(kept + moved * lacking / np.maximum(lacking.sum(axis=1, keepdims=True), _TINY))


def _running(values: Floats | Ints) -> Floats:
    """Sums from none of the levels to all."""
    return np.column_stack([np.zeros(len(values)), values.cumsum(axis=1)])
