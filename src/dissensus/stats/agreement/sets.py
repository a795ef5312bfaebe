"""Agreement on a question that allows several labels: on each label's ticks, and on whole sets of them."""

from collections.abc import Callable, Sequence

import numpy as np

from dissensus.core.arrays import Floats, Ints
from dissensus.core.estimate import Estimate
from dissensus.core.ratings import Ratings
from dissensus.stats.agreement.uncertainty import FEWEST_ITEMS, Influence, Sample
from dissensus.stats.intervals import share_interval
from dissensus.stats.patterns import Patterns
from dissensus.stats.raters.co_ratings import CoRatings
from dissensus.stats.raters.pairs import meetings

# From the sizes of two sets and of their intersection.
Distance = Callable[[Floats, Floats, Floats], Floats]

_CELLS_AT_ONCE = 1_000_000


def tick_agreement(co: CoRatings) -> Estimate | None:
    """When one rater ticks the label, how often a co-rater does: agreement with the blanks left out."""
    items = np.flatnonzero((co.counts[:, -1] > 0) & (co.sizes > 1))
    if not len(items):
        return None
    ticks, clusters = co.counts[items, -1], items if co.clusters is None else co.clusters[items]
    found = share_interval((ticks - 1) / (co.sizes[items] - 1), clusters, ticks.astype(float))
    return found if len(items) >= FEWEST_ITEMS else Estimate(found.value)


def exact(one: Floats, other: Floats, both: Floats) -> Floats:
    return 1.0 * (one + other > 2 * both)


def masi(one: Floats, other: Floats, both: Floats) -> Floats:
    """Passonneau (LREC 2006): 1 less Jaccard's index, at 2/3 for a subset and at 1/3 for a mere overlap.

    >>> masi(np.array([2.0, 2, 0]), np.array([4.0, 2, 0]), np.array([2.0, 1, 0])).round(3).tolist()
    [0.667, 0.889, 0.0]
    """
    credit = np.where(both == np.minimum(one, other), 2, 1) / 3 * both / np.maximum(one + other - both, 1)
    return exact(one, other, both) * (1 - credit)


def set_alphas(labels: Sequence[Ratings], clusters: Ints | None) -> dict[str, Estimate | None]:
    """Krippendorff's alpha for the answers as sets. The criteria in `labels` have the same rows."""
    co = CoRatings.of(labels[0], clusters)
    rows = np.flatnonzero(co.sizes[labels[0].item_index] > 1)
    rows = rows[np.argsort(labels[0].item_index[rows], kind="stable")]
    item, found = labels[0].item_index[rows], dict[str, Estimate | None].fromkeys(("alpha", "alpha_masi"))
    answers = Patterns.of(np.column_stack([each.steps[rows] for each in labels]))
    if len(answers.counts) < 2:
        return found
    is_known = labels[0].rater_index[rows] >= 0
    for name, distance in zip(found, (exact, masi), strict=True):
        value, by_item, by_rating = _alpha(answers, item, co.sizes, distance)
        found[name] = Sample.of(co).estimate(value, Influence(by_item, by_rating[is_known]))
    return found


def _alpha(answers: Patterns, item: Ints, sizes: Ints, distance: Distance) -> tuple[float, Floats, Floats]:
    """1 - D / E, with what it would lose without each item and without each rating."""
    sets, ticks, total = answers.counts.astype(np.float32), answers.sizes.astype(float), len(item)
    to_any = np.concatenate(
        [
            distance(ticks[some, None], ticks, sets[some] @ sets.T) @ answers.frequency / (total - 1)
            for some in np.array_split(np.arange(len(sets)), 1 + len(sets) ** 2 // _CELLS_AT_ONCE)
        ]
    )[answers.of_item]
    # A panel's equal answers meet the others together.
    cells, cell, times = np.unique(item * np.int64(len(sets)) + answers.of_item, False, True, True)
    owner, answer = np.divmod(cells, len(sets))
    first, second = meetings(owner)
    one, other, bits = answer[first], answer[second], np.packbits(answers.counts > 0, axis=1)
    apart = distance(ticks[one], ticks[other], np.unpackbits(bits[one] & bits[other], axis=1).sum(axis=1))
    to_panel = np.bincount(
        np.r_[first, second], np.r_[apart * times[second], apart * times[first]], len(cells)
    )
    size, within = sizes[item], np.bincount(item, to_panel[cell], len(sizes))
    observed, expected = (to_panel[cell] / (size - 1)).mean(), to_any.mean()

    def term(panel: Ints, distances: Floats | Ints, to_all: Floats | Ints) -> Floats:
        of_d, of_e = distances / np.maximum(panel - 1, 1) - panel * observed, 2 * (to_all - panel * expected)
        return (panel > 1) * (observed / expected * of_e - of_d) / expected / total

    to_all = np.bincount(item, to_any, len(sizes))
    by_item = term(sizes, within, to_all)
    without = term(size - 1, within[item] - 2 * to_panel[cell], to_all[item] - to_any)
    return float(1 - observed / expected), by_item, by_item[item] - without
