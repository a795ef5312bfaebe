"""Each item's distribution, from its text and the ratings that it has so far."""

from dataclasses import replace
from typing import Unpack

import polars as pl

from dissensus.core.options import PathArg, ReadOptions, Source
from dissensus.core.predictions import Mixture, Predictions
from dissensus.core.progress import track
from dissensus.core.ratings import Ratings
from dissensus.core.scale import Scale
from dissensus.models.model import Model
from dissensus.models.outputs import from_mixture
from dissensus.stats.dirichlet import posterior
from dissensus.workflows.spending.prior import open_inputs, prior_for

_ITEMS_AT_ONCE = 8192


def estimate(
    source: "Source | Ratings",
    *,
    model: Model | PathArg | None = None,
    cut: str | float | None = None,
    encoder: str | None = None,
    seed: int = 0,
    **options: Unpack[ReadOptions],
) -> Predictions:
    """Estimate the shares that each item would get from many raters.

    Args:
        source: Items with any number of ratings, none included.
        model: A model of the default method, or its folder. Without one, it is fitted on `source`.
        cut: A level, for `p_majority`: the chance that most raters choose it or a higher one.
        encoder: For the model that is fitted when none is given.

    Returns:
        A row an item. Its table ends with `rated` (the number of ratings) and 90% intervals, such as
        `low_mean` and `high_mean`.
    """
    ratings, model = open_inputs(source, model, encoder, options)
    cut_step = None if cut is None else ratings.scale.cut_step(cut)
    belief = posterior.update(prior_for(ratings, model, encoder, seed), ratings.counts)
    items = ratings.items.with_columns(
        pl.Series("rated", ratings.counts.sum(axis=1)), *_intervals(belief, ratings.scale, seed)
    )
    estimates = from_mixture(belief, ratings.scale, items, (model or ratings).panel_size)
    return (
        estimates
        if cut_step is None
        else replace(estimates, p_majority=posterior.p_majority(belief, cut_step))
    )


def _intervals(belief: Mixture, scale: Scale, seed: int) -> pl.DataFrame:
    parts = []
    with track("Drawing intervals", len(belief)) as advance:
        for start in range(0, len(belief), _ITEMS_AT_ONCE):
            bounds = posterior.intervals(belief[start : start + _ITEMS_AT_ONCE], scale, seed=seed)
            ends = {
                f"{end}_{name}": values[:, side]
                for name, values in bounds.items()
                for side, end in enumerate(("low", "high"))
            }
            parts.append(pl.DataFrame(ends))
            advance(parts[-1].height)
    return pl.concat(parts)
