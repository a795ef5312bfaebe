"""What `audit` returns."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import polars as pl

from dissensus.core.messages import counted
from dissensus.core.redaction import SMALLEST_NAMED_GROUP, Aliases
from dissensus.jobs.audit import tables
from dissensus.jobs.audit.findings import agreement_notes, findings
from dissensus.jobs.audit.measures import Measures, names_of
from dissensus.jobs.audit.page import Sections
from dissensus.jobs.audit.rater_findings import concern_column, reason
from dissensus.render.blocks import Block, Chart, Finding, OnPage
from dissensus.render.result import Result
from dissensus.stats.agreement.coefficients import KINDS
from dissensus.stats.agreement.parts import Parts
from dissensus.stats.raters.groups import Groups

_NAMING = pl.col("^(item|part|first|second|text)$")
_KEYS = {kind: f"{kind}_alpha" for kind in KINDS} | {"pair": "pair_agreement"}


@dataclass(frozen=True, eq=False, repr=False)
class Audit(Measures, Result):
    """Print it for the findings. `room` is its share of the size that a page may have."""

    title = "Rating audit"

    room: float = field(default=1.0, kw_only=True)

    @cached_property
    def findings(self) -> list[Finding]:
        return findings(self)

    @property
    def answer(self) -> Finding:
        return self.findings[0]

    def facts(self) -> Mapping[str, str]:
        fewest, most = self.items.select(pl.min("n"), most=pl.max("n")).row(0)
        panel = f"{most:,} an item" if fewest == most else f"{fewest:,} to {most:,} an item"
        raters = counted(self.raters.height, "rater") if self.raters.height else "Anonymous"
        return {**super().facts(), "Raters": f"{raters}, {panel}"}

    def blocks(self) -> Iterator[Block]:
        sections = Sections(self, self.room)
        yield from self.findings[1:]
        yield OnPage(sections.items)
        if self.alpha["nominal"] is not None:
            yield tables.agreement_table(self.agreement)
            yield from agreement_notes(self)
            yield tables.variance_unit(self.ratings.scale) if tables.step_size(self.ratings.scale) else None
        yield OnPage(sections.agreement)
        if self.parts:
            yield from tables.parts_tables(self.parts, self.ratings.scale)
        yield OnPage(sections.raters)

    def charts(self) -> list[Chart]:
        from dissensus.jobs.audit.charts import audit_charts

        return audit_charts(self)

    def figures(self) -> dict[str, Any]:
        agreement, scale, sizes = self.agreement, self.ratings.scale, self.items["n"]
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
            "first_round": self.first_round,
            "alpha": dict(agreement.alpha),
            "alpha_notes": agreement_notes(self),
            "pair_agreement": agreement.value("pair"),
            "chance_agreement": agreement.chance,
            "agreement": {
                _KEYS.get(name, name): each and each.to_dict()
                for name, each in agreement.coefficients.items()
            },
            "tick_agreement": self.ticks and self.ticks.to_dict(),
            "intervals_allow_for": ["items", *["raters"] * agreement.of_raters],
            "alpha_with_same_raters": agreement.same_raters and agreement.same_raters.to_dict(),
            "by": self.parts and _plain(self.parts),
            "splits": self.splits and asdict(self.splits),
            "most_polarising": self.most_polarising().to_dicts(),
            "calibration_set": self.calibration_set.select(_NAMING, "level", "n", "share").to_dicts(),
            "contested_words": [
                asdict(each) | {"examples": self.items[list(each.examples)].select(_NAMING).to_dicts()}
                for each in self.words
            ],
            "concerns": [
                {"rater": each.rater, "kind": each.kind, "concern": reason(each)}
                | ({"since": asdict(each.since)} if each.since else {})
                for each in self.concerns
            ],
            "gold": self.gold and {"checks": self.gold[1], "accuracy": self.gold[0].to_dict()},
            "bloc": list(self.bloc),
            "consistency": self.consistency and asdict(self.consistency),
            "groups_by_column": {name: _plain(each) | {"column": name} for name, each in self.groups.items()},
            "ceiling": self.ceiling.to_dict(),
            "findings": [str(finding) for finding in self.findings],
        }

    def hiding(self, aliases: Aliases) -> Self:
        hidden, place, order = super().hiding(aliases), aliases.raters, aliases.order(self.items["item"])
        items = self.items.drop("context", strict=False).with_columns(*names_of(hidden.ratings))
        concerns = tuple(
            replace(
                each,
                rater=aliases.rater(each.rater),
                other=aliases.rater(each.other or "") if each.kind == "copying" else each.other,
                since=each.since and replace(each.since, item=f"Item {aliases.items[each.since.item]}"),
            )
            for each in sorted(self.concerns, key=lambda each: place[each.rater])
        )
        raters = (
            self.raters.drop("group", *(f"group_{column}" for column in self.groups), strict=False)
            .sort(pl.col("rater").replace_strict(place, return_dtype=pl.Int64))
            .with_columns(pl.col("rater").replace({rater: aliases.rater(rater) for rater in place}))
        )
        return replace(
            hidden,
            ratings=hidden.ratings.take(order),
            items=items[order],
            raters=raters.with_columns(concern_column(concerns)),
            concerns=concerns,
            words=(),
            bloc=tuple(map(aliases.rater, sorted(self.bloc, key=place.__getitem__))),
            groups={
                f"Attribute {at}": _hidden_groups(each) for at, each in enumerate(self.groups.values(), 1)
            },
            parts=self.parts and _hidden_parts(self.parts, aliases),
        )


def _plain(figures: object) -> dict[str, Any]:
    return {
        name: value.to_dicts() if isinstance(value, pl.DataFrame) else value
        for name, value in vars(figures).items()
    }


def _hidden_groups(groups: Groups) -> Groups:
    small = pl.when(pl.col("raters") < SMALLEST_NAMED_GROUP)
    alias = small.then(pl.format("Group {}", pl.int_range(1, pl.len() + 1))).otherwise("group")
    return replace(groups, table=groups.table.with_columns(group=alias))


def _hidden_parts(parts: Parts, aliases: Aliases) -> Parts:
    tables: dict[str, Any] = {
        name: table.with_columns(pl.col("^(part|first|second)$").replace(aliases.groups))
        for name, table in vars(parts).items()
        if isinstance(table, pl.DataFrame)
    }
    return replace(parts, column="Part", **tables)
