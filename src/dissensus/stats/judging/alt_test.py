"""Whether a judge can stand in for a rater: the alternative annotator test."""

from dataclasses import dataclass
from typing import final

import numpy as np
from scipy.special import stdtr

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.stats.judging.agreement import distances
from dissensus.stats.multiplicity import adjusted

FEWEST_ITEMS = 30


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
    counts: Ints,
    votes: tuple[Ints, Ints, Ints],
    answers: Ints,
    clusters: Ints,
    ordered: bool,
    margin: float,
    weights: Floats | None = None,
) -> AltTest | None:
    """The alternative annotator test (Calderon, Reichart and Dror, ACL 2025; arXiv 2501.10970).

    Each rater in turn is left out, and competes with the judge to match the item's other raters: by the share
    of equal answers or, on an ordered scale, by root mean squared error. A tie is a win for both. A one-sided
    t-test asks whether rater's win rate - judge's win rate < margin, with Benjamini and Yekutieli's
    correction across raters at 0.05. Without clusters and weights, its error is the paper's.

    Args:
        counts: Items by levels, anonymous ratings included.
        votes: The item, the rater (negative if anonymous) and the step of each rating.
        answers: The judge's step for each item; negative where it was not asked, and one past the last
            where it failed.
        clusters: A number for each item, equal for those that were drawn together.
        weights: How many items each stands for.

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
    totals = counts @ loss.T
    of_rater, of_judge = totals[item, step], totals[item, answers[item]] - loss[answers[item], step]
    judge_won, rater_won = (of_judge <= of_rater).astype(float), (of_rater <= of_judge).astype(float)

    weight = np.ones(len(item)) if weights is None else weights[item]
    held = np.bincount(rater, weight)
    judge_wins, rater_wins = (np.bincount(rater, weight * won) / held for won in (judge_won, rater_won))
    part = weight / held[rater]
    lead = rater_wins - judge_wins
    terms = part * (rater_won - judge_won - lead[rater])
    cells, cell = np.unique(clusters[item].astype(np.int64) * len(raters) + rater, return_inverse=True)
    draws = np.bincount(cells % len(raters))
    clustered = (
        np.bincount(cells % len(raters), np.bincount(cell, terms) ** 2) * draws / np.maximum(draws - 1, 1)
    )
    # A few clusters may be alike by luck, and are never worth more than their items.
    error = np.sqrt(np.maximum(clustered, np.bincount(rater, terms**2) * sizes / (sizes - 1)))
    p = np.where(draws > 1, stdtr(np.maximum(draws - 1, 1), (lead - margin) / np.maximum(error, 1e-12)), 1)
    replaceable = adjusted(p, "by") <= 0.05

    say, *by_item = (
        np.bincount(item, won * part, len(counts)).astype(float) for won in (1, judge_won, rater_won)
    )
    judge_by_item, people_by_item = (total / np.where(say > 0, say, 1) for total in by_item)
    return AltTest(raters, sizes, judge_wins, rater_wins, p, replaceable, say, judge_by_item, people_by_item)
