"""The mean that people would give, from a few rated items and what machines say of all."""

from collections.abc import Sequence
from typing import Unpack

import numpy as np
import polars as pl
from scipy.stats import false_discovery_control

from dissensus.core.arrays import Floats, Ints
from dissensus.core.criteria import Criteria
from dissensus.core.cuts import cuts_for
from dissensus.core.errors import DissensusError, warn
from dissensus.core.items import Items
from dissensus.core.messages import listed
from dissensus.core.options import PathArg, ReadOptions, Source
from dissensus.core.ratings import Ratings
from dissensus.core.scale import Scale
from dissensus.jobs.means.result import Means
from dissensus.jobs.prior import open_inputs, predict_prior
from dissensus.models.model import Model, Models
from dissensus.stats.dirichlet import posterior
from dissensus.stats.intervals import Bounds
from dissensus.stats.sampling.left_out import deviations, group_averages
from dissensus.stats.sampling.means import (
    GroupMeans,
    Sample,
    chance_of_sample,
    differences,
    group_means,
    has_helped,
)
from dissensus.stats.sampling.predictors import Predictor, of_model, predictors_of
from dissensus.stats.sampling.prompts import shared_prompts

MOST_GROUPS_COMPARED = 200
_MOST_COLUMNS_CHECKED = 32
_ITEMS_PROBED = 200


def means(
    source: "Source | Ratings | Criteria[Ratings]",
    *,
    model: Model | Models | PathArg | None = None,
    by: str | None = None,
    cut: str | float | None = None,
    **options: Unpack[ReadOptions],
) -> Means | Criteria[Means]:
    """Estimate the mean rating that people would give, had they rated every item.

    Verdicts, features and a model's predictions narrow the intervals, and cannot bias them. The rated items
    must be a random sample of their group.

    Args:
        source: Every item; one that nobody rated has an empty rating.
        model: A model of the default method, or its folder, whose predictions help.
        by: A column that divides the items into groups, such as systems or weeks.
        cut: A level. The mean is then the share of ratings at that level or above.

    >>> import dissensus, polars as pl
    >>> people = [level if item % 7 == 0 else None for item, level in enumerate([1, 2, 3, 4, 5] * 40)]
    >>> items = pl.DataFrame({"item": range(200), "rating": people})
    >>> harsh = pl.DataFrame({"item": range(200), "judge": "harsh", "rating": [1, 1, 2, 3, 4] * 40})
    >>> row = dissensus.means(items, verdicts=harsh).to_polars().row(0, named=True)
    >>> [round(row[name], 1) for name in ("low", "high", "human_low", "human_high")]
    [2.7, 3.2, 2.4, 3.5]
    """
    criteria, models = open_inputs(source, model, None, options, by=by)
    cuts = cuts_for({name: ratings.scale for name, ratings in criteria.items()}, cut)

    def one_criterion(ratings: Ratings) -> Means:
        if not ratings.table.height:
            raise DissensusError("No item has a rating. People must rate a random sample of them first.")
        level, helper = cuts[ratings.criterion], models[ratings.criterion] if models else None
        return _means(ratings, None if level is None else ratings.scale.cut_step(level), helper)

    return criteria.map(one_criterion).unwrapped()


def _means(ratings: Ratings, cut_step: int | None, model: Model | None) -> Means:
    names, groups = _groups(ratings.units)
    prompts, paired_by = shared_prompts(ratings.units)
    sample = Sample(groups, prompts, np.flatnonzero(ratings.counts.any(axis=1)))
    scale, counts = ratings.scale, ratings.counts[sample.rated]
    values, bounds = _outcome(scale, cut_step)
    outcomes = counts / counts.sum(axis=1, keepdims=True) @ values

    predictors: list[Predictor] = []
    if len(sample.rated) < len(ratings):
        predictors += predictors_of(ratings, cut_step)
        if model:
            predicted = posterior.expected_shares(predict_prior(model, ratings)) @ values
            predictors += of_model(
                predicted,
                outcomes,
                sample.rated,
                out_of_fold=_has_learnt_from(model, ratings.units, sample.rated),
            )
    expected = np.zeros((len(ratings), outcomes.shape[1]))
    if predictors:
        expected = deviations(_columns(predictors, sample), outcomes, sample.rated, groups)
    alone = [group_means(sample, outcome, np.zeros(len(ratings)), bounds) for outcome in outcomes.T]
    helped = [group_means(sample, *pair, bounds) for pair in zip(outcomes.T, expected.T, strict=True)]

    levels = None if ratings.scale.ordered else ratings.scale.levels
    table = _table(sample, names, levels, helped, alone)
    caveats = _caveats(ratings, sample, names, predictors)
    for caveat in caveats:
        warn(caveat)
    narrowed = bool(predictors) and has_helped(sample, outcomes, expected)
    return Means(
        ratings=ratings,
        table=table,
        differences=_differences(names, levels, helped),
        cut=None if cut_step is None else ratings.scale.levels[cut_step],
        model=None if model is None else model.name or model.description,
        paired_by=paired_by,
        worth=_worth(ratings.table.height, helped, alone) if narrowed else None,
        warnings=tuple(caveats),
    )


