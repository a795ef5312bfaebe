"""95% intervals that hold on few items and on skewed ones, all from the variance in `variance.py`.

mean_of, score_interval   a quantity with two ends, such as a mean rating
share_interval, wilson    a share, where every trial may have come out alike
mean_interval             a quantity with a long tail, such as a loss
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from dissensus.core.arrays import Floats, Hashes, Ints
from dissensus.core.estimate import Estimate
from dissensus.stats.variance import Variance, margin, mean_terms, powers

_NORMAL = float(ndtri(0.975))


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

    def room(self, values: Floats | float) -> Floats:
        """How far below and how far above each value unseen items would lie."""
        return self.reach * np.array([values - self.low, self.high - values])


def unseen_share(sizes: Ints | Floats) -> Floats:
    """The share of items that a sample misses altogether one time in twenty: about 3 / n."""
    return 1 - 0.05 ** (1 / sizes)


def score_margins(variance: Variance, room: Floats) -> Floats:
    """How far other items could move each estimate: a row for down and a row for up.

    A sample that lacks the rare low ratings has a mean that is too high and a variance that is too small,
    which is why the textbook interval fails on skewed scales. So the variance follows the mean under test,
    as in `wilson`: a shift d is inside while d^2 <= t^2 (k2 + d k3 / k2), where k2 and k3 are the estimate's
    second and third cumulants.

    A sample may hold none of those ratings at all. So neither side is shorter than `unseen_share` times the
    `room` on that side: the rule of three (Hanley and Lippman-Hand, JAMA 249, 1983). In a large sample the
    result is the textbook interval.
    """
    count = np.where(np.asarray(variance.clusters) > 1, variance.clusters, np.nan)
    squares, cubes = powers(variance.by_cluster, 2), powers(variance.by_cluster, 3)
    critical = stdtrit(count - 1, 0.975)
    lean = critical**2 / 2 * cubes / np.where(squares > 0, squares, 1)
    half = np.sqrt(lean**2 + critical**2 * variance.of_clusters)
    return np.maximum([half - lean, half + lean], unseen_share(count) * room)


def score_interval(
    values: Floats | float, variance: Variance, bounds: Bounds, room: Floats | None = None
) -> tuple[Floats, Floats]:
    """The ends that `score_margins` gives, widened for raters. They are NaN with under two clusters."""
    from_raters = margin(0.0, 2, variance.of_raters, variance.raters, squared=variance.squared)
    below, above = np.hypot(
        score_margins(variance, bounds.room(values) if room is None else room), from_raters
    )
    return np.maximum(values - below, bounds.low), np.minimum(values + above, bounds.high)


def mean_of(
    values: Floats, bounds: Bounds, clusters: Ints | Hashes, weights: Floats | None = None
) -> Estimate | None:
    """The mean over items. `clusters` labels those that were drawn together; None for fewer than two.

    A difference, whose `bounds` lie about zero, varies no less at zero than at its mean, though a sample that
    leans by luck is skewed as if it did. So there the skew may only widen Student's interval.
    """
    if not len(clusters) or (clusters == clusters[0]).all():
        return None
    mean, terms = mean_terms(values, weights)
    variance = Variance.of(terms, clusters)
    low, high = map(float, score_interval(mean, variance, bounds))
    if bounds.low < 0:
        half = float(variance.margin())
        low, high = min(low, max(mean - half, bounds.low)), max(high, min(mean + half, bounds.high))
    return Estimate(mean, low, high)


def wilson(
    share: Floats | float, trials: Floats | Ints | float, critical: Floats | float = _NORMAL
) -> tuple[Floats, Floats]:
    """The ends of Wilson's interval (JASA 22, 1927). It is on the wide side if a trial can be a partial hit.

    >>> np.round(wilson(0.0, 10), 3).tolist()
    [0.0, 0.278]
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.square(critical) / trials
        centre, half = share + ratio / 2, np.sqrt(ratio * share * (1 - share) + ratio**2 / 4)
        return np.clip((centre - half) / (1 + ratio), 0, 1), np.clip((centre + half) / (1 + ratio), 0, 1)


def share_interval(shares: Floats, clusters: Hashes | Ints, weights: Floats | None = None) -> Estimate:
    """The mean of values from 0 to 1, by `wilson`.

    Its sample size is the number of coin flips that would vary as much as these clusters do, after Korn and
    Graubard (Survey Methodology 24, 1998). Half a cluster at each end keeps that finite.
    """
    mean, terms = mean_terms(shares, weights)
    by_cluster = Variance.of(terms, clusters).by_cluster
    count = len(by_cluster)
    eased = (count * mean + 0.5) / (count + 1)
    variance = powers(by_cluster, 2) + (eased**2 + (1 - eased) ** 2) / (2 * (count + 1) ** 2)
    ends = wilson(min(mean, 1), eased * (1 - eased) / variance, stdtrit(max(count - 1, 1), 0.975))
    return Estimate(mean, *map(float, ends)).within(0, 1)


def mean_interval(values: Floats, clusters: Hashes | Ints) -> Estimate:
    """The mean of the values that are not NaN. With one cluster, the interval has no ends.

    Losses are skewed, and so a t interval or a percentile bootstrap covers too seldom. With n clusters of
    skewness g, Hall's transformation of the t statistic, T + aT² + a²T³/3 + a/2 where a = g / (3 sqrt n),
    is nearly symmetric (JRSS B 54, 1992). Since g is itself noisy, it may only widen the t interval,
    and by at most half: beyond that the cubic is flat, and one outlier would make the interval useless.
    """
    mean, terms = float(np.nanmean(values)), influences(values, clusters)
    if len(terms) < 2:
        return Estimate(mean)
    plain, squares = stdtrit(len(terms) - 1, 0.975) * np.array([1.0, -1.0]), powers(terms, 2)
    a = float(powers(terms, 3) / squares**1.5 / 3) if squares > 1e-100 else 0.0
    skewed = (np.cbrt(1 + 3 * a * (plain - a / 2)) - 1) / a if abs(a) > 1e-6 else plain
    low, high = mean - np.sqrt(Variance.of(terms).total) * plain * np.clip(skewed / plain, 1, 1.5)
    return Estimate(mean, float(low), float(high))


def influences(values: Floats, clusters: Hashes | Ints) -> Floats:
    """What each cluster adds to the error of the mean of the values that are not NaN."""
    known = ~np.isnan(values)
    terms = mean_terms(values[known])[1] if known.any() else values[known]
    return Variance.of(terms, clusters[known]).by_cluster
