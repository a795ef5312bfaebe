"""Groups' means from a few rated items and predictions for all, and the differences between groups."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import stdtr, stdtrit

from dissensus.core.arrays import Floats, Ints
from dissensus.stats.intervals import Bounds, score_interval, unseen_share
from dissensus.stats.sampling.left_out import group_averages
from dissensus.stats.variance import Variance


@dataclass(frozen=True)
class Sample:
    """Which items there are, and which of them were rated.

    Attributes:
        groups: Each item's group, numbered from 0.
        prompts: Items with one number were drawn together, within a group or across groups.
        rated: The rows of the rated items.
    """

    groups: Ints
    prompts: Ints
    rated: Ints

    @property
    def count(self) -> int:
        return int(self.groups.max()) + 1


@dataclass(frozen=True)
class GroupMeans:
    """A value a group. A mean takes one rated item and an interval two; without them they are NaN.

    Attributes:
        sizes: How many prompts have a rated item.
        influence: Prompts by groups: what each prompt adds to each mean's error.
    """

    mean: Floats
    low: Floats
    high: Floats
    variance: Floats
    sizes: Ints
    influence: sparse.coo_array
    bounds: Bounds


def group_means(sample: Sample, outcomes: Floats, deviations: Floats, bounds: Bounds) -> GroupMeans:
    """Prediction-powered means (Angelopoulos et al., Science 382, 2023; PPI++, arXiv 2311.01453).

        mean = average of f over all N items + average of (y - f) over the n rated ones

    Its variance is var(y) / N + var(y - f) (1 / n - 1 / N), for the population that the items came from. It
    holds however bad f is, if the rated items are a random sample of their group. With f = 0 it is the
    ratings' own mean.

    Args:
        outcomes: y, for the rated items.
        deviations: f, for all items, up to a constant in each group; out of fold for the rated ones.
    """
    groups, rated, count = sample.groups, sample.rated, sample.count
    items, seen = np.bincount(groups), np.bincount(groups[rated], minlength=count)
    predicted = _within(bounds, sample, outcomes, deviations)
    residuals = outcomes - predicted[rated]
    average = np.bincount(groups, predicted) / items
    correction = np.bincount(groups[rated], residuals, count) / np.where(seen, seen, np.nan)
    mean = np.clip(average + correction, bounds.low, bounds.high)

    centred = predicted - average[groups]
    by_item = centred / items[groups]
    by_item[rated] += (residuals - correction[groups[rated]]) / seen[groups[rated]]
    influence = sparse.coo_array((by_item, (sample.prompts, groups))).tocsr().tocoo()
    sizes = np.bincount(np.unique(sample.prompts[rated] * count + groups[rated]) % count, minlength=count)

    # What the sample missed may be ordinary items that lie far out, or predictions that point the wrong way.
    highest, lowest = np.zeros((2, count))
    np.maximum.at(highest, groups, centred)
    np.minimum.at(lowest, groups, centred)
    room = bounds.reach * np.maximum([mean - bounds.low, bounds.high - mean], highest - lowest)
    variance = Variance(influence.tocsr(), sizes)
    low, high = score_interval(mean, variance, bounds, room)
    return GroupMeans(mean, low, high, variance.total, sizes, influence, bounds)


def _within(bounds: Bounds, sample: Sample, outcomes: Floats, deviations: Floats) -> Floats:
    """The deviations, cut short where they would carry an item from its group's level off the scale."""
    group = sample.groups[sample.rated]
    residuals = outcomes - deviations[sample.rated]
    totals, seen = (np.bincount(group, weights, sample.count) for weights in (residuals, None))
    level = (totals / np.maximum(seen, 1))[sample.groups]
    level[sample.rated] = (totals[group] - residuals) / np.maximum(seen[group] - 1, 1)
    level = np.clip(level, bounds.low, bounds.high)
    return np.clip(deviations, bounds.low - level, bounds.high - level) * (seen > 1)[sample.groups]


