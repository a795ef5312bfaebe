"""Tests of which of two options people prefer, when each person answers many times."""

from dataclasses import dataclass

import numpy as np
from scipy import signal, stats

from dissensus.core.arrays import Floats, Ints
from dissensus.core.estimate import Estimate
from dissensus.stats.intervals import unseen_share

_TAIL = 0.025
# Margins are rounded to about this many parts of a person's answers, so that their sums can be enumerated.
_PARTS = 200
_HALVINGS = 14
_PEOPLE_WITHOUT_FFT = 40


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

    The interval is for other people answering on the same texts. A few people may hold nobody of a minority
    with a strong view, and their spread cannot show that. So each limit also allows for as many people as a
    sample misses one time in twenty, who always choose the other option: the rule of three.

    >>> found = head_to_head(np.array([[0, 10]] * 6))
    >>> found.p_value, round(found.share.low, 2)
    (0.03125, 0.54)
    """
    first, second = counts[:, :2].T
    if not (chosen := first.sum() + second.sum()):
        return None
    people, most = len(counts), int(counts.sum(axis=1).max())
    unseen, parts = float(unseen_share(np.array(people))), max(1, _PARTS // most)
    with_unseen = chosen + most * people * unseen / (1 - unseen)
    low, lowest_other = (
        float(min(_lowest_share(won, lost, parts), won.sum() / with_unseen))
        for won, lost in ((second, first), (first, second))
    )
    # The chance of missing all of a minority that is large enough to even the score.
    missed = (1 + abs(np.mean(second - first)) / most) ** -people
    p_value = max(sign_flip_p_value(second - first), float(missed))
    return HeadToHead(Estimate(float(second.sum() / chosen), low, 1 - lowest_other), p_value)


def head_to_head_of_totals(first: int, second: int) -> HeadToHead | None:
    """Without knowing who gave which answer, all that is left is to take them as independent."""
    if not first + second:
        return None
    test = stats.binomtest(second, first + second)
    return HeadToHead(Estimate(test.statistic, *map(float, test.proportion_ci())), float(test.pvalue))


def sign_flip_p_value(margins: Ints) -> float:
    """The chance of a total this far from zero, were each person's whole margin as likely to be reversed."""
    losing_side = int(np.abs(margins).sum() - abs(margins.sum())) // 2
    return min(1.0, 2 * float(_chances_of_sums(np.abs(margins), 0.5, losing_side).sum()))


def _lowest_share(won: Ints, lost: Ints, parts: int) -> float:
    """The lowest share that `_p_value` does not reject. The first share tried is one half."""
    low, high = 0.0, 1.0
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (middle, high) if _p_value(won, lost, middle, parts) < _TAIL else (low, middle)
    return (low + high) / 2 if low else 0.0


def _p_value(won: Ints, lost: Ints, share: float, parts: int) -> float:
    """One-sided, against a true share this low: P(sum of m_i B_i / q_i <= 0), for B_i ~ Bernoulli(q_i).

    A person's margin is m_i = won_i - share * (won_i + lost_i). With every q_i at one half this is the
    sign-flip test, whose inversion is Hartigan's subsample interval (JASA, 1969). That needs margins
    symmetric about zero, and a high share hides rare people who lose by a lot: six unanimous people would
    prove 100%. So those who are ahead have q_i = 1 - share where that is less, which gives n unanimous people
    Clopper and Pearson's share^n. No term rises when an answer is lost, so no limit does either.
    """
    margins = won - share * (won + lost)
    kept = min(0.5, 1 - share)
    ahead = np.rint(parts * margins[margins > 0] / kept).astype(int)
    behind = np.rint(parts * -margins[margins < 0] / 0.5).astype(int)
    most = int(behind.sum())
    at_least = _chances_by_fft(behind, 0.5, most)[::-1].cumsum()[::-1]
    exactly = _chances_by_fft(ahead, kept, most)
    return float(exactly @ at_least[: len(exactly)])


def _chances_of_sums(sizes: Ints, chance: float, most: int) -> Floats:
    """By each sum up to `most`: that the sizes, each kept with this chance, add up to it."""
    chances = np.zeros(min(most, sizes.sum()) + 1)
    chances[0] = 1
    for size in sizes[sizes > 0]:
        with_it = chance * chances[:-size]
        chances *= 1 - chance
        chances[size:] += with_it
    return chances


def _chances_by_fft(sizes: Ints, chance: float, most: int) -> Floats:
    """The same, quicker for many people, and only to about 1e-16."""
    if len(sizes) <= _PEOPLE_WITHOUT_FFT:
        return _chances_of_sums(sizes, chance, most)
    halves = (_chances_by_fft(half, chance, most) for half in (sizes[::2], sizes[1::2]))
    return signal.fftconvolve(*halves)[: most + 1]
