"""95% intervals for means over items. Copies of one text, which share a group, count as one draw."""

import numpy as np
from scipy.special import stdtrit

from dissensus.core.arrays import Floats, Hashes, Ints
from dissensus.stats.scoring.metrics import Estimate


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
