"""What `audit` returns for several criteria: each one's own audit, and how they compare."""

from collections.abc import Iterator, Mapping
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
from dissensus.render.blocks import Block, Chart, Finding, Heading, Note, OnPage, Widget
from dissensus.render.numbers import fixed, with_span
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
    """Maps each criterion's name to its audit.

    Attributes:
        sets: By each question that allows several labels: `alpha` and `alpha_masi` for its answers as sets.
    """

    def __init__(
        self, audits: Mapping[str, Audit], sets: Mapping[str, Mapping[str, Estimate | None]]
    ) -> None:
        super().__init__(audits)
        # These pool all of an item's ratings.
        selected = {each.ratings.question for each in audits.values() if each.selection}
        self.sets = {name: dict.fromkeys(each) if name in selected else each for name, each in sets.items()}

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
        rows = [_in_brief(name, self[name]) for name in self]
        table = pl.DataFrame(rows, schema_overrides=figures | {"tick_agreement": pl.Float64})
        return table if self.sets else table.drop("tick_agreement")

    @cached_property
    def correlations(self) -> pl.DataFrame:
        """A row for every two criteria: Spearman's correlation over the items that both were asked of.

        It is of the items' `mean` ratings, on ordered scales, and of their `disagreement`: variance or, on a
        nominal scale, entropy. The 95% intervals allow for other items.
        """
        measured = {name: _measures(self[name]) for name in self}
        rows = []
        for first, second in combinations(self, 2):
            both = measured[first].join(measured[second], on=["item", "part", "pair"], nulls_equal=True)
            row: dict[str, Any] = {"first": first, "second": second, "items": both.height}
            for name in ("mean", "disagreement"):
                known = both.drop_nulls([name, f"{name}_right"])
                found = rank_correlation(known[name], known[f"{name}_right"], known["cluster"].n_unique())
                row |= _figures(found, name)
            rows.append(row)
        return pl.DataFrame(rows, schema_overrides=dict.fromkeys(list(rows[0])[3:], pl.Float64))

    @property
    def answer(self) -> str:
        known = self.comparison.filter(~pl.col("rare")).drop_nulls("alpha")
        known = known.sort("alpha", maintain_order=True)
        if known.height < 2:
            return f"Agreement can be measured on {known.height} of the {len(self)} criteria."
        ends = (f"{fixed(row['alpha'])} on {listed([row['criterion']])}" for row in known[[0, -1]].to_dicts())
        rest = len(self) - known.height
        too_few = f" {rest} more cannot be judged." * bool(rest)
        return f"Over {known.height} criteria, alpha runs from {' to '.join(ends)}.{too_few}"

    def blocks(self) -> Iterator[Block]:
        for question, found in self.sets.items():
            of = f" of {listed([question])}" * (len(self.sets) > 1)
            partly = f"With credit for sets that overlap (MASI), it is {with_span(found['alpha_masi'])}."
            if found["alpha"]:
                yield Finding(
                    f"On the whole set of labels{of}, alpha is {with_span(found['alpha'])}.", partly
                )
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
        sets = {
            question: {key: x for name, each in found.items() for key, x in _figures(each, name).items()}
            for question, found in self.sets.items()
        }
        about_sets = {"sets": next(iter(sets.values())) if len(sets) == 1 else sets} if sets else {}
        return tables | about_sets | super().to_dict()


def _figures(found: Estimate | None, name: str) -> dict[str, float | None]:
    figures = (found or Estimate(np.nan)).to_dict().values()
    return dict(zip((name, f"{name}_low", f"{name}_high"), figures, strict=True))


def _in_brief(name: str, audit: Audit) -> dict[str, Any]:
    kind, agreement = main_alpha(audit.ratings.scale), audit.agreement
    return {
        "criterion": name,
        "items": audit.items.height,
        "ratings": audit.ratings.table.height,
        "kind": kind,
        **agreement.figures(kind, "alpha"),
        "pair_agreement": agreement.value("pair"),
        "tick_agreement": audit.ticks and audit.ticks.value,
        "rare": agreement.is_rare,
        "unanimous": None if audit.selection else audit.splits and audit.splits.unanimous / agreement.items,
        "concerns": audit.raters["concern"].count(),
    }


def _measures(audit: Audit) -> pl.DataFrame:
    """A rare label has none, since a handful of ticks would decide its correlations."""
    clusters, varied = audit.ratings.units.design.cluster, not audit.agreement.is_rare
    return audit.items.select(
        "item",
        part=pl.col("part") if "part" in audit.items.columns else pl.lit(None, pl.String),
        pair=pl.concat_str(pl.lit(""), pl.col("^(first|second)$"), separator="\0"),
        cluster=pl.col("item")
        if clusters is None
        else pl.lit(clusters).cast(pl.String).fill_null(pl.col("item")),
        mean=pl.col("mean") if audit.ratings.scale.ordered and varied else pl.lit(None, pl.Float64),
        disagreement=pl.when(pl.col("n") > 1, pl.lit(varied and not audit.selection)).then(audit.spread),
    )
