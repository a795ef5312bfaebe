"""Hide real ratings, buy them back under each policy, and judge on those that no policy could buy."""

from collections.abc import Sequence

import numpy as np

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.core.predictions import Mixture
from dissensus.stats.dirichlet import posterior
from dissensus.stats.shares import shares_of
from dissensus.stats.spending.planning import Goal, allocate


def deal(counts: Ints, size: int, rng: np.random.Generator) -> Ints:
    """Shuffle each item's ratings. Returns 0..`size` by items by levels: the counts of the first so many."""
    dealt = np.zeros((size + 1, *counts.shape), dtype=counts.dtype)
    for number in range(size):
        left = (counts - dealt[number]).cumsum(axis=1)
        rows = np.flatnonzero(left[:, -1])
        dealt[number + 1] = dealt[number]
        dealt[number + 1, rows, (rng.integers(left[rows, -1:]) >= left[rows]).sum(axis=1)] += 1
    return dealt


class Backtest:
    """One shuffle. Each policy returns every item's error, having spent so many ratings an item."""

    def __init__(
        self, prior: Mixture, counts: Ints, goal: Goal, on_sale: int, rng: np.random.Generator
    ) -> None:
        self.prior, self.goal, self.on_sale = prior, goal, on_sale
        self.dealt = deal(counts, on_sale, rng)
        self.judges = counts - self.dealt[-1]

    def constant(self, training: Ints) -> Floats:
        """One answer for every item: the training items' mean shares, or their commoner decision."""
        if self.goal.cut_step is None:
            return self._distance(shares_of(training).mean(axis=0, keepdims=True))
        return self._wrong(_majority(training, self.goal.cut_step).mean(keepdims=True) > 0.5)

    def raw(self, spent: int) -> Floats:
        """Observed shares, or a majority vote."""
        if self.goal.cut_step is None:
            return self._distance(shares_of(self.dealt[spent]))
        return self._wrong(_majority(self.dealt[spent], self.goal.cut_step))

    def even(self, spent: float) -> Floats:
        """A fractional rating goes to that fraction of the items, at random."""
        whole, part = int(spent), spent % 1
        errors = self._judge_estimate(self.dealt[whole])
        return errors + part * (self._judge_estimate(self.dealt[whole + 1]) - errors) if part else errors

    def planned(self, spent: float, rounds: int) -> Floats:
        items = np.arange(len(self.prior))
        bought, no_floor = np.zeros_like(items), np.zeros_like(items)
        for budget in np.diff(round(spent * len(items)) * np.arange(rounds + 1) // rounds):
            seen, left = self.dealt[bought, items], self.on_sale - bought
            bought += allocate(self.prior, seen, self.goal, int(budget), no_floor, left).additional
        return self._judge_estimate(self.dealt[bought, items])

    def _judge_estimate(self, seen: Ints) -> Floats:
        belief = posterior.update(self.prior, seen)
        if self.goal.cut_step is None:
            return self._distance(posterior.expected_shares(belief))
        return self._wrong(posterior.p_majority(belief, self.goal.cut_step) > 0.5)

    def _distance(self, shares: Floats) -> Floats:
        """Less the judges' own sampling noise, so it is unbiased for the distance to the true shares."""
        judged = shares_of(self.judges)
        if self.goal.ordered:
            shares, judged = shares.cumsum(axis=1), judged.cumsum(axis=1)
        noise = (judged * (1 - judged)).sum(axis=1) / (self.judges.sum(axis=1) - 1)
        return ((shares - judged) ** 2).sum(axis=1) - noise

    def _wrong(self, decided: Bools) -> Floats:
        return (decided != _majority(self.judges, self.goal.cut_step)).astype(float)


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
