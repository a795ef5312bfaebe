"""Groups' means from a few rated items and predictions for all, and the differences between groups."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import stdtrit

from dissensus.core.arrays import Floats, Hashes, Ints
from dissensus.core.ratings import Ratings
from dissensus.core.scale import Scale
from dissensus.stats.differences import Differences, differences
from dissensus.stats.intervals import Bounds, score_interval, score_margins, unseen_share
from dissensus.stats.pooling import pooled
from dissensus.stats.sampling.left_out import deviations, group_averages
from dissensus.stats.sampling.predictors import Predictor
from dissensus.stats.sampling.randomness import Selection
from dissensus.stats.sampling.who_rated import WhoRated
from dissensus.stats.variance import Variance, codes, mean_terms

_FOLDS = 10
# How much of the way a mean goes towards its pooled value, if few of its items are rated. All the way does
# harm on skewed scales, where a mean's variance is itself a poor guess.
_POOLING = 0.6


@dataclass(frozen=True, eq=False)
class Sample:
    """Which items there are, which of them were rated, and by whom.

    Attributes:
        groups: Each item's group, numbered from 0.
        clusters: Items with one number were drawn together, within a group or across groups.
        rated: The rows of the rated items.
        weights: How many items each of those stands for, where their chances differed within a group.
        items: For each rating, its item's place in `rated`. None where each item has one value.
        raters: Each rating's rater, numbered from 0; negative where unknown.
    """

    groups: Ints
    clusters: Ints
    rated: Ints
    weights: Floats | None = None
    items: Ints | None = None
    raters: Ints | None = None

    @classmethod
    def of(cls, ratings: Ratings, groups: Ints, clusters: Ints | Hashes) -> Self:
        rated, items = np.unique(ratings.item_index, return_inverse=True)
        chance = ratings.units.design.chance
        weights = None if chance is None else 1 / chance.to_numpy()[rated]
        return cls(groups, codes(clusters), rated, weights, items, ratings.rater_index)

    @cached_property
    def count(self) -> int:
        return int(self.groups.max()) + 1

    @cached_property
    def rated_groups(self) -> Ints:
        return self.groups[self.rated]

    @cached_property
    def seen(self) -> Ints:
        """How many rated items each group has."""
        return np.bincount(self.rated_groups, minlength=self.count)

    @cached_property
    def shares(self) -> Floats:
        """Each rated item's share in its group's mean."""
        weights = np.ones(len(self.rated)) if self.weights is None else self.weights
        return weights / np.bincount(self.rated_groups, weights)[self.rated_groups]

    @cached_property
    def sizes(self) -> Floats:
        """Each group's effective number of rated clusters: Kish's, but at least two if there are two."""
        cells, cell = np.unique(
            self.clusters[self.rated] * self.count + self.rated_groups, return_inverse=True
        )
        count = np.bincount(cells % self.count, minlength=self.count)
        squares = np.bincount(cells % self.count, np.bincount(cell, self.shares) ** 2, self.count)
        return np.where(count > 1, np.maximum(1 / np.maximum(squares, 1e-300), 2), count)

    @cached_property
    def who_rated(self) -> WhoRated | None:
        if self.items is None or self.raters is None or (self.raters < 0).all():
            return None
        rows, shares = self.rated[self.items], (self.shares / np.bincount(self.items))[self.items]
        return WhoRated(self.raters, self.groups[rows], self.clusters[rows], shares, self.count)

    def by_item(self, values: Floats) -> Floats:
        """From a row a rating to a row a rated item. Every item counts once, however many rated it."""
        if self.items is None:
            return values
        means = group_averages(values.reshape(len(values), -1), self.items, len(self.rated))
        return means.reshape(-1, *values.shape[1:])


@dataclass(frozen=True, eq=False)
class GroupMeans:
    """A value a group. A mean takes one rated item and an interval two clusters; without them they are NaN.

    Attributes:
        margins: The intervals' reach down and up, without the raters' part.
        lasting: The part of the variance that rating more of these items would leave.
    """

    mean: Floats
    low: Floats
    high: Floats
    variance: Variance
    margins: Floats
    lasting: Variance
    sample: Sample
    bounds: Bounds

    def differences(self, pairs: tuple[Ints, Ints] | None = None) -> Differences:
        """The ends are NaN, and `tested` is false, where a group cannot be told from its one rater."""
        sizes = np.where(self.sample.sizes > 1, self.sample.sizes, np.nan)
        # Two groups that agreed on every rated prompt may still differ on others.
        floor = unseen_share(sizes) * self.bounds.reach * (self.bounds.high - self.bounds.low) / 2
        found = differences(self.mean, self.variance, pairs, margins=self.margins, floor=floor)
        if self.sample.who_rated is None:
            return found
        unknown = np.where(self.sample.who_rated.confounded(found.first, found.second), np.nan, 0)
        return replace(found, low=found.low + unknown, high=found.high + unknown)


def level_values(scale: Scale, cut_step: int | None) -> tuple[Floats, Bounds]:
    """What each level counts for: its number, whether it reaches the cut, or a column for each category."""
    if not scale.ordered:
        return np.eye(len(scale)), Bounds()
    if cut_step is not None:
        return (np.arange(len(scale))[:, None] >= cut_step).astype(float), Bounds()
    return scale.values[:, None], Bounds(scale.values.min(), scale.values.max(), len(scale))


def expected_of(sample: Sample, outcomes: Floats, predictors: Sequence[Predictor]) -> Floats:
    """Items by outcomes: how far above its group's mean each is expected to lie, without its own ratings."""
    groups, clusters, rated = sample.groups, sample.clusters, sample.rated
    expected = np.zeros((len(groups), outcomes.shape[1]))
    if not predictors:
        return expected
    parts, count = [each.columns for each in predictors], int(clusters.max()) + 1
    if count <= len(clusters) / 2:
        # A judge may be harsh on one prompt's answers throughout, which its other verdicts give away.
        leading = np.column_stack([each[:, 0] for each in parts])
        parts.append(group_averages(leading, clusters, count)[clusters])
    columns, chosen = np.hstack(parts, dtype=np.float32), np.bincount(rated, minlength=len(groups)) > 0
    if count == len(clusters) or Selection(groups, chosen, ()).togetherness(clusters) < 0.5:
        return deviations(columns, outcomes, rated, groups)
    # Where clusters were rated whole, an item's mates would give away what no unrated item has to go on.
    order = np.argsort(-np.bincount(clusters, chosen), kind="stable")
    folds = (np.argsort(order) % _FOLDS)[clusters]
    for fold in np.unique(folds):
        others = folds[rated] != fold
        expected[folds == fold] = deviations(columns, outcomes[others], rated[others], groups)[folds == fold]
    return expected


