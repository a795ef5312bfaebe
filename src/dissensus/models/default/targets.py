"""What stage one regresses: a few summaries of each item's ratings, weighted by how well they are known."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dissensus.core.arrays import Bools, Floats, Hashes, Ints
from dissensus.core.predictions import Mixture
from dissensus.core.progress import Advance
from dissensus.core.ratings import Ratings
from dissensus.core.scale import Scale
from dissensus.models.copies import whole_clusters
from dissensus.stats import shares as summaries
from dissensus.stats.dirichlet import posterior
from dissensus.stats.ridge import CrossFit, Product, cross_fit
from dissensus.stats.splits import assign_folds

FOLDS = 5
ITERATIONS = 20

_SHAPES = 4
_PENALTIES = (0.1, 0.25, 0.5, 1.0, 2.5, 8.0, 40.0)
# Of a teacher's labels, against the average rated item's 1.
_PSEUDO_LABEL_WEIGHT = 1.0


@dataclass(frozen=True, eq=False)
class Targets:
    """There are `FOLDS + 1` fits: one without each fold, and a last one on every item.

    Attributes:
        values: Items by fits by summaries, less `centre`. Only a teacher's labels differ between fits.
        weights: Items by summaries.
        folds: Each item's; -1 for one that a teacher labelled, which every fit learns from.
        landmark_rows: Different items, in a random order.
    """

    values: Floats
    weights: Floats
    centre: Floats
    folds: Ints
    landmark_rows: Ints

    @classmethod
    def of(cls, ratings: Ratings, seed: int) -> Self:
        counts, folds = ratings.counts, assign_folds(whole_clusters(ratings.units), FOLDS, seed)
        sizes = counts.sum(axis=1)
        targets = summaries.shares_of(counts) @ level_codes(ratings.scale)
        weights = np.repeat((sizes / (sizes + 1.5))[:, None], targets.shape[1], axis=1)
        if (sizes > 1).any():
            targets = np.column_stack([targets, np.nan_to_num(observed_spread(ratings))])
            weights = np.column_stack([weights, (sizes - 1) / (sizes + 2)])
        weights /= weights.mean(axis=0)
        centre = (weights * targets).mean(axis=0)
        by_fit = np.broadcast_to((targets - centre)[:, None], (len(counts), FOLDS + 1, len(centre)))
        return cls(by_fit, weights, centre, folds, _shuffled(ratings.units.text_keys, seed))

    def only(self, rows: Bools) -> Self:
        """The other items get no weight."""
        landmark_rows = self.landmark_rows[rows[self.landmark_rows]]
        return replace(
            self,
            weights=self.weights * rows[:, None],
            landmark_rows=landmark_rows if len(landmark_rows) else np.flatnonzero(rows),
        )

    def with_pseudo_labels(self, by_fit: Iterable[Mixture], scale: Scale, keys: Hashes, seed: int) -> Self:
        """Followed by the items that a teacher labelled once for each fit. `keys` covers both kinds."""
        labels = np.stack([_expected_targets(each, scale)[:, : len(self.centre)] for each in by_fit], axis=1)
        values = np.concatenate([self.values, labels - self.centre])
        weights = np.concatenate([self.weights, np.full(labels.shape[::2], _PSEUDO_LABEL_WEIGHT)])
        # The regressions have no intercept, and a corpus may be far milder or harsher than the rated texts.
        shift = np.einsum("ift,it->ft", values, weights) / weights.sum(axis=0)
        folds = np.concatenate([self.folds, np.full(len(labels), -1)])
        return type(self)(values - shift, weights, self.centre + shift[-1], folds, _shuffled(keys, seed))

    def regress(self, kernel: Product, advance: Advance) -> CrossFit:
        return cross_fit(kernel, self.values, self.weights, self.folds, _PENALTIES, ITERATIONS, advance)


def level_codes(scale: Scale) -> Floats:
    """Levels by codes. An ordered scale gets its smoothest cosines, so that neighbouring levels are alike."""
    levels = len(scale)
    if not scale.ordered:
        return np.eye(levels)
    return np.cos(np.pi * np.outer(np.arange(levels) + 0.5, np.arange(1, min(levels, _SHAPES + 1))) / levels)


def observed_spread(ratings: Ratings) -> Floats:
    """Unbiased variance with the scale as 0 to 1 or, without an order, the share of pairs that differ."""
    counts = ratings.counts
    if ratings.scale.ordered:
        return summaries.unbiased_variance(counts) / (len(ratings.scale) - 1) ** 2
    sizes = counts.sum(axis=1)
    return 1 - (counts * (counts - 1)).sum(axis=1) / np.maximum(sizes * (sizes - 1), 1)


def _expected_targets(mixture: Mixture, scale: Scale) -> Floats:
    """The spread is that of the raters: the teacher's doubt about where the item lies is left out."""
    spread: Floats
    if scale.ordered:
        spread = posterior.expected_variance(mixture) / (len(scale) - 1) ** 2
    else:
        spread = posterior.p_disagree(mixture, 2)
    return np.column_stack([posterior.expected_shares(mixture) @ level_codes(scale), spread])


def _shuffled(keys: Hashes, seed: int) -> Ints:
    return np.random.default_rng(seed).permutation(np.unique(keys, return_index=True)[1])
