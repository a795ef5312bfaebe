"""How good predictions are: each score with its interval, beside a constant's, and a verdict in words."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from dissensus.core.arrays import Bools, Floats
from dissensus.core.estimate import Estimate
from dissensus.core.predictions import Predictions
from dissensus.core.ratings import Ratings
from dissensus.models.constant import Constant
from dissensus.render.blocks import Block, Cell, Heading, Note, Table
from dissensus.render.numbers import signed, written
from dissensus.render.text import plain_text
from dissensus.stats import shares
from dissensus.stats.intervals import mean_interval
from dissensus.stats.scoring import metrics
from dissensus.stats.scoring.metrics import (
    FEWEST_TEXTS,
    IN_PROSE,
    Scorer,
    needs_labels,
    with_arrow,
    without_meaning,
)

_SENTENCES = {
    "better": "{} beats the constant on {}.",
    "unclear": "{} does not beat the constant on {}: the difference is within the noise.",
    "constant": "{} does not beat the constant on {}: another constant would score as well.",
    "worse": "{} does not beat the constant on {}: it is worse.",
}


@dataclass(frozen=True, eq=False, repr=False)
class Assessment:
    """Intervals are 95%, and are about other texts, rated as these were.

    Attributes:
        scores: By metric; only those that the predictions support.
        baseline: The constant's scores. Its disagree F1 is that of always answering "disagree".
        differences: Each score less the constant's, paired by item. A model of format 1 has none.
        outcomes: "better", "worse" or "unclear", for each metric that can be judged.
        not_judged: Why each other metric means nothing on these ratings.
        verdict: The outcomes on the chief metrics, in words.
        items: How many were scored.
        truncated: How many of them were cut at the encoder's length.
    """

    scores: dict[str, Estimate]
    baseline: dict[str, float]
    differences: dict[str, Estimate]
    outcomes: dict[str, str]
    not_judged: dict[str, str]
    verdict: str
    items: int
    truncated: int

    def __repr__(self) -> str:
        return plain_text([*self.score_blocks(), self.verdict])

    @property
    def judged(self) -> list[str]:
        return [name for name in self.scores if name not in self.not_judged]

    def score_blocks(self, subject: str = "Model", ceiling: Mapping[str, Estimate] = {}) -> Iterator[Block]:
        """A row for each metric that means something, and how to read them."""
        judged = self.judged
        columns = {
            subject: [Cell.of(self.scores[name], written, "strong") for name in judged],
            "Constant": [Cell(written(self.baseline[name])) for name in judged],
            "Difference": [
                difference_cell(self.differences.get(name), self.outcomes.get(name, "")) for name in judged
            ],
            "Noise ceiling": [Cell.of(ceiling.get(name), written) for name in judged],
        }
        shown = {header: cells for header, cells in columns.items() if any(cell.text for cell in cells)}
        yield Table(["Metric", *shown], list(zip(map(with_arrow, judged), *shown.values(), strict=True)))
        yield Note(
            "Arrows point the better way, and intervals are 95%. The constant gives every text one answer, "
            "the best for each metric" + (': for F1, always "disagree".' if "disagree_f1" in judged else ".")
        )
        yield from map(Note, metrics.explained(self.not_judged))
        if self.truncated:
            yield f"{self.truncated:,} of {self.items:,} texts were cut at the encoder's length."

    def to_dict(self) -> dict[str, Any]:
        """Part of `evaluate`'s JSON, and of a model's stored format."""
        return {
            "items": self.items,
            "truncated": self.truncated,
            "scores": {name: score.to_dict() for name, score in self.scores.items()},
            "baseline": self.baseline,
            "differences": {name: difference.to_dict() for name, difference in self.differences.items()},
            "outcomes": self.outcomes,
            "not_judged": self.not_judged,
            "verdict": self.verdict,
        }

    @staticmethod
    def from_dict(saved: dict[str, Any]) -> "Assessment":
        return Assessment(
            scores={name: Estimate.from_dict(score) for name, score in saved["scores"].items()},
            baseline=saved["baseline"],
            differences={name: Estimate.from_dict(one) for name, one in saved.get("differences", {}).items()},
            outcomes=saved.get("outcomes", {}),
            not_judged=saved.get("not_judged", {}),
            verdict=saved["verdict"],
            items=saved["items"],
            truncated=saved["truncated"],
        )


def scorers(
    ratings: Ratings,
    predictions: Predictions,
    constant: Constant,
    threshold: Floats | float | None,
    refused: Bools | None = None,
) -> tuple[Scorer, Scorer]:
    """The predictions' and the constant's. The `refused` rows hold the constant's.

    The constant's best answer differs between metrics, so those items then get its very scores.
    """
    baseline, counts = constant.scorer(ratings), ratings.counts
    if refused is None or not refused.any():
        return Scorer(counts, predictions, threshold, labels=needs_labels(counts, predictions)), baseline
    labels = needs_labels(counts[~refused], predictions.take(~refused))
    scorer = Scorer(counts, predictions, threshold, labels=labels)
    for name in scorer.by_item.keys() - metrics.NO_PLAIN_MEAN:
        scorer.by_item[name][refused] = baseline.by_item[name][refused]
    return scorer, baseline


def assess(
    ratings: Ratings,
    predictions: Predictions,
    constant: Constant | None,
    threshold: Floats | float | None,
    *,
    subject: str = "The model",
    refused: Bools | None = None,
) -> Assessment:
    """With no `constant`, one is fitted on these ratings.

    A win must also hold against that constant of hindsight, so no constant prediction can ever win.
    """
    clusters, fitted = ratings.units.clusters, Constant.fit(ratings.counts, ratings.scale)
    scorer, baseline = scorers(ratings, predictions, constant or fitted, threshold, refused)
    answered = np.ones(len(ratings), bool) if refused is None else ~refused
    scores, differences, constant_scores = {}, {}, baseline()
    for name, value in scorer().items():
        lowest, highest = metrics.value_range(name, ratings.scale)
        values = scorer.by_item[name]
        scores[name] = replace(mean_interval(values, clusters), value=value).within(lowest, highest)
        gap = mean_interval(values - baseline.by_item[name], clusters)
        if constant is None and name == "cross_entropy":
            gap = replace(gap, low=gap.low - _optimism(ratings, fitted))
        differences[name] = gap.within(lowest - highest, highest - lowest)

    not_judged = without_meaning(list(scores), ratings, predictions, answered)
    in_hindsight = constant_scores if constant is None else fitted.scorer(ratings)()
    outcomes = {name: metrics.outcome(name, differences[name]) for name in scores if name not in not_judged}
    for name, outcome in outcomes.items():
        if outcome == "better" and not metrics.is_better(name, scores[name].value, in_hindsight[name]):
            outcomes[name] = "constant"
    enough = len(np.unique(clusters)) >= FEWEST_TEXTS
    few = "texts" if ratings.units.design.cluster is None else "clusters"
    verdict = _verdict(outcomes, subject) if enough else f"Too few {few} for a verdict."
    if refusals := int((~answered).sum()):
        verdict += (
            f" It refused or answered off the scale on {refusals:,} of {len(ratings):,} items, which are "
            "scored as the constant's answer."
        )
    return Assessment(
        scores=scores,
        baseline={name: constant_scores[name] for name in scores},
        differences=differences,
        outcomes={name: one if enough and one != "constant" else "unclear" for name, one in outcomes.items()},
        not_judged=not_judged,
        verdict=verdict,
        items=len(ratings),
        truncated=0 if predictions.truncated is None else int(predictions.truncated.sum()),
    )


def difference_cell(difference: Estimate | None, outcome: str) -> Cell:
    mark = outcome.replace("unclear", "")
    cell = Cell.of(difference, partial(written, signed=True), mark)
    return replace(cell, text=f"{mark} {cell.text}".strip())


def worth_blocks(worth: Mapping[str, Estimate]) -> Iterator[Block]:
    """The most valuable input comes first."""
    if not worth:
        return
    rows: list[list[str | Cell]] = [
        [name, Cell.of(each, partial(signed, digits=4)), "helps" if helps(each) else "no clear gain"]
        for name, each in sorted(worth.items(), key=lambda pair: -pair[1].value)
    ]
    yield Heading("What each input is worth")
    yield Table(["Input", "Worth", "Finding"], rows)
    yield Note(
        "Each figure is how far cross entropy rises when that input is missing and the others stay; the "
        "interval is for other items like these. Inputs that say the same are each worth little, so drop one "
        "at a time."
    )


def helps(worth: Estimate) -> bool:
    """A gain too small to show in the table is none."""
    return worth.low >= 5e-5


def _optimism(ratings: Ratings, fitted: Constant) -> float:
    """How far fitting on the very ratings that score it lowers the constant's cross entropy (Takeuchi's)."""
    return float((shares.shares_of(ratings.counts).var(axis=0) / fitted.shares).sum() / (2 * len(ratings)))


def _verdict(outcomes: dict[str, str], subject: str) -> str:
    """One sentence for each outcome that a chief metric had."""
    names: dict[str, list[str]] = {}
    for name in metrics.chief_among(outcomes):
        names.setdefault(outcomes[name], []).append(IN_PROSE[name])
    sentences = [_SENTENCES[outcome].format(subject, " and ".join(each)) for outcome, each in names.items()]
    return " ".join(sentences) or "No verdict: it takes predicted shares, labels or a variance."
