"""Share a budget of ratings among items so that the expected error falls most."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dissensus.core.arrays import Floats, Ints
from dissensus.core.cores import thread_map
from dissensus.core.predictions import Mixture
from dissensus.stats.spending.forecast import decision_errors, distribution_errors, of_posterior

_CELLS_AT_ONCE = 200_000
# Too small to outweigh a real gain; it spreads ratings evenly where none is expected to change anything.
_EVENNESS = 1e-7


@dataclass(frozen=True)
class Goal:
    """The decision at `cut_step`, a miss costing `miss_cost` false alarms; or else the whole distribution."""

    ordered: bool
    cut_step: int | None = None
    miss_cost: float = 1.0

    @property
    def threshold(self) -> float:
        """From this chance of a yes on, saying yes costs least."""
        return 1 / (1 + self.miss_cost)

    @property
    def counts_mistakes(self) -> bool:
        """Whether the error is a share of the items."""
        return self.cut_step is not None and self.miss_cost == 1

    @property
    def measure(self) -> str:
        if self.cut_step is None:
            return "distribution error"
        return "wrong decisions" if self.counts_mistakes else "cost an item, in false alarms"

    def forecast(self, prior: Mixture, counts: Floats | Ints, most: int) -> tuple[Floats, Floats | None]:
        """Items by 0..`most` more ratings: the expected error. With a cut, also the chance of a yes."""
        step = self.cut_step
        if step is None:
            errors = partial(distribution_errors, ordered=self.ordered, most=most)
            return of_posterior(errors, prior, counts), None
        costs = partial(decision_errors, cut_step=step, most=most, miss_cost=self.miss_cost)
        both = of_posterior(lambda belief: np.column_stack(costs(belief)), prior, counts)
        return both[:, :-1], both[:, -1]


def allocate(errors: Floats, held: Ints, budget: int, least: Ints, most: Ints) -> Ints:
    """Give each item between `least` and `most` more ratings: `budget` in all, or as many as `most` allows.

    `errors` is a forecast that reaches `most`, or all that the budget could buy. `budget` must cover `least`.
    """
    spare = min(budget, int(most.sum())) - int(least.sum())
    most = np.minimum(most, least + spare)
    widest = int((most - least).max())
    worth = np.empty((len(errors), widest))
    rows = max(1, _CELLS_AT_ONCE // errors.shape[1])

    def appraise(start: int) -> None:
        part = slice(start, start + rows)
        bought = least[part, None] + np.arange(widest + 1)
        reachable = np.take_along_axis(errors[part], np.minimum(bought, most[part, None]), axis=1)
        offers = _worth_with_look_ahead(reachable) + _EVENNESS / (held[part, None] + bought[:, 1:])
        worth[part] = np.where(bought[:, 1:] <= most[part, None], offers, -np.inf)

    list(thread_map(appraise, range(0, len(errors), rows)))
    additional = least + _take_best(worth, spare)
    _move_stranded(additional, errors, least, most)
    return additional


def spread_evenly(held: Ints, budget: int, least: Ints, most: Ints) -> Floats:
    """Level the items' totals from below. A fraction is the chance of getting one of the last ratings."""
    low, high = 0, int((held + most).max())
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if np.clip(middle - held, least, most).sum() <= budget else (low, middle)
    under, over = np.clip(low - held, least, most), np.clip(high - held, least, most)
    return under + (over - under) * (budget - under.sum()) / max(1, (over - under).sum())


def _worth_with_look_ahead(errors: Floats) -> Floats:
    """What each further rating is worth: the slopes of the errors' convex hull.

    Where one rating cannot flip a decision but three can, each of the three is worth a third of their gain.
    """
    errors = np.ascontiguousarray(errors.T)
    worth = np.full((len(errors) - 1, errors.shape[1]), np.inf)
    for start in range(len(worth)):
        best = np.full(errors.shape[1], -np.inf)
        for end in range(len(worth), start, -1):
            np.maximum(best, (errors[start] - errors[end]) / (end - start), out=best)
            np.minimum(worth[end - 1], best, out=worth[end - 1])
    return worth.T


def _take_best(worth: Floats, count: int) -> Ints:
    """How many of the `count` highest cells each row holds. Ties go to the earlier row."""
    if count == 0:
        return np.zeros(len(worth), dtype=np.int64)
    price = np.partition(worth, -count, axis=None)[-count]
    sure, tied = (worth > price).sum(axis=1), (worth == price).sum(axis=1)
    return sure + np.clip(count - sure.sum() - (tied.cumsum() - tied), 0, tied)


def _move_stranded(additional: Ints, errors: Floats, least: Ints, most: Ints) -> None:
    """The budget may end partway through ratings that only pay together. Move those to where one helps."""
    for _ in range(errors.shape[1]):
        reached = error_at(errors, additional)
        gain = reached - error_at(errors, np.minimum(additional + 1, most))
        loss = np.where(additional > least, error_at(errors, np.maximum(additional - 1, 0)) - reached, np.inf)
        giver = np.argmin(loss)
        gain[giver] = 0.0
        if gain.max() <= loss[giver] + _EVENNESS:
            return
        additional[giver] -= 1
        additional[np.argmax(gain)] += 1


def error_at(errors: Floats, additional: Floats | Ints) -> Floats:
    rows, whole = np.arange(len(errors)), np.floor(additional).astype(int)
    lower, upper = errors[rows, whole], errors[rows, np.ceil(additional).astype(int)]
    return lower + (upper - lower) * (additional - whole)
