"""Where the next ratings are worth buying."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Unpack

import numpy as np
import polars as pl

from dissensus.core.arrays import Floats, Ints
from dissensus.core.criteria import Criteria
from dissensus.core.cuts import Cut
from dissensus.core.errors import DissensusError, check_seed, warn
from dissensus.core.messages import counted, option
from dissensus.core.options import PathArg, ReadOptions, Source
from dissensus.core.ratings import ANONYMOUS, Ratings
from dissensus.jobs.label_studio import write_tasks
from dissensus.jobs.prior import goals_for, open_inputs, weigh
from dissensus.models.fitting import EncoderArg
from dissensus.models.model import Model, Models
from dissensus.render.blocks import Block, Finding, Note
from dissensus.render.numbers import fixed, percent
from dissensus.render.result import Result, Results, reported
from dissensus.stats.spending.planning import Goal, allocate, error_at, spread_evenly

# The forecast's work grows with the square of this.
MOST_FOR_AN_ITEM = 200
_USUAL_MOST = 10
_SETTLED = 0.05
_TASK_FIELDS = ("item", "text", "context", "additional", "rated_by")


@dataclass(frozen=True, eq=False, repr=False)
class Plan(Result):
    """How many more ratings each item should get. The errors are the model's own expectations, an item.

    Attributes:
        purchases: A row an item, with the plan's own columns.
        error_even: If the same number of ratings went to the items that have fewest.
        shortfall: Why part of the budget is left, if any is.
    """

    title = "Where the next ratings should go"

    ratings: Ratings
    purchases: pl.DataFrame
    goal: Goal
    budget: int
    error_now: float
    error_even: float
    error_planned: float
    shortfall: str | None

    @property
    def spent(self) -> int:
        return int(self.purchases["additional"].sum())

    @property
    def answer(self) -> Finding:
        errors = self.error_now, self.error_even, self.error_planned
        now, even, planned = (percent(x, 1) if self.goal.counts_mistakes else fixed(x, 4) for x in errors)
        gain = 1 - self.error_planned / self.error_even if self.error_even > 1e-9 else 0.0
        return Finding(
            _purchase(self.purchases),
            f"Expected {self.goal.measure}: {now} now, {even} after spending evenly, {planned} after this "
            f"plan ({percent(abs(gain))} {'more' if gain < -0.005 else 'less'} than evenly).",
        )

    def blocks(self) -> Iterator[Block]:
        yield Note("These are the model's own expectations. `dissensus replay` tests them on real ratings.")

    def figures(self) -> dict[str, Any]:
        step = self.goal.cut_step
        return {
            "budget": self.budget,
            "spent": self.spent,
            "shortfall": self.shortfall,
            "cut": None if step is None else self.ratings.scale.levels[step],
            "miss_cost": None if step is None else self.goal.miss_cost,
            "expected_error": {"now": self.error_now, "even": self.error_even, "planned": self.error_planned},
        }

    def to_polars(self) -> pl.DataFrame:
        """The table that `dissensus plan` writes: a row an item, in input order."""
        items = self.ratings.items
        rated_by = [_rated_by(self.ratings)] if self.ratings.raters else []
        context = [items["context"]] if self.ratings.has_context else []
        return items.drop("context").with_columns(*self.purchases, *rated_by, *context)

    def write_label_studio(self, path: PathArg) -> None:
        """Write a JSON import file with a task for each item that needs ratings."""
        _write_tasks(self.to_polars(), path)


class Plans(Results[Plan]):
    """Several criteria's shares in one plan: an item's `additional` is the same for each."""

    @property
    def answer(self) -> str:
        return f"{_purchase(self._tasks)} That is one plan: each rating answers all {len(self)} criteria."

    def write_label_studio(self, path: PathArg) -> None:
        """Write a JSON import file with a task for each item that needs ratings."""
        _write_tasks(self._tasks, path)

    @property
    def _tasks(self) -> pl.DataFrame:
        rows = self.to_polars()
        tasks = rows.unique("item", keep="first", maintain_order=True)
        if "rated_by" not in rows.columns:
            return tasks
        names = pl.col("rated_by").str.split("; ").explode().replace("", None).unique(maintain_order=True)
        return tasks.with_columns(
            rows.group_by("item", maintain_order=True).agg(names.str.join("; "))["rated_by"]
        )


@reported
def plan(
    source: "Source | Ratings | Criteria[Ratings]",
    *,
    budget: int,
    model: Model | Models | PathArg | None = None,
    cut: Cut = None,
    miss_cost: float | None = None,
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
        miss_cost: How many false alarms a miss costs; one, unless it is given.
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
    require_whole("budget", budget, 1)
    require_whole("floor", floor, 0)
    if cap is not None:
        require_whole("cap", cap, 1)
        if cap < floor:
            raise DissensusError(
                f"{option(floor=floor)} is above {option(cap=cap)}. Lower the floor or raise the cap."
            )
    study, models = open_inputs(source, model, encoder, options)
    goals, places = goals_for(study, cut, miss_cost), _places(study)
    held = np.zeros(max(int(rows.max()) for rows in places.values()) + 1, dtype=int)
    for name, rows in places.items():
        held[rows] = np.maximum(held[rows], study[name].counts.sum(axis=1))
    least, most = _limits(held, budget, floor, cap)
    shortfall = _shortfall(budget, most, cap)
    if shortfall:
        warn(shortfall)

    longest = min(int(most.max()), budget)
    evidence = weigh(study, models, encoder, seed, ignore_raters)
    forecasts = {name: goals[name].forecast(x.prior, x.counts, longest) for name, x in evidence.items()}
    combined = np.zeros((len(held), longest + 1))
    for name, (errors, _) in forecasts.items():
        # Each criterion counts by the share of its error that goes, so that no wide scale takes over.
        combined[places[name]] += errors / (max(errors[:, 0].mean(), 1e-9) if len(study) > 1 else 1.0)
    additional = allocate(combined, held, budget, least, most)
    even = spread_evenly(held, int(additional.sum()), least, np.minimum(most, longest))

    def plan_of(name: str) -> Plan:
        ratings, rows, goal, (errors, chance) = study[name], places[name], goals[name], forecasts[name]
        now, then = errors[:, 0], error_at(errors, additional[rows])
        reasons = _reasons(goal, additional[rows], now, then, chance, least[rows], most[rows])
        columns = {
            "additional": additional[rows],
            "reason": reasons.set(pl.Series(evidence[name].unjudged), "unfamiliar text with no rating"),
            "rated": ratings.sizes,
            "expected_gain": np.maximum(now - then, 0.0),
        }
        return Plan(
            ratings,
            pl.DataFrame(columns | ({} if chance is None else {"p_majority": chance})),
            goal,
            budget=int(budget),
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


def require_whole(keyword: str, value: object, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise DissensusError(f"{option(keyword)} takes a whole number, {least} or more, not {value!r}.")


def _limits(held: Ints, budget: int, floor: int, cap: int | None) -> tuple[Ints, Ints]:
    """The fewest and the most ratings that each item may get."""
    if floor - int(held.min()) > MOST_FOR_AN_ITEM:
        raise DissensusError(
            f"One plan gives an item at most {MOST_FOR_AN_ITEM} ratings. Lower {option('floor')}."
        )
    least = np.maximum(floor - held, 0)
    if least.sum() > budget:
        raise DissensusError(
            f"Bringing every item to {option(floor=floor)} takes {least.sum():,} ratings, and the budget "
            f"is {budget:,}. Raise {option('budget')} or lower {option('floor')}."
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
        else f"that brings every item to {option(cap=cap)}. Raise the cap to spend the rest."
    )
    return f"The plan spends {room:,} of the {budget:,} ratings, because {cause}"


def _rated_by(ratings: Ratings) -> pl.Series:
    named = ratings.table.filter(pl.col("rater") != ANONYMOUS)
    names = named.select("item", name=pl.Series(ratings.raters, dtype=pl.String).gather(named["rater"]))
    lists = names.group_by("item").agg("name").with_columns(pl.col("name").list.join("; "))
    return pl.repeat("", len(ratings), eager=True).scatter(lists["item"], lists["name"]).alias("rated_by")


def _purchase(items: pl.DataFrame) -> str:
    ratings, chosen = int(items["additional"].sum()), (items["additional"] > 0).sum()
    return f"Buy {counted(ratings, 'rating')} for {chosen:,} of {counted(items.height, 'item')}."


def _write_tasks(items: pl.DataFrame, path: PathArg) -> None:
    fields = [name for name in _TASK_FIELDS if name in items.columns]
    write_tasks(items.filter(pl.col("additional") > 0).select(fields), path)


def _reasons(
    goal: Goal, bought: Ints, before: Floats, after: Floats, chance: Floats | None, least: Ints, most: Ints
) -> pl.Series:
    """Why each item gets what it gets. `chance` is that of a yes, where the goal is a decision."""
    items = pl.DataFrame(
        {"additional": bought, "now": before, "then": after, "least": least, "most": most, "chance": chance}
    )
    additional, now, then = pl.col("additional"), pl.col("now"), pl.col("then")
    if goal.counts_mistakes:
        change = pl.format(
            "chance of a wrong decision {}% to {}%", *((100 * x).round(1) for x in (now, then))
        )
    else:
        form = "expected error {} to {}" if chance is None else "expected cost {} to {}"
        change = pl.format(form, now.round_sig_figs(2), then.round_sig_figs(2))
    if chance is None:
        wanted, passed_over = pl.format("uncertain shares: {}", change), pl.lit("ratings help more elsewhere")
    else:
        settled = now < _SETTLED * min(goal.miss_cost, 1)
        wanted = pl.when(settled).then(pl.format("double check: {}", change))
        wanted = wanted.otherwise(pl.format("open decision: {}", change))
        side = pl.when(pl.col("chance") >= goal.threshold).then(pl.lit("yes")).otherwise(pl.lit("no"))
        passed_over = pl.when(settled).then(pl.format("settled: {}", side))
        passed_over = passed_over.otherwise(pl.format("leans {}; ratings help more elsewhere", side))
    reason = (
        pl.when(pl.col("most") == 0)
        .then(pl.lit("at the cap"))
        .when(additional == 0)
        .then(passed_over)
        .when(additional == pl.col("least"))
        .then(pl.lit("below the floor"))
        .otherwise(wanted)
    )
    return items.select(reason).to_series()
