"""What each input is worth, and whether one leaks the ratings, as their mean would."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse
from scipy.special import bdtr

from dissensus.core.arrays import Floats, Ints
from dissensus.core.estimate import Estimate
from dissensus.core.predictions import Mixture
from dissensus.core.progress import track
from dissensus.core.ratings import ANONYMOUS, Ratings
from dissensus.models.default.columns import ColumnGroup
from dissensus.models.default.targets import FOLDS, observed_spread
from dissensus.models.needs import TEXT
from dissensus.stats.dirichlet.posterior import expected_shares
from dissensus.stats.intervals import mean_interval
from dissensus.stats.scoring.metrics import SMALLEST_SHARE
from dissensus.stats.shares import shares_of

# Larger studies are sampled, which keeps this a small part of training.
_MOST_ITEMS = 3000
_FEWEST_ITEMS = 20
_MOST_LEVELS_TRIED = 11
_FEWEST_UPSETS = 8
_NEARLY_EXACT = 0.02


def leaking_inputs(blocks: Sequence[ColumnGroup], ratings: Ratings) -> list[str]:
    """The owners whose columns foretell an item's ratings better than anything could that never saw them.

    A panel's mean strays from the truth by the luck of who rated, and no honest input knows that luck. So an
    input is named if its leave-one-out error on the mean, or on a level's share, is clearly under half of
    that noise. Where the noise is unknown, as for the spread or once-rated items, it must be nearly exact.
    """
    rows = np.arange(0, len(ratings), -(-len(ratings) // _MOST_ITEMS))
    ratings, levels = ratings.take(rows), len(ratings.scale)
    codes = np.eye(levels)[:, np.argsort(-ratings.counts.sum(axis=0))[:_MOST_LEVELS_TRIED]]
    if ratings.scale.ordered:
        codes = np.column_stack([np.arange(levels), codes])
    sizes = ratings.sizes
    means = ratings.counts @ codes / sizes[:, None]
    noise, spread = (
        _noise(ratings, codes[ratings.steps] - means[ratings.item_index]),
        observed_spread(ratings),
    )
    found = []
    for owner in dict.fromkeys(block.owner for block in blocks):
        columns = np.hstack([block.values[rows] for block in blocks if block.owner == owner])
        has = ~np.isnan(columns).any(axis=1)
        if (paired := has & (sizes > 1)).sum() >= _FEWEST_ITEMS:
            errors = _errors(columns[paired], np.column_stack([means, spread])[paired])
            excess = errors[:, :-1] - noise[paired] / 2
            beats_noise = excess.mean(axis=0) + 3 * excess.std(axis=0) / np.sqrt(len(excess)) < -1e-9
            leaks = beats_noise.any() or errors[:, -1].mean() < _NEARLY_EXACT * spread[paired].var() - 1e-12
        else:
            whole = means[has, :1] if ratings.scale.ordered else means[has]
            leaks = (
                has.sum() >= _FEWEST_ITEMS
                and _errors(columns[has], whole).mean() < _NEARLY_EXACT * whole.var(axis=0).mean() - 1e-12
            )
        if leaks or _is_the_majority(columns[has], ratings.counts[has], ratings.scale.ordered):
            found.append(owner)
    return found


def _is_the_majority(columns: Floats, counts: Ints, ordered: bool) -> bool:
    """Whether it knows the majority's level even where another panel would often have had another."""
    sizes, most = counts.sum(axis=1), counts.max(axis=1)
    rows = 2 * most > sizes
    upsets = bdtr(sizes[rows] // 2, sizes[rows], most[rows] / sizes[rows]).sum()
    if upsets < _FEWEST_UPSETS:
        return False
    steps = counts[rows].argmax(axis=1)
    majority = steps[:, None] if ordered else np.eye(counts.shape[1])[steps]
    return bool(_errors(columns[rows], majority).sum() < _NEARLY_EXACT * upsets)


def _noise(ratings: Ratings, deviations: Floats) -> Floats:
    """The variance of each item's means. A rater's steady shift is no luck, and is taken out."""
    raters = ratings.rater_index - ANONYMOUS
    shifts = _sums(deviations, raters) / np.maximum(np.bincount(raters), 1)[:, None]
    shifts[0] = 0
    sizes = ratings.counts.sum(axis=1, keepdims=True)
    return _sums((deviations - shifts[raters]) ** 2, ratings.item_index) / np.maximum(sizes * (sizes - 1), 1)


def _sums(values: Floats, by: Ints) -> Floats:
    return sparse.csr_array((np.ones(len(by)), (by, np.arange(len(by))))) @ values


def _errors(columns: Floats, targets: Floats) -> Floats:
    """Squared leave-one-out errors of least squares."""
    centred, targets = columns - columns.mean(axis=0), targets - targets.mean(axis=0)
    basis, sizes, _ = np.linalg.svd(centred / (centred.std(axis=0) + 1e-12), full_matrices=False)
    basis = basis[:, sizes > 1e-3]
    left = 1 - 1 / len(columns) - (basis**2).sum(axis=1, keepdims=True)
    # An item that alone has some value is fitted exactly, and says nothing.
    return (
        np.where(left > 1e-6, (targets - basis @ (basis.T @ targets)) / np.maximum(left, 1e-6), targets) ** 2
    )


def input_worth(
    blocks: Sequence[ColumnGroup],
    ratings: Ratings,
    folds: Ints,
    predict: Callable[[Floats, Ints], Mixture],
    seed: int,
) -> dict[str, Estimate]:
    """The rise in out-of-fold cross entropy when an input is treated as missing, and the others stay.

    Inputs that say the same are each worth little, so all judges are also left out together.
    """
    owners = np.repeat([block.owner for block in blocks], [block.values.shape[1] for block in blocks])
    sets = {str(owner): owners == owner for owner in dict.fromkeys(owners)}
    if TEXT in sets:
        sets[TEXT] = sets[TEXT] | np.strings.startswith(owners, "encoder ")
    if sum(name.startswith("judge ") for name in sets) > 1:
        sets["all judges together"] = np.strings.startswith(owners, "judge ")
    rows = np.random.default_rng(seed).permutation(len(ratings))[:_MOST_ITEMS]
    columns, observed = np.hstack([block.values[rows] for block in blocks]), shares_of(ratings.counts[rows])

    def losses(given: Floats) -> Floats:
        shares = expected_shares(predict(given, folds[rows]))
        advance(1)
        return -(observed * np.log(np.maximum(shares, SMALLEST_SHARE))).sum(axis=1)

    with track("Weighing the inputs", len(sets) + 1) as advance:
        with_all, groups = losses(columns), ratings.units.clusters[rows]
        found = {
            name: mean_interval(losses(np.where(left_out, np.nan, columns)) - with_all, groups)
            for name, left_out in sets.items()
        }
    # The folds share training items, so the luck of training shows in no item's loss. This is Nadeau and
    # Bengio's allowance for it (Machine Learning 52, 2003).
    stretch = float(np.sqrt(1 + len(rows) / (len(ratings) * (1 - 1 / FOLDS))))
    return {
        name: Estimate(
            each.value, *(each.value + stretch * (end - each.value) for end in (each.low, each.high))
        )
        for name, each in found.items()
    }
