"""A judge's answers against people's, item by item: agreement, and the alternative annotator test."""

from dataclasses import dataclass
from typing import final

import numpy as np
from scipy.special import stdtr
from scipy.stats import false_discovery_control

from dissensus.core.arrays import Bools, Floats, Ints

FEWEST_ITEMS = 30


def distances(levels: int, ordered: bool) -> Floats:
    """Between any two levels: the number of steps or, on a nominal scale, 1 where they differ."""
    steps = np.arange(levels, dtype=float)
    return np.abs(steps[:, None] - steps) if ordered else 1 - np.eye(levels)


def to_people(counts: Ints, answers: Ints, table: Floats) -> Floats:
    """Each item's mean of `table`, over the judge's answer and each rater's."""
    return (counts * table[answers]).sum(axis=1) / counts.sum(axis=1)


def among_people(counts: Ints, table: Floats) -> Floats:
    """Each item's mean of `table`, over pairs of its raters; NaN where it has one."""
    sizes = counts.sum(axis=1)
    total = (counts @ table * counts).sum(axis=1) - counts @ table.diagonal()
    return total / np.where(sizes > 1, sizes * (sizes - 1), np.nan)


def likeliest(shares: Floats, ordered: bool) -> Ints:
    """Each row's commonest level. A tie goes to the one nearest the mean or, without order, to the first."""
    steps = np.arange(shares.shape[1])
    tied = shares >= shares.max(axis=1, keepdims=True) - 1e-6
    return np.where(tied, np.abs(steps - (shares @ steps)[:, None]) if ordered else 0, np.inf).argmin(axis=1)


@final
@dataclass(frozen=True)
class AltTest:
    """The test's outcome for each rater with enough items, and what each item added to it.

    Attributes:
        raters: Their numbers.
        p: Of the hypothesis that the rater wins more often than the judge by the margin or more.
        replaceable: Whether that is rejected, after the correction across raters.
        weights: Each item's weight in a mean over raters; zero for one that was not used.
        judge_by_item, people_by_item: How often each side won the item.
    """

    raters: Ints
    items: Ints
    judge_wins: Floats
    rater_wins: Floats
    p: Floats
    replaceable: Bools
    weights: Floats
    judge_by_item: Floats
    people_by_item: Floats

    @property
    def winning_rate(self) -> float:
        return float(self.replaceable.mean())

    @property
    def advantage(self) -> float:
        return float(self.judge_wins.mean())

    @property
    def passes(self) -> bool:
        return self.winning_rate >= 0.5


def alt_test(
    counts: Ints, votes: tuple[Ints, Ints, Ints], answers: Ints, ordered: bool, margin: float
) -> AltTest | None:
    """The alternative annotator test (Calderon, Reichart and Dror, ACL 2025; arXiv 2501.10970).

    Each rater in turn is left out, and competes with the judge to match the item's other raters: by the share
    of equal answers or, on an ordered scale, by root mean squared error. A tie is a win for both. A one-sided
    t-test asks whether rater's win rate - judge's win rate < margin, with Benjamini and Yekutieli's
    correction across raters at 0.05.

    Args:
        counts: Items by levels, anonymous ratings included.
        votes: The item, the rater (negative if anonymous) and the step of each rating.
        answers: The judge's step for each item; negative where it gave none.

    Returns:
        None where no rater has `FEWEST_ITEMS` items with an answer and a second rating.
    """
    usable = ((counts.sum(axis=1) > 1) & (answers >= 0))[votes[0]] & (votes[1] >= 0)
    usable[usable] = np.bincount(votes[1][usable])[votes[1][usable]] >= FEWEST_ITEMS
    if not usable.any():
        return None
    item, number, step = (column[usable] for column in votes)
    raters, rater, sizes = np.unique(number, return_inverse=True, return_counts=True)

    # Totals of whole numbers order the two sides as the means do, and tie exactly.
    loss = distances(counts.shape[1], ordered) ** 2
    totals = counts @ loss
    of_rater, of_judge = totals[item, step], totals[item, answers[item]] - loss[answers[item], step]
    judge_won, rater_won = (of_judge <= of_rater).astype(float), (of_rater <= of_judge).astype(float)

    judge_wins, rater_wins = (np.bincount(rater, won) / sizes for won in (judge_won, rater_won))
    lead = rater_wins - judge_wins
    error = np.sqrt(np.bincount(rater, (rater_won - judge_won - lead[rater]) ** 2) / (sizes * (sizes - 1)))
    p = stdtr(sizes - 1, (lead - margin) / np.maximum(error, 1e-12))
    replaceable = false_discovery_control(p, method="by") <= 0.05

    weights, *by_item = (
        np.bincount(item, won / sizes[rater], len(counts)).astype(float) for won in (1, judge_won, rater_won)
    )
    judge_by_item, people_by_item = (total / np.where(weights > 0, weights, 1) for total in by_item)
    return AltTest(
        raters, sizes, judge_wins, rater_wins, p, replaceable, weights, judge_by_item, people_by_item
    )
