"""Studies in which an item's first ratings decided whether it got more, and the ratings that came first.

Any figure that pools such panels is biased: a tie-breaker always sides with someone, and a second look
corrects false alarms and never misses. The first round was given before anything was decided, so it is not.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.stats.patterns import Patterns
from dissensus.stats.shares import shares_of

# A measure of rows of counts, and the most that it may be without calling for another rating.
Rule = tuple[Callable[[Ints], Ints], int]

_FEWEST = 6
# A few items that were picked for everyone to rate are no reason to withhold a figure.
_MANY = 20
_MOST_SIZES = 10
_STANDARD_ERRORS = 4.5
_GAP_IN_SHARE = 0.1
_TIMES_AS_DIVIDED = 3
# The share of items that may break a rule, or whose times may be lacking.
_SLIPS = 0.02
_SHUFFLES = 60
# Of the changes in size from one item to the next that a random order would give.
_CHANGES_IN_BATCHES = 0.25


def telling_sizes(patterns: Patterns, ordered: bool) -> Iterator[tuple[int, bool]]:
    """Each size of panel whose items clearly differ from those with more ratings, and whether grossly."""
    sizes, items = patterns.sizes, patterns.frequency
    for size in np.unique(sizes[sizes > 0])[:-1][:_MOST_SIZES].tolist():
        rows = sizes >= size
        values = _features(patterns.counts[rows], ordered)
        went_on = sizes[rows] > size
        more, rest, clear = _compared(values, items[rows], went_on)
        if size == 1:
            gaps = np.abs(more - rest) * items[sizes == 1].sum() / items[rows].sum()
            clear, gross = clear[2:], gaps[2:] >= _GAP_IN_SHARE
        else:
            gross = (more >= _TIMES_AS_DIVIDED * rest) & (np.arange(len(more)) < 2)
        if clear.any():
            yield size, bool((clear & gross).any() and np.bincount(went_on, items[rows]).min() >= _MANY)


@dataclass(frozen=True, eq=False)
class Looks:
    """The items that have `size` ratings stopped there, and those with more went on.

    Attributes:
        item, step: Of each rating.
    """

    counts: Ints
    item: Ints
    step: Ints
    ordered: bool
    size: int

    @property
    def went_on(self) -> Bools:
        return self.counts.sum(axis=1) > self.size

    @property
    def stopped(self) -> Bools:
        return self.counts.sum(axis=1) == self.size

    def places(self, keys: Floats | Ints) -> Ints:
        """Each rating's place in its item, from 0, by rising key. Equal keys keep their order."""
        order, sizes = np.lexsort((keys, self.item)), self.counts.sum(axis=1)
        places = np.empty(len(order), np.intp)
        places[order] = np.arange(len(order)) - np.repeat(sizes.cumsum() - sizes, sizes)
        return places

    def is_timed(self, times: Floats) -> bool:
        """Whether the times set the first round apart, as dates alone may not."""
        moved = (self.places(times) < self.size) != (self.places(-times) >= self._sizes - self.size)
        return self._are_few(
            self.went_on & (np.bincount(self.item, moved | np.isnan(times), len(self.counts)) > 0)
        )

    def is_sorted(self, places: Ints) -> bool:
        """Whether this order goes by level, and so says nothing of time."""
        order = np.lexsort((places, self.item))
        moves = np.diff(self.step[order])[places[order][1:] > 0]
        return bool((moves >= 0).all() or (moves <= 0).all())

    def rule(self, rng: np.random.Generator) -> tuple[Rule, Ints] | None:
        """The threshold that the study evidently followed, if any, and places that `_drawn` gives for it."""
        counts = self.counts[self.went_on]
        fewer = counts - np.eye(counts.shape[1], dtype=int)[counts.argmax(axis=1)]
        for measure in _measures(counts.shape[1], self.ordered):
            rule = measure, int(np.quantile(measure(self.counts[self.stopped]), 1 - _SLIPS, method="higher"))
            # No order can help an item that would have stopped with all its ratings, and with one fewer.
            if self._are_few(np.maximum(measure(counts), measure(fewer)) <= rule[1]):
                places = self._drawn(rule, rng)
                if self.follows(rule, places):
                    return rule, places
        return None

    def follows(self, rule: Rule, places: Ints) -> bool:
        return self._are_few(self._breaks(rule, places))

    def _drawn(self, rule: Rule, rng: np.random.Generator) -> Ints:
        """Places at random, among the orders that follow the rule.

        Given an item's counts, those orders are equally likely whatever its true shares, so the first round
        is distributed as the real one (Girshick, Mosteller and Savage, Ann. Math. Stat. 17, 1946).
        """
        places = self.places(rng.random(len(self.item)))
        for _ in range(_SHUFFLES):
            again = self._breaks(rule, places)
            if not len(rows := np.flatnonzero(again[self.item])):
                break
            item = (again.cumsum() - 1)[self.item[rows]]
            some = Looks(self.counts[again], item, self.step[rows], self.ordered, self.size)
            places[rows] = some.places(rng.random(len(rows)))
        return places

    def decided(self, places: Ints) -> bool:
        """Whether the first round sets apart the items that went on, by luck that later ratings lack."""
        if self._goes_by_batch:
            return False
        went_on, first = self.went_on, _features(self._counted(places < self.size), self.ordered)
        more, rest, clear = _compared(first, went_on | self.stopped, went_on)
        luck = (first[went_on] - _features(self.counts[went_on], self.ordered)) * np.sign(more - rest)
        plain = luck.sum(axis=0) > _STANDARD_ERRORS * np.sqrt((luck**2).sum(axis=0)) + 1e-9
        return bool((clear & plain).any())

    @property
    def _goes_by_batch(self) -> bool:
        """Whether neighbours share a size of panel, in a file that is not just sorted by it.

        A batch has its own raters and often its own topic, so its items are no independent evidence.
        """
        sizes = self.counts.sum(axis=1)
        by_chance = len(sizes) * (1 - ((np.bincount(sizes) / len(sizes)) ** 2).sum())
        return bool(_FEWEST <= np.count_nonzero(np.diff(sizes)) < _CHANGES_IN_BATCHES * by_chance)

    @property
    def _sizes(self) -> Ints:
        return self.counts.sum(axis=1)[self.item]

    def _counted(self, kept: Bools) -> Ints:
        cells = self.item[kept].astype(np.int64) * self.counts.shape[1] + self.step[kept]
        return np.bincount(cells, minlength=self.counts.size).reshape(self.counts.shape)

    def _breaks(self, rule: Rule, places: Ints) -> Bools:
        """The items that would have stopped sooner. A measure moves one way, so the two ends tell."""
        first, but_last = self._counted(places < self.size), self._counted(places < self._sizes - 1)
        measure, most = rule
        return self.went_on & (np.minimum(measure(first), measure(but_last)) <= most)

    def _are_few(self, items: Bools) -> bool:
        return bool(items.sum() <= _SLIPS * min(self.went_on.sum(), self.stopped.sum()))


