"""Krippendorff's alpha and raw pair agreement, from counts."""

from dataclasses import dataclass

import numpy as np

from dissensus.core.arrays import Floats, Ints
from dissensus.core.scale import Scale
from dissensus.stats.patterns import Patterns

KINDS = ("nominal", "ordinal", "interval")
# Resampling fewer items than this gives intervals that only look precise.
FEWEST_TO_RESAMPLE = 10

_RESAMPLES = (200, 2000)
_CELLS_IN_ALL = 50_000_000
_CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Agreement:
    """Over the items with two ratings or more. None stands for undefined.

    Attributes:
        pair: How often two raters of one item choose the same level. As in alpha, each rating weighs the
            same, so a large panel's many pairs do not swamp the others.
        chance: How often two ratings picked from anywhere are the same.
        intervals: 95%, by resampling items: of each alpha, and of `pair`.
    """

    alpha: dict[str, float | None]
    pair: float | None
    chance: float | None
    intervals: dict[str, tuple[float, float] | None]
    items: int


def agreement(patterns: Patterns, scale: Scale, seed: int) -> Agreement:
    paired = patterns.sizes > 1
    counts, frequency = patterns.counts[paired].astype(float), patterns.frequency[paired]
    figures = {name: _defined(x[0]) for name, x in _figures(counts, frequency[None], scale).items()}
    intervals: dict[str, tuple[float, float] | None] = dict.fromkeys((*KINDS, "pair"))
    if frequency.sum() >= FEWEST_TO_RESAMPLE:
        resampled = _resample(counts, frequency, scale, seed)
        for name in intervals:
            if figures[name] is not None:
                low, high = np.nanquantile(resampled[name], [0.025, 0.975])
                intervals[name] = float(low), float(high)
    alphas = {kind: figures[kind] for kind in KINDS}
    return Agreement(alphas, figures["pair"], figures["chance"], intervals, int(frequency.sum()))


def _resample(counts: Floats, frequency: Ints, scale: Scale, seed: int) -> dict[str, Floats]:
    """Drawing items with replacement only changes how often each distinct row occurs."""
    rng, items = np.random.default_rng(seed), int(frequency.sum())
    resamples = int(np.clip(_CELLS_IN_ALL // counts.size, *_RESAMPLES))
    batch = min(resamples, max(1, _CELLS_AT_ONCE // len(counts)))
    parts = [
        _figures(counts, rng.multinomial(items, frequency / items, batch), scale)
        for _ in range(0, resamples, batch)
    ]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _figures(counts: Floats, weights: Floats | Ints, scale: Scale) -> dict[str, Floats]:
    """Every figure under each row of item weights; NaN where it is undefined."""
    sizes = counts.sum(axis=1)
    totals = weights @ counts
    total = totals.sum(axis=1)
    per_pair = weights / (sizes - 1)
    varied = (totals > 0).sum(axis=1) > 1

    def metric_alpha(positions: Floats) -> Floats:
        # Squared differences summed over the pairs of n values are 2 (n sum(x^2) - sum(x)^2).
        centred = positions - (totals * positions).sum(axis=1, keepdims=True) / total[:, None]
        within = sizes * (centred**2 @ counts.T) - (centred @ counts.T) ** 2
        overall = (totals * centred**2).sum(axis=1) * total / (total - 1)
        return np.where(varied & scale.ordered, 1 - (per_pair * within).sum(axis=1) / overall, np.nan)

    with np.errstate(divide="ignore", invalid="ignore"):
        differing = per_pair @ (sizes**2 - np.einsum("nk,nk->n", counts, counts)) / total
        by_chance = (total**2 - (totals**2).sum(axis=1)) / (total * (total - 1))
        return {
            "nominal": np.where(varied, 1 - differing / by_chance, np.nan),
            # The ordinal distance between two levels is the difference of their mid-ranks.
            "ordinal": metric_alpha(totals.cumsum(axis=1) - totals / 2),
            "interval": metric_alpha(np.arange(len(scale), dtype=float)),
            "pair": 1 - differing,
            "chance": 1 - by_chance,
        }


def _defined(value: float) -> float | None:
    # Rounding removes the last digits' error, so that exact agreement is 1 and chance agreement 0.
    return None if np.isnan(value) else round(float(value), 12) + 0.0
