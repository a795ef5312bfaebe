"""Count a panel's ratings as the whole pool's: take out how this panel leans, and keep how it is split.

A rater's log shares are the item's plus a lean: one slope along an ordered scale, or a liking for each
category. Leans are learnt only from differences between raters of the same item, so a rater who drew harsher
items does not seem harsher. No rater is given less weight than another.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import softmax

from dissensus.core.arrays import Floats, Ints

# Raters count as alike unless they differ by this many standard errors.
_EVIDENCE = 2.0
_TINY = 1e-9


@dataclass(frozen=True, eq=False)
class Leans:
    """Raters by levels: what each adds to an item's log shares. The pool, weighed by workload, adds nothing."""

    by_rater: Floats
    ordered: bool

    @classmethod
    def fit(cls, items: Ints, raters: Ints, steps: Ints, shares: Floats, ordered: bool, pool: int) -> Self:
        """From a row a rating by one of `pool` known raters, and each item's estimated `shares`."""
        levels = shares.shape[1]
        codes = np.arange(levels, dtype=float)[:, None] if ordered else np.eye(levels)
        spreads = shares @ codes**2 - (shares @ codes) ** 2
        rated = sparse.csr_array((np.ones(len(items)), (raters, items)), shape=(pool, len(shares)))
        sizes = np.maximum(np.bincount(items, minlength=len(shares)), 1)
        leans = np.zeros((pool, codes.shape[1]))
        for column, code in enumerate(codes.T):
            gaps = code[steps] - (np.bincount(items, code[steps], len(shares)) / sizes)[items]
            leans[:, column] = _shrunken(rated, sizes, spreads[:, column], gaps, raters)
        if not ordered:
            # Each category was fitted against the rest, which counts its log odds twice when there are two.
            leans *= 1 - shares.mean(axis=0)
        workload = rated.sum(axis=1)
        return cls((leans - workload @ leans / max(workload.sum(), 1)) @ codes.T, ordered)

    def __bool__(self) -> bool:
        return bool(self.by_rater.any())

    def as_pool(self, counts: Ints, items: Ints, raters: Ints, shares: Floats) -> Floats:
        """Fractional counts with the same totals. `items` and `raters` list the ratings by known raters."""
        rated = sparse.csr_array((np.ones(len(items)), (items, raters)), shape=(len(counts), len(self.by_rater)))
        lean = rated @ self.by_rater / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        # `shares` came partly from this panel, so the two stand on either side of it.
        logs = np.log(np.maximum(shares, _TINY))
        panel, pool = softmax(logs + lean / 2, axis=1), softmax(logs - lean / 2, axis=1)
        moved = (_by_quantile if self.ordered else _by_excess)(counts, panel, pool)
        return np.where(lean.any(axis=1, keepdims=True), moved.round(9), counts)


def _shrunken(rated: sparse.csr_array, sizes: Ints, spreads: Floats, gaps: Floats, raters: Ints) -> Floats:
    """Best linear unbiased predictions in: rating = the item's level + its spread * the rater's lean + noise.

    The items' levels are fixed effects. The leans' variance comes from the method of moments.
    """
    pool = rated.shape[0]
    totals, noise = np.bincount(raters, gaps, pool), np.bincount(raters, gaps**2, pool)
    information = rated @ (spreads * (1 - 1 / sizes))
    useful = information > _TINY
    excess = (totals**2 - noise)[useful] / information[useful]
    # With alike raters, a total's square varies by the products of its terms. Co-raters' totals are tied.
    null = 2 * (noise**2 - np.bincount(raters, gaps**4, pool))[useful] / information[useful] ** 2
    if not useful.any() or excess.sum() <= _EVIDENCE * np.sqrt(max(null.sum(), _TINY)):
        return np.zeros(pool)
    penalty = information.sum() / excess.sum()
    diagonal = rated @ spreads + penalty

    def product(leans: Floats) -> Floats:
        return diagonal * leans - rated @ (spreads / sizes * (rated.T @ leans))

    system = LinearOperator((pool, pool), product, dtype=float)
    return cg(system, totals, M=sparse.diags_array(1 / (information + penalty)))[0]


def _by_quantile(counts: Ints, panel: Floats, pool: Floats) -> Floats:
    """Each rating goes to the levels that hold the same quantiles among the pool as it does among the panel."""
    rows = 2.0 * np.arange(len(counts))[:, None]

    def running(values: Floats | Ints) -> Floats:
        return np.column_stack([np.zeros(len(values)), values.cumsum(axis=1)])

    below = np.interp(running(pool) + rows, (running(panel) + rows).ravel(), running(counts).ravel())
    below[:, 0], below[:, -1] = 0, counts.sum(axis=1)
    return np.maximum(np.diff(below, axis=1), 0.0)


def _by_excess(counts: Ints, panel: Floats, pool: Floats) -> Floats:
    """Part of each category that the panel favours goes to those that it shuns."""
    kept = counts * np.minimum(pool / panel, 1.0)
    lacking = np.maximum(pool - panel, 0.0)
    moved = (counts - kept).sum(axis=1, keepdims=True)
    return kept + moved * lacking / np.maximum(lacking.sum(axis=1, keepdims=True), _TINY)
