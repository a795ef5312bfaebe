"""How many items truly have two camps, at the least. Unlike the estimates, this assumes no prior.

Count each panel's ratings in the low camp, the middle and the high camp. Find a score f of those counts whose
mean is at most 0 for every item that is not polarised, and at most c for any. The items' summed scores over c
are then expected to fall short of the number of polarised ones, however the true shares vary.

The score is f(x) = 1 - m0(x) / m(x), where m is a smoothed histogram of the panels, and m0 the nearest one in
Neyman's chi-square that unpolarised items could give. That m0 is nearest is just the condition above.
"""

import numpy as np
from scipy.special import gammaln

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.core.scale import Scale
from dissensus.stats.shares import POLARISED, are_two_camps, camp_totals
from dissensus.stats.solvers import nonnegative_least_squares

# Larger panels are thinned at random to one of these, since each size takes a fit.
_PANELS = np.array([2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 30, 45])
_SMOOTHING_ROUNDS = 50
# More than the 1.64 of a one-sided 95% bound, because the score is chosen on the same panels.
_STANDARD_ERRORS = 2.0
# Keeps rounding errors from passing for evidence where every score is all but zero.
_LEAST_VARIANCE = 0.01


def split_beyond_luck(counts: Ints, frequency: Ints, scale: Scale) -> bool:
    """Whether some items have two camps, to within half a rater of the typical panel.

    Twenty panels of six that sit at the poles could all come from camps of 24% and 76%, so no bound can
    count them. They are no luck all the same. A camp of under a sixth of the raters never counts.
    """
    sizes = counts.sum(axis=1)
    panel = float(np.median(np.repeat(sizes, frequency * (sizes > 1))))
    return fewest_real_splits(counts, frequency, scale, max(POLARISED - 1 / panel, 1 / 3)) > 0


def fewest_real_splits(counts: Ints, frequency: Ints, scale: Scale, least: float = POLARISED) -> int:
    """A 95% lower bound on the items whose true shares are two camps, with at `least` this opposition."""
    paired = counts.sum(axis=1) > 1
    low, high = (camp.astype(int) for camp in camp_totals(counts[paired].astype(float), scale))
    if not (np.minimum(low, high) > 0).any():
        return 0
    low, high, size = _thinned(
        *(np.repeat(x, frequency[paired]) for x in (low, high, counts[paired].sum(axis=1)))
    )
    shares, polarised = _grid(scale, least)
    tables = [_outcomes(n, low[size == n], high[size == n], shares) for n in np.unique(size)]
    weights = _smoothed_weights(tables)

    total = squares = largest = 0.0
    for chances, seen in tables:
        root = np.sqrt(chances @ weights + 1e-9)
        unpolarised = chances[:, ~polarised] / root[:, None]
        unpolarised /= np.linalg.norm(unpolarised, axis=0)
        nearest = root * (unpolarised @ nonnegative_least_squares(unpolarised, root))
        score = 1 - nearest / root**2
        total += seen @ score
        # Rare panels can carry most of the variance, and be absent.
        squares += max(seen @ score**2, seen.sum() * nearest @ score**2)
        largest = max(largest, (score @ chances).max())
    margin = total - _STANDARD_ERRORS * np.sqrt(squares + _LEAST_VARIANCE)
    return int(np.ceil(margin / largest)) if margin > 0 else 0


def _thinned(low: Ints, high: Ints, size: Ints) -> tuple[Ints, Ints, Ints]:
    kept = _PANELS[np.searchsorted(_PANELS, size, side="right") - 1]
    rng, rows = np.random.default_rng(0), kept < size
    middle = (size - low - high)[rows]
    low[rows] = rng.hypergeometric(low[rows], high[rows] + middle, kept[rows])
    high[rows] = rng.hypergeometric(high[rows], middle, kept[rows] - low[rows])
    return low, high, kept


def _grid(scale: Scale, least: float) -> tuple[Floats, Bools]:
    """True shares of (low, middle, high), with lines of them along the very edges of the polarised ones."""
    points = np.sin(np.linspace(0, np.pi / 2, 19)) ** 2
    both, split = (axis.ravel() for axis in np.meshgrid(points[1:], points))
    edge = np.linspace(np.sqrt(least), 1, 10)
    smaller = least / (2 * edge)
    # Where the middle is just as high as the lower camp.
    (start, end), lean = scale.camp_bounds, np.linspace(0.1, 0.9, 17)
    level = 1 / (1 + (end - start) * np.minimum(lean / start, (1 - lean) / (len(scale) - end)))
    low = np.concatenate([[0], both * split, smaller, edge - smaller, level * lean])
    high = np.concatenate([[0], both * (1 - split), edge - smaller, smaller, level * (1 - lean)])
    shares = np.column_stack([low, (1 - low - high).clip(min=0), high])
    return shares, are_two_camps(low, high, scale, least + 1e-8)


def _outcomes(size: int, low: Ints, high: Ints, shares: Floats) -> tuple[Floats, Ints]:
    """For each way that a panel can fall: its chance at each point of the grid, and how often it was seen."""
    lows, not_high = np.triu_indices(size + 1)
    ways = np.column_stack([lows, not_high - lows, size - not_high])
    orderings = gammaln(size + 1) - gammaln(ways + 1).sum(axis=1, keepdims=True)
    chances = np.exp(orderings + ways @ np.log(np.maximum(shares, 1e-300)).T)
    seen = np.bincount(low * (size + 1) + high, minlength=(size + 1) ** 2)
    return chances, seen[lows * (size + 1) + size - not_high]


def _smoothed_weights(tables: list[tuple[Floats, Ints]]) -> Floats:
    """Expectation-maximisation over the grid, stopped early."""
    chances = np.vstack([chances[seen > 0] for chances, seen in tables])
    items = np.concatenate([seen[seen > 0] for _, seen in tables])
    weights = np.full(chances.shape[1], 1 / chances.shape[1])
    for _ in range(_SMOOTHING_ROUNDS):
        weights = (weights * ((items / (chances @ weights)) @ chances) + 1 / len(weights)) / (items.sum() + 1)
    return weights
