"""What `audit` returns."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import polars as pl

from dissensus.core.ratings import Ratings
from dissensus.core.reported import Reported
from dissensus.jobs.audit import findings as audit_findings
from dissensus.jobs.audit.rater_findings import furthest, reason
from dissensus.jobs.audit.redaction import redact
from dissensus.jobs.audit.sentences import Finding
from dissensus.stats.raters.agreement import KINDS, OTHERS, Agreement
from dissensus.stats.raters.concerns import Concern
from dissensus.stats.raters.groups import Groups
from dissensus.stats.raters.parts import Parts
from dissensus.stats.raters.profiles import Consistency
from dissensus.stats.scoring.ceiling import Ceiling


@dataclass(frozen=True)
class Splits:
    """How far the panels can be taken at their word.

    Attributes:
        unanimous_would_differ: On the unanimous items, the chance that two new raters differ.
        look_polarised: Items with an observed opposition of 0.5 or more; None on a nominal scale.
        of_which_real: How many of those are expected to reach 0.5 among all raters.
        hidden: How many of the other items are.
        at_least_real: A 95% lower bound on the two together, which assumes nothing of how items vary.
    """

    unanimous: int
    unanimous_would_differ: float | None
    look_polarised: int | None
    of_which_real: float | None
    hidden: float | None
    at_least_real: int | None


@dataclass(frozen=True, eq=False, repr=False)
class Audit(Reported):
    """Print it for the findings.

    Attributes:
        items: A row a rated item, in input order: the table of `--items`.
        raters: A row a known rater: the table of `--raters`.
        bloc: Raters who depart from the rest together, and so hold a view.
        groups: By the column of each rater attribute.
    """

    drawn_by = "jobs.audit.page"

    ratings: Ratings
    agreement: Agreement
    items: pl.DataFrame
    raters: pl.DataFrame
    splits: Splits | None
    consistency: Consistency | None
    concerns: tuple[Concern, ...]
    bloc: tuple[str, ...]
    groups: dict[str, Groups]
    parts: Parts | None
    ceiling: Ceiling
    warnings: tuple[str, ...]
    is_redacted: bool = False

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

    def redacted(self) -> "Audit":
        """A copy without texts, ids, or the names of files and columns. Items are numbered at random."""
        return redact([self])[0]

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        agreement, scale = self.agreement, self.ratings.scale
        groups = {
            column: vars(each) | {"column": column, "table": each.table.to_dicts()}
            for column, each in self.groups.items()
        }
        others = {name: agreement.coefficients[name] for name in OTHERS}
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
            "alpha_interval": {kind: agreement.interval(kind) for kind in KINDS},
            "alpha_notes": audit_findings.alpha_notes(agreement, scale),
            "pair_agreement": agreement.value("pair"),
            "pair_agreement_interval": agreement.interval("pair"),
            "chance_agreement": agreement.chance,
            "agreement": {name: each and asdict(each) for name, each in others.items()},
            "intervals_allow_for": ["items", *["raters"] * agreement.of_raters],
            "alpha_with_same_raters": agreement.same_raters and asdict(agreement.same_raters),
            "by": self.parts and {name: _plain(value) for name, value in vars(self.parts).items()},
            "splits": self.splits and asdict(self.splits),
            "most_polarising": self.most_polarising().to_dicts(),
            "strictest": furthest(self.raters, "strict").get("rater"),
            "most_lenient": furthest(self.raters, "lenient").get("rater"),
            "concerns": [
                {"rater": each.rater, "kind": each.kind, "concern": reason(each)} for each in self.concerns
            ],
            "bloc": list(self.bloc),
            "consistency": self.consistency and asdict(self.consistency),
            "groups": next(reversed(groups.values()), None),
            "groups_by_column": groups,
            "ceiling": self.ceiling.to_dict(),
            "findings": [str(finding) for finding in self.findings],
            "warnings": list(self.warnings),
        }

    def _first(self, count: int, among: pl.Expr, order: pl.Expr) -> pl.DataFrame:
        position = self.items.select(pl.arg_where(among).sort_by(order.filter(among), maintain_order=True))
        return self.items[position.to_series().head(count)]


def _plain(value: object) -> object:
    return value.to_dicts() if isinstance(value, pl.DataFrame) else value
