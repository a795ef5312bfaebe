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
    gap = co.step - co.others_mean
    mean, linked = co.mean(gap), co.shared > 0
    noise = (gap @ gap - co.shared @ mean**2) / max(len(gap) - linked.sum(), 1)
    spread = (co.shared @ mean**2 - noise * linked.sum()) / max(len(gap), 1)
    if spread <= 0:
        return np.zeros(co.raters)
    starts = np.append(0, np.bincount(co.item).cumsum())
    rated = csr_array((np.ones(len(gap)), co.rater, starts), (len(starts) - 1, co.raters))
    sizes = np.maximum(co.sizes[: len(starts) - 1], 1)
    return solve_offsets(rated, sizes, co.total(gap * co.others / (co.others + 1)), noise / spread + 1e-3)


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
