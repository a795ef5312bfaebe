"""95% intervals for the mean of a bounded quantity, which hold on few items and on skewed ones."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from dissensus.core.arrays import Floats, Ints
from dissensus.stats.scoring.metrics import Estimate


@dataclass(frozen=True)
class Bounds:
    """The ends of a quantity that comes from ratings on so many equally spaced `levels`."""

    low: float = 0.0
    high: float = 1.0
    levels: int = 2

    @property
    def reach(self) -> float:
        """Seen from one end, how much of the way to the other the rest of the levels lie on average."""
        return self.levels / (2 * max(self.levels - 1, 1))


def unseen_share(sizes: Ints | Floats) -> Floats:
    """The share of items that a sample misses altogether one time in twenty: about 3 / n."""
    return 1 - 0.05 ** (1 / sizes)


def margins(influence: Floats, groups: Ints, sizes: Ints, room: Floats) -> tuple[Floats, Floats]:
    """A score interval for each group's mean, with a floor.

    A sample that lacks the rare low ratings has a mean that is too high and a variance that is too small,
    which is why the textbook interval fails on skewed scales. So the variance follows the mean under test,
    as in Wilson's interval (JASA 22, 1927): a shift d is inside while d^2 <= t^2 (k2 + d k3 / k2), where k2
    and k3 are the estimate's second and third cumulants.

    A sample may hold none of those ratings at all. So neither side is shorter than `unseen_share` times the
    room on that side: the rule of three (Hanley and Lippman-Hand, JAMA 249, 1983). In a large sample the
    result is the textbook interval.

    Args:
        influence: What each independent unit adds to its group's error. It sums to zero in a group.
        groups: Each unit's group.
        sizes: The number of observed units in each group.
        room: Two by groups: how far below and how far above the mean unseen items would lie.

    Returns:
        How far the intervals reach below and above, two by groups, and each mean's variance. Both are NaN
        for a group of fewer than two units.
    """
    n = np.where(sizes > 1, sizes, np.nan)
    squares, cubes = (np.bincount(groups, influence**2 * factor, len(n)) for factor in (1, influence))
    variance = squares * n / (n - 1)
    critical = stdtrit(n - 1, 0.975)
    lean = critical**2 / 2 * cubes / np.where(squares > 0, squares, 1)
    half = np.sqrt(lean**2 + critical**2 * variance)
    return np.maximum([half - lean, half + lean], unseen_share(n) * room), variance


def mean_of(values: Floats, bounds: Bounds, clusters: Ints, weights: Floats | None = None) -> Estimate | None:
    """The mean over items. `clusters` numbers those that were drawn together; None for fewer than two."""
    count = np.count_nonzero(np.bincount(clusters))
    if count < 2:
        return None
    weights = np.full(len(values), 1 / len(values)) if weights is None else weights / weights.sum()
    mean = float(weights @ values)
    influence = np.bincount(clusters, weights * (values - mean)).astype(float)
    room = bounds.reach * np.array([[mean - bounds.low], [bounds.high - mean]])
    (below, above), _ = margins(influence, np.zeros(len(influence), int), np.array([count]), room)
    return Estimate(mean, float(max(mean - below[0], bounds.low)), float(min(mean + above[0], bounds.high)))
