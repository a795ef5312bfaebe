"""Tests of which of two options people prefer, when each person answers many times.

A few people may hold nobody of a minority with a strong view, and no test that goes by their spread alone can
know that. So one more person is imagined, who always chose the other option, and all get random weights
(Gaffke 2005; Learned-Miller and Thomas, arXiv 1905.06208). With E_i ~ Exponential(1), a share s is too low if

    P(sum_i E_i (won_i - s (won_i + lost_i)) - E_0 s most <= 0) < 0.025

where nobody gave more than `most` answers. With one answer each, that is Clopper and Pearson's interval.
"""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, stats

from dissensus.core.arrays import Floats, Ints
from dissensus.core.estimate import Estimate

_TAIL = 0.025


@dataclass(frozen=True)
class HeadToHead:
    """The second option against the first, leaving out answers of "no difference".

    Attributes:
        share: The second option's part of the answers that chose one. Its interval leaves out one half
            exactly when `p_value` is below 0.05.
        p_value: Two-sided, against a share of one half.
    """

    share: Estimate
    p_value: float


def against_chance(counts: Ints) -> Floats:
    """For each option, the chance of at least its count if every answer were picked at random.

    Xu, Theune and Braun call this their multinomial test. It takes all answers to be independent.
    """
    return stats.binom.sf(counts - 1, counts.sum(), 1 / len(counts))


def head_to_head(counts: Ints) -> HeadToHead | None:
    """From people by answers: the first option, the second, and any others. None if nobody chose either.

    The interval is for other people answering on the same texts.

    >>> found = head_to_head(np.array([[0, 10]] * 6))
    >>> found.p_value, round(found.share.low, 2)
    (0.03125, 0.54)
    """
    first, second = counts[:, :2].T
    if not (chosen := first.sum() + second.sum()):
        return None
    most = int(counts.sum(axis=1).max())
    (low, above), (lowest_other, below) = _lower_limit(second, first, most), _lower_limit(first, second, most)
    return HeadToHead(
        Estimate(float(second.sum() / chosen), low, 1 - lowest_other), min(1, 2 * above, 2 * below)
    )


def head_to_head_of_totals(first: int, second: int) -> HeadToHead | None:
    """Without knowing who gave which answer, all that is left is to take them as independent."""
    if not first + second:
        return None
    test = stats.binomtest(second, first + second)
    return HeadToHead(Estimate(test.statistic, *map(float, test.proportion_ci())), float(test.pvalue))


def _lower_limit(won: Ints, lost: Ints, most: int) -> tuple[float, float]:
    """The lowest share that is not rejected, and the one-sided p-value of one half."""

    def p_value(share: float) -> float:
        return _p_not_positive(np.append(won - share * (won + lost), -share * most))

    at_half = p_value(0.5)
    ends = (0.5, 1) if at_half < _TAIL else (0, 0.5)
    limit = optimize.brentq(lambda share: p_value(share) - _TAIL, *ends, xtol=1e-7) if won.any() else 0.0
    return limit, at_half


def _p_not_positive(sizes: Floats) -> float:
    """P(sum_i sizes_i E_i <= 0), exactly: a race between two chains of exponential waits, which forget."""
    ahead, behind = sizes[sizes > 0], -sizes[sizes < 0]
    # After so many waits in all have ended: the chance that each number of them were of the first chain.
    chances = np.eye(1, len(ahead) + 1)[0]
    for ended in range(len(ahead) + len(behind) - 1):
        start, stop = max(0, ended + 1 - len(behind)), min(ended + 1, len(ahead))
        rivals = behind[ended + 1 - stop : ended + 1 - start][::-1]
        moved = chances[start:stop] * rivals / (ahead[start:stop] + rivals)
        chances[start:stop] -= moved
        chances[start + 1 : stop + 1] += moved
    return float(chances[-1])
