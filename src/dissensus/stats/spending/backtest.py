"""Hide real ratings, buy them back under each policy, and judge on those that no policy could buy."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.core.predictions import Mixture
from dissensus.core.ratings import Ratings
from dissensus.stats.dirichlet.posterior import expected_shares
from dissensus.stats.raters.panel_lean import Leans
from dissensus.stats.shares import shares_of
from dissensus.stats.spending.beliefs import of_posterior
from dissensus.stats.spending.planning import Goal, allocate


def turns(items: Ints, rng: np.random.Generator) -> Ints:
    """Each rating's place, from 0, in a shuffle of its item's ratings."""
    order = np.lexsort((rng.random(len(items)), items))
    turn = np.empty(len(items), dtype=int)
    turn[order] = np.arange(len(items)) - np.searchsorted(items[order], items[order])
    return turn


class Shuffle:
    """The first `on_sale` of each item's ratings can be bought, in order. The others are held back."""

    def __init__(self, ratings: Ratings, goal: Goal, on_sale: int, rng: np.random.Generator) -> None:
        self.goal, turn = goal, turns(ratings.item_index, rng)
        self.bought = [only(ratings, turn < size) for size in range(on_sale + 1)]
        self.held_back = ratings.counts - self.bought[-1].counts

    def constant(self, training: Ints) -> Floats:
        """One answer for every item: the training items' mean shares, or their commoner decision."""
        if self.goal.cut_step is None:
            return self.distance(shares_of(training).mean(axis=0, keepdims=True))
        return self.wrong(_majority(training, self.goal.cut_step).mean(keepdims=True) > 0.5)

    def raw(self, spent: int) -> Floats:
        """Observed shares, or a majority vote."""
        if self.goal.cut_step is None:
            return self.distance(shares_of(self.bought[spent].counts))
        return self.wrong(_majority(self.bought[spent].counts, self.goal.cut_step))

    def distance(self, shares: Floats) -> Floats:
        """Less the held-back ratings' own sampling noise, so it is unbiased for the distance to the truth.

        One rating alone does not show its noise, which then adds the same to every policy's error.
        """
        judged, sizes = shares_of(self.held_back), self.held_back.sum(axis=1)
        if self.goal.ordered:
            shares, judged = shares.cumsum(axis=1), judged.cumsum(axis=1)
        noise = (judged * (1 - judged)).sum(axis=1) / np.maximum(sizes - 1, 1)
        return ((shares - judged) ** 2).sum(axis=1) - noise

    def wrong(self, decided: Bools) -> Floats:
        return (decided != _majority(self.held_back, self.goal.cut_step)).astype(float)


class Backtest:
    """One prior on one shuffle. Each policy spends so many ratings an item, and returns their errors."""

    def __init__(self, shuffle: Shuffle, prior: Mixture, leans: Leans | None = None) -> None:
        goal, on_sale = shuffle.goal, len(shuffle.bought) - 1
        # An item's error and its outlook depend only on how many of its ratings were bought.
        self.errors = np.empty((on_sale + 1, len(prior)))
        self.outlooks = np.empty((on_sale + 1, len(prior), on_sale + 1))
        for size, ratings in enumerate(shuffle.bought):
            seen = leans.as_pool(ratings, prior) if leans else ratings.counts
            outlook, chance = goal.forecast(prior, seen, on_sale - size)
            self.outlooks[size] = np.pad(outlook, ((0, 0), (0, size)), mode="edge")
            if chance is None:
                self.errors[size] = shuffle.distance(of_posterior(expected_shares, prior, seen))
            else:
                self.errors[size] = shuffle.wrong(chance > 0.5)

    def even(self, spent: float) -> Floats:
        """A fractional rating goes to that fraction of the items, at random."""
        lower, upper = self.errors[math.floor(spent)], self.errors[math.ceil(spent)]
        return lower + spent % 1 * (upper - lower)

    def planned(self, spent: float, rounds: int) -> Floats:
        items, on_sale = np.arange(self.errors.shape[1]), len(self.errors) - 1
        bought, no_floor = np.zeros_like(items), np.zeros_like(items)
        for budget in np.diff(round(spent * len(items)) * np.arange(rounds + 1) // rounds):
            bought += allocate(self.outlooks[bought, items], bought, int(budget), no_floor, on_sale - bought)
        return self.errors[bought, items]


def only(ratings: Ratings, kept: Bools) -> Ratings:
    """The same items, with some of their ratings."""
    return replace(ratings, table=ratings.table.filter(kept))


def ratings_to_match(spent: Sequence[float], errors: Floats, target: float) -> float:
    """Where a curve of errors first comes down to `target`, by straight lines; infinite if it never does."""
    reached = np.flatnonzero(errors <= target + 1e-12)
    if not len(reached):
        return float("inf")
    after = int(reached[0])
    if after == 0:
        return float(spent[0])
    return float(np.interp(target, errors[[after, after - 1]], [spent[after], spent[after - 1]]))


def _majority(counts: Ints, cut_step: int | None) -> Bools:
    """A tie is no."""
    return 2 * counts[:, cut_step:].sum(axis=1) > counts.sum(axis=1)
