"""Hide real ratings, buy them back under each policy, and judge on those that no policy could buy."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.core.predictions import Mixture
from dissensus.core.ratings import Ratings
from dissensus.stats.dirichlet import posterior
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
        self.shuffle, self.prior, self.goal = shuffle, prior, shuffle.goal
        # By ratings bought, then by item: what the estimate takes them to say.
        self.seen = np.stack(
            [leans.as_pool(each, prior) if leans else each.counts for each in shuffle.bought]
        )

    def even(self, spent: float) -> Floats:
        """A fractional rating goes to that fraction of the items, at random."""
        whole, part = int(spent), spent % 1
        errors = self._errors(self.seen[whole])
        return errors + part * (self._errors(self.seen[whole + 1]) - errors) if part else errors

    def planned(self, spent: float, rounds: int) -> Floats:
        items, on_sale = np.arange(len(self.prior)), len(self.seen) - 1
        bought, no_floor = np.zeros_like(items), np.zeros_like(items)
        for budget in np.diff(round(spent * len(items)) * np.arange(rounds + 1) // rounds):
            if budget:
                errors, _ = self.goal.forecast(self.prior, self.seen[bought, items], on_sale - bought.min())
                bought += allocate(errors, bought, int(budget), no_floor, on_sale - bought)
        return self._errors(self.seen[bought, items])

    def _errors(self, seen: Floats | Ints) -> Floats:
        if self.goal.cut_step is None:
            return self.shuffle.distance(of_posterior(posterior.expected_shares, self.prior, seen))
        chance = of_posterior(partial(posterior.p_majority, cut_step=self.goal.cut_step), self.prior, seen)
        return self.shuffle.wrong(chance > 0.5)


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
