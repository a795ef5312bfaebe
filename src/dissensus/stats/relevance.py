"""Ridge regression that learns how far to trust each group of columns."""

import numpy as np

from dissensus.core.arrays import Floats, Ints

_PENALTIES = np.geomspace(1e-3, 1e3, 25)
_STEPS = 12
_START_VARIANCE = 0.05
# A group's variance is drawn to that of its family, as if this many more of its coefficients had shown it.
_FAMILY_WEIGHT = 4.0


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
