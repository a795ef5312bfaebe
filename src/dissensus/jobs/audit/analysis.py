"""From ratings that have been read to their audit."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from dissensus.core.arrays import Floats, Ints
from dissensus.core.cores import side_jobs
from dissensus.core.criteria import Criteria
from dissensus.core.errors import DissensusError, warn
from dissensus.core.messages import option
from dissensus.core.ratings import Ratings
from dissensus.core.scale import Scale
from dissensus.jobs.audit.criteria import Audits
from dissensus.jobs.audit.measures import Splits, names_of
from dissensus.jobs.audit.rater_findings import concern_column
from dissensus.jobs.audit.result import Audit
from dissensus.jobs.audit.selection import allowing_for_selection
from dissensus.reading import order_of
from dissensus.stats.agreement.coefficients import agreement
from dissensus.stats.agreement.panels import Panels
from dissensus.stats.agreement.parts import compare_parts
from dissensus.stats.agreement.sets import set_alphas, tick_agreement
from dissensus.stats.agreement.uncertainty import Sample
from dissensus.stats.dirichlet import items
from dissensus.stats.dirichlet.polarisation import fewest_real_splits, split_beyond_luck
from dissensus.stats.dirichlet.population import fit_population
from dissensus.stats.patterns import Patterns
from dissensus.stats.raters.co_ratings import CoRatings
from dissensus.stats.raters.concerns import concerns
from dissensus.stats.raters.gold import Checks
from dissensus.stats.raters.groups import compare_groups
from dissensus.stats.raters.offsets import shrunken_offsets
from dissensus.stats.raters.pairs import Pairs
from dissensus.stats.raters.profiles import consistency, profiles
from dissensus.stats.scoring.ceiling import NO_CEILING, ceiling_of
from dissensus.stats.shares import shares_of, two_camps
from dissensus.stats.variance import codes
from dissensus.stats.words import contested_words

_SEED = 0
_ENOUGH_ITEMS = 50


def audit_study(
    study: Criteria[Ratings], groups: Sequence[str], right: Mapping[str, Ints]
) -> "Audit | Audits":
    """`right` has the gold answers of some criteria."""
    audits = study.map(lambda each: _audit(each, groups, right.get(each.criterion), 1 / len(study)))
    questions = dict.fromkeys(each.question for each in study.values() if each.question)
    labels = {name: [each for each in study.values() if each.question == name] for name in questions}
    sets = {name: set_alphas(each, _clusters(each[0])) for name, each in labels.items()}
    return Audits(audits, sets).unwrapped()


def _audit(ratings: Ratings, groups: Sequence[str], gold: Ints | None, room: float) -> Audit:
    if not len(ratings):
        checks = f"{option('rating')}, {option('missing')} and {option('min_ratings')}"
        raise DissensusError(f"There are no ratings to audit. Check {checks}.")
    scale, patterns = ratings.scale, Patterns.of(ratings.counts)
    estimates, ceiling, groups = None, NO_CEILING, groups or list(ratings.people.attributes)
    # The raters' half gives no caveat and no progress, so it can run beside the items'.
    with side_jobs() as start:
        about_raters = start(lambda: audit_raters(ratings, patterns, groups, gold))
        words = contested_words(ratings, _clusters(ratings), _SEED)
        if (patterns.sizes > 1).any():
            prior = fit_population(patterns.counts, scale, patterns.frequency)
            ceiling = ceiling_of(patterns, prior, scale, _SEED)
            measures = items.measures_of(scale)
            estimates = items.estimate_items(prior, patterns.counts, scale, measures, seed=_SEED)
        table = item_table(ratings, patterns, estimates)
        splits = None if estimates is None else count_splits(scale, patterns, estimates)

    _warn_of_design(patterns, about_raters.result()["raters"])
    found = Audit(
        ratings,
        items=table,
        splits=splits,
        ceiling=ceiling,
        words=tuple(words),
        room=room,
        **about_raters.result(),
    )
    return allowing_for_selection(
        found, patterns, _clusters, lambda first: audit_raters(first, Patterns.of(first.counts), groups, gold)
    )


def audit_raters(
    ratings: Ratings, patterns: Patterns, groups: Sequence[str] = (), gold: Ints | None = None
) -> dict[str, Any]:
    """The fields of an `Audit` that need no estimate of the items. `gold` has each item's step, or -1."""
    co, by = CoRatings.of(ratings, _clusters(ratings)), ratings.units.design.group
    parts = None if by is None or co.clusters is None else compare_parts(ratings, by, co.clusters)
    checks = Checks.of(ratings, gold)
    pairs = Pairs.of(co, _SEED)
    agreed = agreement(Panels(patterns, ratings.scale, Sample.of(co)), pairs)
    offsets = shrunken_offsets(co) if ratings.scale.ordered else None
    with side_jobs() as start:
        profiled = start(lambda: profiles(ratings, co, offsets, checks))
        found, bloc = concerns(ratings, co, pairs, offsets, order_of(ratings), checks)
    table = profiled.result()
    for place, column in enumerate(groups, 1):
        name = "group" if len(groups) == 1 else f"group_{column}"
        table.insert_column(place, pl.Series(name, ratings.people.attributes[column], dtype=pl.String))
    return {
        "agreement": agreed,
        "raters": table.filter(pl.sum_horizontal(pl.col("^n(_gold)?$")) > 0).with_columns(
            concern_column(found)
        ),
        "concerns": tuple(found),
        "bloc": tuple(bloc),
        "consistency": consistency(ratings, co),
        "groups": {column: compare_groups(ratings, column, co, _SEED) for column in groups},
        "parts": parts,
        "gold": checks and (checks.accuracy(), len(checks.right)),
        "ticks": tick_agreement(co) if ratings.question else None,
    }


