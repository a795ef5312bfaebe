"""Each rating beside the other ratings of its item: what every statistic of raters starts from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from dissensus.core.arrays import Floats, Ints
from dissensus.core.ratings import Ratings

_LINKS_PER_RATER = 8


@dataclass(frozen=True, eq=False)
class CoRatings:
    """A row for each known rater's rating of an item that someone else rated too, in the items' order.

    Attributes:
        counts: Items by levels, of all ratings, the anonymous ones included.
        row: Where the rating stands in the study's table.
        others: How many other ratings its item has.
        clusters: Each item's, numbered from 0. None where each was drawn alone.
    """

    raters: int
    counts: Ints
    row: Ints
    item: Ints
    rater: Ints
    step: Ints
    others: Ints
    clusters: Ints | None = None

    @classmethod
    def of(cls, ratings: Ratings, clusters: Ints | None = None) -> Self:
        item = ratings.item_index.astype(np.intp)
        others = np.bincount(item)[item] - 1
        row = np.flatnonzero((ratings.rater_index >= 0) & (others > 0))
        row = row[np.argsort(item[row], kind="stable")]
        rater, step = (values[row].astype(np.intp) for values in (ratings.rater_index, ratings.steps))
        return cls(len(ratings.raters), ratings.counts, row, item[row], rater, step, others[row], clusters)

    @property
    def levels(self) -> int:
        return self.counts.shape[1]

    @cached_property
    def sizes(self) -> Ints:
        """Each item's number of ratings."""
        return self.counts @ np.ones(self.levels, int)

    @cached_property
    def shared(self) -> Floats:
        """Each rater's number of rows."""
        return self.total()

    @cached_property
    def others_mean(self) -> Floats:
        return ((self.counts @ np.arange(self.levels))[self.item] - self.step) / self.others

    @cached_property
    def others_alike(self) -> Floats:
        """The share of the others who chose the same level."""
        return (self.counts.ravel()[self.item * self.levels + self.step] - 1) / self.others

    @cached_property
    def answers(self) -> Ints:
        """Raters by levels: how often each chose each."""
        cells = np.bincount(self.rater * self.levels + self.step, minlength=self.raters * self.levels)
        return cells.reshape(self.raters, self.levels)

    def total(self, values: Floats | Ints | None = None) -> Floats:
        return np.bincount(self.rater, values, minlength=self.raters).astype(float)

    def mean(self, values: Floats | Ints) -> Floats:
        """For each rater; 0 for one without rows."""
        return self.total(values) / np.maximum(self.shared, 1)

    def by_cell(self, values: Floats) -> Floats:
        """The sums over each rater's rows in each cluster."""
        return values if self.clusters is None else np.bincount(self._cells[1], values)

    def squares(self, values: Floats) -> Floats:
        """For each rater, the summed squares of their cells: the variance of their total."""
        rater = self.rater if self.clusters is None else self._cells[0] % self.raters
        return np.bincount(rater, self.by_cell(values) ** 2, self.raters).astype(float)

    @cached_property
    def _cells(self) -> tuple[Ints, Ints]:
        assert self.clusters is not None
        return np.unique(self.clusters[self.item] * self.raters + self.rater, return_inverse=True)

    def beside(self, values: Floats) -> Floats:
        """For each row, the sum over the other rows of its item."""
        return np.bincount(self.item, values)[self.item] - values

    @cached_property
    def pools(self) -> Ints:
        """Raters linked by any chain of shared items form a pool: 1 is the largest, and 0 is none."""
        neighbours = np.flatnonzero(self.item[1:] == self.item[:-1])
        first, second = self.rater[neighbours], self.rater[neighbours + 1]
        # A few of the links join nearly everyone, and leave little for the others to do.
        some = slice(None, None, 1 + len(first) // (_LINKS_PER_RATER * self.raters + 1))
        label = _components(first[some], second[some], self.raters)
        apart = label[first] != label[second]
        label = _components(label[first[apart]], label[second[apart]], self.raters)[label]
        linked = self.shared > 0
        _, pool, sizes = np.unique(label[linked], return_inverse=True, return_counts=True)
        numbers = np.zeros(self.raters, dtype=int)
        numbers[linked] = np.argsort(np.argsort(-sizes, kind="stable"))[pool] + 1
        return numbers


def _components(first: Ints, second: Ints, nodes: int) -> Ints:
    links = coo_array((np.ones(len(first), bool), (first, second)), (nodes, nodes))
    return connected_components(links, directed=False)[1]
