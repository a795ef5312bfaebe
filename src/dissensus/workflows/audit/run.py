"""Where raters disagree, and how much of it is real. No model and no network."""

from typing import Unpack

import numpy as np
import polars as pl

from dissensus.core.arrays import Floats, Ints
from dissensus.core.errors import DissensusError, warn
from dissensus.core.options import ReadOptions, Source
from dissensus.core.ratings import Ratings
from dissensus.reading import as_ratings
from dissensus.stats.dirichlet import items
from dissensus.stats.dirichlet.population import fit_population
from dissensus.stats.patterns import Patterns
from dissensus.stats.raters import profiles as raters
from dissensus.stats.raters.agreement import agreement
from dissensus.stats.raters.groups import compare_groups
from dissensus.stats.scoring.ceiling import NO_CEILING, ceiling_of
from dissensus.stats.shares import POLARISED
from dissensus.workflows.audit.result import Audit, Splits

_SEED = 0
_ENOUGH_ITEMS = 50


def audit(source: "Source | Ratings", *, group: str | None = None, **options: Unpack[ReadOptions]) -> Audit:
    """Measure agreement, each item's disagreement, each rater's habits and the noise ceiling.

    Args:
        source: Rating files, a pandas or Polars frame, or what `read` returned.
        group: A column that holds a rater attribute, to compare groups of raters by.
        **options: As for `read`.
    """
    ratings = as_ratings(source, options, groups=[group] if group else (), command="audit")
    if not len(ratings):
        raise DissensusError("There are no ratings to audit. Check --rating, --missing and --min-ratings.")
    scale, patterns = ratings.scale, Patterns.of(ratings.counts)
    co_ratings = raters.CoRatings.of(ratings)
    profiles = raters.profiles(ratings, co_ratings)
    groups = None
    if column := group or next(iter(ratings.people.attributes), None):
        groups = compare_groups(ratings, column, co_ratings, profiles["pool"].fill_null(0).to_numpy(), _SEED)
        profiles.insert_column(1, pl.Series("group", ratings.people.attributes[column], dtype=pl.String))

    estimates, ceiling = None, NO_CEILING
    if (patterns.sizes > 1).any():
        prior = fit_population(patterns.counts, scale, patterns.frequency)
        estimates = items.estimate_items(prior, patterns.counts, scale, items.measures_of(scale), seed=_SEED)
        ceiling = ceiling_of(patterns, prior, scale, _SEED)

    result = Audit(
        ratings=ratings,
        agreement=agreement(patterns, scale, _SEED),
        items=_item_table(ratings, patterns, estimates),
        raters=profiles.filter(pl.col("n") > 0),
        splits=None if estimates is None else _splits(ratings, patterns, estimates),
        consistency=raters.consistency(ratings, co_ratings),
        groups=groups,
        ceiling=ceiling,
        warnings=_warnings(patterns, profiles),
    )
    for message in result.warnings:
        warn(message)
    return result


def _item_table(ratings: Ratings, patterns: Patterns, estimates: items.ItemEstimates | None) -> pl.DataFrame:
    scale, counts = ratings.scale, patterns.counts
    columns: dict[str, Ints | Floats] = {"n": patterns.sizes}
    for step, level in enumerate(scale.levels):
        columns[f"n_{level}"] = counts[:, step]
    for name, seen in items.observed(counts, scale).items():
        estimated = estimates.measures[name] if estimates else np.full((len(counts), 3), np.nan)
        columns[name] = seen
        columns |= dict(zip((f"{name}_estimate", f"{name}_low", f"{name}_high"), estimated.T, strict=True))
    named = ratings.items.select("item", "text", *["context"] * ratings.has_context)
    return named.hstack(pl.DataFrame(columns).fill_nan(None)[patterns.of_item])


def _splits(ratings: Ratings, patterns: Patterns, estimates: items.ItemEstimates) -> Splits:
    seen, frequency = items.observed(patterns.counts, ratings.scale), patterns.frequency
    paired = patterns.sizes > 1
    unanimous = frequency * (paired & (seen["minority_share"] == 0))
    polarised = frequency * (paired & (seen.get("opposition", np.zeros(len(paired))) >= POLARISED - 1e-9))
    ordered = ratings.scale.ordered
    return Splits(
        unanimous=int(unanimous.sum()),
        unanimous_would_differ=float(unanimous @ estimates.p_disagree / unanimous.sum())
        if unanimous.any()
        else None,
        look_polarised=int(polarised.sum()) if ordered else None,
        of_which_real=float(polarised @ estimates.p_polarised) if ordered else None,
        hidden=float((frequency - polarised) @ estimates.p_polarised) if ordered else None,
    )


def _warnings(patterns: Patterns, profiles: pl.DataFrame) -> tuple[str, ...]:
    paired = np.repeat(patterns.sizes, patterns.frequency * (patterns.sizes > 1))
    found = []
    if 0 < len(paired) < _ENOUGH_ITEMS:
        found.append(
            f"Fewer than {_ENOUGH_ITEMS} items have two ratings, so the estimates and intervals are rough."
        )
    elif len(paired) and (panel := int(np.median(paired))) < 4:
        found.append(
            f"With {panel} ratings on a typical item, the estimates lean on the other items, and their 90% "
            "intervals can be too narrow. Five ratings on a few hundred items would firm them up."
        )
    if (pools := profiles["pool"].drop_nulls().n_unique()) > 1:
        found.append(
            f"The raters form {pools:,} pools that share no item. Raters can be compared only within a pool."
        )
    return tuple(found)
