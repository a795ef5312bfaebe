"""Random parts that never separate the items of one cluster."""

from collections.abc import Sequence

import numpy as np

from dissensus.core.arrays import Hashes, Ints


def assign_folds(clusters: Ints | Hashes, folds: int, seed: int) -> Ints:
    """Each item's fold. The order of the items makes no difference."""
    return _shuffled_rank(clusters, seed) % folds


def split(clusters: Ints | Hashes, fractions: Sequence[float], seed: int) -> list[Ints]:
    """The items of each part; `fractions` are of the clusters, and sum to 1."""
    rank = _shuffled_rank(clusters, seed)
    ends = np.round(np.cumsum(fractions) * (rank.max() + 1))
    part = np.searchsorted(ends, rank, side="right")
    return [np.flatnonzero(part == number) for number in range(len(fractions))]


def _shuffled_rank(clusters: Ints | Hashes, seed: int) -> Ints:
    distinct, cluster = np.unique(clusters, return_inverse=True)
    return np.random.default_rng(seed).permutation(len(distinct))[cluster]
