"""Where the next ratings are worth buying."""

from numbers import Integral
from typing import Unpack

import numpy as np
import polars as pl

from dissensus.core.arrays import Ints
from dissensus.core.criteria import Criteria
from dissensus.core.cuts import Cut
from dissensus.core.errors import DissensusError, check_seed, warn
from dissensus.core.options import PathArg, ReadOptions, Source
from dissensus.core.ratings import ANONYMOUS, Ratings
from dissensus.jobs.budget.plan_result import Plan, Plans, reasons
from dissensus.jobs.prior import goals_for, open_inputs, weigh
from dissensus.models.fitting import EncoderArg
from dissensus.models.model import Model, Models
from dissensus.stats.spending.planning import allocate, error_at, spread_evenly

# The forecast's work grows with the square of this.
MOST_FOR_AN_ITEM = 200
_USUAL_MOST = 10


def plan(
    source: "Source | Ratings | Criteria[Ratings]",
    *,
    budget: int,
    model: Model | Models | PathArg | None = None,
    cut: Cut = None,
    floor: int = 0,
    cap: int | None = None,
    encoder: EncoderArg = None,
    ignore_raters: bool = False,
    seed: int = 0,
    **options: Unpack[ReadOptions],
) -> Plan | Plans:
    """Share `budget` more ratings among the items, so that the expected error of `estimate` falls most.

    With several criteria, a rating is one rater's answers to all of them, so they share one plan.

    Args:
        source: Items with any number of ratings, none included.
        model: A model of the default method, or its folder. Without one, it is fitted on `source`.
        cut: Settle whether most raters choose this level or above. Without it, improve the distributions.
        floor: Every item ends with at least this many ratings, those it has included.
        cap: No item is taken beyond this many. Without it, an item gets at most ten more, or three times
            the even share if that is more.
        encoder: For the model that is fitted when none is given.
        ignore_raters: Count every rating as it stands, whoever gave it.

    >>> import dissensus, polars as pl
    >>> texts = [f"{word} reply {n}" for n in range(15) for word in ("kind", "cruel")] + ["odd reply"]
    >>> ratings = pl.DataFrame({"text": texts, "ratings": [[0, 0, 0], [1, 1, 1]] * 15 + [[0, 1]]})
    >>> table = dissensus.plan(ratings, budget=1, cut=1, encoder="none").to_polars()
    >>> table.filter(pl.col("additional") > 0)["text"].to_list()
    ['odd reply']
    """
    check_seed(seed)
    require_whole("--budget", budget, 1)
    require_whole("--floor", floor, 0)
    if cap is not None:
        require_whole("--cap", cap, 1)
        if cap < floor:
            raise DissensusError(f"--floor {floor} is above --cap {cap}. Lower the floor or raise the cap.")
    study, models = open_inputs(source, model, encoder, options)
    goals, places = goals_for(study, cut), _places(study)
    held = np.zeros(max(int(rows.max()) for rows in places.values()) + 1, dtype=int)
    for name, rows in places.items():
        held[rows] = np.maximum(held[rows], study[name].counts.sum(axis=1))
    least, most = _limits(held, budget, floor, cap)
    shortfall = _shortfall(budget, most, cap)
    if shortfall:
        warn(shortfall)

    longest = min(int(most.max()), budget)
    forecasts = {
        name: goals[name].forecast(each.prior, each.counts, longest)
        for name, each in weigh(study, models, encoder, seed, ignore_raters).items()
    }
    combined = np.zeros((len(held), longest + 1))
    for name, (errors, _) in forecasts.items():
        # Each criterion counts by the share of its error that goes, so that no wide scale takes over.
        combined[places[name]] += errors / (max(errors[:, 0].mean(), 1e-9) if len(study) > 1 else 1.0)
    additional = allocate(combined, held, budget, least, most)
    even = spread_evenly(held, int(additional.sum()), least, np.minimum(most, longest))

    def plan_of(name: str) -> Plan:
        ratings, rows, step, (errors, chance) = (
            study[name],
            places[name],
            goals[name].cut_step,
            forecasts[name],
        )
        now, then = errors[:, 0], error_at(errors, additional[rows])
        items = ratings.items.with_columns(
            additional=additional[rows],
            reason=reasons(additional[rows], now, then, chance, least[rows], most[rows]),
            rated=ratings.counts.sum(axis=1),
            expected_gain=np.maximum(now - then, 0.0),
        )
        if chance is not None:
            items = items.with_columns(p_majority=chance)
        if ratings.raters:
            items = items.with_columns(rated_by=_rated_by(ratings))
        return Plan(
            items if ratings.has_context else items.drop("context"),
            budget=int(budget),
            cut=None if step is None else ratings.scale.levels[step],
            error_now=float(now.mean()),
            error_even=float(error_at(errors, even[rows]).mean()),
            error_planned=float(then.mean()),
            shortfall=shortfall,
        )

    return Plans({name: plan_of(name) for name in study}).unwrapped()


def _places(study: Criteria[Ratings]) -> dict[str, Ints]:
    """Where each criterion's items stand among those of all the criteria."""
    if len(study) == 1:
        return {name: np.arange(len(ratings)) for name, ratings in study.items()}
    place: dict[str, int] = {}
    return {
        name: np.array([place.setdefault(item, len(place)) for item in ratings.items["item"]])
        for name, ratings in study.items()
    }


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
