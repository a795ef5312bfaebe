"""Tests of which of two options people prefer, when each person answers many times."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from dissensus.core.arrays import Floats, Ints

_TAIL = 0.025


@dataclass(frozen=True)
class HeadToHead:
    """The second option against the first, leaving out answers of "no difference".

    Attributes:
        share: The second option's part of the answers that chose one.
        interval: 95%, for `share`.
        p_value: Two-sided and exact, against no preference.
    """

    share: float
    interval: tuple[float, float]
    p_value: float


def against_chance(counts: Ints) -> Floats:
    """For each option, the chance of at least its count if every answer were picked at random.

    Xu, Theune and Braun call this their multinomial test. It takes all answers to be independent.
    """
    return stats.binom.sf(counts - 1, counts.sum(), 1 / len(counts))


def head_to_head(wins: Ints) -> HeadToHead | None:
    """Compare two options from participants by 2 counts. None if nobody chose either."""
    wins = wins[wins.sum(axis=1) > 0]
    if not len(wins):
        return None
    share = float(wins[:, 1].sum() / wins.sum())
    interval = _exact_interval(share, _effective_answers(wins, share))
    return HeadToHead(share, interval, sign_flip_p_value(wins[:, 1] - wins[:, 0]))


def head_to_head_of_totals(first: int, second: int) -> HeadToHead | None:
    """Without knowing who gave which answer, all that is left is to take them as independent."""
    answers = first + second
    if not answers:
        return None
    p_value = min(1.0, 2 * float(stats.binom.cdf(min(first, second), answers, 0.5)))
    return HeadToHead(second / answers, _exact_interval(second / answers, answers), p_value)


def sign_flip_p_value(margins: Ints) -> float:
    """The chance of a total this far from zero, were each person's whole margin as likely to be reversed."""
    sizes = np.sort(np.abs(margins[margins != 0]))
    losing_side = int(sizes.sum() - abs(margins.sum())) // 2
    # chance[k]: that the margins which fall on one side add up to k. Only the lower tail is needed.
    chance = np.zeros(losing_side + 1)
    chance[0] = 1
    for size in sizes:
        chance[size:] += chance[:-size]
        chance /= 2
    return min(1.0, 2 * float(chance.sum()))


def _effective_answers(wins: Ints, share: float) -> float:
    """How many independent answers would be as informative (after Korn and Graubard's survey interval)."""
    people, answers = len(wins), int(wins.sum())
    if people == 1:
        return 1
    if share in (0, 1):
        # Nothing shows how alike one person's answers are, so each person counts once.
        return people
    residuals = wins[:, 1] - share * wins.sum(axis=1)
    variance = people / (people - 1) * float(residuals @ residuals) / answers**2
    size = min(answers, share * (1 - share) / variance) if variance else answers
    # The variance is itself estimated, from the people and not from the answers.
    return size * float(stats.t.ppf(_TAIL, answers - 1) / stats.t.ppf(_TAIL, people - 1)) ** 2


def _exact_interval(share: float, answers: float) -> tuple[float, float]:
    """Clopper and Pearson's, for a number of answers that need not be whole."""
    won, lost = share * answers, (1 - share) * answers
    low = float(stats.beta.ppf(_TAIL, won, lost + 1)) if won else 0.0
    high = float(stats.beta.isf(_TAIL, won + 1, lost)) if lost else 1.0
    return low, high
