"""From what a method computes to the `Predictions` that it returns."""

from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl

from dissensus.core.arrays import Bools, Floats
from dissensus.core.cores import thread_map
from dissensus.core.predictions import Mixture, Predictions
from dissensus.core.scale import Scale
from dissensus.stats import shares as summaries
from dissensus.stats.dirichlet import posterior

_ITEMS_A_PART = 512


def from_shares(
    shares: Floats, scale: Scale, items: pl.DataFrame, panel_size: int, truncated: Bools | None = None
) -> Predictions:
    """Treat predicted shares as the true ones."""
    shares = summaries.shares_of(shares.astype(float))
    return Predictions(
        scale,
        items,
        shares=shares,
        mean=shares @ scale.values if scale.ordered else None,
        variance=summaries.variance(shares) if scale.ordered else None,
        opposition=summaries.opposition(shares, scale) if scale.ordered else None,
        p_disagree=summaries.p_disagree(shares, panel_size),
        truncated=truncated,
        panel_size=panel_size,
    )


def from_mixture(
    mixture: Mixture, scale: Scale, items: pl.DataFrame, panel_size: int, truncated: Bools | None = None
) -> Predictions:
    """Average each summary over what the true shares may be."""
    shares = posterior.expected_shares(mixture)
    parts = [mixture[start : start + _ITEMS_A_PART] for start in range(0, len(mixture), _ITEMS_A_PART)]

    def on_every_core(summary: Callable[[Mixture], Floats]) -> Floats:
        return np.concatenate(list(thread_map(summary, parts or [mixture])))

    return Predictions(
        scale,
        items,
        shares=shares,
        mean=shares @ scale.values if scale.ordered else None,
        variance=posterior.expected_variance(mixture) if scale.ordered else None,
        opposition=on_every_core(partial(posterior.expected_opposition, scale=scale))
        if scale.ordered
        else None,
        p_disagree=on_every_core(partial(posterior.p_disagree, panel_size=panel_size)),
        mixture=mixture,
        truncated=truncated,
        panel_size=panel_size,
    )
