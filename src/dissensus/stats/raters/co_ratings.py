"""Each rating beside the other ratings of its item: what every statistic of raters starts from."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import pairwise, starmap
from typing import Self

import numpy as np

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.core.ratings import Ratings
from dissensus.stats.solvers import components

# A level with more of the ratings than this leaves the others rare.
COMMON = 0.9
# Passes over so many rows stay in the cache, and reuse their memory.
ROWS_AT_ONCE = 100_000

_FEWEST_EXCEPTIONS = 30
_LINKS_PER_RATER = 8


@dataclass(frozen=True, eq=False)
class CoRatings:
    """A row for each known rater's rating of an item that someone else rated too, in the items' order.

    Attributes:
        counts: Items by levels, of all ratings, the anonymous ones included. `sizes` counts each item's,
            and `step_sums` adds up their steps.
        row: Where the rating stands in the study's table.
        clusters: Each item's, numbered from 0. None where each was drawn alone.
        swapped: For pairs, whether the rater saw the sides the other way round.
    """

    raters: int
    counts: Ints
    sizes: Ints
    step_sums: Ints
    row: Ints
    item: Ints
    rater: Ints
    step: Ints
    clusters: Ints | None = None
    swapped: Bools | None = None

    @classmethod
    def of(cls, ratings: Ratings, clusters: Ints | None = None) -> Self:
        row = np.arange(ratings.table.height, dtype=np.int32)
        item, rater, step = ratings.item_index, ratings.rater_index, ratings.steps
        is_kept = (rater >= 0) & (ratings.sizes > 1).take(item)
        if not is_kept.all() or (item[1:] < item[:-1]).any():
            row = row[is_kept].take(np.argsort(item[is_kept], kind="stable"))
            item, rater, step = (each.take(row) for each in (item, rater, step))
        swapped = ratings.table["swapped"].to_numpy()[row] if "swapped" in ratings.table.columns else None
        by_item = ratings.counts, ratings.sizes, ratings.counts @ np.arange(len(ratings.scale))
        return cls(len(ratings.raters), *by_item, row, item, rater.astype(np.intp), step, clusters, swapped)

    @cached_property
    def parts(self) -> list[tuple[slice, Self]]:
        """The rows of some whole items at a time, with those items numbered from 0 and in no clusters."""
        # Each part also costs a pass over the raters.
        starts = np.searchsorted(self.item, self.item[:: max(ROWS_AT_ONCE, self.raters)])
        spans = starmap(slice, pairwise(np.unique([*starts, len(self.row)])))
        return [(rows, self._part(rows)) for rows in spans]

    def _part(self, rows: slice) -> Self:
        item = self.item[rows]
        items = slice(item[0], item[-1] + 1)
        return replace(
            self,
            counts=self.counts[items],
            sizes=self.sizes[items],
            step_sums=self.step_sums[items],
            row=self.row[rows],
            item=np.subtract(item, item[0], dtype=np.intp),
            rater=self.rater[rows],
            step=self.step[rows],
            clusters=None,
            swapped=None if self.swapped is None else self.swapped[rows],
        )

    def by_row(self, work: Callable[["CoRatings"], Floats]) -> Floats:
        """As `work(self)`, a part at a time."""
        found = np.empty(len(self.row))
        for rows, part in self.parts:
            found[rows] = work(part)
        return found

    def totals(self, work: Callable[..., Iterable[Floats | Ints]], *columns: Floats) -> Floats:
        """The `total` of each array that `work` makes of the rows and of these columns, a part at a time."""
        parts = self.parts or [(slice(0), self)]
        found = (
            np.array([part.total(each) for each in work(part, *(column[rows] for column in columns))])
            for rows, part in parts
        )
        return reduce(np.add, found)

    @property
    def levels(self) -> int:
        return self.counts.shape[1]

    @cached_property
    def shared(self) -> Floats:
        """Each rater's number of rows."""
        return self.answers.sum(axis=1).astype(float)

    @cached_property
    def others(self) -> Floats:
        """How many other ratings each row's item has."""
        return (self.sizes - 1.0).take(self.item)

    @cached_property
    def others_mean(self) -> Floats:
        return (self.step_sums.astype(float).take(self.item) - self.step) / self.others

    @cached_property
    def others_alike(self) -> Floats:
        """The share of the others who chose the same level."""
        return (self.counts.take(self.item * self.levels + self.step) - 1) / self.others

    def gaps(self, offsets: Floats) -> Floats:
        """Each row's steps above the others' mean, once their own offsets are taken out."""
        return self.step - self.others_mean + self.beside(offsets.take(self.rater)) / self.others

    def others_on(self, rows: Ints, shown: Ints | int) -> Floats:
        """For some rows, the share of the others who chose this level, as the rater would have seen it."""
        step = shown if self.swapped is None else np.where(self.swapped[rows], self.levels - 1 - shown, shown)
        item = self.item[rows]
        return (self.counts[item, step] - (self.step[rows] == step)) / (self.sizes[item] - 1)

    @cached_property
    def shown(self) -> Ints:
        """The steps as they were given, before any pair's vote was turned round."""
        return (
            self.step
            if self.swapped is None
            else np.where(self.swapped, self.levels - 1 - self.step, self.step)
        )

    @cached_property
    def is_rare(self) -> bool:
        """Whether nearly all ratings are one level, and too few items have any other to judge by."""
        return is_rare(self.counts, (self.sizes > 1).astype(int))

    @cached_property
    def correlation(self) -> Floats:
        """Each rater's, with the mean of their co-raters."""
        own, others, products = self.moments
        return (products / np.sqrt(np.where(own * others > 1e-9, own * others, np.nan))).clip(-1, 1)

    @cached_property
    def moments(self) -> Floats:
        """Each rater's sums of squares of the two that are `centred`, and of their products."""

        def products(part: CoRatings) -> list[Floats]:
            own, others = self.centred(part)
            return [own**2, others**2, own * others]

        return self.totals(products)

    def centred(self, part: "CoRatings") -> tuple[Floats, Floats]:
        """A part's steps and its co-raters' means, each less its mean over all the rater's rows."""
        return part.step - self.means[0].take(part.rater), part.others_mean - self.means[1].take(part.rater)

    @cached_property
    def means(self) -> Floats:
        """For each rater, those of their steps and of their co-raters'; 0 for one without rows."""
        return self.totals(lambda part: [part.step, part.others_mean]) / np.maximum(self.shared, 1)

    @cached_property
    def answers(self) -> Ints:
        """Raters by levels: how often each chose each."""
        cells = np.bincount(self.rater * self.levels + self.shown, minlength=self.raters * self.levels)
        return cells.reshape(self.raters, self.levels)

    def total(self, values: Floats | Ints) -> Floats:
        return _sums(values, self.rater, self.raters)

    def mean(self, values: Floats | Ints) -> Floats:
        """For each rater; 0 for one without rows."""
        return self.total(values) / np.maximum(self.shared, 1)

    def by_cell(self, values: Floats) -> Floats:
        """The sums over each rater's rows in each cluster."""
        return values if self.clusters is None else _sums(values, self._cells[1], len(self._cells[0]))

    def squares(self, values: Floats) -> Floats:
        """For each rater, the summed squares of their cells: the variance of their total."""
        rater = self.rater if self.clusters is None else self._cells[0] % self.raters
        return _sums(self.by_cell(values) ** 2, rater, self.raters)

    @cached_property
    def _cells(self) -> tuple[Ints, Ints]:
        assert self.clusters is not None
        return np.unique(self.clusters[self.item] * self.raters + self.rater, return_inverse=True)

    def beside(self, values: Floats) -> Floats:
        """For each row, the sum over the other rows of its item."""
        return _sums(values, self.item, len(self.counts)).take(self.item) - values

    @cached_property
    def pools(self) -> Ints:
        """Raters linked by any chain of shared items form a pool: 1 is the largest, and 0 is none."""
        first, second, meet = self.rater[:-1], self.rater[1:], self.item[:-1] == self.item[1:]
        # A few of the links join nearly everyone, and leave little for the others to do.
        some = np.flatnonzero(meet)[:: 1 + len(first) // (_LINKS_PER_RATER * self.raters + 1)]
        label = components(first[some], second[some], self.raters)
        apart = np.flatnonzero(meet & (np.diff(label.astype(np.int32).take(self.rater)) != 0))
        label = components(label[first[apart]], label[second[apart]], self.raters)[label]
        linked = self.shared > 0
        _, pool, sizes = np.unique(label[linked], return_inverse=True, return_counts=True)
        numbers = np.zeros(self.raters, dtype=int)
        numbers[linked] = np.argsort(np.argsort(-sizes, kind="stable"))[pool] + 1
        return numbers


def exceptions(counts: Ints, frequency: Ints) -> int | None:
    """Where nearly all ratings are one level, the items that have any other. A row stands for so many."""
    totals = frequency @ counts
    if totals.max() <= COMMON * totals.sum():
        return None
    return int(frequency @ (counts[:, totals.argmax()] < counts.sum(axis=1)))


def is_rare(counts: Ints, frequency: Ints) -> bool:
    found = exceptions(counts, frequency)
    return found is not None and found < _FEWEST_EXCEPTIONS


def _sums(values: Floats | Ints, group: Ints, groups: int) -> Floats:
    return np.asarray(np.bincount(group, values, groups), float)
