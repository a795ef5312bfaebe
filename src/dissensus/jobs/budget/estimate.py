"""Each item's distribution, from what is known of it and the ratings that it has so far."""

from typing import Unpack

import polars as pl

from dissensus.core.criteria import Criteria
from dissensus.core.cuts import Cut
from dissensus.core.errors import check_seed
from dissensus.core.options import PathArg, ReadOptions, Source
from dissensus.core.predictions import Predictions
from dissensus.core.ratings import Ratings
from dissensus.jobs.prior import Evidence, goals_for, open_inputs, weigh
from dissensus.models.fitting import EncoderArg
from dissensus.models.model import Model, Models
from dissensus.stats.dirichlet.items import estimate_items

_SUMMARIES = ("mean", "variance", "opposition")


def estimate(
    source: "Source | Ratings | Criteria[Ratings]",
    *,
    model: Model | Models | PathArg | None = None,
    cut: Cut = None,
    encoder: EncoderArg = None,
    ignore_raters: bool = False,
    seed: int = 0,
    **options: Unpack[ReadOptions],
) -> Predictions | Criteria[Predictions]:
    """Estimate the shares that each item would get from the whole pool of raters.

    Args:
        source: Items with any number of ratings, none included.
        model: A model of the default method, or its folder. Without one, it is fitted on `source`.
        cut: A level, for `p_majority`: the chance that most raters choose it or a higher one.
        encoder: For the model that is fitted when none is given.
        ignore_raters: Count every rating as it stands, whoever gave it.

    Returns:
        A row an item. Its table ends with `rated` (the number of ratings) and 90% intervals, such as
        `low_mean` and `high_mean`. They are about the raters who were not asked.

    >>> import dissensus, polars as pl
    >>> texts = [f"{word} reply {n}" for n in range(15) for word in ("kind", "cruel")] + ["cruel reply"]
    >>> ratings = pl.DataFrame({"text": texts, "ratings": [[0, 0, 0], [1, 1, 1]] * 15 + [[]]})
    >>> unrated = dissensus.estimate(ratings, encoder="none").to_polars().row(-1, named=True)
    >>> unrated["rated"], unrated["p_1"] > 0.5
    (0, True)
    """
    check_seed(seed)
    study, models = open_inputs(source, model, encoder, options)
    goals = goals_for(study, cut)
    evidence = weigh(study, models, encoder, seed, ignore_raters)
    return Criteria(
        {name: _estimates(evidence[name], goals[name].cut_step, seed) for name in study}
    ).unwrapped()


def _estimates(evidence: Evidence, cut_step: int | None, seed: int) -> Predictions:
    ratings, scale = evidence.ratings, evidence.ratings.scale
    summaries = _SUMMARIES if scale.ordered else ()
    found = estimate_items(
        evidence.prior,
        evidence.counts,
        scale,
        [*scale.columns, *summaries],
        panel_size=evidence.panel_size,
        cut_step=cut_step,
        seed=seed,
    )
    ends = [
        pl.Series(f"{end}_{name}", values[:, column])
        for name, values in found.measures.items()
        for column, end in ((1, "low"), (2, "high"))
    ]
    mean, variance, opposition = (found.measures[name][:, 0] if summaries else None for name in _SUMMARIES)
    return Predictions(
        scale,
        ratings.items.with_columns(pl.Series("rated", ratings.counts.sum(axis=1)), *ends),
        shares=found.shares,
        mean=mean,
        variance=variance,
        opposition=opposition,
        p_disagree=found.p_disagree,
        p_majority=found.p_majority,
        panel_size=evidence.panel_size,
    )