def mean_ratings(ratings: Ratings, groups: Ints, clusters: Ints | Hashes, values: Floats) -> GroupMeans:
    """Each group's mean over its rated items, from the ratings alone. `values` has one for each level."""
    bounds = Bounds(values.min(), values.max(), len(np.unique(values)))
    return group_means(Sample.of(ratings, groups, clusters), values[ratings.steps].astype(float), bounds)


def group_means(sample: Sample, values: Floats, bounds: Bounds, expected: Floats | None = None) -> GroupMeans:
    """Prediction-powered means (Angelopoulos et al., Science 382, 2023; PPI++, arXiv 2311.01453).

        mean = average of f over all N items + weighted average of (y - f) over the n rated ones

    With equal weights its variance is var(y) / N + var(y - f) (1 / n - 1 / N), for the population that the
    items came from. It holds however bad f is, if the rated items were drawn by chance. Without f it is the
    ratings' own mean.

    Args:
        values: One for each rating. An item's y is their mean.
        expected: f, for all items, up to a constant in each group; out of fold for the rated ones.
    """
    groups, rated, count = sample.groups, sample.rated, sample.count
    items, outcomes = np.bincount(groups, minlength=count).clip(1), sample.by_item(values)
    predicted = np.zeros(len(groups)) if expected is None else on_scale(sample, outcomes, bounds, expected)
    average = np.bincount(groups, predicted, count) / items
    correction = np.bincount(sample.rated_groups, sample.shares * (outcomes - predicted[rated]), count)
    mean = np.where(sample.seen, np.clip(average + correction, bounds.low, bounds.high), np.nan)

    centred, fitted = predicted - average[groups], predicted[rated] + correction[sample.rated_groups]
    shape = int(sample.clusters.max()) + 1, count
    of_all = sparse.csr_array((centred / items[groups], (sample.clusters, groups)), shape)
    cells = sample.clusters[rated], sample.rated_groups
    lasting = Variance(of_all, sample.sizes)
    if sample.who_rated:
        lasting = sample.who_rated.added_to(lasting, values - fitted[sample.items])
    of_rated = sparse.csr_array((sample.shares * (outcomes - fitted), cells), shape)
    variance = replace(lasting, by_cluster=of_all + of_rated)

    # What the sample missed may be ordinary items that lie far out, or predictions that point the wrong way.
    highest, lowest = np.zeros((2, count))
    np.maximum.at(highest, groups, centred)
    np.minimum.at(lowest, groups, centred)
    room = np.maximum(bounds.room(mean), bounds.reach * (highest - lowest))
    low, high = score_interval(mean, variance, bounds, room)
    margins = np.minimum(score_margins(variance, room), [mean - bounds.low, bounds.high - mean])
    return GroupMeans(mean, low, high, variance, margins, lasting, sample, bounds)


