"""What `judges` returns."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl

from dissensus.core.estimate import Estimate
from dissensus.core.ratings import Ratings
from dissensus.jobs.judges import findings
from dissensus.jobs.judges.assessment import Assessment
from dissensus.render.blocks import Block, Chart, Finding, Note, OnPage
from dissensus.render.numbers import whole
from dissensus.render.result import Result
from dissensus.stats.judging.judge import Judge


@dataclass(frozen=True, eq=False, repr=False)
class Judges(Result):
    """Print it for the findings. With a `cut`, the figures are on the two levels `no` and `yes`."""

    title = "Judges against people"

    ratings: Ratings
    assessment: Assessment
    cut: str | None

    @property
    def judges(self) -> dict[str, Judge]:
        """By name, from the best down."""
        return {each.name: each for each in self.assessment.judges}

    @property
    def answer(self) -> str:
        judges, by = self.assessment.judges, self.ratings.units.design.group
        if by is None or not (drifting := [each for each in judges if each.drifts]):
            return findings.answer(self.assessment)
        what = sorted(
            {"agreement" if one.step is None else "bias" for each in drifting for one in each.drifts}
        )
        whose = "Its" if len(judges) == 1 else f"{drifting[0].name}'s"
        if len(drifting) > 1:
            said = f"For {len(drifting)} judges, the {' or '.join(what)} differs"
        else:
            said = f"{whose} {' and '.join(what)} {'differ' if what[1:] else 'differs'}"
        return f"{findings.answer(self.assessment)} {said} by {by.name}."

    def facts(self) -> Mapping[str, str]:
        facts = {
            **super().facts(),
            "Raters": whole(len(self.ratings.raters)) if self.ratings.raters else "anonymous",
        }
        if self.cut is not None:
            facts["Cut"] = f"'yes' is {self.cut} or above"
        return facts | ({"Margin": f"{self.assessment.panel.margin:g}"} if self.assessment.is_tested else {})

    def blocks(self) -> Iterator[Block]:
        found, groups = self.assessment, self._groups
        best, *others = found.judges
        yield findings.overview(found)
        yield findings.ranking(found)
        sentences = findings.details(best, groups)
        yield from [Finding(f"{best.name}:", " ".join(sentences))] if others else sentences
        yield findings.by_group(best, groups)
        yield from (
            Finding(f"{each.name}:", " ".join(findings.drifts(each, groups)))
            for each in others
            if each.drifts
        )
        if np.ptp(found.panel.weights) > 1e-6:
            yield Note(
                "Each item is weighed by its chance of being drawn, so the figures are for all the items."
            )
        yield OnPage(self._page)

    def _page(self) -> Iterator[Block]:
        from dissensus.jobs.judges import page

        yield from page.comparison(self.assessment)
        is_alone = len(self.assessment.judges) == 1
        for judge in self.assessment.judges:
            yield page.section(
                judge, self._groups, self._raters(judge), self._misses(judge), is_alone=is_alone
            )

    def charts(self) -> Iterator[Chart]:
        from dissensus.jobs.judges import page

        yield from page.overview_charts(self.assessment)
        yield from (page.confusion_chart(each) for each in self.assessment.judges if each.confusion.any())

    def to_polars(self) -> pl.DataFrame:
        """A row a judge, from the best down. With `by`, a row for each `group` follows it."""
        rows = []
        for overall in self.assessment.judges:
            for group, judge in [(None, overall), *findings.in_order(self._groups, overall.by_group)]:
                row = {"judge": judge.name, **({"group": group} if self._groups else {}), **_outcome(judge)}
                for name, found in (("same", judge.same), ("gap", judge.gap)):
                    if found:
                        own = found.judge or found.overall
                        row |= {
                            name: own and own.value,
                            f"people_{name}": found.people and found.people.value,
                        }
                rows.append(row | {"kappa": judge.kappa and judge.kappa.value})
        types = {"judge": pl.String, "group": pl.String, "passes": pl.Boolean}
        types |= dict.fromkeys(("answered", "failed"), pl.Int64)
        return pl.DataFrame(rows, {name: types.get(name, pl.Float64) for name in rows[0]})

    def figures(self) -> dict[str, Any]:
        panel = self.assessment.panel
        test = panel.constant_test
        return {
            "answer": self.answer,
            "items": len(self.ratings),
            "scale": list(panel.scale.levels),
            "cut": self.cut,
            "margin": panel.margin,
            "judges": {name: self._described(judge) for name, judge in self.judges.items()},
            "ranked_by": self.assessment.ranked_by,
            "differences": self.assessment.differences.to_dicts(),
            "constant": {
                "rating": panel.constant_level,
                "passes": test and test.passes,
                "advantage": test and test.advantage,
            },
        }

    @property
    def _groups(self) -> list[str]:
        """Their names, by their numbers in the panel."""
        names, numbers = self.ratings.units.design.group, self.assessment.panel.groups
        if names is None or numbers is None:
            return []
        return names.cast(pl.String).fill_null("(blank)")[np.unique(numbers, return_index=True)[1]].to_list()

    def _raters(self, judge: Judge) -> list[dict[str, Any]]:
        """The test against each rater, from the busiest down."""
        if (test := judge.test) is None:
            return []
        names = [self.ratings.raters[number] for number in test.raters]
        figures = {
            name: getattr(test, name) for name in ("items", "judge_wins", "rater_wins", "p", "replaceable")
        }
        table = pl.DataFrame({"rater": names, **figures})
        return table.sort("items", descending=True, maintain_order=True).to_dicts()

    def _misses(self, judge: Judge) -> list[dict[str, Any]]:
        design = self.ratings.units.design.columns
        sides = {side: design[side] for side in ("first", "second") if side in design}
        items = self.ratings.items.select("item", "text", "context", **sides)
        return [
            items.row(row, named=True)
            | {
                "verdict": judge.panel.scale.levels[judge.answers[row]],
                "confidence": confidence,
                "counts": judge.panel.counts[row].tolist(),
            }
            for row, confidence in judge.misses.items()
        ]

    def _described(self, judge: Judge) -> dict[str, Any]:
        parts = ("shortfall", "agreed", "split", "consistency", "calibration")
        described = {
            "verdict": f"{findings.headline(judge)} {findings.grounds(judge)}",
            **_measures(judge),
            "advantage_interval": judge.advantage and [judge.advantage.low, judge.advantage.high],
            **{name: (part := getattr(judge, name)) and asdict(part) for name in parts},
            "spearman": judge.spearman,
            "confusion": judge.confusion[:, :-1].tolist(),
            "raters": self._raters(judge),
            "misses": self._misses(judge),
        }
        if groups := self._groups:
            described["groups"] = {
                name: _measures(each) for name, each in findings.in_order(groups, judge.by_group)
            }
            described["differs_by_group"] = [
                "agreement" if each.step is None else "bias" for each in judge.drifts
            ]
        return described


def _outcome(judge: Judge) -> dict[str, Any]:
    return {
        "answered": judge.answered,
        "passes": judge.passes,
        "winning_rate": judge.test and judge.test.winning_rate,
        "advantage": judge.test and judge.test.advantage,
        "failed": int(judge.failed.sum()),
    }


def _measures(judge: Judge) -> dict[str, Any]:
    def by_level(found: Mapping[int, Estimate | None]) -> dict[str, Any]:
        return {judge.panel.scale.levels[step]: each and each.to_dict() for step, each in found.items()}

    bias = by_level(judge.bias) or None
    return {
        **_outcome(judge),
        "same": asdict(judge.same),
        "gap": judge.gap and asdict(judge.gap),
        "kappa": judge.kappa and judge.kappa.to_dict(),
        "precision": by_level(dict(enumerate(judge.precision))),
        "recall": by_level(dict(enumerate(judge.recall))),
        "bias": judge.bias[0].to_dict() if bias and judge.panel.leans_in_steps else bias,
    }
