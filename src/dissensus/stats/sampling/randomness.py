"""Whether the rated items could be a random draw from their groups, one by one or in clusters."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.stats.variance import codes, summed

# Of the rated items, and of the others. More would only find differences that are too small to matter.
_MOST_COMPARED = 5000
_BINS = 8


@dataclass(frozen=True, eq=False)
class Selection:
    """A value an item.

    Attributes:
        groups: Numbered from 0. Each may have been sampled at its own rate.
        clusterings: Ways in which items may have been drawn together. The most forgiving one counts.
    """

    groups: Ints
    chosen: Bools
    clusterings: Sequence[Ints]

    def thinned(self) -> Ints:
        """A random part of the rows, which is as telling as all of them."""
        rng, sides = np.random.default_rng(0), map(np.flatnonzero, (self.chosen, ~self.chosen))
        return np.sort(np.concatenate([rng.permutation(rows)[:_MOST_COMPARED] for rows in sides]))

    def take(self, rows: Ints) -> "Selection":
        return Selection(
            codes(self.groups[rows]), self.chosen[rows], [each[rows] for each in self.clusterings]
        )

    def togetherness(self, clusters: Ints) -> float:
        """The correlation, from 0 to 1, between two items of a cluster in being chosen."""
        varies = self._spread > 0
        scores = (self.chosen - self._rate) / np.where(varies, self._spread, 1)
        totals, sizes = np.bincount(clusters, scores), np.bincount(clusters, varies)
        # Dividing by the squares that were seen keeps clusters of unequal sizes from adding noise.
        most = (sizes - 1)[clusters] @ scores**2
        return float(np.clip((totals @ totals - scores @ scores) / most, 0, 1)) if most > 0 else 0.0

    def chance(self, columns: Floats, tolerance: float = 0.0) -> float:
        """At most the chance that a random draw is as unlike its groups, in some column, as the chosen items.

        It looks at each column's level and spread, and at the first's shape, over all groups and in each. The
        bound is Bernstein's, 2 exp(-t^2 / (2 v + 2 m t / 3)), which holds for rare values too. Only what
        lies beyond `tolerance` counts as unlike.
        """
        groups, sizes, chances = self.groups, np.bincount(self.groups), []
        seen = np.bincount(groups, self.chosen)
        if not tolerance and len(np.unique(columns[:, 0])) > 2:
            columns = np.hstack([columns, _shape(columns[:, 0])])
        for _ in ("level", "spread"):
            columns = columns - (summed(columns, groups) / sizes[:, None])[groups]
            excess = _with_total(summed(columns * self.chosen[:, None], groups))
            excess = np.abs(excess) - tolerance * _with_total(np.minimum(seen, sizes - seen)[:, None])
            excess = np.maximum(excess, 0)
            scatter = np.max([v + m * excess / 3 for v, m in self._scatters(columns)], axis=0)
            bound = 2 * np.exp(-(excess**2) / (2 * scatter + 1e-9))
            chances += [bound[-1].min(), len(sizes) * bound[:-1].min()] if len(sizes) > 1 else [bound.min()]
            columns = np.abs(columns)
        return float(min(1, len(chances) * columns.shape[1] * min(chances)))

    def _scatters(self, columns: Floats) -> list[tuple[Floats, Floats]]:
        """For each clustering: the variance of the chosen items' totals, and the most that one draw adds."""
        scaled = columns * self._spread[:, None]
        apart, largest = _with_total(summed(scaled**2, self.groups)), np.abs(columns).max(axis=0)
        found = [(apart, largest)]
        for together, clusters, cells, owners in self._clustered:
            in_groups = summed(summed(scaled, cells) ** 2, owners)
            whole = np.vstack([in_groups, (summed(scaled, clusters) ** 2).sum(axis=0)])
            steps = [np.abs(summed(columns, each)).max(axis=0) for each in (cells, clusters)]
            step = np.vstack([np.broadcast_to(steps[0], in_groups.shape), steps[1]])
            found.append((apart + together * (whole - apart), largest + together * (step - largest)))
        return found

    @cached_property
    def _clustered(self) -> list[tuple[float, Ints, Ints, Ints]]:
        """Each clustering that the draw followed: how closely, its cells within groups, and their groups."""
        count = int(self.groups.max()) + 1
        found: list[tuple[float, Ints, Ints, Ints]] = []
        for clusters in map(codes, self.clusterings):
            if together := self.togetherness(clusters):
                keys, cells = np.unique(clusters * count + self.groups, return_inverse=True)
                found.append((together, clusters, cells, keys % count))
        return found

    @cached_property
    def _rate(self) -> Floats:
        return (np.bincount(self.groups, self.chosen) / np.bincount(self.groups).clip(1))[self.groups]

    @cached_property
    def _spread(self) -> Floats:
        return np.sqrt(self._rate * (1 - self._rate))


def _shape(column: Floats) -> Bools:
    """Whether each item is above, and at, some quantiles. Stated probabilities heap on a few values."""
    edges = np.unique(np.quantile(column, np.arange(1, _BINS) / _BINS, method="nearest"))
    heaps = column[:, None] == edges
    return np.hstack([column[:, None] > edges, heaps[:, heaps.mean(axis=0) > 0.05]])


def _with_total(by_group: Floats) -> Floats:
    return np.vstack([by_group, by_group.sum(axis=0)])
