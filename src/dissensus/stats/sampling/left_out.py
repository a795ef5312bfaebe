"""Predictions of a few items' outcomes for all items, none of which has seen its own item's outcome."""

import numpy as np
from scipy.special import softmax

from dissensus.core.arrays import Floats, Ints
from dissensus.stats.variance import summed

# Ratios of noise to signal. Half of them say that the columns are next to useless.
_PENALTIES = np.array([*np.logspace(-1, 3, 9), np.inf])
# How far a group's slope is expected to lie from the pooled slope, which is 1.
_SLOPE_SPREAD = 0.3
# A group's noise is estimated as if it had this many more items, with the pooled noise.
_POOLED_ITEMS = 2


def group_averages(values: Floats, groups: Ints, count: int) -> Floats:
    """The mean of each group's rows; zero for a group with none."""
    return summed(values, groups, count) / np.maximum(np.bincount(groups, minlength=count), 1)[:, None]


def deviations(columns: Floats, outcomes: Floats, rated: Ints, groups: Ints) -> Floats:
    """How far above its group's mean each item's outcomes are expected to lie.

    A ridge regression within groups, so that a judge who favours a whole group teaches nothing wrong. The
    penalties are averaged by their marginal likelihood. Each group then stretches the pooled prediction, as
    far as its own items justify. For a rated item, the coefficients, the weights of the penalties and the
    stretch are all worked out without it, in closed form (Hastie, Tibshirani and Friedman, The Elements of
    Statistical Learning, section 7.10).

    Args:
        columns: Items by predictors. A column's spread says how much is expected of it.
        outcomes: Rated items by outcomes.
        rated: The rows of the rated items.
        groups: Each item's group, numbered from 0.

    Returns:
        Items by outcomes.
    """
    count = int(groups.max()) + 1
    # An item that is alone in its group says nothing about differences within one.
    teaches = np.bincount(groups[rated], minlength=count)[groups[rated]] > 1
    rows, outcomes = rated[teaches], outcomes[teaches]
    group = groups[rows]
    sizes = np.bincount(group, minlength=count)
    centres = group_averages(columns, groups, count)
    offsets = columns[rows].astype(float) - centres[group]
    targets = outcomes - group_averages(outcomes, group, count)[group]
    predictors = offsets - group_averages(offsets, group, count)[group]
    degrees_of_freedom = len(rows) - int(np.count_nonzero(sizes))
    if degrees_of_freedom < 3 or (predictors**2).sum() < 1e-8 or (targets**2).sum() < 1e-16:
        return np.zeros((len(groups), outcomes.shape[1]))

    coefficients, left_out = _ridge(predictors, offsets, targets, 1 / sizes[group], degrees_of_freedom)
    predicted = columns @ coefficients.astype(columns.dtype) - (centres @ coefficients)[groups]
    stretch, left_out_stretch = _stretches(left_out, targets, group, sizes)
    predicted *= stretch[groups, None]
    predicted[rows] = left_out * left_out_stretch[:, None]
    return predicted


def _ridge(
    predictors: Floats, offsets: Floats, targets: Floats, mean_leverage: Floats, degrees_of_freedom: int
) -> tuple[Floats, Floats]:
    """The coefficients from all rows, and each row's prediction at its `offsets` from the other rows."""
    if predictors.shape[1] <= len(predictors):
        basis = np.linalg.eigh(predictors.T @ predictors)[1]
    else:
        basis = np.linalg.svd(predictors, full_matrices=False)[2].T
    basis = basis / np.sqrt((offsets**2).sum(axis=1).mean())
    rotated, moved = predictors @ basis, offsets @ basis
    spectrum, moments = (rotated**2).sum(axis=0), rotated.T @ targets
    inverses = 1 / (spectrum[:, None] + _PENALTIES)
    slopes = [moments * inverse[:, None] for inverse in inverses.T]
    freed = np.maximum(1 - mean_leverage[:, None] - rotated**2 @ inverses, 1e-9)

    unexplained = (targets**2).sum() - np.array([(moments * slope).sum() for slope in slopes])
    own_part = np.column_stack([((targets - rotated @ slope) ** 2).sum(axis=1) for slope in slopes]) / freed
    complexity = np.log1p(spectrum[:, None] / _PENALTIES).sum(axis=0)
    weights = softmax(-(complexity + degrees_of_freedom * np.log(unexplained)) / 2)
    fit_without = (degrees_of_freedom - 1) * np.log(np.maximum(unexplained - own_part, 1e-12))
    weights_without = softmax(-(complexity + np.log(freed) + fit_without) / 2, axis=1)

    own_influence = (moved * rotated) @ inverses / freed
    left_out = np.zeros_like(targets)
    for at, slope in enumerate(slopes):
        without = moved @ slope - own_influence[:, [at]] * (targets - rotated @ slope)
        left_out += weights_without[:, [at]] * without
    return basis @ np.tensordot(weights, slopes, 1), left_out


def _stretches(predicted: Floats, targets: Floats, group: Ints, sizes: Ints) -> tuple[Floats, Floats]:
    """Each group's slope on the pooled prediction, drawn towards 1; and for each row, that without it."""
    centred = predicted - group_averages(predicted, group, len(sizes))[group]
    errors = targets - centred
    products = np.column_stack([(a * b).sum(axis=1) for a, b in [(centred, centred), (centred, errors)]])
    products = np.column_stack([products, (errors**2).sum(axis=1)])
    totals = summed(products, group, len(sizes))
    pooled_noise = max(products[:, 2].mean(), 1e-12)
    # The more of the pool a group is, the more the pooled slope is its own already.
    spread = _SLOPE_SPREAD**2 * (1 - sizes / len(group))

    def slope(sums: Floats, items: Ints, spread: Floats) -> Floats:
        noise = (sums[:, 2] + _POOLED_ITEMS * pooled_noise) / (items + _POOLED_ITEMS)
        return np.maximum(1 + spread * sums[:, 1] / (spread * sums[:, 0] + noise), 0)

    without = totals[group] - products * (sizes / np.maximum(sizes - 1, 1))[group, None]
    return slope(totals, sizes, spread), slope(without, sizes[group] - 1, spread[group])