def _clusters(ratings: Ratings) -> Ints | None:
    """Numbers for the items that were drawn together. One id in several parts or pairs is one draw too."""
    design = ratings.units.design
    if design.cluster is not None:
        return codes(ratings.units.clusters)
    if design.group is None and not design.is_paired:
        return None
    return ratings.items["item"].rank("dense").to_numpy().astype(np.intp) - 1


def item_table(ratings: Ratings, patterns: Patterns, estimates: items.ItemEstimates | None) -> pl.DataFrame:
    scale, counts = ratings.scale, patterns.counts
    columns: dict[str, Ints | Floats] = {"n": patterns.sizes}
    for step, level in enumerate(scale.levels):
        columns[f"n_{level}"] = counts[:, step]
    for name, seen in items.observed(counts, scale).items():
        estimated = estimates.measures[name] if estimates else np.full((len(counts), 3), np.nan)
        columns[name] = seen
        columns |= dict(zip((f"{name}_estimate", f"{name}_low", f"{name}_high"), estimated.T, strict=True))
    return names_of(ratings).hstack(pl.DataFrame(columns).fill_nan(None)[patterns.of_item])


def count_splits(scale: Scale, patterns: Patterns, estimates: items.ItemEstimates) -> Splits:
    counts, paired = patterns.counts, patterns.frequency * (patterns.sizes > 1)
    unanimous = paired * (counts.max(axis=1) == patterns.sizes)
    would_differ = float(unanimous @ estimates.p_disagree / unanimous.sum()) if unanimous.any() else None
    if not scale.ordered or len(scale) < 2:
        return Splits(int(unanimous.sum()), would_differ)
    looking = paired * two_camps(shares_of(counts), scale)
    real, hidden = (float(each @ estimates.p_polarised) for each in (looking, patterns.frequency - looking))
    fewest = 0
    if real >= 1 and split_beyond_luck(counts, patterns.frequency, scale):
        # Panels that are more alike than chance allows can take the bound past the estimate.
        fewest = min(max(fewest_real_splits(counts, patterns.frequency, scale), 1), int(real))
    return Splits(int(unanimous.sum()), would_differ, int(looking.sum()), real, hidden, fewest)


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
