"""Which items can be cleared without people, at a guaranteed rate of missing the positive ones."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from dissensus.core.arrays import Bools, Floats, Hashes, Ints
from dissensus.stats.variance import codes, effective_number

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
        trials: How many independent positives these are worth.
    """

    thresholds: Floats
    cleared: Floats
    missed: Floats
    bounds: Floats
    trials: int

    def safest_within(self, max_miss: float) -> int | None:
        """The position of the highest threshold that keeps the guarantee, if any does."""
        allowed = int((self.bounds <= max_miss).sum())
        return allowed - 1 if allowed else None


def tradeoff(
    scores: Floats, positive: Bools, clusters: Hashes | Ints, clearable: Bools | None = None
) -> Tradeoff:
    """The positives of a cluster are not independent trials, and count as fewer (Korn and Graubard, 1998).

    That is Kish's number, as if a cluster were always missed whole, or fewer if the misses vary more still.
    Only `clearable` items count as cleared, but any may be missed: the bound holds for a bare threshold.
    """
    order = np.argsort(scores[positive], kind="stable")
    thresholds, cluster = scores[positive][order], codes(clusters[positive])[order]
    sizes, count = np.bincount(cluster), max(len(order), 1)
    # How many of its own cluster lie below each positive.
    below = np.argsort(np.argsort(cluster, kind="stable")) - (sizes.cumsum() - sizes)[cluster]
    rate, trials = np.arange(len(order)) / count, effective_number(sizes)
    squares, products = (each.cumsum() - each for each in (2 * below + 1, sizes[cluster]))
    variance = (squares - 2 * rate * products + rate**2 * (sizes @ sizes)) / count**2
    effective = np.minimum(
        trials, np.where(rate > 0, rate * (1 - rate) / np.maximum(variance, 1e-300), trials)
    )
    bounds = betaincinv(rate * effective + 1, (1 - rate) * effective, CONFIDENCE)
    return Tradeoff(
        thresholds,
        np.searchsorted(np.sort(scores if clearable is None else scores[clearable]), thresholds)
        / max(len(scores), 1),
        np.searchsorted(thresholds, thresholds) / count,
        np.maximum.accumulate(bounds),
        int(trials + 1e-9),
    )


def majority_at(counts: Ints, step: int) -> Bools:
    """Whether more than half of a panel chose this step or a higher one."""
    return 2 * counts[:, step:].sum(axis=1) > counts.sum(axis=1)


def positives_needed(max_miss: float) -> int:
    """The fewest with which even missing none of them proves the rate: (1 - rate)^n <= 0.05."""
    return math.ceil(math.log(1 - CONFIDENCE) / math.log1p(-max_miss))
