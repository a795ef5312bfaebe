"""A judge's answers against people's, item by item: agreement, kappa and the alternative annotator test."""

from dataclasses import dataclass
from typing import final

import numpy as np
from scipy.special import ndtr, stdtr

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.core.estimate import Estimate
from dissensus.stats.intervals import Bounds, score_interval
from dissensus.stats.multiplicity import adjusted
from dissensus.stats.variance import Variance, powers, summed

FEWEST_ITEMS = 30


def distances(levels: int, ordered: bool) -> Floats:
    """From an answer to a rating: the number of steps or, on a nominal scale, 1 where they differ.

    A last row is for a failure, such as a refusal, which is as far from each rating as an answer can be.
    """
    steps = np.arange(levels, dtype=float)
    between = np.abs(steps[:, None] - steps) if ordered else 1 - np.eye(levels)
    return np.vstack([between, np.maximum(between.max(axis=0), 1)])


def to_people(counts: Ints, answers: Ints, table: Floats) -> Floats:
    """Each item's mean of `table`, over the judge's answer and each rater's."""
    return (counts * table[answers]).sum(axis=1) / counts.sum(axis=1)


def among_people(counts: Ints, table: Floats) -> Floats:
    """Each item's mean of `table`, over pairs of its raters; NaN where it has one."""
    sizes = counts.sum(axis=1)
    total = (counts @ table[:-1] * counts).sum(axis=1) - counts @ table.diagonal()
    return total / np.where(sizes > 1, sizes * (sizes - 1), np.nan)


def likeliest(shares: Floats, ordered: bool) -> Ints:
    """Each row's commonest level. A tie goes to the one nearest the mean or, without order, to the first."""
    steps = np.arange(shares.shape[1])
    tied = shares >= shares.max(axis=1, keepdims=True) - 1e-6
    return np.where(tied, np.abs(steps - (shares @ steps)[:, None]) if ordered else 0, np.inf).argmin(axis=1)


def kappa(shares: Floats, answers: Ints, clusters: Ints) -> Estimate | None:
    """Cohen's, between the judge and a random rater of each item. None where neither ever varies.

    >>> kappa(np.eye(2)[[0, 0, 1, 1]], np.array([0, 1, 1, 1]), np.arange(4)).value
    0.5
    """
    items, levels = shares.shape
    if not items:
        return None
    # A failure is a category that no rater uses.
    of_people, of_judge = np.append(shares.mean(axis=0), 0), np.bincount(answers, None, levels + 1) / items
    matched = np.where(answers < levels, shares[np.arange(items), answers % levels], 0)
    by_chance = float(of_people @ of_judge)
    if by_chance > 1 - 1e-12:
        return None
    value = float(matched.mean() - by_chance) / (1 - by_chance)
    moves_chance = of_people[answers] + shares @ of_judge[:-1] - 2 * by_chance
    terms = (matched - matched.mean() - (1 - value) * moves_chance) / (items * (1 - by_chance))
    room = np.array([1, 2 * (1 - value)]) / (1 - by_chance)
    ends = score_interval(value, Variance.of(terms, clusters), Bounds(-1, 1), room)
    return Estimate(value) if np.isnan(ends).any() else Estimate(value, *map(float, ends))


def differ(outcomes: Floats, chosen: Bools, clusters: Ints) -> bool:
    """Whether the chosen items clearly differ from the others in the mean of any column. NaN is unknown."""
    known = ~np.isnan(outcomes)
    means = outcomes.sum(axis=0, where=known) / np.maximum(known.sum(axis=0), 1)
    centred, side = np.where(known, outcomes - means, 0), chosen - chosen.mean()
    terms = side[:, None] * centred
    # The second is the variance under shuffling, which holds where a few items lack a rare level.
    variance = np.maximum(powers(summed(terms, clusters), 2), powers(centred, 2) * side.var())
    varies = variance > 1e-12
    p = 2 * ndtr(-np.abs(terms.sum(axis=0)[varies]) / np.sqrt(variance[varies]))
    return bool((adjusted(p, "holm") <= 0.05).any())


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
    counts: Ints, votes: tuple[Ints, Ints, Ints], answers: Ints, clusters: Ints, ordered: bool, margin: float
) -> AltTest | None:
    """The alternative annotator test (Calderon, Reichart and Dror, ACL 2025; arXiv 2501.10970).

    Each rater in turn is left out, and competes with the judge to match the item's other raters: by the share
    of equal answers or, on an ordered scale, by root mean squared error. A tie is a win for both. A one-sided
    t-test asks whether rater's win rate - judge's win rate < margin, with Benjamini and Yekutieli's
    correction across raters at 0.05. Its error allows for clusters, and without them it is the paper's.

    Args:
        counts: Items by levels, anonymous ratings included.
        votes: The item, the rater (negative if anonymous) and the step of each rating.
        answers: The judge's step for each item; negative where it was not asked, and one past the last
            where it failed.
        clusters: A number for each item, equal for those that were drawn together.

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

    judge_wins, rater_wins = (np.bincount(rater, won) / sizes for won in (judge_won, rater_won))
    lead = rater_wins - judge_wins
    terms = (rater_won - judge_won - lead[rater]) / sizes[rater]
    cells, cell = np.unique(clusters[item].astype(np.int64) * len(raters) + rater, return_inverse=True)
    draws = np.bincount(cells % len(raters))
    clustered = (
        np.bincount(cells % len(raters), np.bincount(cell, terms) ** 2) * draws / np.maximum(draws - 1, 1)
    )
    # A few clusters may be alike by luck, and are never worth more than their items.
    error = np.sqrt(np.maximum(clustered, np.bincount(rater, terms**2) * sizes / (sizes - 1)))
    p = np.where(draws > 1, stdtr(np.maximum(draws - 1, 1), (lead - margin) / np.maximum(error, 1e-12)), 1)
    replaceable = adjusted(p, "by") <= 0.05

    weights, *by_item = (
        np.bincount(item, won / sizes[rater], len(counts)).astype(float) for won in (1, judge_won, rater_won)
    )
    judge_by_item, people_by_item = (total / np.where(weights > 0, weights, 1) for total in by_item)
    return AltTest(
        raters, sizes, judge_wins, rater_wins, p, replaceable, weights, judge_by_item, people_by_item
    )
