"""What `means` returns."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from dissensus.core.messages import listed
from dissensus.core.ratings import Ratings
from dissensus.core.reported import Reported

ASSUMPTION = (
    "The figures hold only if the rated items are a random sample of their group. The intervals are 95%, "
    "for the population that the items came from, with raters like these."
)


@dataclass(frozen=True, eq=False, repr=False)
class Means(Reported):
    """Print it for the answer.

    Attributes:
        table: A row a group and, on a nominal scale, level.
        differences: A row a pair of groups: `higher`, `lower`, `difference`, `low`, `high`, and whether it is
            `clear` once the number of pairs is allowed for. None without groups to compare.
        paired_by: What showed that items share prompts, if they do.
        worth: How many more ratings would have narrowed the intervals as much as the machines did. None
            where they are not shown to have helped.
    """

    drawn_by = "jobs.means.page"

    ratings: Ratings
    table: pl.DataFrame
    differences: pl.DataFrame | None
    cut: str | None
    model: str | None
    paired_by: str | None
    worth: int | None
    warnings: tuple[str, ...]

    def __repr__(self) -> str:
        return "\n".join(filter(None, [self.answer, str(self.table), self.comparison, self.gain, ASSUMPTION]))

    def to_polars(self) -> pl.DataFrame:
        """The table that `dissensus means` writes."""
        return self.table

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "answer": self.answer,
            "by": self.by,
            "cut": self.cut,
            "means": self.table.to_dicts(),
            "differences": [] if self.differences is None else self.differences.to_dicts(),
            "assumption": ASSUMPTION,
            "paired_by": self.paired_by,
            "worth": self.worth,
            "warnings": list(self.warnings),
        }

    @property
    def by(self) -> str | None:
        parts = self.ratings.units.design.group
        return None if parts is None else parts.name

    @property
    def is_share(self) -> bool:
        return self.cut is not None or not self.ratings.scale.ordered

    @property
    def measure(self) -> str:
        if self.cut is not None:
            at_top = self.cut == self.ratings.scale.levels[-1]
            return f"share of ratings at {self.cut}{'' if at_top else ' or above'}"
        return "mean rating" if self.ratings.scale.ordered else "share of ratings"

    @property
    def helpers(self) -> list[str]:
        """What the estimates drew on beside the ratings."""
        units = self.ratings.units
        if self.table["rated"].equals(self.table["items"], check_names=False):
            return []
        judges = list(dict.fromkeys(each.judge for each in units.verdicts))
        return [
            *([f"the verdicts of {listed(judges, 6)}"] if judges else []),
            *([f"the features {listed(units.features, 6)}"] if units.features else []),
            *([f"the model {self.model}"] if self.model else []),
        ]

    def figure(self, value: float | None) -> str:
        if value is None:
            return ""
        if not self.is_share:
            span = abs(self.ratings.scale.values[-1] - self.ratings.scale.values[0])
            return f"{value:z.{1 if span > 20 else 2 if span > 1 else 3}f}"
        return f"{value:z.{2 if 0 < abs(value) < 0.01 else 1}%}"

    def span(self, low: float | None, high: float | None) -> str:
        return "" if low is None else f"{self.figure(low)} to {self.figure(high)}"

    def in_reading_order(self) -> pl.DataFrame:
        """Groups from the highest mean down, unless they are numbers or dates."""
        if self.by is None or "level" in self.table.columns or self.table["group"].str.contains(r"^\d").all():
            return self.table
        return self.table.sort("mean", descending=True, nulls_last=True, maintain_order=True)

    @property
    def answer(self) -> str:
        known = self.table.drop_nulls("mean").sort("mean", descending=True, maintain_order=True)
        top = known.row(0, named=True)
        if self.by is None or known["group"].n_unique() == 1:
            subject = f"The {self.measure}" + ("" if self.by is None else f" for {top['group']}")
            if "level" in top:
                shares = [f"{self._estimate(row)} for {row['level']!r}" for row in known.head(3).to_dicts()]
                return f"{subject} is {', '.join(shares)}{', and less for the rest' * (known.height > 3)}."
            return f"{subject} is {self._estimate(top)}."
        if self.differences is None or self.differences.is_empty():
            return f"The {self.measure} runs from {self.span(known['mean'][-1], top['mean'])}."
        clear = self.differences.filter("clear")
        if clear.is_empty():
            return f"These ratings show no clear difference by {self.by} in the {self.measure}."
        if "level" in top:
            widest = clear.sort("low", maintain_order=True).row(-1, named=True)
            return (
                f"The shares differ by {self.by}, most clearly for {widest['level']}: {widest['higher']} is "
                f"{self.figure(widest['difference'])} above {widest['lower']} "
                f"({self.span(widest['low'], widest['high'])})."
            )
        beaten, others = clear.filter(pl.col("higher") == top["group"]).height, known.height - 1
        if beaten == others:
            lead = "clearly above every other" if others > 1 else f"clearly above {known['group'][1]}"
        else:
            lead = f"clearly above {beaten or 'none'} of the other {others}"
        return f"{top['group']} has the highest {self.measure}, {self._estimate(top)}: {lead}."

    @property
    def gain(self) -> str:
        """What the help was worth."""
        if not self.helpers:
            return "These figures rest on the ratings alone."
        if not self.worth:
            return "The machines' help is not shown to have narrowed the intervals."
        rounded, paid = round(self.worth, min(0, 2 - len(str(self.worth)))), self.ratings.table.height
        return f"The machines' help was worth about {rounded:,} ratings, on top of people's {paid:,}."

    @property
    def comparison(self) -> str:
        """How many differences are clear; empty where none was looked at."""
        if self.differences is None or self.differences.is_empty():
            return ""
        clear, pairs = self.differences["clear"].sum(), self.differences.height
        paired = f" Items were paired by their {self.paired_by}." if self.paired_by else ""
        return f"Clear differences between groups: {clear:,} of {pairs:,}.{paired}"

    def _estimate(self, row: dict[str, Any]) -> str:
        span = self.span(row["low"], row["high"]) or "from one item"
        return f"{self.figure(row['mean'])} ({span})"
