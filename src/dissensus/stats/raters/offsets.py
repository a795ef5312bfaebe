"""How much higher or lower each rater rates than the typical rater of their pool.

The gap to the co-raters will not do: beside one rater who is a step lower, all the others seem higher. So
the co-raters' own offsets come out first, by the model rating = item + offset + noise.
"""

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from dissensus.core.arrays import Floats, Ints
from dissensus.stats.raters.co_ratings import CoRatings
from dissensus.stats.solvers import conjugate_gradients

_MOST_ITERATIONS = 50
# The variance of a median over that of a mean.
_MEDIAN_EFFICIENCY = np.pi / 2


def shrunken_offsets(co: CoRatings) -> Floats:
    """The best linear predictions: offsets are random, with a variance that the raters' gaps give."""

    def gaps(part: CoRatings) -> list[Floats]:
        gap = part.step - part.others_mean
        return [gap, gap**2, gap * part.others / (part.others + 1)]

    (sums, squares, to_items), rows, linked = co.totals(gaps), len(co.row), np.count_nonzero(co.shared)
    between = sums @ (sums / np.maximum(co.shared, 1))
    noise = (squares.sum() - between) / max(rows - linked, 1)
    spread = (between - noise * linked) / max(rows, 1)
    if spread <= 0:
        return np.zeros(co.raters)
    starts = np.append(0, np.bincount(co.item).cumsum())
    rated = csr_array((np.ones(rows), co.rater, starts), (len(starts) - 1, co.raters))
    return solve_offsets(rated, np.maximum(co.sizes[: len(starts) - 1], 1), to_items, noise / spread + 1e-3)


def solve_offsets(
    rated: csr_array, sizes: Ints, gaps: Floats, penalty: float, slopes: Floats | float = 1.0
) -> Floats:
    """Henderson's equations for rating = item + slope * offset + noise, with the items as fixed effects.

    Args:
        rated: Items by raters: who rated which.
        sizes: Each item's number of ratings.
        gaps: Each rater's summed gaps to the items' means.
        penalty: The noise's variance over the offsets'.
        slopes: How far an offset moves each item's ratings.
    """
    diagonal, by_rater = (slopes * np.ones(len(sizes))) @ rated + penalty, rated.T

    def times(offsets: Floats) -> Floats:
        return diagonal * offsets - by_rater @ (rated @ offsets * slopes / sizes)

    return conjugate_gradients(times, gaps, diagonal, _MOST_ITERATIONS, 1e-4)


def from_the_median(offsets: Floats, errors: Floats, pools: Ints) -> tuple[Floats, Floats]:
    """Offsets less the median of their pool's, and their standard errors with the median's own added."""
    table = pl.DataFrame({"offset": offsets, "error": errors, "pool": pools}).fill_nan(None)
    judged = pl.col("offset").filter(pl.col("error").is_not_null())
    median, variance = table.select(
        judged.median().fill_null(0).over("pool"),
        (pl.col("error").pow(2).mean() / judged.len()).over("pool"),
    )
    return offsets - median.to_numpy(), np.sqrt(errors**2 + _MEDIAN_EFFICIENCY * variance.to_numpy())