def pooled_means(found: GroupMeans, predictors: Sequence[Predictor], expected: Floats) -> GroupMeans:
    """The means, drawn towards what the machines say of each group, as far as that has held for the others.

    Each interval still holds for its own group. Differences are not pooled: ask `found` for them.
    """
    sample, bounds, known = found.sample, found.bounds, np.flatnonzero(found.sample.sizes > 1)
    columns = np.hstack([each.columns for each in predictors])
    centres = group_averages(columns, sample.groups, sample.count)
    columns -= centres[sample.groups].astype(columns.dtype)
    # The predictions are relative to each group's own mean. The same slopes say where those means lie.
    products = (columns.T @ columns).astype(float) + np.eye(columns.shape[1])
    hints = centres @ np.linalg.solve(products, columns.T @ expected.astype(columns.dtype))
    margins = np.array([found.mean - found.low, found.high - found.mean])[:, known]
    covariance = found.variance.covariance()[np.ix_(known, known)] + np.diag(
        (margins.mean(axis=0) / 100) ** 2
    )
    mean, low, high = found.mean.copy(), found.low.copy(), found.high.copy()
    value, low[known], high[known] = pooled(
        mean[known], covariance, margins, hints[known], found.lasting.of_clusters[known]
    )
    mean[known] += _POOLING * (1 - sample.seen / np.bincount(sample.groups))[known] * (value - mean[known])
    mean, low, high = np.clip([mean, np.minimum(low, mean), np.maximum(high, mean)], bounds.low, bounds.high)
    return replace(found, mean=mean, low=low, high=high)


def on_scale(sample: Sample, outcomes: Floats, bounds: Bounds, expected: Floats) -> Floats:
    """What is expected, cut short where they would carry an item from its group's level off the scale."""
    group, shares = sample.rated_groups, sample.shares
    residuals = shares * (outcomes - expected[sample.rated])
    totals = np.bincount(group, residuals, sample.count)
    level = totals[sample.groups]
    level[sample.rated] = (totals[group] - residuals) / np.where(shares < 1, 1 - shares, 1)
    level = np.clip(level, bounds.low, bounds.high)
    return np.clip(expected, bounds.low - level, bounds.high - level) * (sample.seen > 1)[sample.groups]


def has_helped(sample: Sample, outcomes: Floats, expected: Floats) -> bool:
    """Whether the rated items' squared errors fell by more than chance: a one-sided t-test over clusters."""
    group = sample.rated_groups
    before, after = (
        ((each - group_averages(each, group, sample.count)[group]) ** 2).sum(axis=1)
        for each in (outcomes, outcomes - expected[sample.rated])
    )
    saved, terms = mean_terms(before - after)
    variance = Variance.of(terms, sample.clusters[sample.rated])
    return bool(saved > stdtrit(variance.clusters - 1, 0.95) * np.sqrt(variance.total))
