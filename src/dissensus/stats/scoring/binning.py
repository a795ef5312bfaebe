"""Observed against predicted values, averaged in bins of one or the other."""

from dataclasses import dataclass

import numpy as np

from dissensus.core.arrays import Floats, Hashes, Ints
from dissensus.core.estimate import Estimate
from dissensus.stats.intervals import share_interval
from dissensus.stats.scoring.metrics import FEWEST_TEXTS


@dataclass(frozen=True, eq=False)
class Bins:
    """For each bin that holds any items, in rising order: their number and their two means."""

    sizes: Ints
    observed: Floats
    predicted: Floats


def by_observed(observed: Floats, predicted: Floats, bins: int = 5) -> Bins:
    """One bin for zero, where small panels pile up, and equally wide ones up to the largest value."""
    # Rounding keeps a value that lies on an edge in one bin, however it was computed.
    position = (bins * observed / (observed.max() or 1.0)).round(9)
    return _average(np.ceil(position), observed, predicted)


def by_predicted(observed: Floats, predicted: Floats, bins: int = 8) -> Bins:
    """Bins with equal numbers of items, except that equal predictions stay together."""
    edges = np.quantile(predicted, np.arange(1, bins) / bins)
    return _average(np.searchsorted(edges, predicted), observed, predicted)


def _average(labels: Floats | Ints, observed: Floats, predicted: Floats) -> Bins:
    _, group, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    return Bins(sizes, np.bincount(group, observed) / sizes, np.bincount(group, predicted) / sizes)


def reliability(
    observed: Floats, predicted: Floats, groups: Hashes | Ints, bins: int = 10
) -> list[tuple[float, Estimate]]:
    """In equally wide bins of the predicted shares: their mean, and the observed shares' with its interval.

    Both are items by levels, and the levels are pooled. A bin with too few texts for an interval is left out.
    """
    position = np.minimum((bins * predicted).round(9).astype(int), bins - 1)
    group = np.broadcast_to(np.unique(groups, return_inverse=True)[1][:, None], position.shape)
    members = (position == number for number in range(bins))
    return [
        (float(predicted[inside].mean()), share_interval(observed[inside], group[inside]))
        for inside in members
        if len(np.unique(group[inside])) >= FEWEST_TEXTS
    ]