def _groups(items: Items) -> tuple[pl.Series | None, Ints]:
    """The groups' names, with numbers in their own order, and each item's place among them."""
    if items.design.group is None:
        return None, np.zeros(len(items), int)
    parts = items.design.group.cast(pl.String).fill_null("(blank)").alias("group")
    in_order = pl.col("group").cast(pl.Float64, strict=False), "group"
    names = parts.unique().to_frame().sort(*in_order, nulls_last=True).to_series()
    return names, parts.replace_strict(names, range(len(names)), return_dtype=pl.Int64).to_numpy()


def _outcome(scale: Scale, cut_step: int | None) -> tuple[Floats, Bounds]:
    """What each level counts for: its number, whether it reaches the cut, or a column for each category."""
    if len(scale) < 2:
        raise DissensusError(
            f"Every rating is {scale.levels[0]!r}, and a mean takes two levels. List them with --scale a,b,c."
        )
    if not scale.ordered:
        return np.eye(len(scale)), Bounds()
    if cut_step is not None:
        return (np.arange(len(scale))[:, None] >= cut_step).astype(float), Bounds()
    return scale.values[:, None], Bounds(scale.values.min(), scale.values.max(), len(scale))


def _has_learnt_from(model: Model, items: Items, rated: Ints) -> bool:
    """An item that the model was trained on has a prior that differs from its prediction."""
    some = items.take(rated[:: len(rated) // _ITEMS_PROBED + 1])
    prior, shares = posterior.expected_shares(model.method.priors(some)), model.method.predict(some).shares
    return shares is None or not np.allclose(prior, shares, atol=1e-4)


def _columns(predictors: Sequence[Predictor], sample: Sample) -> Floats:
    columns = [each.columns for each in predictors]
    prompts = int(sample.prompts.max()) + 1
    if prompts <= len(sample.prompts) / 2:
        # A judge may be harsh on one prompt's answers throughout, which its other verdicts give away.
        leading = np.column_stack([each[:, 0] for each in columns])
        columns.append(group_averages(leading, sample.prompts, prompts)[sample.prompts])
    return np.hstack(columns, dtype=np.float32)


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
    columns["items"] = np.bincount(sample.groups)[group]
    columns["rated"] = np.bincount(sample.groups[sample.rated], minlength=sample.count)[group]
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
    names: pl.Series | None, levels: Sequence[str] | None, found: Sequence[GroupMeans]
) -> pl.DataFrame | None:
    if names is None or not 1 < len(names) <= MOST_GROUPS_COMPARED:
        return None
    tables = []
    for at, each in enumerate(found):
        pairs = vars(differences(each))
        table = pl.DataFrame(pairs | {side: names.gather(pairs[side]) for side in ("higher", "lower")})
        tables.append(table.insert_column(0, pl.lit(levels[at]).alias("level")) if levels else table)
    table = pl.concat(tables)
    return table.with_columns(clear=false_discovery_control(table["p"].to_numpy()) <= 0.05).drop("p")


def _worth(paid: int, helped: Sequence[GroupMeans], alone: Sequence[GroupMeans]) -> int:
    """The further ratings, of new items, that would narrow the intervals as much."""
    with_help, without = (sum(np.nansum(each.variance) for each in found) for found in (helped, alone))
    return max(0, round(paid * (without / with_help - 1)))


def _caveats(
    ratings: Ratings, sample: Sample, names: pl.Series | None, predictors: Sequence[Predictor]
) -> list[str]:
    caveats = []
    checked = [(each, column) for each in predictors for column in each.columns.T[:_MOST_COLUMNS_CHECKED]]
    if checked:
        chance, name = min(
            (chance_of_sample(sample, column, each.tolerance), each.name) for each, column in checked
        )
        if chance * len(checked) < 0.05:
            caveats.append(
                f"The rated items are evidently not a random sample: they differ from the others in {name}. "
                "These means may be biased, and their intervals do not hold. Items that `plan` or a filter "
                "chose will not do: have people rate a random draw."
            )
    if len(sample.rated) == len(ratings) and ratings.units.inputs:
        caveats.append(
            "Every item has a rating, so verdicts and features have nothing to add. To count further items, "
            "give each a row with an empty rating, or list them in a second file."
        )
    thin = np.bincount(sample.groups[sample.rated], minlength=sample.count) < 2
    if thin.any():
        which = "" if names is None else f" in {listed(names.filter(thin), 6)}"
        caveats.append(f"A mean takes one rated item and an interval two, and there are fewer{which}.")
    if sample.count > MOST_GROUPS_COMPARED:
        caveats.append(
            f"Differences are given for up to {MOST_GROUPS_COMPARED} groups, and there are {sample.count:,}."
        )
    return caveats
