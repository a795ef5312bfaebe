"""95% intervals for the mean of a bounded quantity, which hold on few items and on skewed ones."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from dissensus.core.arrays import Floats, Hashes, Ints
from dissensus.core.estimate import Estimate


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


def mean_interval(values: Floats, groups: Hashes | Ints) -> Estimate:
    """The mean of the values that are not NaN. With one group, the interval has no ends.

    Losses are skewed, and so a t interval or a percentile bootstrap covers too seldom. With n groups of
    skewness g, Hall's transformation of the t statistic, T + aT² + a²T³/3 + a/2 where a = g / (3 sqrt n),
    is nearly symmetric (JRSS B 54, 1992). Since g is itself noisy, it may only widen the t interval,
    and by at most half: beyond that the cubic is flat, and one outlier would make the interval useless.
    """
    mean, influence = float(np.nanmean(values)), influences(values, groups)
    count, squares = len(influence), float(influence @ influence)
    if count < 2:
        return Estimate(mean, -np.inf, np.inf)
    plain = stdtrit(count - 1, 0.975) * np.array([1.0, -1.0])
    a = (influence**3).sum() / squares**1.5 / 3 if squares > 1e-100 else 0.0
    skewed = (np.cbrt(1 + 3 * a * (plain - a / 2)) - 1) / a if abs(a) > 1e-6 else plain
    low, high = plain * np.clip(skewed / plain, 1, 1.5)
    error = np.sqrt(squares * count / (count - 1))
    return Estimate(mean, float(mean - error * low), float(mean - error * high))


def share_interval(shares: Floats, groups: Hashes | Ints) -> Estimate:
    """The mean of values from 0 to 1, which may all be equal, by Wilson's interval.

    Its sample size is the number of coin flips that would vary as much as these groups do, after Korn and
    Graubard (Survey Methodology 24, 1998). Half a group at each end keeps that finite.
    """
    mean = float(shares.mean())
    influence = influences(shares, groups)
    count = len(influence)
    eased = (count * mean + 0.5) / (count + 1)
    variance = influence @ influence + (eased**2 + (1 - eased) ** 2) / (2 * (count + 1) ** 2)
    ratio = stdtrit(max(count - 1, 1), 0.975) ** 2 * variance / (eased * (1 - eased))
    centre, margin = mean + ratio / 2, np.sqrt(ratio * mean * (1 - mean) + ratio**2 / 4)
    return Estimate(
        mean, float((centre - margin) / (1 + ratio)), float((centre + margin) / (1 + ratio))
    ).within(0, 1)


def influences(values: Floats, groups: Hashes | Ints) -> Floats:
    """What each group adds to the error of the mean of the values that are not NaN."""
    known = ~np.isnan(values)
    residuals = values[known] - values[known].mean()
    return np.bincount(np.unique(groups[known], return_inverse=True)[1], residuals) / len(residuals)
