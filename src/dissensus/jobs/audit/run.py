"""Where raters disagree, and how much of it is real. No model and no network."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
import polars as pl

from dissensus.core.arrays import Floats, Ints
from dissensus.core.criteria import Criteria
from dissensus.core.errors import DissensusError, warn
from dissensus.core.messages import option
from dissensus.core.options import ReadOptions, Source
from dissensus.core.ratings import Ratings
from dissensus.jobs.audit.criteria import Audits
from dissensus.jobs.audit.measures import Splits
from dissensus.jobs.audit.rater_findings import concern_column
from dissensus.jobs.audit.result import Audit
from dissensus.reading import read_criteria
from dissensus.render.result import reported
from dissensus.stats.agreement.coefficients import agreement
from dissensus.stats.agreement.panels import Panels
from dissensus.stats.agreement.parts import compare_parts
from dissensus.stats.agreement.uncertainty import Sample
from dissensus.stats.dirichlet import items
from dissensus.stats.dirichlet.polarisation import fewest_real_splits
from dissensus.stats.dirichlet.population import fit_population
from dissensus.stats.patterns import Patterns
from dissensus.stats.raters.co_ratings import CoRatings
from dissensus.stats.raters.concerns import concerns
from dissensus.stats.raters.groups import compare_groups
from dissensus.stats.raters.offsets import shrunken_offsets
from dissensus.stats.raters.pairs import Pairs
from dissensus.stats.raters.profiles import consistency, profiles
from dissensus.stats.scoring.ceiling import NO_CEILING, ceiling_of
from dissensus.stats.shares import POLARISED
from dissensus.stats.variance import codes

_SEED = 0
_ENOUGH_ITEMS = 50


@reported
def audit(
    source: "Source | Ratings | Criteria[Ratings]",
    *,
    group: str | Sequence[str] | None = None,
    by: str | None = None,
    **options: Unpack[ReadOptions],
) -> "Audit | Audits":
    """Measure agreement, each item's disagreement, each rater's habits and the noise ceiling.

    With several criteria, the result maps each name to the audit that it alone would get.

    Args:
        source: Rating files, a pandas or Polars frame, or what `read` returned.
        group: A column that holds a rater attribute, or several, to compare groups of raters by.
        by: A column that divides the study into parts, such as batches or rounds, to compare agreement by.
        **options: As for `read`.

    >>> import polars as pl
    >>> ratings = pl.DataFrame({"item": [1, 1, 2, 2, 3, 3], "rating": [1, 2, 3, 3, 4, 5]})
    >>> round(audit(ratings).alpha["interval"], 2)
    0.83
    """
    groups = [group] if isinstance(group, str) else list(dict.fromkeys(group or ()))
    study = read_criteria(source, options, groups=groups, by=by)
    return Audits(study.map(lambda ratings: _audit(ratings, groups, 1 / len(study)))).unwrapped()


def _audit(ratings: Ratings, groups: Sequence[str], room: float) -> Audit:
    if not len(ratings):
        checks = f"{option('rating')}, {option('missing')} and {option('min_ratings')}"
        raise DissensusError(f"There are no ratings to audit. Check {checks}.")
    scale, patterns = ratings.scale, Patterns.of(ratings.counts)
    about_raters = audit_raters(ratings, patterns, groups or list(ratings.people.attributes))

    estimates, ceiling = None, NO_CEILING
    if (patterns.sizes > 1).any():
        prior = fit_population(patterns.counts, scale, patterns.frequency)
        estimates = items.estimate_items(prior, patterns.counts, scale, items.measures_of(scale), seed=_SEED)
        ceiling = ceiling_of(patterns, prior, scale, _SEED)

    _warn_of_design(patterns, about_raters["raters"])
    return Audit(
        ratings=ratings,
        items=_item_table(ratings, patterns, estimates),
        splits=None if estimates is None else _splits(ratings, patterns, estimates),
        ceiling=ceiling,
        room=room,
        **about_raters,
    )


def audit_raters(ratings: Ratings, patterns: Patterns, groups: Sequence[str] = ()) -> dict[str, Any]:
    """The fields of an `Audit` that need no estimate of the items."""
    co, by = CoRatings.of(ratings, _clusters(ratings)), ratings.units.design.group
    parts = None if by is None or co.clusters is None else compare_parts(ratings, by, co.clusters)
    pairs, offsets = Pairs.of(co, _SEED), shrunken_offsets(co) if ratings.scale.ordered else None
    found, bloc = concerns(ratings, co, pairs, offsets)
    table = profiles(ratings, co, offsets)
    for place, column in enumerate(groups, 1):
        name = "group" if len(groups) == 1 else f"group_{column}"
        table.insert_column(place, pl.Series(name, ratings.people.attributes[column], dtype=pl.String))
    return {
        "agreement": agreement(Panels(patterns, ratings.scale, Sample.of(co)), pairs),
        "raters": table.filter(pl.col("n") > 0).with_columns(concern_column(found)),
        "concerns": tuple(found),
        "bloc": tuple(bloc),
        "consistency": consistency(ratings, co),
        "groups": {column: compare_groups(ratings, column, co, _SEED) for column in groups},
        "parts": parts,
    }


def _clusters(ratings: Ratings) -> Ints | None:
    """Numbers for the items that were drawn together. One id in several parts is one draw too."""
    design = ratings.units.design
    if design.cluster is not None:
        return codes(ratings.units.clusters)
    if design.group is None:
        return None
    return ratings.items["item"].rank("dense").to_numpy().astype(np.intp) - 1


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
    if ratings.units.design.group is not None:
        named.insert_column(1, ratings.units.design.group.alias("part"))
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
        at_least_real=fewest_real_splits(patterns.counts, frequency, ratings.scale) if ordered else None,
        hidden=float((frequency - polarised) @ estimates.p_polarised) if ordered else None,
    )


def _warn_of_design(patterns: Patterns, raters: pl.DataFrame) -> None:
    paired = np.repeat(patterns.sizes, patterns.frequency * (patterns.sizes > 1))
    if 0 < len(paired) < _ENOUGH_ITEMS:
        warn(f"Fewer than {_ENOUGH_ITEMS} items have two ratings, so the estimates and intervals are rough.")
    elif len(paired) and (panel := int(np.median(paired))) < 4:
        warn(
            f"With {panel} ratings on a typical item, the estimates lean on the other items, and their 90% "
            "intervals can be too narrow. Five ratings on a few hundred items would firm them up."
        )
    if (pools := raters["pool"].drop_nulls().n_unique()) > 1:
        warn(
            f"The raters form {pools:,} pools that share no item. Raters can be compared only within a pool."
        )