def _measures(levels: int, ordered: bool) -> Iterator[Callable[[Ints], Ints]]:
    """How few agree, how many answers there are, how far apart, and whether any is flagged."""

    def lowest(counts: Ints) -> Ints:
        return (counts > 0).argmax(axis=1)

    def highest(counts: Ints) -> Ints:
        return levels - 1 - lowest(counts[:, ::-1])

    yield lambda counts: -counts.max(axis=1)
    yield lambda counts: (counts > 0).sum(axis=1)
    if ordered:
        yield from (lambda counts: highest(counts) - lowest(counts), highest, lambda counts: -lowest(counts))
    else:
        for level in np.eye(levels, dtype=int):
            yield from (partial(np.inner, level), partial(np.inner, 1 - level))


def _features(counts: Ints, ordered: bool) -> Floats:
    """How often two ratings differ, and how far; then the shares. None depends on a panel's size."""
    sizes, shares = counts.sum(axis=1), shares_of(counts)
    differ = 1 - (shares**2).sum(axis=1)
    steps = np.arange(counts.shape[1])
    far = shares @ steps**2 - (shares @ steps) ** 2 if ordered else differ
    spread = np.column_stack([differ, far]) * (sizes / np.maximum(sizes - 1, 1))[:, None]
    return np.hstack([spread, shares.cumsum(axis=1) if ordered else shares])


def _compared(values: Floats, items: Ints | Bools, first: Bools) -> tuple[Floats, Floats, Bools]:
    """Each column's mean among the `first` rows and among the others, and whether their gap is clear."""
    weights = np.array([items * first, items * ~first], float)
    totals = weights.sum(axis=1, keepdims=True)
    one, other = weights @ values / np.maximum(totals, 1)
    # The larger variance serves both sides, since a small side may show none by luck.
    variance = (weights @ values**2 / np.maximum(totals, 1) - np.array([one, other]) ** 2).max(axis=0)
    error = np.sqrt(variance.clip(min=1e-9) * (1 / np.maximum(totals, 1)).sum())
    return one, other, (np.abs(one - other) > _STANDARD_ERRORS * error) & (totals.min() >= _FEWEST)
