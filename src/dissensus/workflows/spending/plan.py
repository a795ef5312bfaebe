"""Where the next ratings are worth buying."""

from numbers import Integral
from typing import Unpack

import numpy as np
import polars as pl

from dissensus.core.arrays import Ints
from dissensus.core.errors import DissensusError, warn
from dissensus.core.options import PathArg, ReadOptions, Source
from dissensus.core.ratings import ANONYMOUS, Ratings
from dissensus.models.model import Model
from dissensus.stats.spending.planning import Goal, allocate
from dissensus.workflows.spending.plan_result import Plan, reasons
from dissensus.workflows.spending.prior import open_inputs, prior_for

# The forecast's work grows with the square of this.
MOST_FOR_AN_ITEM = 200
_USUAL_MOST = 10


def plan(
    source: "Source | Ratings",
    *,
    budget: int,
    model: Model | PathArg | None = None,
    cut: str | float | None = None,
    floor: int = 0,
    cap: int | None = None,
    encoder: str | None = None,
    seed: int = 0,
    **options: Unpack[ReadOptions],
) -> Plan:
    """Share `budget` more ratings among the items, so that the expected error of `estimate` falls most.

    Args:
        source: Items with any number of ratings, none included.
        model: A model of the default method, or its folder. Without one, it is fitted on `source`.
        cut: Settle whether most raters choose this level or above. Without it, improve the distributions.
        floor: Every item ends with at least this many ratings, those it has included.
        cap: No item is taken beyond this many. Without it, an item gets at most ten more, or three times
            the even share if that is more.
        encoder: For the model that is fitted when none is given.
    """
    require_whole("--budget", budget, 1)
    require_whole("--floor", floor, 0)
    if cap is not None:
        require_whole("--cap", cap, 1)
        if cap < floor:
            raise DissensusError(f"--floor {floor} is above --cap {cap}. Lower the floor or raise the cap.")
    ratings, model = open_inputs(source, model, encoder, options)
    goal = Goal(ratings.scale.ordered, None if cut is None else ratings.scale.cut_step(cut))
    held = ratings.counts.sum(axis=1)
    least, most = _limits(held, budget, floor, cap)
    shortfall = _shortfall(budget, most, cap)
    if shortfall:
        warn(shortfall)

    prior = prior_for(ratings, model, encoder, seed)
    allocation = allocate(prior, ratings.counts, goal, budget, least, most)
    items = ratings.items.with_columns(
        additional=allocation.additional,
        reason=reasons(allocation, least, most),
        rated=held,
        expected_gain=np.maximum(allocation.error_now - allocation.error_planned, 0.0),
    )
    if allocation.p_majority is not None:
        items = items.with_columns(p_majority=allocation.p_majority)
    if ratings.raters:
        items = items.with_columns(rated_by=_rated_by(ratings))
    return Plan(
        items if ratings.has_context else items.drop("context"),
        budget=int(budget),
        cut=None if goal.cut_step is None else ratings.scale.levels[goal.cut_step],
        error_now=float(allocation.error_now.mean()),
        error_even=float(allocation.error_even.mean()),
        error_planned=float(allocation.error_planned.mean()),
        shortfall=shortfall,
    )


def require_whole(flag: str, value: object, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise DissensusError(f"{flag} takes a whole number, {least} or more, not {value!r}.")


def _limits(held: Ints, budget: int, floor: int, cap: int | None) -> tuple[Ints, Ints]:
    """The fewest and the most ratings that each item may get."""
    if floor - int(held.min()) > MOST_FOR_AN_ITEM:
        raise DissensusError(f"One plan gives an item at most {MOST_FOR_AN_ITEM} ratings. Lower --floor.")
    least = np.maximum(floor - held, 0)
    if least.sum() > budget:
        raise DissensusError(
            f"Bringing every item to --floor {floor} takes {least.sum():,} ratings, and the budget is "
            f"{budget:,}. Raise --budget or lower --floor."
        )
    if cap is None:
        usual = max(_USUAL_MOST, 3 * -(-budget // len(held)))
        return least, np.maximum(least, min(usual, MOST_FOR_AN_ITEM))
    return least, np.clip(min(cap, int(held.max()) + MOST_FOR_AN_ITEM) - held, 0, MOST_FOR_AN_ITEM)


def _shortfall(budget: int, most: Ints, cap: int | None) -> str | None:
    room = int(most.sum())
    if room >= budget:
        return None
    cause = (
        f"one plan gives an item at most {MOST_FOR_AN_ITEM}. Plan again once those are in."
        if most.max() == MOST_FOR_AN_ITEM
        else f"that brings every item to --cap {cap}. Raise the cap to spend the rest."
    )
    return f"The plan spends {room:,} of the {budget:,} ratings, because {cause}"


def _rated_by(ratings: Ratings) -> pl.Series:
    named = ratings.table.filter(pl.col("rater") != ANONYMOUS)
    names = named.select("item", name=pl.Series(ratings.raters, dtype=pl.String).gather(named["rater"]))
    lists = names.group_by("item").agg("name").with_columns(pl.col("name").list.join("; "))
    return pl.repeat("", len(ratings), eager=True).scatter(lists["item"], lists["name"])
