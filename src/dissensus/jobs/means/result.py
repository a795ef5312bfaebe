"""What `means` returns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import polars as pl

from dissensus.core.estimate import Estimate
from dissensus.core.ratings import Ratings
from dissensus.core.redaction import Aliases
from dissensus.jobs.gate import Gate, roughly
from dissensus.render.blocks import Block, Cell, Chart, Finding, Folded, Heading, Note, OnPage, Table
from dissensus.render.numbers import fixed, percent, with_span
from dissensus.render.result import Result

_MOST_ROWS = 1000
_MOST_LEVELS_DRAWN = 6
_MOST_NAMED = 5
_RATERS = {
    "any": "They allow for other raters like these.",
    "these": "They are for these few raters, and others might rate higher or lower.",
    "unknown": "Who rated is unknown, so they cannot allow for raters.",
}


@dataclass(frozen=True, eq=False, repr=False)
class Means(Result):
    """Print it for the answer.

    Attributes:
        table: A row a group and, on a nominal scale, level.
        differences: A row a pair of groups: `higher`, `lower`, `difference`, `low`, `high`, and whether it is
            `clear` once the number of pairs is allowed for. None without groups to compare.
        gate: With a baseline, whether each other group is no worse.
        helpers: What the estimates drew on beside the ratings.
        is_pooled: Whether the means were drawn towards what the machines say of each group.
        paired_by: What showed that groups share prompts, if they do.
        raters: Which raters the intervals hold for.
        worth: How many more ratings would have narrowed the intervals as much as the machines did. None
            where they are not shown to have helped.
    """

    title = "What people would say"

    ratings: Ratings
    table: pl.DataFrame
    differences: pl.DataFrame | None
    gate: Gate | None
    cut: str | None
    helpers: tuple[str, ...]
    is_pooled: bool
    paired_by: str | None
    raters: Literal["any", "these", "unknown"]
    worth: int | None

    def to_polars(self) -> pl.DataFrame:
        """The table that `dissensus means` writes."""
        return self.table

    def figures(self) -> dict[str, Any]:
        return {
            "answer": str(self.answer),
            "by": self._by,
            "cut": self.cut,
            "means": self.table.to_dicts(),
            "differences": [] if self.differences is None else self.differences.to_dicts(),
            "tiers": self.tiers,
            **({"gate": self.gate.to_dict()} if self.gate else {}),
            "assumption": self._assumption,
            "paired_by": self.paired_by,
            "pooled": self.is_pooled,
            "worth": self.worth,
        }

    def facts(self) -> Mapping[str, str]:
        rated = f"{int(self.ratings.counts.any(axis=1).sum()):,} of the items"
        return {**super().facts(), "Rated": rated, "Help": "; ".join(self.helpers) or "none"}

    def hiding(self, aliases: Aliases) -> Self:
        def hidden(table: pl.DataFrame) -> pl.DataFrame:
            return table.with_columns(
                aliases.of_groups(each) for each in table if each.name in ("group", "higher", "lower")
            )

        return replace(
            super().hiding(aliases),
            table=hidden(self.table),
            differences=None if self.differences is None else hidden(self.differences),
            gate=self.gate and self.gate.renamed(aliases.groups),
            helpers=("machines' predictions",) * bool(self.helpers),
        )

    @property
    def answer(self) -> str | Finding:
        return Finding(self.gate.answer, self._summary) if self.gate else self._summary

    @property
    def tiers(self) -> list[list[str]]:
        """From the top: the highest group that is left, with all those that are not clearly below it."""
        if self.differences is None or "level" in self.table.columns:
            return []
        beaten = set(self.differences.filter("clear").select("higher", "lower").rows())
        left, tiers = self._ranked.drop_nulls("low")["group"].to_list(), []
        while left:
            tiers.append([name for name in left if (left[0], name) not in beaten])
            left = [name for name in left if (left[0], name) in beaten]
        return tiers

    def blocks(self) -> Iterator[Block]:
        if self.gate:
            yield from self.gate.blocks(self._form)
        if 1 < len(tiers := self.tiers) < sum(map(len, tiers)):
            rows = [[str(number), ", ".join(tier)] for number, tier in enumerate(tiers, 1)]
            yield Table(["Tier", self._by or ""], rows, left=2)
            yield Note("A tier's first is clearly above every later tier, but not above the rest of its own.")
        yield OnPage(self._charts)
        yield self._estimates()
        yield self._gain
        if self.differences is not None and self.differences.height:
            yield from self._comparison(self.differences)
        yield Note(self._assumption)

    @property
    def _by(self) -> str | None:
        parts = self.ratings.units.design.group
        return None if parts is None else parts.name

    @property
    def _is_share(self) -> bool:
        return self.cut is not None or not self.ratings.scale.ordered

    @property
    def _measure(self) -> str:
        if self.cut is not None:
            scale = self.ratings.scale
            onward = " or below" if scale.values[0] > scale.values[-1] else " or above"
            return f"share of ratings at {self.cut}{onward * (self.cut != scale.levels[-1])}"
        return "mean rating" if self.ratings.scale.ordered else "share of ratings"

    def _form(self, value: float) -> str:
        if self._is_share:
            return percent(value, 2 if 0 < abs(value) < 0.01 else 1)
        length = abs(self.ratings.scale.values[-1] - self.ratings.scale.values[0])
        return fixed(value, 1 if length > 20 else 2 if length > 1 else 3)

    @property
    def _ranked(self) -> pl.DataFrame:
        return self.table.sort("mean", descending=True, nulls_last=True, maintain_order=True)

    @property
    def _in_reading_order(self) -> pl.DataFrame:
        """Groups from the highest mean down, unless they are numbers or dates."""
        if (
            self._by is None
            or "level" in self.table.columns
            or self.table["group"].str.contains(r"^\d").all()
        ):
            return self.table
        return self._ranked

    @property
    def _summary(self) -> str:
        known, form = self._ranked.drop_nulls("mean"), self._form
        top = known.row(0, named=True)
        if self._by is None or known["group"].n_unique() == 1:
            subject = f"The {self._measure}" + ("" if self._by is None else f" for {top['group']}")
            if "level" not in top:
                return f"{subject} is {with_span(_estimate(top), form)}."
            shares = [
                f"{with_span(_estimate(row), form)} for {row['level']!r}" for row in known.head(3).to_dicts()
            ]
            return f"{subject} is {', '.join(shares)}{', and less for the rest' * (known.height > 3)}."
        if self.differences is None or not self.differences["low"].count():
            return f"The {self._measure} runs from {form(known['mean'][-1])} to {form(top['mean'])}."
        clear = self.differences.filter("clear")
        if clear.is_empty():
            return f"These ratings show no clear difference by {self._by} in the {self._measure}."
        if "level" in top:
            widest = clear.sort("low", maintain_order=True).row(-1, named=True)
            return (
                f"The shares differ by {self._by}, most clearly for {widest['level']}: {widest['higher']} is "
                f"above {widest['lower']} by {with_span(_estimate(widest, 'difference'), form)}."
            )
        beaten = clear.filter(pl.col("higher") == top["group"])["lower"].to_list()
        close = [name for name in known["group"][1:] if name not in beaten]
        if not beaten:
            lead = "not clearly above any other"
        elif len(beaten) <= min(max(len(close), 1), _MOST_NAMED):
            lead = f"clearly above {'only ' * bool(close)}{', '.join(beaten)}"
        elif len(close) <= _MOST_NAMED:
            lead = f"clearly above all but {', '.join(close)}" if close else "clearly above every other"
        else:
            lead = f"clearly above {len(beaten)} of the other {known.height - 1}, those outside its tier"
        return f"{top['group']} has the highest {self._measure}, {with_span(_estimate(top), form)}: {lead}."

    @property
    def _assumption(self) -> str:
        within = " of their group" * bool(self._by)
        drawn = (
            f"The figures hold only if the rated items are a random sample{within}."
            if self.ratings.units.design.chance is None
            else "Each rated item is weighed by its chance of being drawn."
        )
        intervals = "The intervals are 95%, for the population that the items came from."
        return f"{drawn} {intervals} {_RATERS[self.raters]}"

    @property
    def _gain(self) -> str:
        if not self.helpers:
            return "These figures rest on the ratings alone."
        if not self.worth:
            return "The machines' help is not shown to have narrowed the intervals."
        worth, paid = roughly(self.worth), self.ratings.table.height
        pooling = " Each estimate also leans on how right they were about the other groups." * self.is_pooled
        return f"The machines' help was worth about {worth:,} ratings, on top of people's {paid:,}.{pooling}"

    def _estimates(self) -> Table:
        table = self._in_reading_order
        keys = {key: head for key, head in (("group", self._by), ("level", "Level")) if key in table.columns}
        answers = {"Estimate": "", "Ratings alone": "human_"} if self.helpers else {"Estimate": ""}
        rows = [
            [
                *([row[key] for key in keys] or ["All items"]),
                *(
                    Cell.of(_estimate(row, of=of), self._form, "" if of else "strong")
                    for of in answers.values()
                ),
                f"{row['rated']:,} of {row['items']:,}",
            ]
            for row in table.head(_MOST_ROWS).to_dicts()
        ]
        heads = [head or "" for head in keys.values()] or [""]
        return Table([*heads, *answers, "Items rated"], rows, len(heads), more=table.height - len(rows))

    def _comparison(self, pairs: pl.DataFrame) -> Iterator[Block]:
        paired = f" Items were paired by their {self.paired_by}." if self.paired_by else ""
        yield OnPage(lambda: [Heading("Differences")])
        yield f"Clear differences between groups: {pairs['clear'].sum():,} of {pairs.height:,}.{paired}"
        yield OnPage(lambda: self._every_pair(pairs))

    def _every_pair(self, pairs: pl.DataFrame) -> Iterator[Block]:
        keys = [name for name in ("higher", "lower", "level") if name in pairs.columns]
        clearest = pairs.sort("clear", "low", descending=True, nulls_last=True, maintain_order=True)
        rows = [
            [
                *(row[key] for key in keys),
                Cell.of(_estimate(row, "difference"), self._form),
                Cell("clear", mark="strong") if row["clear"] else "not shown",
            ]
            for row in clearest.head(_MOST_ROWS).to_dicts()
        ]
        heads = [*map(str.capitalize, keys), "Difference", "Beyond chance?"]
        how = Note(
            "Each interval is 95% for its own pair. The last column allows for the number of pairs, so an "
            "interval may just miss zero and still not be clear."
        )
        table = Table(heads, rows, len(keys), more=pairs.height - len(rows))
        yield Folded("Every pair, from the clearest down", [table, how], is_open=pairs.height <= 6)

    def _charts(self) -> Iterator[Chart]:
        table, title = self._in_reading_order, self._measure.capitalize()
        if self._by is None or "level" not in table.columns:
            names = table["level"] if "level" in table.columns else table.get_column("group", default=None)
            yield self._forest(table, ["All items"] if names is None else names.to_list(), "means", title)
            return
        common = table.group_by("level", maintain_order=True).agg(pl.col("mean").sum())
        drawn = common.sort("mean", descending=True, maintain_order=True)["level"][:_MOST_LEVELS_DRAWN]
        for level in filter(drawn.__contains__, common["level"]):
            part = table.filter(level=level)
            yield self._forest(part, part["group"].to_list(), f"means/{level}", f"{title}: {level}")

    def _forest(self, table: pl.DataFrame, names: list[str], name: str, title: str) -> Chart:
        from matplotlib.ticker import PercentFormatter

        from dissensus.render import forest
        from dissensus.render.charts import COLOURS, GREY, label

        shown = table.head(forest.MOST_ROWS)
        figure, axes = forest.new_forest(names[: forest.MOST_ROWS], 0.3)
        alone = shown.select("human_mean", "human_low", "human_high").rows()
        if self.helpers:
            helped = shown.select("mean", "low", "high").rows()
            forest.draw_intervals(axes, helped, COLOURS[0], "With help", offset=-0.16)
            forest.draw_intervals(axes, alone, GREY, "Ratings alone", offset=0.16, marker="s")
            forest.add_legend(figure)
        else:
            forest.draw_intervals(axes, alone, COLOURS[0], "Ratings alone")
        axes.set_xlabel(label(title, 36))
        if self._is_share:
            axes.xaxis.set_major_formatter(PercentFormatter(1))
        more = f" These are the first {shown.height} of {table.height:,}." * (shown.height < table.height)
        overlap = " Groups whose intervals overlap may still differ clearly." if self._by else ""
        return Chart(name, title, f"Lines are 95% intervals.{overlap}{more}", figure)


def _estimate(row: Mapping[str, Any], value: str = "mean", of: str = "") -> Estimate | None:
    ends = {"value": row[of + value], "low": row[of + "low"], "high": row[of + "high"]}
    return None if ends["value"] is None else Estimate.from_dict(ends)