def has_helped(sample: Sample, outcomes: Floats, deviations: Floats) -> bool:
    """Whether the rated items' squared errors fell by more than chance: a one-sided t-test over prompts."""
    group = sample.groups[sample.rated]
    before, after = (
        ((each - group_averages(each, group, sample.count)[group]) ** 2).sum(axis=1)
        for each in (outcomes, outcomes - deviations[sample.rated])
    )
    saved = np.bincount(np.unique(sample.prompts[sample.rated], return_inverse=True)[1], before - after)
    n = len(saved)
    return n > 1 and bool(saved.mean() > stdtrit(n - 1, 0.95) * saved.std(ddof=1) / np.sqrt(n))


@dataclass(frozen=True)
class Differences:
    """A value a pair of groups that both have an interval: the higher mean less the lower."""

    higher: Ints
    lower: Ints
    difference: Floats
    low: Floats
    high: Floats
    p: Floats


def differences(means: GroupMeans) -> Differences:
    """Each interval is recovered from the two means' own, and so keeps their skew.

    With a margin a on the one side, b on the other and a correlation r from shared prompts, the difference's
    margin is sqrt(a^2 + b^2 - 2 r a b) (Zou and Donner, Statistics in Medicine 27, 2008).
    """
    known = np.flatnonzero(means.sizes > 1)
    ranked = known[np.argsort(-means.mean[known], kind="stable")]
    higher, lower = (ranked[side] for side in np.triu_indices(len(ranked), 1))
    products = (means.influence.T @ means.influence).toarray()
    spreads = np.sqrt(products.diagonal()[higher] * products.diagonal()[lower])
    correlation = products[higher, lower] / np.where(spreads > 0, spreads, 1)
    sizes = np.minimum(means.sizes[higher], means.sizes[lower])
    # Two groups that agreed on every rated prompt may still differ on others.
    floor = unseen_share(sizes) * means.bounds.reach * (means.bounds.high - means.bounds.low) / 2

    def combined(a: Floats, b: Floats) -> Floats:
        return np.sqrt(np.maximum(a**2 + b**2 - 2 * correlation * a * b, floor**2))

    down, up = means.mean - means.low, means.high - means.mean
    below, above = combined(down[higher], up[lower]), combined(up[higher], down[lower])
    gap = means.mean[higher] - means.mean[lower]
    p = 2 * stdtr(sizes - 1, -stdtrit(sizes - 1, 0.975) * gap / below)
    return Differences(higher, lower, gap, gap - below, gap + above, p)


def chance_of_sample(sample: Sample, column: Floats, tolerance: float = 0.0) -> float:
    """At most the chance that a random sample is as unlike its groups in this column as the rated items are.

    It looks at the column's level and at its spread, over all groups and in each. The bound is Bernstein's,
    2 exp(-t^2 / (2 v + 2 m t / 3)), which holds for draws without replacement and for rare values too.
    Only what lies beyond `tolerance` counts as unlike.
    """
    groups, rated, count = sample.groups, sample.rated, sample.count
    items, seen = np.bincount(groups), np.bincount(groups[rated], minlength=count)
    # The unrated items are as much a random sample, and give the tighter bound when they are fewer.
    draws = np.minimum(seen, items - seen)
    chances = []
    for _ in ("level", "spread"):
        column = column - (np.bincount(groups, column) / items)[groups]
        excess = np.bincount(groups[rated], column[rated], count)
        variance = draws * np.bincount(groups, column**2) / items
        column = np.abs(column)
        excess, variance, drawn = (np.append(each, each.sum()) for each in (excess, variance, draws))
        excess = np.maximum(np.abs(excess) - tolerance * drawn, 0)
        bound = 2 * np.exp(-(excess**2) / (2 * variance + 2 * column.max() * excess / 3 + 1e-9))
        chances += [bound[-1], count * bound[:-1].min()]
    return float(min(1, len(chances) * min(chances)))
