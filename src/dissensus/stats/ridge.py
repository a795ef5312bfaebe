"""Ridge regressions: cross-fitted through a kernel's products, or learning columns' relevance."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.core.progress import Advance

Product = Callable[[Floats], Floats]

_PENALTIES = np.geomspace(1e-3, 1e3, 25)
_STEPS = 12
_START_VARIANCE = 0.05
# A group's variance is drawn to that of its family, as if this many more of its coefficients had shown it.
_FAMILY_WEIGHT = 4.0


class CrossFit(NamedTuple):
    """`kernel(duals[:, k]) - offsets[k]` is the fit without fold k or, for the last k, to all items."""

    held_out: Floats  # items x targets, each from the fit without its fold
    duals: Floats  # items x fits x targets
    offsets: Floats  # fits x targets


def cross_fit(
    kernel: Product,
    targets: Floats,
    weights: Floats,
    folds: Ints,
    penalties: Sequence[float],
    iterations: int,
    advance: Advance,
) -> CrossFit:
    """Regress each centred target, with the penalty that has its least held-out error.

    `targets` is items by fits by targets, and `weights` items by targets. An item whose fold is -1 is in
    every fit, and never judges one. All fits, targets and penalties share each product with the kernel,
    whose argument has the columns of one fit after another.
    """
    items, count, width = targets.shape
    trains_on = training_masks(folds)
    roots = (trains_on[:, :, None] * np.sqrt(weights)[:, None, :]).astype(np.float32).reshape(items, -1)

    def centred(columns: Floats) -> Floats:
        product = kernel(columns - columns.mean(axis=0))
        return product - product.mean(axis=0)

    right = roots * targets.astype(np.float32).reshape(items, -1)
    solutions = solve_shifted(lambda v: roots * centred(roots * v), right, penalties, iterations, advance)
    duals = (roots * solutions).reshape(len(penalties), items, -1, width)
    held_out = np.empty((len(penalties), items, width), dtype=np.float32)
    offsets = np.empty((len(penalties), count, width), dtype=np.float32)
    duals -= duals.mean(axis=1, keepdims=True)
    for number, fits in enumerate(duals):
        fitted = kernel(fits.reshape(items, -1)).reshape(fits.shape)
        means = fitted.mean(axis=0)
        held_out[number], offsets[number] = fitted[np.arange(items), folds] - means[folds], means
    errors = weights * (folds >= 0)[:, None] * (held_out - targets[:, -1]) ** 2
    best, columns = errors.sum(axis=1).argmin(axis=0), np.arange(width)
    chosen = np.moveaxis(duals[best, :, :, columns], 0, 2)
    return CrossFit(held_out[best, :, columns].T, chosen, offsets[best, :, columns].T)


def training_masks(folds: Ints) -> Bools:
    """Items by fits: one fit without each fold, and a last one that leaves nothing out."""
    return folds[:, None] != np.arange(folds.max() + 2)


def solve_shifted(
    matrix: Product, right: Floats, shifts: Sequence[float], iterations: int, advance: Advance
) -> Floats:
    """Solve `(matrix + shift) x = right` for each column and each of the rising shifts.

    Multi-shift conjugate gradients: the residuals of all shifts are multiples (`ratio`) of the first one's.
    """
    extra = (np.array(shifts) - shifts[0])[:, None]
    residual = right.copy()
    solutions = np.zeros((len(shifts), *right.shape), dtype=right.dtype)
    directions = np.repeat(right[None], len(shifts), axis=0)
    norm = _dots(residual, residual)
    negligible = 1e-10 * norm
    ratio = earlier_ratio = np.ones((len(shifts), right.shape[1]))
    earlier_step, momentum = np.ones_like(norm), np.zeros_like(norm)
    for _ in range(iterations):
        active = norm > negligible
        product = matrix(directions[0]) + shifts[0] * directions[0]
        step = _divide(active * norm, _dots(directions[0], product))
        growth = (
            1 + extra * step + _divide(step * momentum, earlier_step) * (1 - _divide(ratio, earlier_ratio))
        )
        earlier_ratio, ratio = ratio, ratio / growth
        residual -= step.astype(right.dtype) * product
        earlier_norm, norm = norm, _dots(residual, residual)
        earlier_step, momentum = step, _divide(active * norm, earlier_norm)
        # A shift that has converged stops here, before its numbers underflow, which is very slow.
        for shift in np.flatnonzero((earlier_ratio > 1e-6).any(axis=1)):
            solutions[shift] += (step / growth[shift]).astype(right.dtype) * directions[shift]
            directions[shift] *= (momentum / growth[shift] ** 2).astype(right.dtype)
            directions[shift] += ratio[shift].astype(right.dtype) * residual
        advance(1)
    return solutions


def _dots(first: Floats, second: Floats) -> Floats:
    return np.einsum("ij,ij->j", first, second).astype(float)


def _divide(top: Floats, bottom: Floats) -> Floats:
    return np.divide(top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=bottom > 0)


def relevance_ridge(
    columns: Floats, targets: Floats, weights: Floats, groups: Ints, families: Ints
) -> Floats:
    """Coefficients, columns by targets, for centred data with a weight for each row.

    Column j's coefficient on target t has the prior N(0, s_t² a_g / λ_t), where g is `groups[j]` and s_t² is
    the noise. Each λ_t maximises the evidence over a grid, and the a_g follow MacKay's update for automatic
    relevance determination (Neural Computation 4, 1992), pooled within each of the groups' `families`.
    Useless groups fade out, and groups that are alike share their weight.
    """
    rows, weighted = len(columns), columns.T * weights
    gram, cross, squares = weighted @ columns, weighted @ targets, weights @ targets**2 + 1e-9
    variances = np.full(len(families), _START_VARIANCE)
    for _ in range(_STEPS):
        scales = np.sqrt(variances[groups])[:, None]
        spectrum, axes = np.linalg.eigh(scales * gram * scales.T)
        spectrum, along = spectrum.clip(min=0), axes.T @ (scales * cross)
        inverse = 1 / (spectrum + _PENALTIES[:, None])
        left = np.maximum(squares - inverse @ along**2, 1e-6 * squares)
        complexity = np.log1p(spectrum / _PENALTIES[:, None]).sum(axis=1, keepdims=True)
        best = (rows * np.log(left) + complexity).argmin(axis=0)
        noise = left[best, np.arange(len(best))] / rows
        coefficients = scales * (axes @ (inverse[best].T * along))

        determined = np.bincount(groups, axes**2 @ (spectrum * inverse[best]).sum(axis=0), len(families))
        size = np.bincount(groups, coefficients**2 @ (_PENALTIES[best] / noise), len(families))
        usual = (np.bincount(families, size) / (np.bincount(families, determined) + 1e-12))[families]
        variances = np.clip((size + _FAMILY_WEIGHT * usual) / (determined + _FAMILY_WEIGHT), 1e-12, 1e4)
    return coefficients
