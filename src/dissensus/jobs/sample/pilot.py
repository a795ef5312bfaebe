"""The ratings so far, as far as they can steer the next round."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from dissensus.core.arrays import Floats, Ints
from dissensus.core.ratings import Ratings
from dissensus.jobs.looks import first_round
from dissensus.stats.intervals import Bounds
from dissensus.stats.sampling.foresight import doubts
from dissensus.stats.sampling.means import Sample, expected_of, level_values
from dissensus.stats.sampling.predictors import predictors_of

_FEWEST_RATED = 20


@dataclass(frozen=True, eq=False)
class Pilot:
    """
    Attributes:
        values: Ratings by outcomes.
        expected: Items by outcomes: how far from its group's mean the judges put each.
        consensus: The plain average of the judges and features.
    """

    sample: Sample
    values: Floats
    bounds: Bounds
    expected: Floats
    consensus: Floats
    has_judges: bool

    @classmethod
    def of(cls, ratings: Ratings, cut_step: int | None, groups: Ints, clusters: Ints) -> Self | None:
        if len(ratings.scale) < 2 or ratings.counts.any(axis=1).sum() < _FEWEST_RATED:
            return None
        if (first := first_round(ratings)) and first.ratings:
            # Later ratings that the first ones called for would misstate how much items vary.
            ratings = first.ratings
        sample, (of_level, bounds) = Sample.of(ratings, groups, clusters), values_of(ratings, cut_step)
        if not (sample.sizes > 1).any():
            return None
        values, predictors = of_level[ratings.steps], list(predictors_of(ratings, cut_step))
        expected = expected_of(sample, sample.by_item(values), predictors)
        leading = [each.columns[:, 0] for each in predictors if each.kind in ("verdicts", "feature")]
        consensus = np.mean(leading, axis=0) if leading and values.shape[1] == 1 else np.zeros(len(ratings))
        return cls(sample, values, bounds, expected, consensus, bool(predictors))

    @cached_property
    def outcomes(self) -> Floats:
        return self.sample.by_item(self.values)

    @property
    def doubts(self) -> Floats:
        pairs = zip(self.outcomes.T, self.expected.T, strict=True)
        return np.mean(
            [doubts(self.sample, outcomes, self.bounds, each, self.consensus) for outcomes, each in pairs],
            axis=0,
        )


def values_of(ratings: Ratings, cut_step: int | None) -> tuple[Floats, Bounds]:
    """A vote counts for its share of the win."""
    if ratings.units.design.is_paired:
        return np.linspace(0, 1, len(ratings.scale))[:, None], Bounds(levels=len(ratings.scale))
    return level_values(ratings.scale, cut_step)
