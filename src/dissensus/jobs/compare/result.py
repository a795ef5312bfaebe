"""What `compare` returns: a study, and its tables and figures."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from dissensus.core.estimate import Estimate
from dissensus.core.messages import counted
from dissensus.core.redaction import Aliases
from dissensus.jobs.compare.study import CEILING, CONSTANT, SplitResult, Study
from dissensus.models.assessment import difference_cell
from dissensus.models.registry import DEFAULT_METHOD
from dissensus.render.blocks import Block, Cell, Folded, Heading, Note, OnPage, Table
from dissensus.render.numbers import clip, data_facts, written
from dissensus.render.result import Result
from dissensus.stats.scoring.metrics import chief_among, explained, with_arrow

SIGNS = {"best": "* ", "tied": "† "}
# Eight columns fit neither a terminal nor a printed page. The first three are the paper's.
_GROUPS = {
    "Disagreement": ("variance_mse", "variance_spearman", "disagree_f1", "disagree_brier"),
    "Distribution and opposition": ("cross_entropy", "wasserstein", "opposition_mse", "opposition_spearman"),
}


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Study, Result):
    title: ClassVar[str] = "Comparison of methods"

    def facts(self) -> Mapping[str, str]:
        facts = data_facts(self.ratings)
        if self.given:
            del facts["Data"]
            facts = {name: data_facts(part)["Data"] for name, part in self.given.items()} | facts
        return facts | {"Methods": ", ".join(self.setups)}

    def blocks(self) -> Iterator[Block]:
        yield Heading("Scores on the test items")
        yield self.design
        yield from self.score_tables()
        yield Note(
            "Mean ± standard deviation over the seeds. "
            * (len(self.splits) > 1)
            + "* The best mean. † Not clearly worse than the best. The constant gives every text one answer. "
            "The ceiling is a perfect model's score, with a 90% range."
        )
        yield from map(Note, explained(self.not_judged))
        yield Heading("Which differences are real")
        reference = DEFAULT_METHOD if DEFAULT_METHOD in self.setups else CONSTANT
        yield self._difference_table(
            reference, f"Each score less that of {reference}", chief_among(self._judged)
        )
        yield Note(
            self.interval_method
            + ' "Better" and "worse" also allow for the number of pairs.' * (len(self.setups) > 1)
        )
        yield OnPage(self._details)

    def score_tables(self) -> list[Table]:
        return [_table(title, metrics, self.scores, self._score) for title, metrics in self._groups.items()]

    def hiding(self, aliases: Aliases) -> Self:
        def hidden(split: SplitResult) -> SplitResult:
            test = aliases.hide(split.test)
            runs = {
                name: replace(run, predictions=replace(run.predictions, items=test.items))
                for name, run in split.runs.items()
            }
            return replace(split, test=test, runs=runs)

        # Settings may hold a prompt, and inputs are named by their columns.
        setups = {
            name: {
                "encoder": Path(setup["encoder"]).name,
                "revision": setup["revision"],
                "inputs": [counted(len(setup["inputs"]), "other input")] * bool(setup["inputs"]),
                "settings": {},
            }
            for name, setup in self.setups.items()
        }
        given = {name: aliases.hide(part) for name, part in self.given.items()}
        return replace(
            super().hiding(aliases), splits=list(map(hidden, self.splits)), setups=setups, given=given
        )

    @property
    def _judged(self) -> list[str]:
        return [name for name in self.metrics if name not in self.not_judged]

    @property
    def _groups(self) -> dict[str, list[str]]:
        groups = {title: [name for name in group if name in self._judged] for title, group in _GROUPS.items()}
        return {"Scores": self._judged} if len(self._judged) <= 4 else groups

    def _score(self, row: str, metric: str) -> Cell:
        if (spread := self.scores[row].get(metric)) is None:
            return Cell()
        if row == CEILING:
            ends = np.mean([split.ceiling.ranges[metric] for split in self.splits], axis=0)
            return Cell.of(Estimate(spread.mean, *ends), written)
        best = self.best(metric)
        mark = "best" if row == best else "tied" * (self.verdict(row, best, metric) == "unclear")
        # On a given split, no seed can move the constant.
        varies = spread.std is not None and not (self.given and row == CONSTANT)
        return Cell(
            SIGNS.get(mark, "") + written(spread.mean) + f" ± {written(spread.std or 0)}" * varies, mark=mark
        )

    def _difference_table(self, against: str, title: str, metrics: Sequence[str]) -> Table:
        def cell(row: str, metric: str) -> Cell:
            difference = self.differences[row, against].get(metric)
            return difference_cell(difference, self.verdict(row, against, metric) if difference else "")

        rows = [row for row in self.scores if row not in (against, CEILING)]
        return _table(title, [name for name in metrics if name in self.scores[against]], rows, cell)

    def _details(self) -> Iterator[Block]:
        from dissensus.jobs.evaluate.charts import data_chart, prediction_charts

        for against in self.splits[0].scorers:
            tables = [self._difference_table(against, *group) for group in self._groups.items()]
            yield Folded(f"Every score less that of {against}", tables)
        yield Heading("Figures")
        trials = [
            (split.test.counts, {name: run.predictions for name, run in split.runs.items()})
            for split in self.splits
        ]
        charts = prediction_charts(trials, self.ratings.scale, without=self.not_judged)
        yield "Those of predictions pool every seed's test items that have two or more ratings." * bool(
            charts
        )
        yield from (data_chart(self.ratings), *charts)
        yield Heading("Settings")
        rows: list[list[str | Cell]] = [
            [
                name,
                # An encoder may be a folder, whose place is no business of the page's readers.
                Cell(
                    "n-grams" if setup["encoder"] == "none" else Path(setup["encoder"]).name,
                    clip(", ".join(setup["inputs"]), 400),
                ),
                ", ".join(f"{key}={value}" for key, value in setup["settings"].items()),
            ]
            for name, setup in self.setups.items()
        ]
        yield Table(["Method", "Reads", "Settings"], rows, left=3)
        yield Note(f"Every method learns from the training part alone. {self.splits[0].ceiling.assumption}")


def _table(
    title: str, metrics: Sequence[str], rows: Iterable[str], cell: Callable[[str, str], Cell]
) -> Table:
    """A row that has none of the metrics is left out."""
    cells = {row: [cell(row, metric) for metric in metrics] for row in rows}
    filled: list[list[str | Cell]] = [
        [row, *own] for row, own in cells.items() if any(one.text for one in own)
    ]
    return Table(["Method", *map(with_arrow, metrics)], filled, caption=title)
