"""Random parts that never separate the items of one group."""

from collections.abc import Sequence

import numpy as np

from dissensus.core.arrays import Ints


def assign_folds(groups: Ints, folds: int, seed: int) -> Ints:
    """Each item's fold. The order of the items makes no difference."""
    return _shuffled_rank(groups, seed) % folds


def split(groups: Ints, fractions: Sequence[float], seed: int) -> list[Ints]:
    """The items of each part; `fractions` are of the groups, and sum to 1."""
    rank = _shuffled_rank(groups, seed)
    ends = np.round(np.cumsum(fractions) * (rank.max() + 1))
    part = np.searchsorted(ends, rank, side="right")
    return [np.flatnonzero(part == number) for number in range(len(fractions))]


def _shuffled_rank(groups: Ints, seed: int) -> Ints:
    distinct, group = np.unique(groups, return_inverse=True)
    return np.random.default_rng(seed).permutation(len(distinct))[group]
