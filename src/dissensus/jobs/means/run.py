"""The mean that people would give, from a few rated items and what machines say of all."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Unpack

import numpy as np
import polars as pl

from dissensus.core.arrays import Floats, Ints
from dissensus.core.criteria import Criteria
from dissensus.core.cuts import cuts_for
from dissensus.core.errors import DissensusError, warn
from dissensus.core.messages import listed, option
from dissensus.core.options import PathArg, ReadOptions, Source
from dissensus.core.ratings import Ratings
from dissensus.jobs.gate import check_gate
from dissensus.jobs.looks import is_in_order_given, without_second_looks
from dissensus.jobs.means.gating import gate_of
from dissensus.jobs.means.result import Means
from dissensus.jobs.sampled import Rounds, SampleArg, as_drawn
from dissensus.reading import read_criteria
from dissensus.render.result import reported
from dissensus.stats.differences import every_pair
from dissensus.stats.multiplicity import adjusted
from dissensus.stats.pooling import FEWEST_POOLED
from dissensus.stats.sampling.clusters import clusters_of, design_effect, groups_of, unused_clustering
from dissensus.stats.sampling.left_out import group_averages
from dissensus.stats.sampling.means import (
    GroupMeans,
    Sample,
    expected_of,
    group_means,
    has_helped,
    level_values,
    pooled_means,
)
from dissensus.stats.sampling.predictors import Predictor, of_model, predictors_of

if TYPE_CHECKING:
    from dissensus.models.model import Model, Models

_MOST_GROUPS_COMPARED = 200
_ITEMS_PROBED = 200


@reported
def means(
    source: "Source | Ratings | Criteria[Ratings]",
    *,
    model: "Model | Models | PathArg | None" = None,
    by: str | None = None,
    cut: str | float | None = None,
    sample: SampleArg = None,
    baseline: str | None = None,
    margin: float | None = None,
    **options: Unpack[ReadOptions],
) -> Means | Criteria[Means]:
    """Estimate the mean rating that people would give, had they rated every item.

    Verdicts, features and a model's predictions narrow the intervals, which hold however wrong those are. The
    rated items must have been drawn by `sample`, or at random within their group.

    Args:
        source: Every item; one that nobody rated has an empty rating.
        model: A model of the default method, or its folder, whose predictions help.
        by: A column that divides the items into groups, such as systems or weeks.
        cut: A level. The mean is then the share of ratings at that level or above.
        sample: What `sample` wrote, for each round; or `"random"`, to state that the draw was random.
        baseline: A group. The result's `gate` then says whether each other is no worse.
        margin: How far below the baseline still passes.

    >>> import dissensus, polars as pl
    >>> people = [level if item % 7 == 0 else None for item, level in enumerate([1, 2, 3, 4, 5] * 40)]
    >>> items = pl.DataFrame({"item": range(200), "rating": people})
    >>> harsh = pl.DataFrame({"item": range(200), "judge": "harsh", "rating": [1, 1, 2, 3, 4] * 40})
    >>> row = dissensus.means(items, verdicts=harsh).to_polars().row(0, named=True)
    >>> [round(row[name], 1) for name in ("low", "high", "human_low", "human_high")]
    [2.7, 3.2, 2.4, 3.5]
    """
    check_gate(baseline, margin)
    rounds = Rounds.read(sample)
    if model is None:
        criteria, models = read_criteria(source, options, keep_unrated=True, by=by), None
    else:
        # The models take most of a small run's time to import.
        from dissensus.jobs.prior import open_inputs

        criteria, models = open_inputs(source, model, None, options, by=by)
    cuts = cuts_for({name: ratings.scale for name, ratings in criteria.items()}, cut)

    def one_criterion(ratings: Ratings) -> Means:
        if not ratings.table.height:
            raise DissensusError("No item has a rating. Draw some to rate with `dissensus sample`.")
        if len(ratings.scale) < 2:
            raise DissensusError(
                f"Every rating is {ratings.scale.levels[0]!r}, and a mean takes two levels. List them with "
                f"{option(scale='a,b,c')}."
            )
        level, helper = cuts[ratings.criterion], models[ratings.criterion] if models else None
        cut_step = None if level is None else ratings.scale.cut_step(level)
        return _means(ratings, cut_step, helper, rounds, baseline, margin)

    return criteria.map(one_criterion).unwrapped()


def _means(
    ratings: Ratings,
    cut_step: int | None,
    model: "Model | None",
    rounds: Rounds,
    baseline: str | None,
    margin: float | None,
) -> Means:
    names, groups = groups_of(ratings.units)
    clusters, paired_by = clusters_of(ratings.units)
    of_level, bounds = level_values(ratings.scale, cut_step)
    predictors = _of_model(model, ratings, of_level) if model and not ratings.counts.any(axis=1).all() else []
    ratings = as_drawn(ratings, rounds, predictors)
    # Where the order given shows no second look, the items decided on more, and that biases no mean.
    ratings = without_second_looks(ratings, rounds.is_random or is_in_order_given(ratings))
    sample = Sample.of(ratings, groups, clusters)
    values = of_level[ratings.steps]
    outcomes = sample.by_item(values)

    # Predictions for a list that holds little but the drawn items would not speak for the rest.
    is_listed = sample.weights is None or sample.weights.sum() < 2 * len(ratings)
    predictors = (
        [*predictors_of(ratings, cut_step), *predictors]
        if is_listed and len(sample.rated) < len(ratings)
        else []
    )
    expected = expected_of(sample, outcomes, predictors)
    helped = alone = [group_means(sample, each, bounds) for each in values.T]
    if predictors:
        helped = [group_means(sample, each, bounds, expected[:, at]) for at, each in enumerate(values.T)]

    _warn_of_gaps(ratings, sample, names)
    _warn_of_unused_clusters(ratings, sample, outcomes)
    levels = None if ratings.scale.ordered else ratings.scale.levels
    narrowed = bool(predictors) and has_helped(sample, outcomes, expected)
    pools = (
        narrowed
        and levels is None
        and (sample.sizes > 1).sum() >= FEWEST_POOLED
        and sample.count <= _MOST_GROUPS_COMPARED
    )
    shown, who = [pooled_means(helped[0], predictors, expected[:, 0])] if pools else helped, sample.who_rated
    return Means(
        ratings=ratings,
        table=_table(sample, names, levels, shown, alone),
        differences=_differences(names, levels, helped, shown),
        gate=None if baseline is None else gate_of(ratings, names, helped[0], cut_step, baseline, margin),
        cut=None if cut_step is None else ratings.scale.levels[cut_step],
        helpers=_helpers(ratings, model) if predictors else (),
        is_pooled=bool(pools),
        paired_by=paired_by if names is not None and _spans_groups(sample) else None,
        raters="unknown" if who is None else "these" if who.is_fixed else "any",
        worth=_worth(ratings.table.height, helped, outcomes) if narrowed else None,
    )


def _of_model(model: "Model", ratings: Ratings, of_level: Floats) -> list[Predictor]:
    from dissensus.jobs.prior import predict_prior
    from dissensus.stats.dirichlet import posterior

    rated = np.flatnonzero(ratings.counts.any(axis=1))
    predicted = posterior.expected_shares(predict_prior(model, ratings)) @ of_level
    outcomes = ratings.counts[rated] @ of_level / ratings.counts[rated].sum(axis=1, keepdims=True)
    # An item that the model was trained on has a prior that differs from its prediction.
    some = ratings.units.take(rated[:: len(rated) // _ITEMS_PROBED + 1])
    prior, shares = posterior.expected_shares(model.method.priors(some)), model.method.predict(some).shares
    has_learnt = shares is None or not np.allclose(prior, shares, atol=1e-4)
    return list(of_model(predicted, outcomes, rated, out_of_fold=has_learnt))


def _helpers(ratings: Ratings, model: "Model | None") -> tuple[str, ...]:
    judges, features = dict.fromkeys(each.judge for each in ratings.units.verdicts), ratings.units.features
    return (
        *([f"the verdicts of {listed(judges, 6)}"] if judges else []),
        *([f"the features {listed(features, 6)}"] if features else []),
        *([f"the model {model.name or model.description}"] if model else []),
    )


def _spans_groups(sample: Sample) -> bool:
    return bool(len(np.unique(sample.clusters * sample.count + sample.groups)) > sample.clusters.max() + 1)


def _table(
    sample: Sample,
    names: pl.Series | None,
    levels: Sequence[str] | None,
    helped: Sequence[GroupMeans],
    alone: Sequence[GroupMeans],
) -> pl.DataFrame:
    group = np.repeat(np.arange(sample.count), len(helped))
    columns: dict[str, pl.Series | Ints | Floats] = {} if names is None else {"group": names.gather(group)}
    if levels is not None:
        columns["level"] = pl.Series(list(levels) * sample.count)
    columns |= {"items": np.bincount(sample.groups)[group], "rated": sample.seen[group]}
    for prefix, found in (("", helped), ("human_", alone)):
        figures = {
            name: np.column_stack([getattr(each, name) for each in found]) for name in ("mean", "low", "high")
        }
        if levels is not None:
            # Shares that were kept from falling below zero no longer sum to 1.
            figures["mean"] = figures["mean"] / figures["mean"].sum(axis=1, keepdims=True)
        columns |= {prefix + name: values.ravel() for name, values in figures.items()}
    return pl.DataFrame(columns).fill_nan(None)


def _differences(
    names: pl.Series | None,
    levels: Sequence[str] | None,
    found: Sequence[GroupMeans],
    shown: Sequence[GroupMeans],
) -> pl.DataFrame | None:
    """Between the `shown` means, with the intervals and tests of those `found` before any pooling."""
    if names is None or not 1 < len(names) <= _MOST_GROUPS_COMPARED:
        return None
    tables, p_values = [], []
    for own, given in zip(found, shown, strict=True):
        pairs = own.differences(every_pair(np.where(np.isnan(own.low), np.nan, given.mean)))
        gap = given.mean[pairs.first] - given.mean[pairs.second]
        low, high = np.minimum(pairs.low, gap), np.maximum(pairs.high, gap)
        tables.append(replace(pairs, difference=gap, low=low, high=high).to_polars(names))
        p_values.append(np.where(pairs.difference < 0, 1.0, pairs.p))
    if untested := tables[0].filter(pl.col("low").is_null()).select("higher", "lower").rows():
        warn(
            "Where a group had one rater and shared none with another, their difference may be the raters'. "
            "So it has no interval. Have the same people rate every group.",
            f"That is so of {listed((' and '.join(pair) for pair in untested), 3)}.",
        )
    if levels:
        tables = [
            each.select(pl.lit(level).alias("level"), pl.all())
            for level, each in zip(levels, tables, strict=True)
        ]
    return pl.concat(tables).with_columns(clear=adjusted(np.concatenate(p_values)) <= 0.05)


def _worth(paid: int, helped: Sequence[GroupMeans], outcomes: Floats) -> int:
    """How many more ratings, of new items at even chances, would narrow the intervals as much."""
    sample, without = helped[0].sample, 0.0
    for each, values in zip(helped, outcomes.T, strict=True):
        level = np.bincount(sample.rated_groups, sample.shares * values, sample.count)[sample.rated_groups]
        spread = (values - level) * np.sqrt(sample.shares * sample.seen[sample.rated_groups])
        even = replace(sample, weights=None, items=None, raters=None)
        without += float(np.nansum(group_means(even, spread, each.bounds).variance.of_clusters))
    with_help = sum(np.nansum(each.variance.of_clusters) for each in helped)
    return max(0, round(paid * (without / with_help - 1)))


def _warn_of_gaps(ratings: Ratings, sample: Sample, names: pl.Series | None) -> None:
    if len(sample.rated) == len(ratings) and ratings.units.inputs:
        warn(
            "Every item has a rating, so verdicts and features have nothing to add. To count further items, "
            "give each a row with an empty rating, or list them in a second file."
        )
    if (thin := sample.sizes < 2).any():
        two = "two in different clusters" if (sample.seen[thin] > 1).any() else "two"
        which = "" if names is None else f"There are fewer in {listed(names.filter(thin), 6)}."
        warn(f"A mean takes one rated item, and an interval {two}.", which)
    if sample.count > _MOST_GROUPS_COMPARED:
        warn(
            f"Differences are given for up to {_MOST_GROUPS_COMPARED} groups, and there are {sample.count:,}."
        )


def _warn_of_unused_clusters(ratings: Ratings, sample: Sample, outcomes: Floats) -> None:
    groups, known = sample.rated_groups, sample.clusters[sample.rated]
    residuals = outcomes - group_averages(outcomes, groups, sample.count)[groups]
    if unused := unused_clustering(
        ratings.units, lambda each: design_effect(residuals, groups, known, each[sample.rated]) ** 0.5
    ):
        name, widening = unused
        warn(
            "The ratings plainly cluster by an unused column. If the items came in such clusters, as "
            f"questions do from passages, the intervals should be about {widening:.1f} times as wide.",
            f"It is {name!r}: to allow for it, add {option(cluster=name)}."
            + f" For a mean of each, add {option(by=name)}." * (sample.count == 1),
        )
