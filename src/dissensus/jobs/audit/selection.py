"""Studies in which an item's first ratings decided whether it got more. Most figures take that for chance."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import polars as pl

from dissensus.core.arrays import Ints
from dissensus.core.errors import warn
from dissensus.core.ratings import Ratings
from dissensus.jobs.audit.measures import Measures
from dissensus.jobs.audit.rater_findings import concern_column
from dissensus.reading import order_of
from dissensus.stats.patterns import Patterns
from dissensus.stats.raters.concerns import Concern
from dissensus.stats.scoring.ceiling import Ceiling
from dissensus.stats.words import contested_words

M = TypeVar("M", bound=Measures)

_SEED = 0
# What does not set a rater beside their co-raters holds on any items.
_OWN_CONCERNS = ("gold", "speed")
_OWN_COLUMNS = pl.selectors.matches("^(rater|group.*|n|n_gold|gold_accuracy.*|n_repeated|consistency.*)$")
_MIRRORED = "and agreement is estimated for all the items, taking second ratings to be like first ones."
_NO_CEILING = Ceiling({}, warning="There is no noise ceiling, since the ratings decided the panels' sizes.")


def allowing_for_selection(
    audit: M,
    patterns: Patterns,
    clusters_of: Callable[[Ratings], Ints | None],
    measure: Callable[[Ratings], dict[str, Any]],
) -> M:
    """Whatever compares ratings rests on the first round. `measure` gives those fields of an audit."""
    if patterns.sizes.min() == patterns.sizes.max():
        return audit
    from dissensus.jobs.audit.flagged import flagged_agreement
    from dissensus.jobs.looks import UNKNOWN_ORDER, first_round

    if (first := first_round(audit.ratings, patterns)) is None:
        return audit
    # One rating an item leaves every comparison undefined.
    ratings = first.ratings or replace(audit.ratings, table=audit.ratings.table.unique("item"))
    fields, clusters = measure(ratings), clusters_of(ratings)
    if first.places is None:
        warn(
            f"{UNKNOWN_ORDER} So agreement is not given, and raters, groups, parts and words are not "
            "compared. Add a column `timestamp`, or audit the first round by itself."
        )
    elif first.size > 1:
        first.warn(
            f"So whatever compares ratings rests on each item's first {first.size}. The items' own figures "
            "use all."
        )
    else:
        # An inferred order says nothing of which later rating came second.
        has_second = first.has_raters or len(np.unique(patterns.sizes)) == 2
        found = flagged_agreement(audit.ratings, first.places, clusters) if has_second else None
        fields["agreement"] = found or fields["agreement"]
        first.warn(
            "Raters, their groups and words are not compared, "
            + (_MIRRORED if found else "and agreement is not given. Have a random sample rated twice.")
        )
    if not first.has_raters or first.size == 1:
        coefficients = fields["agreement"].coefficients | {"cohen_kappa": None}
        fields["agreement"] = replace(fields["agreement"], coefficients=coefficients)
        fields |= {"raters": fields["raters"].clear(), "concerns": (), "bloc": (), "groups": {}}
    concerns = (
        *(_among_all(each, audit.ratings) for each in fields["concerns"] if each.kind not in _OWN_CONCERNS),
        *(each for each in audit.concerns if each.kind in _OWN_CONCERNS),
    )
    raters = (
        audit.raters.select(_OWN_COLUMNS)
        .join(fields["raters"].select("rater", ~_OWN_COLUMNS), on="rater", how="left", maintain_order="left")
        .with_columns(pl.col("n_shared").fill_null(0), concern_column(concerns))
    )
    columns = [name for name in audit.raters.columns if fields["groups"] or not name.startswith("group")]
    return replace(
        audit,
        **{name: fields[name] for name in ("agreement", "bloc", "groups", "ticks")},
        selection="answer" if first.size == 1 else "disagreement",
        first_round=None if first.places is None else first.size,
        raters=raters.select(columns),
        concerns=concerns,
        consistency=audit.consistency and replace(audit.consistency, with_others=None),
        parts=None if first.places is None else fields["parts"],
        words=tuple(contested_words(ratings, clusters, _SEED)),
        splits=audit.splits and replace(audit.splits, at_least_real=audit.splits.at_least_real and 0),
        ceiling=_NO_CEILING,
    )


def _among_all(concern: Concern, ratings: Ratings) -> Concern:
    """With the place of a change counted over all of the rater's ratings, and not the first round's."""
    if concern.since is None:
        return concern
    own = np.flatnonzero(ratings.rater_index == ratings.raters.index(concern.rater))
    if (times := order_of(ratings)) is not None:
        own = own[np.argsort(times[own], kind="stable")]
    is_there = (ratings.items["item"].gather(ratings.item_index[own]) == concern.since.item).to_numpy()
    # One id may be in several parts, and the place can only move on.
    place = concern.since.place + int(is_there[concern.since.place - 1 :].argmax())
    return replace(concern, since=replace(concern.since, place=place))
