"""Summaries of a rating distribution. Levels lie along the last axis; spreads are in steps."""

import numpy as np

from dissensus.core.arrays import Bools, Floats, Ints
from dissensus.core.scale import Scale

# Two camps of a quarter and three quarters, with nobody between them, reach this opposition.
POLARISED = 0.5


def shares_of(counts: Ints | Floats) -> Floats:
    """Observed shares; NaN for an item without ratings."""
    with np.errstate(invalid="ignore"):
        return counts / counts.sum(axis=-1, keepdims=True)


def mean_step(shares: Floats) -> Floats:
    return shares @ np.arange(shares.shape[-1])


def variance(shares: Floats) -> Floats:
    steps = np.arange(shares.shape[-1])
    return np.maximum(shares @ steps**2 - (shares @ steps) ** 2, 0.0)


def unbiased_variance(counts: Ints) -> Floats:
    """Divides by n - 1; NaN below two ratings. Whole-number sums keep equal variances exactly equal."""
    steps = np.arange(counts.shape[-1])
    size = counts.sum(axis=-1)
    with np.errstate(invalid="ignore"):
        return (size * (counts @ steps**2) - (counts @ steps) ** 2) / (size * (size - 1))


def entropy(shares: Floats) -> Floats:
    """In nats."""
    return 0.0 - (shares * np.log(np.where(shares > 0, shares, 1.0))).sum(axis=-1)


def camp_totals(values: Floats, scale: Scale) -> tuple[Floats, Floats]:
    """The sums over the low camp's levels and over the high camp's."""
    low, high = scale.camp_bounds
    return values[..., :low].sum(axis=-1), values[..., high:].sum(axis=-1)


def camp_levels(scale: Scale) -> tuple[Floats, Floats]:
    """Ones at the low camp's levels, and ones at the high camp's."""
    return camp_totals(np.eye(len(scale)), scale)


def opposition(shares: Floats, scale: Scale) -> Floats:
    """Zhang and Çöltekin's Opposition Index, 2 min(P_low, P_high) (1 - P_mid)."""
    return opposition_of_camps(*camp_totals(shares, scale))


def opposition_of_camps(low: Floats, high: Floats) -> Floats:
    return 2 * np.minimum(low, high) * (low + high)


def two_camps(shares: Floats, scale: Scale) -> Bools:
    """The opposition is `POLARISED` or more, and the middle is lower than both camps.

    Opposition alone will not do: where one level of seven or nine is the middle, a wide bell reaches it.

    >>> two_camps(np.array([[3, 2, 1, 1, 1, 2, 3], [1, 2, 2, 3, 2, 2, 1]]) / 13, Scale(range(7))).tolist()
    [True, False]
    """
    return are_two_camps(*camp_totals(shares, scale), scale)


def are_two_camps(low: Floats, high: Floats, scale: Scale, least: float = POLARISED) -> Bools:
    """The same, from the camps' shares. A part of the scale is as high as its mean share of a level."""
    start, end = scale.camp_bounds
    lower_camp = np.minimum(low / start, high / (len(scale) - end))
    dips = (1 - low - high) / max(end - start, 1) < lower_camp - 1e-9
    return dips & (opposition_of_camps(low, high) >= least - 1e-9)


def p_disagree(shares: Floats, panel_size: int | Ints) -> Floats:
    """The chance that a panel drawn from these shares is not unanimous."""
    return np.clip(1 - (shares ** np.asarray(panel_size)[..., None]).sum(axis=-1), 0.0, 1.0)


def median_step(shares: Floats) -> Ints:
    return (shares.cumsum(axis=-1) < 0.5).sum(axis=-1)
