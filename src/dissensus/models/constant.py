"""The baseline beside every score: one answer for every text."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.core.predictions import Predictions
from dissensus.core.ratings import Ratings
from dissensus.core.scale import Scale
from dissensus.stats import shares as summaries
from dissensus.stats.scoring.metrics import Scorer, split_panels, wasserstein

# As a threshold on the constant's variance, this always answers "disagree".
_ALWAYS_DISAGREE = -1.0
_MOST_LEVELS_UNSMOOTHED = 11
_BANDWIDTHS = (0.01, 1, 2, 4, 8, 16, 32)
_MOST_ITEMS_FOR_SMOOTHING = 2000


@dataclass(frozen=True)
class Constant:
    """For each metric, the answer that scores best on the training items without looking at any of them.

    For most that is a quantity's mean. A model of format 1 lacks the last three attributes.

    Attributes:
        p_differ: How often two raters of one item differ.
        median_shares: Running totals at the medians of the items', which minimises Wasserstein distance.
        p_disagree_by_panel: Panel sizes and their rates of disagreement, which never fall as panels grow.
            Predictions are scored for each item's panel size, so the constant may know it too.
    """

    shares: list[float]
    variance: float
    opposition: float
    p_disagree: float
    p_differ: float | None = None
    median_shares: list[float] | None = None
    p_disagree_by_panel: dict[int, float] | None = None

    @classmethod
    def fit(cls, counts: Ints, scale: Scale) -> Self:
        from scipy.optimize import isotonic_regression

        observed = summaries.shares_of(counts)
        wide = scale.ordered and len(scale) > _MOST_LEVELS_UNSMOOTHED and len(counts) > 1
        # A twentieth of an item on each level keeps the loss finite on a level that training never saw.
        totals = _smoothed(observed) + 0.5 / len(scale) if wide else observed.sum(axis=0) + 0.05
        shares = summaries.shares_of(totals).tolist()
        medians = np.diff(np.median(observed.cumsum(axis=1), axis=0), prepend=0).tolist()
        paired = counts[counts.sum(axis=1) > 1]
        if not len(paired):
            return cls(shares, 0.0, 0.0, 0.0, median_shares=medians)
        sizes, split = paired.sum(axis=1), split_panels(paired)
        panels, of_item, items = np.unique(sizes, return_inverse=True, return_counts=True)
        rates = isotonic_regression(np.bincount(of_item, split) / items, weights=items).x
        return cls(
            shares,
            float(summaries.unbiased_variance(paired).mean()),
            float(summaries.opposition(summaries.shares_of(paired), scale).mean()),
            float(split.mean()),
            float(1 - ((paired * (paired - 1)).sum(axis=1) / (sizes * (sizes - 1))).mean()),
            medians,
            dict(zip(panels.tolist(), rates.tolist(), strict=True)),
        )

    def predict(self, items: pl.DataFrame, scale: Scale) -> Predictions:
        """The averages."""
        ones = np.ones(items.height)
        return Predictions(
            scale,
            items,
            shares=np.outer(ones, self.shares),
            variance=ones * self.variance if scale.ordered else None,
            opposition=ones * self.opposition if scale.ordered else None,
            p_disagree=ones * self.p_disagree,
        )

    def blended(self, predictions: Predictions, weights: Floats | Bools) -> Predictions:
        """Each prediction, moved so much of the way to the constant's. At 1, it need not be a number."""
        own = self.predict(predictions.items, predictions.scale)
        if predictions.mean is not None:
            own = replace(own, mean=np.full(len(own), predictions.scale.values @ self.shares))
        moved: dict[str, Any] = {}
        for name in ("shares", "mean", "variance", "opposition", "p_disagree"):
            if (values := getattr(predictions, name)) is not None:
                target = getattr(own, name).T
                moved[name] = np.where(weights == 1, target, values.T + weights * (target - values.T)).T
        return replace(predictions, **moved)

    def scorer(self, ratings: Ratings) -> Scorer:
        """An answer that the constant does not hold is fitted on these ratings, which can only favour it."""
        counts, observed = ratings.counts, summaries.shares_of(ratings.counts)
        whole = self if self.median_shares else self.fit(counts, ratings.scale)
        predictions = self.predict(ratings.items, ratings.scale)
        if rates := whole.p_disagree_by_panel:
            chances = np.interp(counts.sum(axis=1), list(rates), list(rates.values()))
            predictions = replace(predictions, p_disagree=chances)
        scorer = Scorer(counts, predictions, _ALWAYS_DISAGREE, labels=True)
        if ratings.scale.ordered:
            scorer.by_item["wasserstein"] = wasserstein(observed, np.array(whole.median_shares))
        return scorer

    def to_dict(self) -> dict[str, Any]:
        """Part of a model's stored format."""
        rates = self.p_disagree_by_panel
        return {
            "shares": self.shares,
            "variance": self.variance,
            "opposition": self.opposition,
            "p_disagree": self.p_disagree,
            "p_differ": self.p_differ,
            "median_shares": self.median_shares,
            "p_disagree_by_panel": rates and [list(pair) for pair in rates.items()],
        }

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        rates = saved.get("p_disagree_by_panel")
        return cls(
            saved["shares"],
            saved["variance"],
            saved["opposition"],
            saved["p_disagree"],
            saved.get("p_differ"),
            saved.get("median_shares"),
            rates and dict(rates),
        )


def _smoothed(observed: Floats) -> Floats:
    """The sum of the items' shares, spread to neighbouring levels as far as that helps a left-out item.

    A raw histogram of a slider is so ragged that any smooth curve would beat it.
    """
    steps, totals = np.arange(observed.shape[1]), observed.sum(axis=0)
    gaps = steps[:, None] - steps
    kernels = summaries.shares_of(np.array([np.exp(-0.5 * (gaps / width) ** 2) for width in _BANDWIDTHS]))
    # Raters favour the ends and round numbers. Such a spike stays where it is.
    around = np.median(sliding_window_view(np.pad(totals, 3, mode="reflect"), 7), axis=1)
    spikes = totals > 2 * around + 2
    kernels[:, spikes] = gaps[spikes] == 0
    sample = observed[:: -(-len(observed) // _MOST_ITEMS_FOR_SMOOTHING)]
    seen = sample > 0
    left_out = np.array([((totals - sample) @ kernel)[seen] for kernel in kernels]).clip(1e-300)
    weights = np.full(len(kernels), 1 / len(kernels))
    for _ in range(50):
        weights *= left_out @ (sample[seen] / (weights @ left_out)) / len(sample)
    return weights @ (totals @ kernels)
