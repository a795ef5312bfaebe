"""What the ratings so far say of the next ones: which items are in doubt, and how many a margin takes."""

import numpy as np
from scipy.special import stdtrit

from dissensus.core.arrays import Floats, Ints
from dissensus.stats.intervals import Bounds
from dissensus.stats.sampling.left_out import group_averages
from dissensus.stats.sampling.means import GroupMeans, Sample
from dissensus.stats.variance import powers

# No item's variance is taken for under this share of a typical one's, since a judge may be sure and wrong.
_LEAST_DOUBT = 0.2
_RARE = 0.2
# A group's level and spread are estimated as if it had this many more items, like those of all the groups.
_BORROWED = 20
# A promised margin may be missed by a fifth, and the variance behind it by so many of its standard errors.
_SLACK, _ERRORS = 1.2, 1.5


def doubts(sample: Sample, outcomes: Floats, bounds: Bounds, expected: Floats, consensus: Floats) -> Floats:
    """How large each item's squared error is likely to be, against a typical one's.

    Chances in proportion to its root give the least variance (Zrnic and Candès, ICML 2024). An outcome that
    is expected near an end of its scale has little room to err, as a share p has the variance p (1 - p).

    Args:
        consensus: The inputs' plain average. A regression on a handful of rare outcomes is noisy, so once
            this has shown itself it gets half the say.
    """
    group, length = sample.rated_groups, bounds.high - bounds.low
    places = (outcomes - expected[sample.rated] - bounds.low) / length
    overall = (np.average(places, weights=sample.weights) * len(places) + 0.5) / (len(places) + 1)
    own = np.bincount(group, sample.shares * places, sample.count)
    level = np.clip((sample.seen * own + _BORROWED * overall) / (sample.seen + _BORROWED), 0.01, 0.99)
    level = level[sample.groups]

    consensus = consensus - group_averages(consensus[:, None], sample.groups, sample.count)[sample.groups, 0]
    gaps = outcomes - group_averages(outcomes[:, None], group, sample.count)[group, 0]
    scale = gaps.std() / max(consensus.std(), 1e-9)
    z = gaps @ consensus[sample.rated] / max(gaps.std() * np.linalg.norm(consensus[sample.rated]), 1e-9)
    say = np.interp(abs(z), [1.5, 3], [0, 0.5])
    lines = np.clip(level + np.array([expected, np.sign(z) * scale * consensus / 2]) / length, 0, 1)
    place = (1 - say) * lines[0] + say * lines[1]
    # Too few rare outcomes have been seen to be sure of any.
    place = np.clip(place, np.where(level > 1 - _RARE, 0.5, 0), np.where(level < _RARE, 0.5, 1))
    return np.maximum(place * (1 - place) / (level * (1 - level)), _LEAST_DOUBT)


def spreads(found: GroupMeans) -> Floats:
    """For each group, the variance of its mean from one rated item, but for what more of them would leave.

    Where a few rated items make up most of it, the next sample may hold more such, and it errs upwards.
    """
    sample, terms = found.sample, found.variance.by_cluster - found.lasting.by_cluster
    known = sample.sizes > 1
    sizes, bessel = sample.sizes * known, sample.sizes / np.maximum(sample.sizes - 1, 1)
    squares = powers(terms, 2) * sample.seen * bessel * known
    # A rating at the far end may be rare enough to have been missed: count half of one.
    unseen = (found.bounds.room(found.mean).max(axis=0) ** 2)[known].mean() / (2 * sample.seen.sum())
    pooled = sizes @ squares / sizes.sum() + unseen
    fourths = powers(terms, 4) * (sample.seen * bessel * known) ** 2
    # One estimate's error, with the terms' own kurtosis, from so many clusters as bear on it.
    kurtosis = (sizes**2 @ fourths) / sizes.sum() / pooled**2
    error = np.sqrt(max(kurtosis - 1, 2) / (sizes + min(_BORROWED, sizes.sum() - sizes.max()) * 2 + 1e-9))
    own = (sizes * (squares + unseen) + _BORROWED * pooled) / (sizes + _BORROWED)
    return np.asarray(own * np.maximum(np.exp(_ERRORS * np.minimum(error, 1)) / _SLACK**2, 1))


def items_for(
    margin: float, spread: Floats, lasting: Floats, listed: Ints, per_cluster: float, room: float
) -> int:
    """How many rated items in each group keep every 95% margin within this one.

    Args:
        spread: A mean's variance is `lasting` + `spread` / n while n items are fewer than those `listed`.
        per_cluster: How many of a group's items are drawn together.
        room: How far from the mean unseen items would lie, for the intervals' floor.
    """
    clusters = 3.0 * room / margin / 2
    for _ in range(8):
        allowed = (margin / stdtrit(max(clusters - 1, 2), 0.975)) ** 2
        within = spread / np.maximum(allowed - lasting, 1e-300)
        # Beyond the list, the machines have no unrated item to speak for.
        needed = np.where(within <= listed, within, (spread + lasting * listed) / allowed)
        clusters = (clusters + max(needed.max() / per_cluster, 3.0 * room / margin / 2, 2)) / 2
    return int(np.ceil(max(needed.max(), 1.5 * room / margin * per_cluster, 2 * per_cluster)))
