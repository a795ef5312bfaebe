"""What `audit` returns for several criteria: each one's own audit, and how they compare."""

from functools import cached_property
from itertools import combinations
from typing import Any

import polars as pl

from dissensus.core.criteria import Criteria, stack
from dissensus.core.messages import listed
from dissensus.jobs.audit.redaction import redact
from dissensus.jobs.audit.result import Audit
from dissensus.stats.raters.agreement import main_alpha
from dissensus.stats.raters.uncertainty import Coefficient, rank_correlation

_MEASURES = ("mean", "disagreement")


class Audits(Criteria[Audit]):
    """Maps each criterion's name to its audit."""

    drawn_by = "jobs.audit.criteria_page"

    def __repr__(self) -> str:
        return f"{self.summary}\n\n{super().__repr__()}"

    def to_polars(self) -> pl.DataFrame:
        """A row for each item and criterion: the table of `--items`."""
        return stack({name: self[name].items for name in self})

    @property
    def raters(self) -> pl.DataFrame:
        """A row for each rater and criterion: the table of `--raters`."""
        return stack({name: self[name].raters for name in self})

    @cached_property
    def comparison(self) -> pl.DataFrame:
        """A row a criterion."""
        figures = dict.fromkeys(("alpha", "low", "high", "pair_agreement", "unanimous"), pl.Float64)
        return pl.DataFrame([_in_brief(name, self[name]) for name in self], schema_overrides=figures)

    @cached_property
    def correlations(self) -> pl.DataFrame:
        """A row for every two criteria: Spearman's correlation over the items that both were asked of.

        It is of the items' `mean` ratings, on ordered scales, and of their `disagreement`: variance or, on a
        nominal scale, entropy. The 95% intervals allow for other items.
        """
        measured = {name: _measures(self[name]) for name in self}
        rows = []
        for first, second in combinations(self, 2):
            both = measured[first].join(measured[second], on=["item", "part"], nulls_equal=True)
            row: dict[str, Any] = {"first": first, "second": second, "items": both.height}
            for name in _MEASURES:
                known = both.drop_nulls([name, f"{name}_right"])
                found = rank_correlation(known[name], known[f"{name}_right"], known["item"].n_unique())
                row |= _figures(found, name, f"{name}_")
            rows.append(row)
        return pl.DataFrame(rows, schema_overrides=dict.fromkeys(list(rows[0])[3:], pl.Float64))

    @property
    def summary(self) -> str:
        known = self.comparison.drop_nulls("alpha").sort("alpha", maintain_order=True)
        if known.height < 2:
            return f"Agreement can be measured on {known.height} of the {len(self)} criteria."
        ends = (f"{row['alpha']:z.2f} on {listed([row['criterion']])}" for row in known[[0, -1]].to_dicts())
        return f"Over {len(self)} criteria, alpha runs from {' to '.join(ends)}."

    @property
    def is_redacted(self) -> bool:
        return all(audit.is_redacted for audit in self.values())

    def redacted(self) -> "Audits":
        """An item or a rater has the same alias on every criterion."""
        return Audits(dict(zip(self, redact(list(self.values())), strict=True)))

    def to_dict(self) -> dict[str, Any]:
        tables = {"comparison": self.comparison.to_dicts(), "correlations": self.correlations.to_dicts()}
        return tables | super().to_dict()


def _in_brief(name: str, audit: Audit) -> dict[str, Any]:
    kind, agreement = main_alpha(audit.ratings.scale), audit.agreement
    return {
        "criterion": name,
        "items": audit.items.height,
        "ratings": audit.ratings.table.height,
        "kind": kind,
        **_figures(agreement.coefficients[kind], "alpha"),
        "pair_agreement": agreement.value("pair"),
        "unanimous": audit.splits and audit.splits.unanimous / agreement.items,
        "concerns": audit.raters["concern"].count(),
    }


def _figures(found: Coefficient | None, name: str, prefix: str = "") -> dict[str, float | None]:
    values = (found.value, found.low, found.high) if found else (None,) * 3
    return dict(zip((name, f"{prefix}low", f"{prefix}high"), values, strict=True))


def _measures(audit: Audit) -> pl.DataFrame:
    ordered = audit.ratings.scale.ordered
    return audit.items.select(
        "item",
        part=pl.col("part") if audit.parts else pl.lit(None, pl.String),
        mean=pl.col("mean") if ordered else pl.lit(None, pl.Float64),
        disagreement=pl.when(pl.col("n") > 1).then("variance" if ordered else "entropy"),
    )
