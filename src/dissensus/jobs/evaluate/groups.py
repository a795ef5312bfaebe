"""Scores and the miss rate in each group of items, and the differences between groups that are clear."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from dissensus.core.arrays import Floats, Hashes, Ints
from dissensus.core.errors import DissensusError
from dissensus.core.estimate import Estimate
from dissensus.core.messages import listed, option
from dissensus.core.predictions import Predictions
from dissensus.core.ratings import Ratings
from dissensus.jobs.evaluate.routing import Routing
from dissensus.render.blocks import Block, Cell, Finding, Heading, Note, OnPage, Table
from dissensus.render.numbers import clip, percent, with_span, written
from dissensus.stats.differences import differences
from dissensus.stats.intervals import mean_interval, share_interval
from dissensus.stats.multiplicity import adjusted
from dissensus.stats.scoring.metrics import IN_PROSE, Scorer, value_range, with_arrow
from dissensus.stats.shares import shares_of
from dissensus.stats.variance import Variance

MOST_GROUPS = 200
# Losses are skewed, and with fewer clusters than this their intervals do not hold.
FEWEST_TO_COMPARE = 10
_BLANK = "(blank)"
_MOST_IN_SUMMARY = 5
_NAMES = IN_PROSE | {"bias": "bias", "miss_rate": "miss rate"}
_TITLES = {"bias": "Bias", "miss_rate": "Miss rate"}
_FORMS: dict[str, Callable[[float], str]] = {"bias": partial(written, signed=True), "miss_rate": percent}


class Gap(NamedTuple):
    """Between two groups, by their places."""

    measure: str
    higher: int
    lower: int
    difference: Estimate
    clear: bool


@dataclass(frozen=True, eq=False)
class ByGroup:
    """The measures are the chief metrics, `bias` (the predicted mean less the raters') and `miss_rate`.

    Attributes:
        scores: By measure, each group's; None where a group has no item that bears on it.
        baseline: By metric, the constant's score in each group.
        gaps: Between the groups that are large enough. `clear` allows for their number.
    """

    column: str
    names: list[str]
    items: list[int]
    scores: dict[str, list[Estimate | None]]
    baseline: dict[str, list[float | None]]
    gaps: list[Gap]

    @classmethod
    def of(
        cls,
        ratings: Ratings,
        predictions: Predictions,
        by_item: Mapping[str, Floats],
        constant: Scorer,
        routing: Routing | None,
    ) -> Self:
        """`by_item` has each item's score on the metrics to show."""
        column = ratings.units.design.group
        assert column is not None
        values = column.cast(pl.String).fill_null(_BLANK)
        names, group = values.unique().sort().to_list(), values.rank("dense").to_numpy().astype(int) - 1
        measures, scale = dict(by_item), ratings.scale
        ranges = {name: value_range(name, scale) for name in measures} | {"miss_rate": (0.0, 1.0)}
        if predictions.mean is not None:
            measures["bias"] = predictions.mean - shares_of(ratings.counts) @ scale.values
            ranges["bias"] = -float(np.ptp(scale.values)), float(np.ptp(scale.values))
        if routing and routing.threshold is not None:
            measures["miss_rate"] = np.where(routing.positive, routing.missed, np.nan)
        scores = {}
        found: list[Gap] = []
        p_values: list[float] = []
        for name, own in measures.items():
            interval = share_interval if name == "miss_rate" else mean_interval
            estimates, gaps, p = _compared(own, group, ratings.units.clusters, interval)
            scores[name] = [each and each.within(*ranges[name]) for each in estimates]
            found += [Gap(name, *gap, clear=False) for gap in gaps]
            p_values.extend(p)
        clear = adjusted(np.array(p_values, float)) <= 0.05
        return cls(
            column.name,
            names,
            np.bincount(group).tolist(),
            scores,
            {name: _means(constant.by_item[name], group) for name in by_item},
            [gap._replace(clear=bool(is_clear)) for gap, is_clear in zip(found, clear, strict=True)],
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "column": self.column,
            "groups": {
                name: {
                    "items": self.items[at],
                    "scores": {
                        measure: (one := each[at]) and one.to_dict() for measure, each in self.scores.items()
                    },
                    "baseline": {metric: each[at] for metric, each in self.baseline.items()},
                }
                for at, name in enumerate(self.names)
            },
            "differences": [
                {
                    "measure": gap.measure,
                    "higher": self.names[gap.higher],
                    "lower": self.names[gap.lower],
                    "difference": gap.difference.value,
                    "low": gap.difference.low,
                    "high": gap.difference.high,
                    "clear": gap.clear,
                }
                for gap in self.gaps
            ],
        }

    def blocks(self) -> Iterator[Block]:
        yield Heading(f"By {self.column}")
        findings = list(self._findings())
        yield from findings[:_MOST_IN_SUMMARY]
        yield OnPage(lambda: findings[_MOST_IN_SUMMARY:])
        if len(findings) > _MOST_IN_SUMMARY:
            yield Note(f"In all there are {len(findings):,} such findings, which the page and the JSON list.")
        errors = [name for name in ("miss_rate", "bias") if name in self.scores]
        rows: list[list[str | Cell]] = [
            [name, f"{self.items[at]:,}", *(self._cell(measure, at) for measure in errors)]
            for at, name in enumerate(self.names)
        ]
        yield Table(["Group", "Items", *(_TITLES[name] for name in errors)], rows)
        if self.baseline:
            columns: list[Sequence[str | Cell]] = [self.names]
            for metric, constants in self.baseline.items():
                columns.append([self._cell(metric, at) for at in range(len(self.names))])
                columns.append(["" if each is None else written(each) for each in constants])
            headers = [header for metric in self.baseline for header in (with_arrow(metric), "Constant")]
            yield Table(["Group", *headers], list(zip(*columns, strict=True)))
        yield Note(
            "A group may score worse because its raters disagree more, which the constant's score then shows "
            "too. "
            + "Bias is the predicted mean rating less the raters'. " * ("bias" in self.scores)
            + "The miss rate is promised for all items together, and not for each group. "
            * ("miss_rate" in self.scores)
            + "What is called clear allows for the number of comparisons."
        )

    def renamed(self, aliases: Mapping[str, str]) -> Self:
        """In the order of the new names, since that of the old ones would tell."""
        names = [aliases.get(name, name) for name in self.names]
        order = sorted(range(len(names)), key=names.__getitem__)
        place = {old: new for new, old in enumerate(order)}
        gaps = [gap._replace(higher=place[gap.higher], lower=place[gap.lower]) for gap in self.gaps]
        return replace(
            self,
            column="group",
            names=sorted(names),
            items=[self.items[at] for at in order],
            scores={name: [each[at] for at in order] for name, each in self.scores.items()},
            baseline={name: [each[at] for at in order] for name, each in self.baseline.items()},
            gaps=gaps,
        )

    def _cell(self, measure: str, group: int) -> Cell:
        return Cell.of(self.scores[measure][group], _FORMS.get(measure, written))

    def _findings(self) -> Iterator[Finding]:
        """For each measure and group, those that it is clearly above. The miss rate comes first."""
        above: dict[tuple[str, int], list[Gap]] = {}
        for gap in sorted(
            self.gaps, key=lambda gap: (-list(self.scores).index(gap.measure), -gap.difference.value)
        ):
            if gap.clear:
                above.setdefault((gap.measure, gap.higher), []).append(gap)
        for (measure, higher), gaps in above.items():
            lower = [clip(self.names[gap.lower], 40) for gap in gaps]
            others = ", ".join(lower[:3]) + f" and {len(lower) - 3:,} more" * (len(lower) > 3)
            scores = [
                with_span(self.scores[measure][at], _FORMS.get(measure, written))
                for at in (higher, gaps[0].lower)
            ]
            yield Finding(
                f"The {_NAMES[measure]} is clearly higher for {clip(self.names[higher], 40)} than for "
                f"{others}.",
                f"It is {scores[0]}, against {scores[1]} for {lower[0]}.",
            )
        if not self.gaps:
            yield Finding(
                "Too few items to tell whether the groups differ.",
                f"It takes two groups of {FEWEST_TO_COMPARE} texts or clusters.",
            )
            return
        if not above:
            yield Finding(
                "No difference between the groups is clear.",
                "The intervals show how large one could still be.",
            )
        measure, unit = (
            ("miss_rate", "positives") if "miss_rate" in self.scores else (self.gaps[0].measure, "texts")
        )
        compared = {at for gap in self.gaps if gap.measure == measure for at in (gap.higher, gap.lower)}
        if few := [name for at, name in enumerate(self.names) if at not in compared]:
            yield Finding(
                f"Too few {unit} to compare the {_NAMES[measure]} of {listed(few)}.",
                f"It takes {FEWEST_TO_COMPARE} in each of two groups, and those of one cluster count as one.",
            )


def check_groups(ratings: Ratings) -> None:
    if (group := ratings.units.design.group) is not None and group.n_unique() > MOST_GROUPS:
        raise DissensusError(
            f"{option(by=group.name)} makes {group.n_unique():,} groups, and the limit is {MOST_GROUPS}. "
            "Name a coarser column."
        )


def _means(values: Floats, group: Ints) -> list[float | None]:
    parts = (values[(group == number) & ~np.isnan(values)] for number in range(group.max() + 1))
    return [float(part.mean()) if len(part) else None for part in parts]


def _compared(
    values: Floats, group: Ints, clusters: Hashes, interval: Callable[[Floats, Hashes], Estimate]
) -> tuple[list[Estimate | None], list[tuple[int, int, Estimate]], Floats]:
    """Each group's mean, and the differences with their p-values. A cluster may span groups."""
    from scipy.sparse import csr_array

    groups, known = int(group.max()) + 1, ~np.isnan(values)
    values, group, clusters = values[known], group[known], clusters[known]
    members = [group == number for number in range(groups)]
    estimates = [interval(values[rows], clusters[rows]) if rows.any() else None for rows in members]
    counts = np.array([len(np.unique(clusters[rows])) for rows in members])
    if (counts >= FEWEST_TO_COMPARE).sum() < 2:
        return estimates, [], np.zeros(0)
    means, low, high = np.array(
        [(each.value, each.low, each.high) if each else (np.nan,) * 3 for each in estimates]
    ).T
    terms = (values - means[group]) / np.bincount(group)[group]
    by_item = csr_array((terms, (np.arange(len(group)), group)), shape=(len(group), groups))
    variance = replace(Variance.of(by_item, clusters), clusters=counts)
    found = differences(
        np.where(counts >= FEWEST_TO_COMPARE, means, np.nan),
        variance,
        margins=np.array([means - low, high - means]),
    )
    gaps = zip(
        *(each.tolist() for each in (found.first, found.second, found.difference, found.low, found.high)),
        strict=True,
    )
    return estimates, [(first, second, Estimate(*ends)) for first, second, *ends in gaps], found.p
