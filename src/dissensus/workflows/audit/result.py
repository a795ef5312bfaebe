"""What `audit` returns."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

import polars as pl

from dissensus.core.items import Items
from dissensus.core.ratings import Raters, Ratings, Receipt
from dissensus.stats.raters.agreement import Agreement
from dissensus.stats.raters.groups import Groups
from dissensus.stats.raters.profiles import Consistency
from dissensus.stats.scoring.ceiling import Ceiling
from dissensus.workflows.audit import findings as audit_findings
from dissensus.workflows.audit.findings import Finding

# The name of a smaller group points at its members.
_SMALLEST_NAMED_GROUP = 3


@dataclass(frozen=True)
class Splits:
    """How far the panels can be taken at their word.

    Attributes:
        unanimous_would_differ: On the unanimous items, the chance that two new raters differ.
        look_polarised: Items with an observed opposition of 0.5 or more; None on a nominal scale.
        of_which_real: How many of those are expected to reach 0.5 among all raters.
        hidden: How many of the other items are.
    """

    unanimous: int
    unanimous_would_differ: float | None
    look_polarised: int | None
    of_which_real: float | None
    hidden: float | None


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """Print it for the findings.

    Attributes:
        items: A row a rated item, in input order: the table of `--items`.
        raters: A row a known rater: the table of `--raters`.
    """

    ratings: Ratings
    agreement: Agreement
    items: pl.DataFrame
    raters: pl.DataFrame
    splits: Splits | None
    consistency: Consistency | None
    groups: Groups | None
    ceiling: Ceiling
    warnings: tuple[str, ...]

    def __repr__(self) -> str:
        return "\n".join([f"Audit of {self.ratings!r}", *(f"- {finding}" for finding in self.findings)])

    @property
    def alpha(self) -> dict[str, float | None]:
        """Krippendorff's alpha: `nominal`, `ordinal` and `interval`; None where it is undefined."""
        return self.agreement.alpha

    @cached_property
    def findings(self) -> list[Finding]:
        return audit_findings.findings(self)

    def most_polarising(self, count: int = 10) -> pl.DataFrame:
        """Items on which raters differed, by estimated opposition or, on a nominal scale, entropy."""
        measure = "opposition" if self.ratings.scale.ordered else "entropy"
        return self._first(count, pl.col("minority_share") > 0, -pl.col(f"{measure}_estimate"))

    def most_agreed(self, count: int = 10) -> pl.DataFrame:
        """Items with two ratings or more, by lowest estimated variance or, on a nominal scale, entropy."""
        measure = "variance" if self.ratings.scale.ordered else "entropy"
        return self._first(count, pl.col("n") > 1, pl.col(f"{measure}_estimate"))

    def redacted(self) -> Self:
        """A copy without texts, ids, or the names of files and columns. Items are numbered in input order."""
        number = pl.int_range(1, pl.len() + 1)
        hidden = {"item": pl.format("Item {}", number), "text": pl.lit("")}
        # Numbering by workload does not give away the order of the file or of the alphabet.
        raters = (
            self.raters.drop("group", strict=False)
            .sort("n", "agreement", descending=True, nulls_last=True, maintain_order=True)
            .with_columns(rater=pl.format("Rater {}", number))
        )
        alias = pl.when(pl.col("raters") < _SMALLEST_NAMED_GROUP).then(pl.format("Group {}", number))
        ratings = replace(
            self.ratings,
            units=Items(self.ratings.items.with_columns(**hidden, context=pl.lit(""))),
            people=Raters(tuple(str(position) for position in range(len(self.ratings.raters)))),
            receipt=Receipt(dropped=self.ratings.receipt.dropped),
        )
        return replace(
            self,
            ratings=ratings,
            items=self.items.drop("context", strict=False).with_columns(**hidden),
            raters=raters,
            groups=self.groups
            and replace(self.groups, table=self.groups.table.with_columns(group=alias.otherwise("group"))),
        )

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        agreement, scale = self.agreement, self.ratings.scale
        intervals = {name: ends and list(ends) for name, ends in agreement.intervals.items()}
        sizes = self.items["n"]
        return {
            "items": self.items.height,
            "raters": self.raters.height,
            "ratings": self.ratings.table.height,
            "scale": list(scale.levels),
            "ordered": scale.ordered,
            "dropped": dict(self.ratings.receipt.dropped),
            "level_counts": dict(zip(scale.levels, self.ratings.counts.sum(axis=0).tolist(), strict=True)),
            "panel_size": {"min": sizes.min(), "median": sizes.median(), "max": sizes.max()},
            "paired_items": agreement.items,
            "alpha": dict(agreement.alpha),
            "alpha_interval": {kind: intervals[kind] for kind in agreement.alpha},
            "alpha_notes": audit_findings.alpha_notes(agreement, scale),
            "pair_agreement": agreement.pair,
            "pair_agreement_interval": intervals["pair"],
            "chance_agreement": agreement.chance,
            "splits": self.splits and asdict(self.splits),
            "most_polarising": self.most_polarising().to_dicts(),
            "strictest": audit_findings.furthest(self.raters, "strict").get("rater"),
            "most_lenient": audit_findings.furthest(self.raters, "lenient").get("rater"),
            "consistency": self.consistency and asdict(self.consistency),
            "groups": self.groups and vars(self.groups) | {"table": self.groups.table.to_dicts()},
            "ceiling": self.ceiling.to_dict(),
            "findings": [str(finding) for finding in self.findings],
            "warnings": list(self.warnings),
        }

    def _first(self, count: int, among: pl.Expr, order: pl.Expr) -> pl.DataFrame:
        position = self.items.select(pl.arg_where(among).sort_by(order.filter(among), maintain_order=True))
        return self.items[position.to_series().head(count)]
