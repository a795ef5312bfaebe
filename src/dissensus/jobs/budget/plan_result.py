"""A plan, its reasons in words, and its tasks for Label Studio."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from dissensus.core.arrays import Floats, Ints
from dissensus.core.criteria import Criteria
from dissensus.core.options import PathArg
from dissensus.core.outputs import atomic_file

_SETTLED = 0.05
# What the model thinks of an item stays out of a task, where it could sway the raters.
_TASK_FIELDS = ("item", "text", "context", "additional", "rated_by")


@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    """How many more ratings each item should get.

    The errors are the model's own expectations, as a mean over the items: with a cut, the share of wrong
    decisions; without, the squared distance to the true shares (cumulative, on an ordered scale).

    Attributes:
        error_even: If the same number of ratings went to the items that have fewest.
        shortfall: Why part of the budget is left, if any is.
    """

    _items: pl.DataFrame
    budget: int
    cut: str | None
    error_now: float
    error_even: float
    error_planned: float
    shortfall: str | None

    @property
    def spent(self) -> int:
        return int(self._items["additional"].sum())

    def __repr__(self) -> str:
        return f"{self.summary()}\n{self.to_polars()}"

    def summary(self) -> str:
        return f"{_purchase(self._items)}.\nExpected {self.outlook()}"

    def outlook(self) -> str:
        measure, style = ("distribution error", ".4f") if self.cut is None else ("wrong decisions", ".1%")
        gain = 1 - self.error_planned / self.error_even if self.error_even > 1e-9 else 0.0
        return (
            f"{measure}: {self.error_now:{style}} now, {self.error_even:{style}} after spending evenly, "
            f"{self.error_planned:{style}} after this plan ({abs(gain):.0%} "
            f"{'more' if gain < -0.005 else 'less'} than evenly)."
        )

    def to_polars(self) -> pl.DataFrame:
        """The table that `dissensus plan` writes: a row an item, in input order."""
        return self._items.select(pl.exclude("context"), pl.col("^context$"))

    def to_dict(self) -> dict[str, Any]:
        return {
            "budget": self.budget,
            "spent": self.spent,
            "shortfall": self.shortfall,
            "cut": self.cut,
            "expected_error": {"now": self.error_now, "even": self.error_even, "planned": self.error_planned},
        }

    def write_label_studio(self, path: PathArg) -> None:
        """Write a JSON import file with a task for each item that needs ratings."""
        _write_tasks(self._items, path)


class Plans(Criteria[Plan]):
    """Several criteria's shares in one plan: an item's `additional` is the same for each."""

    def __repr__(self) -> str:
        return f"{self.summary()}\n{self.to_polars()}"

    def summary(self) -> str:
        opening = f"{_purchase(self._tasks)}. Each rating answers all {len(self)} criteria."
        return "\n".join([opening, *(f"{name}: expected {each.outlook()}" for name, each in self.items())])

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


def _purchase(items: pl.DataFrame) -> str:
    additional = items["additional"]
    return f"Buy {additional.sum():,} ratings for {(additional > 0).sum():,} of {items.height:,} items"


def _write_tasks(items: pl.DataFrame, path: PathArg) -> None:
    fields = [name for name in _TASK_FIELDS if name in items.columns]
    with atomic_file(path) as draft:
        items.filter(pl.col("additional") > 0).select(data=pl.struct(fields)).write_json(draft)


def reasons(
    bought: Ints, before: Floats, after: Floats, chance: Floats | None, least: Ints, most: Ints
) -> pl.Series:
    """Why each item gets what it gets. `chance` is that of a yes, where the goal is a decision."""
    items = pl.DataFrame(
        {"additional": bought, "now": before, "then": after, "least": least, "most": most, "chance": chance}
    )
    additional, now, then = pl.col("additional"), pl.col("now"), pl.col("then")
    if chance is None:
        change = pl.format("expected error {} to {}", now.round_sig_figs(2), then.round_sig_figs(2))
        wanted = pl.format("uncertain shares: {}", change)
        passed_over = pl.lit("ratings help more elsewhere")
    else:
        change = pl.format("chance of a wrong decision {}% to {}%", _percent(now), _percent(then))
        wanted = pl.when(now < _SETTLED).then(pl.format("double check: {}", change))
        wanted = wanted.otherwise(pl.format("open decision: {}", change))
        side = pl.when(pl.col("chance") > 0.5).then(pl.lit("yes")).otherwise(pl.lit("no"))
        passed_over = pl.when(now < _SETTLED).then(pl.format("settled: {}", side))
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


def _percent(chance: pl.Expr) -> pl.Expr:
    return (100 * chance).round(1)
