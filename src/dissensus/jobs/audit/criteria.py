"""What `audit` returns for several criteria: each one's own audit, and how they compare."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from dissensus.core.criteria import stack
from dissensus.core.estimate import Estimate
from dissensus.core.messages import listed
from dissensus.jobs.audit.result import Audit
from dissensus.jobs.audit.tables import correlations_table, criteria_table
from dissensus.render.blocks import Block, Chart, Heading, Note, OnPage, Widget
from dissensus.render.numbers import fixed
from dissensus.render.result import Results
from dissensus.stats.agreement.coefficients import main_alpha
from dissensus.stats.agreement.uncertainty import rank_correlation

_ALPHA = (
    "Alpha is ordinal unless it says otherwise, with its 95% interval. It is 1 for perfect agreement and 0 "
    "for chance. Each criterion's section says whether its interval allows for other raters too."
)
_CORRELATION = (
    "Spearman's correlation over items, with a 95% interval that allows for other items. Criteria whose "
    "means correlate near 1 may be asking one question twice. Where disagreement correlates, the same items "
    "divide raters on both."
)


class Audits(Results[Audit]):
    """Maps each criterion's name to its audit."""

    def to_polars(self) -> pl.DataFrame:
        """A row for each item and criterion: the table of `--items`."""
        return stack({name: self[name].items for name in self})

    @property
    def raters(self) -> pl.DataFrame:
        """A row for each rater and criterion: the table of `--raters`."""
        return stack({name: self[name].raters for name in self})

    @property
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
            for name in ("mean", "disagreement"):
                known = both.drop_nulls([name, f"{name}_right"])
                found = rank_correlation(known[name], known[f"{name}_right"], known["cluster"].n_unique())
                figures = (found or Estimate(np.nan)).to_dict().values()
                row |= zip((name, f"{name}_low", f"{name}_high"), figures, strict=True)
            rows.append(row)
        return pl.DataFrame(rows, schema_overrides=dict.fromkeys(list(rows[0])[3:], pl.Float64))

    @property
    def answer(self) -> str:
        known = self.comparison.drop_nulls("alpha").sort("alpha", maintain_order=True)
        if known.height < 2:
            return f"Agreement can be measured on {known.height} of the {len(self)} criteria."
        ends = (f"{fixed(row['alpha'])} on {listed([row['criterion']])}" for row in known[[0, -1]].to_dicts())
        return f"Over {len(self)} criteria, alpha runs from {' to '.join(ends)}."

    def blocks(self) -> Iterator[Block]:
        yield criteria_table(self.comparison)
        yield OnPage(lambda: [Note(_ALPHA), Heading("How the criteria correlate"), Note(_CORRELATION)])
        yield correlations_table(self.correlations)
        yield Widget("dissensus.jobs.audit", "contents.html", {"names": list(self)})

    def charts(self) -> Iterator[Chart]:
        from dissensus.jobs.audit.charts import forest

        if rows := self.comparison.drop_nulls("alpha").select("criterion", "alpha", "low", "high").rows():
            yield Chart("criteria", "Agreement by criterion", "", forest(rows, "Alpha, 95% interval"))
        for name, each in self.items():
            yield from (replace(chart, name=f"{name}/{chart.name}") for chart in each.charts())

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
        **agreement.figures(kind, "alpha"),
        "pair_agreement": agreement.value("pair"),
        "unanimous": audit.splits and audit.splits.unanimous / agreement.items,
        "concerns": audit.raters["concern"].count(),
    }


def _measures(audit: Audit) -> pl.DataFrame:
    clusters = audit.ratings.units.design.cluster
    return audit.items.select(
        "item",
        part=pl.col("part") if audit.parts else pl.lit(None, pl.String),
        cluster=pl.col("item")
        if clusters is None
        else pl.lit(clusters).cast(pl.String).fill_null(pl.col("item")),
        mean=pl.col("mean") if audit.ratings.scale.ordered else pl.lit(None, pl.Float64),
        disagreement=pl.when(pl.col("n") > 1).then(audit.spread),
    )
