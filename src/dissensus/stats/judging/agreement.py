"""Measures of agreement between a judge's answers and people's ratings, on plain arrays."""

import numpy as np
from scipy.special import ndtr

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.core.estimate import Estimate
from dissensus.stats.intervals import Bounds, score_interval
from dissensus.stats.multiplicity import adjusted
from dissensus.stats.variance import Variance, powers, summed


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


def kappa(shares: Floats, answers: Ints, clusters: Ints, weights: Floats) -> Estimate | None:
    """Cohen's, between the judge and a random rater of each item. None where neither ever varies.

    >>> kappa(np.eye(2)[[0, 0, 1, 1]], np.array([0, 1, 1, 1]), np.arange(4), np.ones(4)).value
    0.5
    """
    items, levels = shares.shape
    if not items:
        return None
    weights = weights / weights.sum()
    # A failure is a category that no rater uses.
    of_people, of_judge = np.append(weights @ shares, 0), np.bincount(answers, weights, levels + 1)
    matched = np.where(answers < levels, shares[np.arange(items), answers % levels], 0)
    by_chance = float(of_people @ of_judge)
    if by_chance > 1 - 1e-12:
        return None
    value = 1 - float(weights @ (1 - matched)) / (1 - by_chance)
    moves_chance = of_people[answers] + shares @ of_judge[:-1] - 2 * by_chance
    terms = weights * (matched - weights @ matched - (1 - value) * moves_chance) / (1 - by_chance)
    room = np.array([1, 2 * (1 - value)]) / (1 - by_chance)
    ends = score_interval(value, Variance.of(terms, clusters), Bounds(-1, 1), room)
    return Estimate(value) if np.isnan(ends).any() else Estimate(value, *map(float, ends))


def spearman(first: Floats, second: Floats, weights: Floats) -> float | None:
    """None where either never varies. Each value is ranked by the weight of those below it."""
    ranks = []
    for values in (first, second):
        distinct, places = np.unique(values, return_inverse=True)
        if len(distinct) < 2:
            return None
        held = np.bincount(places, weights)
        ranks.append((held.cumsum() - held / 2)[places])
    covariance = np.cov(ranks, aweights=weights)
    return float(covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1]))


def mcnemar(excess: Floats, clusters: Ints) -> float:
    """The two-sided p-value of a sum of paired differences, were each cluster's sign a toss of a coin.

    This is Durkalski's form for clusters (Statistics in Medicine 22, 2003), with Yates's correction.

    >>> round(mcnemar(np.array([1.0] * 9 + [-1] + [0] * 90), np.arange(100)), 3)
    0.027
    """
    totals = summed(excess, clusters)
    sizes = np.abs(totals[np.abs(totals) > 1e-9])
    if not len(sizes):
        return 1.0
    return float(2 * ndtr(-max(abs(totals.sum()) - sizes.min(), 0) / np.sqrt(sizes @ sizes)))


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
