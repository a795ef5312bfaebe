"""Each item's disagreement: as observed, and as estimated for all the raters who might have been asked."""

from dataclasses import dataclass

import numpy as np

from dissensus.core.arrays import Floats, Ints
from dissensus.core.progress import track
from dissensus.core.scale import Scale
from dissensus.stats import shares as summaries
from dissensus.stats.dirichlet.item_kinds import ItemKinds

COVERAGE = 0.9
# Two camps of a quarter and three quarters, with nobody between them, reach this opposition.
POLARISED = 0.5

_CELLS_IN_ALL = 10_000_000
_CELLS_AT_ONCE = 1_000_000
_DRAWS = (200, 10_000)
_PRECISION = 1e6


@dataclass(frozen=True, eq=False)
class ItemEstimates:
    """A row for each row of counts.

    Attributes:
        measures: For each name in `observed`, rows by (estimate, low, high).
        p_polarised: The chance that the true opposition is at least `POLARISED`; 0 on a nominal scale.
        p_differ: The chance that two new raters choose different levels.
    """

    measures: dict[str, Floats]
    p_polarised: Floats
    p_differ: Floats


def observed(counts: Ints, scale: Scale) -> dict[str, Floats]:
    measures = _measures(summaries.shares_of(counts), scale)
    return measures | ({"variance": summaries.unbiased_variance(counts)} if scale.ordered else {})


def estimate(counts: Ints, kinds: ItemKinds, scale: Scale, seed: int) -> ItemEstimates:
    """Posterior means and central intervals, by simulation."""
    rng = np.random.default_rng(seed)
    draws = int(np.clip(_CELLS_IN_ALL // counts.size, *_DRAWS))
    rows = max(1, _CELLS_AT_ONCE // (draws * len(scale)))
    measures: dict[str, Floats] = {name: np.empty((len(counts), 3)) for name in observed(counts[:1], scale)}
    p_polarised, p_differ = np.zeros(len(counts)), np.empty(len(counts))
    with track("Estimating items", len(counts)) as advance:
        for start in range(0, len(counts), rows):
            part = slice(start, start + rows)
            shares = kinds.draw(counts[part], draws, rng)
            drawn = _measures(shares, scale)
            for name, values in drawn.items():
                measures[name][part] = _summarise(values)
            if scale.ordered:
                p_polarised[part] = (drawn["opposition"] >= POLARISED).mean(axis=1)
            p_differ[part] = 1 - np.einsum("ndk,ndk->n", shares, shares) / draws
            advance(len(shares))
    return ItemEstimates(measures, p_polarised, p_differ)


def _measures(shares: Floats, scale: Scale) -> dict[str, Floats]:
    unordered = {"entropy": summaries.entropy(shares), "minority_share": 1 - shares.max(axis=-1)}
    if not scale.ordered:
        return unordered
    return {
        "mean": shares @ scale.values,
        "variance": summaries.variance(shares),
        "opposition": summaries.opposition(shares, scale),
    } | unordered


def _summarise(values: Floats) -> Floats:
    tail = (1 - COVERAGE) / 2
    low, high, high_from_zero = np.quantile(values, [tail, 1 - tail, COVERAGE], axis=1, method="weibull")
    # Rounding outwards lets an interval reach zero, which a Dirichlet never draws. It then leaves out no
    # lower tail, so the whole of what it leaves out lies above.
    low = np.floor(low * _PRECISION) / _PRECISION
    mean = values.mean(axis=1).round(6)
    high = np.where(low == 0, np.maximum(high_from_zero, mean), high)
    return np.column_stack([mean, low, np.ceil(high * _PRECISION) / _PRECISION])
