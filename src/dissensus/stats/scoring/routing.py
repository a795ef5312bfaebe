"""Which items can be cleared without people, at a guaranteed rate of missing the positive ones."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from dissensus.core.arrays import Bools, Floats, Hashes, Ints

CONFIDENCE = 0.95


@dataclass(frozen=True, eq=False)
class Tradeoff:
    """An entry for each positive's score, from the lowest, taken as the threshold.

    The k-th lowest of n positives' scores has a share of all such positives below it that is Beta(k, n+1-k)
    or, with ties, smaller (Wilks, Ann. Math. Stat. 12, 1941). `bounds` holds that share's 95th percentile.
    Taking the last threshold whose bound is low enough is risk control by an exact binomial test (Bates et
    al., JACM 68, 2021), and assumes nothing of the scores' calibration.

    Attributes:
        cleared: The share of all items below the threshold.
        missed: The share of these positives below it.
    """

    thresholds: Floats
    cleared: Floats
    missed: Floats
    bounds: Floats

    def safest_within(self, max_miss: float) -> int | None:
        """The position of the highest threshold that keeps the guarantee, if any does."""
        allowed = int((self.bounds <= max_miss).sum())
        return allowed - 1 if allowed else None


def tradeoff(scores: Floats, positive: Bools, groups: Hashes | Ints) -> Tradeoff:
    """Copies of a text are not independent trials, so only its first positive counts."""
    first = np.unique(groups[positive], return_index=True)[1]
    thresholds = np.sort(scores[positive][first])
    rank = np.arange(1, len(thresholds) + 1)
    return Tradeoff(
        thresholds,
        np.searchsorted(np.sort(scores), thresholds) / max(len(scores), 1),
        np.searchsorted(thresholds, thresholds) / max(len(thresholds), 1),
        betaincinv(rank, len(rank) + 1 - rank, CONFIDENCE),
    )


def majority_at(counts: Ints, step: int) -> Bools:
    """Whether more than half of a panel chose this step or a higher one."""
    return 2 * counts[:, step:].sum(axis=1) > counts.sum(axis=1)


def positives_needed(max_miss: float) -> int:
    """The fewest with which even missing none of them proves the rate: (1 - rate)^n <= 0.05."""
    return math.ceil(math.log(1 - CONFIDENCE) / math.log1p(-max_miss))
