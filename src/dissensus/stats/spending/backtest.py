"""Hide real ratings, buy them back under each policy, and judge on those that no policy could buy."""

import math
from dataclasses import replace

import numpy as np

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.core.predictions import Mixture
from dissensus.core.ratings import Ratings
from dissensus.stats.dirichlet.posterior import expected_shares
from dissensus.stats.shares import shares_of
from dissensus.stats.spending.forecast import of_posterior
from dissensus.stats.spending.labels import vote_margin
from dissensus.stats.spending.leans import Leans
from dissensus.stats.spending.planning import Goal, allocate


def turns(items: Ints, rng: np.random.Generator) -> Ints:
    """Each rating's place, from 0, in a shuffle of its item's ratings."""
    order = np.lexsort((rng.random(len(items)), items))
    turn = np.empty(len(items), dtype=int)
    turn[order] = np.arange(len(items)) - np.searchsorted(items[order], items[order])
    return turn


class Shuffle:
    """The first `on_sale` of each item's ratings can be bought, in order. The others are held back.

    An outcome has a row an item: its error and, for a decision, whether it was a hit and whether a miss.
    """

    def __init__(self, ratings: Ratings, goal: Goal, on_sale: int, rng: np.random.Generator) -> None:
        self.goal, turn = goal, turns(ratings.item_index, rng)
        self.bought = [only(ratings, turn < size) for size in range(on_sale + 1)]
        self.held_back = ratings.counts - self.bought[-1].counts

    def constant(self, training: Ints) -> Floats:
        """One answer for every item: the training items' mean shares, or the decision that costs less here.

        A vote that knows nothing errs between the two decisions, and so would beat the worse one.
        """
        if self.goal.cut_step is None:
            return self.distance(shares_of(training).mean(axis=0, keepdims=True))
        return min(
            (self.judged(np.array([each])) for each in (False, True)), key=lambda each: each[:, 0].sum()
        )

    def raw(self, spent: int) -> Floats:
        """Observed shares, or a majority vote."""
        if self.goal.cut_step is None:
            return self.distance(shares_of(self.bought[spent].counts))
        return self.judged(_majority(self.bought[spent].counts, self.goal.cut_step))

    def ratings_to_settle(self, panel: int) -> Ints:
        """How many each item takes, if buying stops once the rest of the panel could not turn its vote."""
        steps = enumerate(vote_margin(each.counts, self.goal.cut_step) for each in self.bought[:panel])
        return np.sum([(-(panel - n) < margin) & (margin <= panel - n) for n, margin in steps], axis=0)

    def distance(self, shares: Floats) -> Floats:
        """Less the held-back ratings' own sampling noise, so it is unbiased for the distance to the truth.

        One rating alone does not show its noise, which then adds the same to every policy's error.
        """
        judged, sizes = shares_of(self.held_back), self.held_back.sum(axis=1)
        if self.goal.ordered:
            shares, judged = shares.cumsum(axis=1), judged.cumsum(axis=1)
        noise = (judged * (1 - judged)).sum(axis=1) / np.maximum(sizes - 1, 1)
        return (((shares - judged) ** 2).sum(axis=1) - noise)[:, None]

    def judged(self, decided: Bools) -> Floats:
        yes = _majority(self.held_back, self.goal.cut_step)
        missed = yes & ~decided
        return np.column_stack([self.goal.miss_cost * missed + (decided & ~yes), yes & decided, missed])


class Backtest:
    """One prior on one shuffle. Each policy spends so many ratings an item, and returns the outcome."""

    def __init__(self, shuffle: Shuffle, prior: Mixture, leans: Leans | None = None) -> None:
        goal, on_sale = shuffle.goal, len(shuffle.bought) - 1
        # An item's outcome and its forecast depend only on how many of its ratings were bought.
        outcomes, self.forecasts = [], np.empty((on_sale + 1, len(prior), on_sale + 1))
        for size, ratings in enumerate(shuffle.bought):
            seen = leans.as_pool(ratings, prior) if leans else ratings.counts
            forecast, chance = goal.forecast(prior, seen, on_sale - size)
            self.forecasts[size] = np.pad(forecast, ((0, 0), (0, size)), mode="edge")
            if chance is None:
                outcomes.append(shuffle.distance(of_posterior(expected_shares, prior, seen)))
            else:
                outcomes.append(shuffle.judged(chance >= goal.threshold))
        self.outcomes = np.array(outcomes, dtype=float)

    def even(self, spent: float) -> Floats:
        """A fractional rating goes to that fraction of the items, at random."""
        lower, upper = self.outcomes[math.floor(spent)], self.outcomes[math.ceil(spent)]
        return lower + spent % 1 * (upper - lower)

    def planned(self, spent: float, rounds: int) -> Floats:
        items, on_sale = np.arange(self.outcomes.shape[1]), len(self.outcomes) - 1
        bought, no_floor = np.zeros_like(items), np.zeros_like(items)
        for budget in np.diff(round(spent * len(items)) * np.arange(rounds + 1) // rounds):
            bought += allocate(self.forecasts[bought, items], bought, int(budget), no_floor, on_sale - bought)
        return self.outcomes[bought, items]


def only(ratings: Ratings, kept: Bools) -> Ratings:
    """The same items, with some of their ratings."""
    return replace(ratings, table=ratings.table.filter(kept))


def _majority(counts: Ints, cut_step: int | None) -> Bools:
    """A tie is no."""
    return vote_margin(counts, cut_step) > 0
